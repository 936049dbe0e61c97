"""Optima and comparisons of a metric in place of Eout."""

import csv

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.trials import T_95
from tests.support import ROOT, WorstWeight, data_spec, gaussian, in_memory, outliers, random_table

METRICS = ["f1", "true_positives", "false_positives", "excess_error", "nonzeros", "bias2"]
LAM = np.geomspace(0.5, 256, 19)


def study(trials=256, seed=0, metrics=METRICS, lam=LAM, **grid):
    grid = {"regularizer": ["ridge", "lasso"], "s": 3, "n": 40, "lam": lam} | grid
    return in_memory(gaussian(trials, seed, {"metrics": metrics, "rules": ["aic", "bic"]}, **grid))


@pytest.fixture(scope="module")
def ds():
    return study().squeeze()


def test_the_optimum_of_f1_is_its_greatest(ds):
    lasso = ds.sel(regularizer="lasso")
    found = lasso.sweep.optimal_lambda(metric="f1")
    assert list(found)[3:5] == ["f1", "f1_se"]
    assert lasso.f1.max() <= found.f1 < lasso.f1.max() + found.f1_se
    assert found.lam_opt == pytest.approx(lasso.f1.idxmax("lam").item(), rel=0.2)
    assert found.lam_low > lasso.sweep.optimal_lambda().lam_high  # Selection needs a larger λ.


def test_the_excess_error_has_the_optimum_of_eout(ds):
    of_eout, found = ds.sweep.optimal_lambda(), ds.sweep.optimal_lambda(metric="excess_error")
    np.testing.assert_allclose(found.lam_opt, of_eout.lam_opt, rtol=0.01)
    np.testing.assert_allclose(found.excess_error + 1.5, of_eout.eout, rtol=1e-3)
    xr.testing.assert_identical(ds.sweep.optimal_lambda(metric="eout"), of_eout)


def test_a_metric_that_lam_does_not_change_can_lose(ds):
    ridge = ds.sweep.optimal_lambda(metric="f1").sel(regularizer="ridge")
    assert (ridge.lam_low, ridge.lam_high, ridge.at_edge) == (0, np.inf, False)
    found = ds.sweep.compare("lasso", "ridge", metric="f1")
    assert (found.winner, found.difference > 0.3) == ("lasso", True)
    assert ds.sweep.best("regularizer", metric="f1").contender.values.tolist() == [False, True]


def test_a_comparison_under_a_rule_is_paired(ds):
    trials = ds.sweep.sample(256).rule_excess_error.sel(rule="bic").values
    batches = (trials[0] - trials[1]).reshape(-1, 16).mean(axis=0)
    found = ds.sweep.compare("ridge", "lasso", rule="bic", metric="excess_error")
    assert found.difference == pytest.approx(batches.mean())
    assert found.difference_se == pytest.approx(batches.std(ddof=1) / 4, rel=0.1)
    pair = ds.sweep.best("regularizer", "rule", metric="f1")
    assert (pair.best_rule, pair.f1) == ("bic", pytest.approx(ds.rule_f1.max().item()))


def test_a_users_metric_says_which_way_is_better():
    class Closeness(WorstWeight):
        name, greater_is_better = "closeness", True

        def __call__(self, trial, w):
            return -super().__call__(trial, w)

    ds = in_memory(outliers(256, metrics=[WorstWeight(), Closeness()], share=0.1))
    less, more = (
        ds.sweep.best("regularizer", metric=each) for each in ("worst_weight", "closeness")
    )
    xr.testing.assert_allclose(less.lam_opt, more.lam_opt)
    xr.testing.assert_allclose(less.worst_weight, -more.closeness)
    xr.testing.assert_equal(less.contender, more.contender)
    np.testing.assert_allclose(less.worst_weight, ds.worst_weight.min(["regularizer", "lam"]), 0.03)


def test_a_method_that_lacks_the_metric_does_not_compete():
    from sklearn.dummy import DummyRegressor

    mean = sweep.Estimator("mean", DummyRegressor(), tune={})
    ds = in_memory(gaussian(64, 0, {"metrics": ["f1"]}, regularizer=["lasso", mean], s=3))
    assert ds.sweep.best("regularizer", metric="f1").contender.values.ravel().tolist() == [
        True,
        False,
    ]


