"""Sweeps of classes and counts, in the Gaussian problem and in a user's own."""

from dataclasses import dataclass, replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from scipy.stats import binom, norm, poisson
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression

import sweep
from sweep import regularizers
from sweep.observations import Observations
from sweep.problems.gaussian.integrals import Joint, Normal
from sweep.regularizers import Learner
from sweep.trials import Trials
from tests.support import assert_same_bits, in_memory, outliers, small

SCORES = ["error_rate", "brier", "auc", "calibration_slope"]


def spec(loss="logistic", trials=64, fit_intercept=False, metrics=(), rules=(), **grid):
    grid = {
        "n": 60,
        "p": 6,
        "s": 3,
        "rho": 0.35,
        "signal": 2,
        "regularizer": "ridge",
        "lam": 2,
    } | grid
    written = {"problem": "gaussian", "loss": loss, "trials": trials, "grid": grid}
    return written | {
        "metrics": [*metrics],
        "rules": [*rules],
        "model": {"fit_intercept": fit_intercept},
    }


AXES = "regularizer", "n", "p", "s", "rho", "signal", "intercept", "lam"

# From 4,000 trials by proximal Newton steps: nonzeros, eout, brier and error_rate, with errors
REFERENCE = {
    ("logistic", "ridge", 60, 8, 3, 0.35, 4, 0, 1):
        [(8, 0), (0.507627, 37e-5), (0.168623, 14e-5), (0.250683, 25e-5)],
    ("logistic", "lasso", 60, 8, 3, 0.35, 4, 0, 2):
        [(5.18575, 0.017), (0.504368, 42e-5), (0.167187, 16e-5), (0.24699, 28e-5)],
    ("logistic", "ridge", 120, 5, 5, 0, 1, -1.5, 2):
        [(5, 0), (0.481098, 2e-4), (0.155539, 67e-6), (0.216038, 83e-6)],
    ("logistic", "lasso", 30, 40, 2, 0.5, 9, 0, 2):
        [(7.538, 0.032), (0.470616, 95e-5), (0.154597, 37e-5), (0.226895, 67e-5)],
    ("poisson", "ridge", 50, 6, 3, 0.35, 0.5, 1, 5): [(6, 0), (0.628052, 79e-5)],
    ("poisson", "lasso", 50, 6, 3, 0.35, 0.5, 1, 8): [(4.39575, 0.013), (0.62249, 86e-5)],
}  # fmt: skip


@pytest.mark.parametrize("row", REFERENCE)
def test_means_are_those_of_brute_force(row):
    grid, expected = dict(zip(AXES, row[1:], strict=True)), REFERENCE[row]
    names = ["nonzeros", "eout", "brier", "error_rate"][: len(expected)]
    ds = in_memory(
        spec(row[0], 2048, bool(grid["intercept"]), {*names} - {"eout"}, **grid)
    ).squeeze()
    assert ds.reliable and ds.failed == 0
    for name, (mean, error) in zip(names, expected, strict=True):
        assert abs(ds[name] - mean) <= 4 * np.hypot(error, ds[f"{name}_se"]) + 1e-12, name


def on_a_grid(true_mean, true_spread, mean, spread, correlation):
    """The true η (node, node), the fitted η (node, 1) and their mass. 0 lies between two nodes."""
    step = 0.004
    along = (np.arange(-2500, 2500) + 0.5 + round(mean / spread / step)) * step - mean / spread
    across = np.arange(-8, 8, 0.05)
    standard = correlation * along[:, None] + np.sqrt(1 - correlation**2) * across
    mass = np.outer(norm.pdf(along), norm.pdf(across))
    return true_mean + true_spread * standard, mean + spread * along[:, None], mass / mass.sum()


def joint(true_mean, true_spread, mean, spread, correlation):
    true, fitted = np.array([[true_mean], [true_spread**2]]), np.array([[mean], [spread**2]])
    return Joint(Normal(*true), Normal(*fitted), np.array([correlation * true_spread * spread]))


