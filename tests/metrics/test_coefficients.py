"""Metrics that give a number for each coefficient."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from tests.support import Outliers, data_spec, gaussian, in_memory, random_table

TABLES = {"metrics": ["selection_rate", "nonzeros"], "rules": ["bic", "cv3"]}


def study(trials=64, p=(4, 6)):
    grid = {"regularizer": ["lasso", "stepwise"], "p": list(p), "s": 2, "snr": [1, 4]}
    return gaussian(trials, 0, TABLES, lam=[1, 10, 40], **grid)


@pytest.fixture(scope="module")
def ds():
    return in_memory(study())


def test_the_selection_rate_is_how_often_a_weight_is_not_zero(ds):
    assert ds.selection_rate.dims == ds.selection_rate_se.dims == (*ds.eout.dims, "coefficient")
    for p in 4, 6:
        cell = ds.sel(regularizer="lasso", p=p, snr=4).squeeze()
        is_selected = cell.sweep.replay(64).weights.values != 0
        np.testing.assert_allclose(cell.selection_rate[:, :p], is_selected.mean(axis=0))
        assert cell.selection_rate[:, p:].isnull().all()
    np.testing.assert_allclose(ds.rule_selection_rate.sum("coefficient"), ds.rule_nonzeros)
    assert not ds.failed.any()


def test_single_trials_have_it_on_request(ds):
    assert "selection_rate" not in ds.sweep.sample(64)
    trials = ds.sweep.sample(64, metric=["selection_rate", "nonzeros"])
    for name in "selection_rate", "rule_selection_rate", "rule_nonzeros":
        np.testing.assert_allclose(trials[name].mean("trial"), ds[name])


@pytest.mark.parametrize("stat", ["mean", "median"])
def test_a_table_runs_along_the_coefficients(ds, stat):
    cell = ds.sel(p=6, snr=4)
    options = {"metric": "selection_rate", "stat": stat}
    by_rule = cell.sweep.table("regularizer", "coefficient", rule="bic", **options).entries.value
    oracle = cell.sweep.table("regularizer", "coefficient", **options).entries.value
    at_best = cell.selection_rate.isel(cell.eout.argmin(["lam"]))
    for found, rate in (by_rule, cell.rule_selection_rate.sel(rule="bic")), (oracle, at_best):
        expected = rate if stat == "mean" else (1 + np.sign(rate - 0.5)) / 2
        np.testing.assert_allclose(found, expected.squeeze())


def test_a_cube_takes_more_trials_and_more_columns(run, path, command, tmp_path):
    run(study(32, p=[4]), path)
    grown, whole = run(study(), path), in_memory(study())
    for name in "selection_rate", "selection_rate_se", "rule_selection_rate":
        np.testing.assert_allclose(grown[name], whole[name], atol=1e-12)
    assert command("best", path)[0] == 0
    grown.sweep.plot()
    grown.sweep.plot.curves(variable="selection_rate", coefficient=1)
    plt.close("all")


def test_the_widest_scenario_may_be_in_the_middle():
    scenarios = [{"name": name, "p": p} for name, p in zip("abc", [3, 7, 4], strict=True)]
    grid = {"regularizer": "ridge", "n": 20, "snr": 1, "lam": 1, "scenario": scenarios}
    ds = in_memory({"problem": "gaussian", "trials": 16, "grid": grid} | TABLES)
    assert ds.selection_rate.sum("coefficient").values.ravel().tolist() == [3, 7, 4]


def test_a_table_has_one_for_each_term(saved):
    ds = in_memory(data_spec(saved(random_table()), 16, degree=[1, 2]) | TABLES)
    rates = ds.selection_rate.sel(regularizer="ridge", lam=1)
    assert rates.sum("coefficient").values.ravel().tolist() == [1 + 4, 1 + 2 * 4]


class Growing(Outliers):
    axes = ("p",)

    def draw(self, rng, p):
        if rng.random() < 0.2:
            raise sweep.FitFailed("no data")
        Z, truth = rng.normal(size=(20, p)), np.arange(p, dtype=float)
        return sweep.Trial(Z, Z @ truth + rng.normal(size=20), truth=truth, sigma2=1)


class Miss:
    name, version, per_coefficient = "miss", "1", True

    def __call__(self, trial, w):
        return np.where(w[:, :1] > 0, (w - trial.truth) ** 2, np.nan)


def users(metric):
    grid = {"regularizer": "ridge", "p": [2, 3], "lam": [0.1, 1, 10]}
    return {"problem": Growing(), "trials": 64, "metrics": [metric], "rules": ["gcv"], "grid": grid}


def test_a_users_own_counts_out_failed_draws_and_undefined_trials():
    ds = in_memory(users(Miss()))
    assert ds.failed.all()
    for p in 2, 3:
        trials = ds.sweep.replay(64, problem=Growing(), p=p)
        miss = ((trials.weights - trials.truth) ** 2).where(trials.weights[..., 0] > 0)
        np.testing.assert_allclose(ds.miss.sel(p=p)[0, :, :p], miss.mean("trial"))
    assert ds.rule_miss.notnull().sum() == 5
    assert ds.sweep.optimal_lambda(metric="miss").miss.dims == ("regularizer", "p", "coefficient")


def test_a_wrong_shape_and_too_many_numbers_are_refused():
    flat = type("Flat", (Miss,), {"__call__": lambda self, trial, w: w[:, 0]})()
    with pytest.raises(sweep.RunError, match=r"gave shape \(3,\), not \(3, 2\)"):
        in_memory(users(flat))
    with pytest.raises(sweep.InputError, match="at most 1,000,000 numbers on a curve"):
        in_memory(gaussian(16, 0, TABLES, p=20_000, lam=list(range(1, 60))))
