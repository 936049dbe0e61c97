"""Every built-in metric against its definition, and a user's own."""

import numpy as np
import pytest
from numpy.polynomial import legendre

import sweep
from sweep import metrics
from sweep.metrics import classification
from sweep.problems.polynomial.tilts import tilted_inputs
from sweep.trials import Trials
from tests.support import Outliers, WorstWeight, assert_agree, gaussian, in_memory, outliers, small

DEFINITIONS = {
    "nonzeros": lambda w, truth: (w != 0).sum(-1).mean(),
    "true_positives": lambda w, truth: (w * truth != 0).sum(-1).mean(),
    "false_positives": lambda w, truth: ((w != 0) & (truth == 0)).sum(-1).mean(),
    "f1": lambda w, truth: (2 * (w * truth != 0).sum(-1) / ((w != 0).sum(-1) + 3)).mean(),
    "relative_risk": lambda w, truth: ((w - truth) ** 2).sum(-1).mean() / (truth @ truth),
    "excess_error": lambda w, truth: ((w - truth) ** 2).sum(-1).mean(),
    "bias2": lambda w, truth: ((w.mean(0) - truth) ** 2).sum() - w.var(0, ddof=1).sum() / len(w),
    "variance": lambda w, truth: w.var(0, ddof=1).sum(),
}
"""From the weights of many trials. A new built-in metric needs an entry here."""

OF_REGRESSIONS = [
    name
    for name, each in metrics.built_in().items()
    if each not in classification.METRIC and name != "relative_error" and not each.per_coefficient
]
"""Classifiers' metrics are held to their definitions in `tests/problems/test_losses.py`."""


@pytest.fixture(scope="module")
def measured():
    grid = {"regularizer": "lasso", "n": 20, "share": 0, "lam": 12}
    ds = in_memory(outliers(2048, metrics=OF_REGRESSIONS, **grid))
    return ds, ds.sweep.replay(16384, problem=Outliers()).weights.squeeze().values


@pytest.mark.parametrize("name", OF_REGRESSIONS)
def test_a_metric_is_what_its_definition_says(measured, name):
    ds, w = measured
    assert ds[name].dims == ds[f"{name}_se"].dims == ds.eout.dims
    value, error = ds[name].item(), ds[f"{name}_se"].item()
    assert abs(value - DEFINITIONS[name](w, Outliers.truth)) < 4 * error < 0.2 * value
    if metrics.built_in()[name].of_one_fit:
        assert value == pytest.approx(DEFINITIONS[name](w[:2048], Outliers.truth))


@pytest.mark.parametrize("written", [small(32, qf=8), gaussian(32, p=[10, 50], sigma2=[0, 2])])
def test_the_relative_error_is_each_trials_ratio_to_least_squares(written):
    ds = in_memory(written | {"metrics": ["relative_error"]})
    excess = ds.sweep.sample(32).eout.compute() - ds.sigma2
    ratio = (excess / excess.sel(regularizer="ridge", lam=0, drop=True)).where(ds.sigma2 > 0)
    np.testing.assert_allclose(ds.sweep.sample(32).relative_error, ratio, rtol=1e-6)
    if "p" in ds.dims:  # The polynomial problem's own trials are not the plain ones.
        np.testing.assert_allclose(ds.relative_error, ratio.mean("trial"), rtol=1e-6)


def test_errors_are_the_spread_over_seeds():
    grid = {"qf": 8, "sigma2": 0.5, "lam": 2}
    names = ["bias2", "variance", "f1", "relative_risk"]
    cubes = [in_memory(small(256, seed, {"metrics": names}, **grid)) for seed in range(60)]
    for name in names:
        spread = np.std([ds[name].values for ds in cubes], axis=0, ddof=1)
        error = np.sqrt(np.mean([ds[f"{name}_se"].values ** 2 for ds in cubes], axis=0))
        varies = spread > 1e-12  # Ridge's f1 does not, so its error is all margin.
        np.testing.assert_allclose(error[varies], spread[varies], rtol=0.3, err_msg=name)
        np.testing.assert_allclose(error[~varies], 1.4 / 256, err_msg=name)


def test_the_textbooks_bias_and_variance(run):
    """Learning From Data fits a line to two points of sin πx, and gives two digits."""
    ds = run("bias-variance").sel(lam=[0, 0.1]).squeeze()
    np.testing.assert_allclose(ds.bias2, [0.21, 0.23], atol=0.006)
    np.testing.assert_allclose(ds.variance, [1.69, 0.33], rtol=0.012)


def test_ridges_bias_and_variance_against_its_mean_hat_matrix():
    rng, mean_square = np.random.default_rng(0), 1 / (2 * np.arange(9) + 1)
    phi = legendre.legvander(rng.uniform(-1, 1, (100_000, 20)), 8)
    z = phi[..., :5]
    mean_fit = np.linalg.solve(z.mT @ z + 2 * np.eye(5), z.mT @ phi).mean(axis=0)
    bias2 = (mean_square @ (np.eye(9, 5) @ mean_fit - np.eye(9)) ** 2).sum() / mean_square.sum()
    ds = in_memory(small(8192, 0, {"metrics": "bias2"}, regularizer="ridge", qf=8, lam=2))
    assert (abs(ds.bias2 - bias2) < 4 * ds.bias2_se + 1e-4).all()
    assert (ds.bias2_se < 0.02 * bias2).all()