def test_the_splits_of_one_table_decide_nothing(saved):
    class Size(WorstWeight):
        def __call__(self, trial, w):
            return abs(w[:, 1:]).sum(axis=1)

    ds = in_memory(data_spec(saved(random_table()), 64, lam=30) | {"metrics": [Size()]})
    assert ds.sweep.compare("ridge", "lasso", metric="worst_weight").winner == "undecided"


def test_a_cube_may_hold_a_users_metric_whose_name_a_built_in_has_since_taken(monkeypatch):
    ds = in_memory(outliers(16, metrics=[WorstWeight()]))
    before = ds.sweep.optimal_lambda(metric="worst_weight")
    monkeypatch.setitem(sweep.metrics.built_in(), "worst_weight", sweep.metrics.built_in()["f1"])
    xr.testing.assert_identical(ds.sweep.optimal_lambda(metric="worst_weight"), before)


def test_a_released_cube_has_what_it_takes(command):
    path = ROOT / "tests/cubes/v2-study.zarr"
    rows = list(
        csv.DictReader(command("best", path, "--metric", "f1", "--format", "csv")[1].splitlines())
    )
    greatest = sweep.open(path).f1.max("lam").values.ravel()
    np.testing.assert_allclose([float(row["f1"]) for row in rows], greatest, atol=0.02)
    for options in [], ["--over", "regularizer"], ["--rules"]:
        status, out, _ = command("best", path, "--metric", "f1", *options)
        assert (status, "  f1" in out, "Eout" in out, " -0." in out) == (0, True, False, False)


def test_a_metric_that_is_best_near_no_penalty_has_a_tight_error():
    grid = {"regularizer": ["ridge", "lasso"], "n": 200, "p": 3, "signal": 4}
    written = {"problem": "gaussian", "loss": "logistic", "trials": 64, "metrics": ["error_rate"]}
    coarse, fine = (
        in_memory(written | {"grid": grid | {"lam": [0, *np.geomspace(0.1, 100, count)]}})
        for count in (7, 61)
    )
    found = coarse.sweep.optimal_lambda(metric="error_rate")
    assert (abs(found.error_rate - fine.error_rate.min("lam")) < found.error_rate_se).all()
    assert (found.error_rate_se < 0.05 * found.error_rate).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "nonzeros"}, "neither more nor less of 'nonzeros' is better"),
        ({"metric": "auc"}, "unknown metric 'auc'"),
        ({"metric": "bias2", "rule": "aic"}, "a single fit has no bias2"),
    ],
)
def test_what_has_no_optimum_is_refused(ds, options, cause):
    with pytest.raises(sweep.InputError, match=cause):
        ds.sweep.best("regularizer", **options)


@pytest.mark.slow
@pytest.mark.parametrize("trials", [64, 512])
@pytest.mark.parametrize("lam", [LAM, [0, 0.5, 4, 32, 256]], ids=["fine", "coarse"])
def test_intervals_cover_on_flat_and_stepped_metrics(trials, lam):
    """With a strong signal, the counts are the same in nearly all trials over a wide range of λ."""
    metrics, fine = ["f1", "false_positives", "true_positives"], np.geomspace(0.5, 256, 73)
    grid = {"regularizer": ["lasso", "stepwise"], "snr": [0.3, 3, 30], "metrics": metrics}
    truth = study(2**14, 1000, lam=[0, *fine], **grid)
    runs = xr.concat([study(trials, seed, lam=lam, **grid) for seed in range(40)], "seed")
    for name in metrics:
        found, curve = runs.sweep.optimal_lambda(metric=name), truth[name]
        top = curve.min("lam") if name == "false_positives" else curve.max("lam")
        # The truth has an error too, so any λ that it cannot tell from its best will do.
        is_best = abs(curve - top) <= truth[f"{name}_se"] / 4 + 1e-12
        is_inside = (found.lam_low <= truth.lam * 1.05) & (truth.lam <= found.lam_high * 1.05)
        of_lam = (is_best & is_inside).any("lam").mean("seed")
        of_value = (abs(found[name] - top) <= T_95 * found[f"{name}_se"] + 1e-12).mean("seed")
        print(
            name,
            *(f"{s.mean().item():.1%} (least {s.min().item():.0%})" for s in (of_lam, of_value)),
        )
        assert min(of_lam.mean(), of_value.mean()) >= 0.93
        assert min(of_lam.min(), of_value.min()) >= 0.85