@pytest.mark.parametrize(
    "case",
    [(0, 2, 0, 1, 0.8), (-3, 1, -2, 0.2, 0.5), (1, 10, -4, 40, 0.999), (0.5, 0.1, 1, 3, -0.4)],
)
def test_the_integrals_of_a_classifier_are_sums_over_a_fine_grid(case):
    true, eta, mass = on_a_grid(*map(float, case))
    ones, zeros = (mass * expit(true)).sum(axis=1), (mass * expit(-true)).sum(axis=1)
    found, eta = joint(*map(float, case)), eta[:, 0]

    def loss(eta):
        return ones @ np.logaddexp(0, -eta) + zeros @ np.logaddexp(0, eta)

    assert found.logistic_loss() == pytest.approx(loss(eta), abs=1e-8)
    assert found.brier() == pytest.approx(
        ones @ expit(-eta) ** 2 + zeros @ expit(eta) ** 2, abs=1e-8
    )
    assert found.error_rate() == pytest.approx(ones @ (eta < 0) + zeros @ (eta > 0), abs=2e-6)
    area = ones @ (zeros.cumsum() - zeros / 2) / ones.sum() / zeros.sum()
    assert found.auc() == pytest.approx(area, abs=2e-6)
    options = {"xatol": 1e-8, "fatol": 1e-15}
    line = minimize(
        lambda c: loss(c[0] + c[1] * eta), [0, 0.1], method="Nelder-Mead", options=options
    )
    assert found.calibration_slope() == pytest.approx(line.x[1], rel=1e-5)


@pytest.mark.parametrize("score", ["brier", "error_rate", "auc"])
def test_scores_with_no_intercept_are_the_limit_of_those_with_one(score):
    variance, covariance = np.array([0.01, 1, 1, 400]), np.array([0.1, -1, 2, 39])

    def at(intercept):
        true = Normal(np.array([intercept]), np.array([4.0]))
        return getattr(Joint(true, Normal(np.full(4, intercept), variance), covariance), score)()

    np.testing.assert_allclose(at(0.0), at(1e-30), rtol=1e-12)


@pytest.mark.parametrize(("mean", "error_rate"), [(0.0, "ones"), (-1.0, "ones"), (1.0, "zeros")])
def test_a_constant_fit_guesses_one_class(mean, error_rate):
    found = joint(-1.0, 1.0, mean, 0.0, 0.0)
    ones = norm.expect(lambda u: expit(u - 1))
    assert found.error_rate() == pytest.approx(ones if error_rate == "ones" else 1 - ones)
    assert found.auc() == pytest.approx(0.5) and np.isnan(found.calibration_slope())


@pytest.mark.parametrize(
    "case", [(1, 0.7, 0.8, 0.5, 0.9), (-2, 0.3, 0, 1, 0), (5, 0.3, 5, 0.3, 0.99)]
)
def test_the_integral_of_counts_is_a_sum_over_a_fine_grid(case):
    true, eta, mass = on_a_grid(*map(float, case))
    u, y = np.arange(-7, 7, 0.1), np.arange(2000)
    chances = 0.1 * norm.pdf(u) @ poisson.pmf(y, np.exp(case[0] + case[1] * u)[:, None])
    expected = (mass * (np.exp(eta) - np.exp(true) * eta)).sum() + chances @ (xlogy(y, y) - y)
    assert joint(*map(float, case)).poisson_loss() == pytest.approx(expected, abs=1e-7)