def test_the_parts_add_up_for_every_regularizer_and_leave_eout_alone():
    names = list(sweep.regularizers.built_in())
    grid = {"regularizer": names, "n": [5, 20], "lam": [0, 1, 1e30]}
    ds = in_memory(small(256, 0, {"metrics": ["bias2", "variance"]}, **grid))
    np.testing.assert_allclose(ds.bias2 + ds.variance + ds.sigma2, ds.eout, atol=1e-12)
    assert (np.isinf(ds.variance) == np.isinf(ds.eout)).all()
    assert (ds.variance.sel(regularizer="lasso", lam=1e30) == 0).all()
    assert_agree(ds, in_memory(small(256, **grid)))


def test_a_users_metric_is_called_for_each_path_of_each_parameter(run):
    grid = {"regularizer": "elastic_net", "n": 20, "share": 0, "l1_ratio": [0.1, 0.9]}
    ds = run(outliers(32, metrics=[WorstWeight()], **grid))
    for l1_ratio in grid["l1_ratio"]:
        trials = ds.sweep.replay(32, problem=Outliers(), l1_ratio=l1_ratio)
        worst = abs(trials.weights - trials.truth).max("column")
        cell = ds.sel(l1_ratio=l1_ratio).squeeze()
        np.testing.assert_allclose(cell.worst_weight, worst.mean("trial"))
        batches = worst.values.reshape(2, 16, -1).mean(axis=0)
        varies = [np.unique(each, return_counts=True)[1].max() < 8 for each in batches.T]
        plain_error = batches.std(axis=0, ddof=1) / 4
        assert sum(varies) >= 4
        np.testing.assert_allclose(cell.worst_weight_se[varies], plain_error[varies])
        assert (np.delete(cell.worst_weight_se.values - plain_error, varies) > 0.01).all()


def metric(call=WorstWeight.__call__, **attributes):
    return type("Changed", (WorstWeight,), {"__call__": call} | attributes)()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda self, trial, w: trial.nothing, "raised AttributeError"),
        (lambda self, trial, w: w.max(), r"gave shape \(\), not \(6,\)"),
        (lambda self, trial, w: "text", "not an array"),
        (lambda self, trial, w: w[:, 0] * (np.inf if trial.sigma2 else 1), "value at lam=0"),
    ],
)
def test_a_failure_names_the_metric_and_the_cell(run, call, cause):
    sigma2 = 0.5 if "value" in cause else 0
    with pytest.raises(
        sweep.RunError, match=f"qf=4, sigma2={sigma2}: metric 'worst_weight'.*{cause}"
    ):
        run(small(tables={"metrics": [metric(call)]}))


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ([metric(name="F1")], "built-in's name"),
        ([metric(name="Ein")], "already uses"),
        ([metric(name="a/b")], "cannot name"),
        ([metric(), metric(version="2")], "two different ones"),
        ([len], "has no name"),
    ],
)
def test_bad_metrics_are_refused(run, chosen, cause):
    with pytest.raises(sweep.InputError, match=cause):
        run(small(tables={"metrics": chosen}))


def test_a_metric_that_needs_a_truth_says_so_of_a_test_set(run):
    class Tested(Outliers):
        def draw(self, rng, n, share):
            return sweep.Trial(np.eye(2), [1, 2], Z_test=np.eye(2), y_test=[1, 1])

    with pytest.raises(sweep.RunError, match="metric 'f1' needs trials with a truth"):
        run(outliers(problem=Tested(), metrics=["nonzeros", "f1"]))


@pytest.mark.parametrize(("regularizer", "n"), [("ridge", 12), ("ridge", 3), ("symmetry", 12)])
def test_integrated_pairs_equal_the_fits_to_each_order_and_each_point(regularizer, n):
    """The targets' orders and the points' noises are independent, so their errors add up."""
    lam, sigma2, mean_square = [0.1, 1, 10], 0.5, 1 / (2 * np.arange(9) + 1)
    grid = {"regularizer": regularizer, "n": n, "degree": 4, "qf": 8, "sigma2": sigma2, "lam": lam}
    ds = in_memory(small(16, 0, {"metrics": "variance"}, **grid)).squeeze()
    targets, weight, fits = np.eye(9) / np.sqrt(mean_square.sum()), 1.0, []
    for data_set in 0, 1:
        x, tilt = tilted_inputs(Trials(0, range(16), data_set), n, 4)
        w = np.zeros((16, 9 + 2 * n, len(lam), 9))
        for t, phi in enumerate(np.polynomial.legendre.legvander(x, 8)):
            noises = np.sqrt(sigma2) * np.eye(2 * n, n, -n * data_set)
            for source, y in enumerate([*targets @ phi.T, *noises]):
                w[t, source, :, :5] = sweep.solve(phi[:, :5], y, lam, regularizer)
        w[:, :9] -= targets[:, None]
        fits.append(w)
        weight = weight * tilt
    first, second = fits
    error = weight @ ((first**2 + second**2) @ mean_square).sum(axis=1)
    spread = weight @ ((first - second) ** 2 @ mean_square).sum(axis=1)
    np.testing.assert_allclose(ds.variance / (ds.eout - sigma2), spread / error, rtol=1e-10)