@dataclass(frozen=True)
class WithoutWeights(Learner):
    """Ridge's fits at λ = 2, with a free intercept, which only fresh points can score."""

    def train(self, z, y):
        ridge = replace(regularizers.built_in()["ridge"], loss=self.loss)
        factors = np.r_[0, np.ones(z.shape[1] - 1)]
        (w,) = ridge.path(Observations.of(z, y), np.array([2.0]), factors).weights
        return lambda new: new @ w


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
@pytest.mark.parametrize("pattern", ["spaced", "random"])
def test_exact_scores_equal_those_on_fresh_points(loss, pattern, monkeypatch):
    monkeypatch.setitem(regularizers.built_in(), "plain", WithoutWeights("plain"))
    names = SCORES[:3] if loss == "logistic" else []
    grid = {"regularizer": ["ridge", "plain"], "intercept": -0.5, "signal": [0.3, 1]}
    grid |= {"sigma2": 0.5} if loss == "squared" else {}
    ds = in_memory(spec(loss, 128, True, names, n=128, **grid) | {"target": {"pattern": pattern}})
    exact, plain = (ds.sel(regularizer=name) for name in ("ridge", "plain"))
    for name in "eout", *names:
        assert (abs(exact[name] - plain[name]) < 4 * plain[f"{name}_se"]).all(), name
        assert (plain[f"{name}_se"] < 0.02 * plain[name]).all()


@pytest.mark.parametrize("name", ["lasso", "relaxed_lasso", "stepwise", "elastic_net", "ridge"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_regression_with_an_intercept_scores_as_its_weights_say(name, fit_intercept):
    grid = {"regularizer": name, "p": 150, "n": 30, "intercept": 3, "snr": 4, "lam": [8, 1e9]}
    ds = in_memory(spec("squared", 16, fit_intercept, ["nonzeros", "f1"], **grid))
    replay = ds.sweep.replay(16).squeeze()
    w, truth = replay.weights.values, replay.truth.values[0, -150:]
    sigma = 0.35 ** abs(np.subtract.outer(range(150), range(150)))
    slopes, intercept = w[..., -150:], w[..., 0] * fit_intercept
    expected = np.vecdot((slopes - truth) @ sigma, slopes - truth) + (intercept - 3) ** 2 + 2 / 4
    assert truth @ sigma @ truth == pytest.approx(2)
    np.testing.assert_allclose(ds.eout.squeeze(), expected.mean(axis=0))
    np.testing.assert_allclose(ds.nonzeros.squeeze(), (slopes != 0).sum(axis=2).mean(axis=0))


def test_least_squares_with_an_intercept_has_the_error_of_theory():
    ds = in_memory(spec("squared", 4096, True, n=[8, 30], intercept=5, sigma2=1, lam=0)).squeeze()
    assert np.isinf(ds.eout.sel(n=8))
    cell = ds.sel(n=30)
    assert abs(cell.eout - (1 + 1 / 30) * (1 + 6 / (30 - 6 - 2))) < 4 * cell.eout_se


def test_the_share_of_separated_trials_is_covers():
    """With labels that are coin flips, N points in p dimensions are separated this often."""
    ds = in_memory(spec(trials=1024, n=12, p=[4, 6, 12], signal=1e-30, lam=[0, 0.1])).squeeze()
    expected = binom.cdf(ds.p.values - 1, 11, 0.5)
    assert (
        abs(ds.failed.sel(lam=0) - expected) <= 4 * np.sqrt(expected * (1 - expected) / 1024)
    ).all()
    assert (ds.failed.sel(lam=0.1) == 0).all() and not ds.reliable.sel(lam=0).any()
    assert np.isfinite(ds.eout.sel(lam=0)).values.tolist() == [True, True, False]


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_rules_use_the_loss(loss):
    lam = np.geomspace(0.1, 30, 9)
    ds = in_memory(
        spec(loss, 16, rules=["aic", "bic", "loo"], n=20, signal=1, regularizer="lasso", lam=lam)
    )
    replay, value = ds.sweep.replay(16).squeeze(), sweep.losses.built_in()[loss].value
    chosen = {"aic": [], "bic": [], "loo": []}
    for z, y, w, eout in zip(
        *(replay[name].values for name in ("Z", "y", "weights", "eout")), strict=True
    ):
        deviance, size = 2 * value(y, w @ z.T).sum(axis=1), (w != 0).sum(axis=1)
        without = [
            sweep.solve(np.delete(z, i, 0), np.delete(y, i), lam, "lasso", loss=loss)
            for i in range(20)
        ]
        held_out = sum(value(y[i], each @ z[i]) for i, each in enumerate(without))
        criteria = deviance + 2 * size, deviance + np.log(20) * size, held_out
        for picks, criterion in zip(chosen.values(), criteria, strict=True):
            picks.append(eout[::-1][criterion[::-1].argmin()])
    np.testing.assert_allclose(ds.rule_eout.squeeze(), np.mean([*chosen.values()], axis=1))


def test_the_mean_effective_dimension_comes_from_one_batch_unless_a_rule_needs_each():
    plain, ruled = (in_memory(spec(trials=256, rules=rules)) for rules in ([], ["aic"]))
    assert plain.eout.item() == ruled.eout.item()
    assert 3 < ruled.d_eff < 6 and plain.d_eff.item() == pytest.approx(ruled.d_eff.item(), rel=0.05)


def test_a_weighted_variant_has_one_weight_for_each_input():
    variants = {"sparing": {"kind": "lasso", "weights": [1, 1, 1, 1e9, 1e9, 1e9]}}
    written = spec(
        fit_intercept=True, metrics=["false_positives"], regularizer=["sparing", "lasso"]
    )
    ds = in_memory(written | {"regularizers": variants}).squeeze()
    assert ds.false_positives[0] == 0 < ds.false_positives[1]


def test_a_run_on_a_cluster_is_topped_up_to_the_same_bits(run, tmp_path):
    grid = {"regularizer": ["ridge", "relaxed_lasso", "elastic_net"], "p": [4, 80], "n": 20}
    written = spec("logistic", 16, True, ["brier"], ["cv3"], lam=[0, 0.5, 3], signal=[1, 4], **grid)
    run(written, tmp_path / "cube")
    again = run(written | {"trials": 32}, tmp_path / "cube")
    fresh = run(written | {"trials": 32}, tmp_path / "fresh")
    assert 0 < fresh.failed.mean() < 0.5
    for name in "eout", "brier", "rule_eout", "failed":
        np.testing.assert_allclose(again[name], fresh[name], rtol=1e-12)
    assert_same_bits(fresh, run(written | {"trials": 32}, tmp_path / "third"))


class Blobs:
    name, version, axes = "blobs", "1", ("classes",)

    def draw(self, rng, classes):
        y = rng.integers(classes, size=90)
        z = rng.normal(size=(90, 4)) + np.eye(4)[y]
        return sweep.Trial(z[:40], y[:40], Z_test=z[40:], y_test=y[40:])


@pytest.mark.parametrize(("loss", "classes"), [("logistic", 2), ("multinomial", 3)])
def test_a_users_classes_score_as_scikit_learn_finds(loss, classes):
    names = SCORES if classes == 2 else SCORES[:3]
    grid = {"classes": classes, "regularizer": "ridge", "lam": 1}
    written = {"problem": Blobs(), "loss": loss, "trials": 16, "metrics": names, "grid": grid}
    ds, expected = in_memory(written | {"rules": ["cv3", "aic"]}), []
    for number in range(16):
        trial = Blobs().draw(Trials(0, range(16)).generator(number), classes)
        model = LogisticRegression(C=0.5, fit_intercept=False, solver="newton-cg", tol=1e-12)
        y, chances = trial.y_test, model.fit(trial.Z, trial.y).predict_proba(trial.Z_test)
        squares = ((chances - np.eye(classes)[y]) ** 2).sum(axis=1).mean() / (1 + (classes == 2))
        areas = [peer.roc_auc_score(y == k, chances[:, k]) for k in range(classes)]
        wrong = (chances.argmax(axis=1) != y).mean()
        expected.append([peer.log_loss(y, chances), wrong, squares, np.mean(areas)])
        if classes == 2:
            line = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-12)
            expected[-1].append(
                line.fit(model.decision_function(trial.Z_test)[:, None], y).coef_.item()
            )
    found = [ds[name].item() for name in ("eout", *names)]
    np.testing.assert_allclose(found, np.mean(expected, axis=0), rtol=1e-6)
    np.testing.assert_allclose(ds.rule_brier, ds.brier.item())


def test_a_users_classes_are_replayed_and_drawn_with_their_failures():
    grid = {"classes": 3, "regularizer": "lasso", "lam": [1, 2]}
    ds = in_memory({"problem": Blobs(), "loss": "multinomial", "trials": 16, "grid": grid})
    trial = ds.sweep.replay(1, problem=Blobs()).squeeze()
    expected = sweep.solve(trial.Z, trial.y, [1, 2], "lasso", loss="multinomial")
    np.testing.assert_array_equal(trial.weights.sel(feature="class 2: column 1"), expected[:, 2, 1])
    assert len(ds.sweep.plot.path(problem=Blobs()).lines) >= 12
    separated, fitted, _ = in_memory(spec(n=10, p=30)).sweep.plot.fits(lam=[0, 2])
    assert [len(separated.texts), len(fitted.texts)] == [1, 0]
    plt.close("all")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (small() | {"loss": "logistic"}, "polynomial problem's y is any real number"),
        (spec("multinomial"), "takes no multinomial loss"),
        (spec(snr=1), "grid.snr belongs to the squared loss"),
        (spec("squared"), "exactly one of grid.snr and grid.sigma2"),
        (spec("poisson", signal=100), "the log of a mean count may reach"),
        (spec(regularizer="stepwise"), "'stepwise' cannot fit the logistic loss"),
        (spec(rules=["gcv"]), "needs a squared loss, and the spec's `loss` is logistic"),
        (spec("poisson", metrics=["auc"]), "needs the logistic or the multinomial loss"),
        (spec(metrics=["bias2"]), "needs a squared loss"),
    ],
)
def test_what_has_no_meaning_is_refused_before_the_run(written, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.spec.load(written)


def test_a_users_trial_must_suit_the_loss(run):
    grid = {"classes": 3, "regularizer": "ridge", "lam": 1}
    with pytest.raises(sweep.SweepError, match="needs a y of 0 or 1, not 2"):
        run({"problem": Blobs(), "loss": "logistic", "grid": grid})
    with pytest.raises(sweep.SweepError, match="is scored on Z_test and y_test"):
        run(outliers() | {"loss": "poisson"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "grid"),
    [
        ("logistic", {"n": 15, "signal": 25, "lam": [0.001, 0.1, 3]}),
        ("logistic", {"n": 40, "intercept": -2, "lam": [0, 0.1, 3], "p": 3}),
        ("poisson", {"n": 20, "signal": 1, "lam": [0, 0.3, 1, 5]}),
        ("poisson", {"n": 30, "signal": 1, "intercept": -1.5, "lam": [0.3, 1, 5]}),
        ("poisson", {"n": 210, "signal": 1, "lam": [0, 1]}),
        ("poisson", {"n": 10, "signal": 2, "p": 20, "lam": [0.1, 1, 10]}),
    ],
)
def test_error_bars_hold_where_fits_are_wild(loss, grid):
    grid |= {"regularizer": ["ridge", "lasso"]}
    truth = in_memory(spec(loss, 2**16, **grid) | {"seed": 1000}).eout
    runs = [in_memory(spec(loss, 256, **grid) | {"seed": seed}) for seed in range(100)]
    reliable = np.array([ds.reliable for ds in runs])
    holds = np.array([abs(ds.eout - truth) <= 2.13 * ds.eout_se for ds in runs])
    print(reliable.sum(axis=0).ravel(), (holds & reliable).sum(axis=0).ravel())
    misses, passed = (~holds & reliable).sum(axis=0), reliable.sum(axis=0)
    assert passed.max() > 90
    assert (misses <= 0.05 * passed + 3 * np.sqrt(0.05 * passed) + 1).all()


@pytest.mark.slow
def test_the_preset_shows_that_only_the_lasso_ignores_irrelevant_inputs(run):
    errors = run("classification").rule_error_rate.squeeze()
    lasso, ridge = (errors.sel(regularizer=name) for name in ("lasso", "ridge"))
    bayes = 2 * norm.expect(lambda u: expit(-10 * u), lb=0)
    assert bayes < lasso.min() and lasso.max() < 2 * bayes
    assert (ridge.diff("p") > 0).all() and ridge.max() > 0.35
