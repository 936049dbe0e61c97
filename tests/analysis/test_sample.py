"""Realized errors in every cell."""

import dask
import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.engine import sampling
from tests.support import (
    Outliers,
    Shrink,
    WorstWeight,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)


@pytest.fixture(scope="module")
def ds():
    grid = {"regularizer": ["ridge", "elastic_net"], "n": [6, 20], "l1_ratio": [0.2, 0.9]}
    return in_memory(small(16, **grid))


def test_it_is_lazy_and_each_cell_is_its_replay(ds, monkeypatch):
    monkeypatch.setattr(sampling, "CHUNK_NUMBERS", 1)
    trials = ds.sweep.sample(20)
    assert dask.is_dask_collection(trials.eout.data)
    assert trials.eout.dims == trials.ein.dims == (*ds.eout.dims, "trial")
    for name in "ridge", "elastic_net":
        cell = {"regularizer": name, "n": 20, "qf": 8, "sigma2": 0.5, "l1_ratio": 0.9}
        replayed = ds.sweep.replay(20, **cell)
        for variable in "eout", "ein":
            np.testing.assert_allclose(trials[variable].sel(cell).squeeze().T, replayed[variable])


@pytest.mark.parametrize(
    "select",
    [
        lambda ds: ds.sel(qf=[8, 4], lam=1, regularizer="ridge"),
        lambda ds: ds.isel(lam=[3, 0, 3]).squeeze(drop=True),
        lambda ds: ds.transpose("lam", "sigma2", ...),
    ],
)
def test_a_selection_gives_its_own_cells(ds, select):
    found = select(ds).sweep.sample(4)
    assert found.eout.dims == (*select(ds).eout.dims, "trial")
    xr.testing.assert_allclose(found, select(ds.sweep.sample(4)).transpose(*found.eout.dims))


def test_medians_and_quantiles_exist_where_the_mean_is_infinite(ds):
    cell = ds.sel(n=6, sigma2=0.5, lam=0)
    eout = cell.sweep.sample(200).eout
    assert np.isinf(cell.eout).all()
    low, high = eout.quantile([0.1, 0.9], "trial")
    assert ((low > 0.5) & (low < eout.median("trial")) & (high < np.inf)).all()


def test_a_users_objects_are_given_again():
    ds = in_memory(outliers(32, regularizer=["ridge", Shrink()]))
    trials = ds.sweep.sample(32, problem=Outliers(), regularizer=["ridge", Shrink()])
    np.testing.assert_allclose(trials.eout.mean("trial"), ds.eout)
    with pytest.raises(sweep.InputError, match="pass your 'shrink' object"):
        ds.sweep.sample(problem=Outliers())


@pytest.fixture(scope="module")
def tuned():
    tables = {"metrics": ["f1", "excess_error", "bias2"], "rules": ["bic", "cv5", "validation"]}
    grid = {"regularizer": ["lasso", "relaxed_lasso"], "gamma": [0, 1], "snr": [1, 4], "s": 3}
    return in_memory(gaussian(32, 0, tables, lam=[1, 5, 20], **grid))


def test_the_means_of_the_sample_are_the_cubes(tuned):
    trials = tuned.sweep.sample(32).compute()
    assert "bias2" not in trials
    for name in "f1", "excess_error", "rule_eout", "rule_f1", "rule_excess_error":
        assert trials[name].dims == (*tuned[name].dims, "trial")
        np.testing.assert_allclose(trials[name].mean("trial"), tuned[name])
    np.testing.assert_allclose(np.exp(np.log(trials.rule_lam).mean("trial")), tuned.rule_lam)
    assert trials.rule_gamma.sel(regularizer="lasso").isnull().all()
    relaxed = trials.sel(regularizer="relaxed_lasso", rule="bic")
    chosen = relaxed.eout.sel(lam=relaxed.rule_lam, gamma=relaxed.rule_gamma)
    np.testing.assert_allclose(relaxed.rule_eout, chosen)


@pytest.mark.parametrize("cell", [{"rule": "cv5", "lam": 5}, {"rule": ["validation", "bic"]}])
def test_a_rule_chooses_from_the_whole_grid_whatever_is_selected(tuned, cell):
    found = tuned.sel(cell).sweep.sample(4)
    xr.testing.assert_allclose(found, tuned.sweep.sample(4).sel(cell))


def test_rules_choose_on_the_splits_of_a_table(saved):
    ds = in_memory(data_spec(saved(random_table()), 32, n=20) | {"rules": ["cv3", "validation"]})
    np.testing.assert_allclose(ds.sweep.sample(32).rule_eout.mean("trial"), ds.rule_eout)


def test_a_users_metric_is_sampled_if_it_is_given():
    ds = in_memory(outliers(16, metrics=[WorstWeight()]))
    assert list(ds.sweep.sample(16, problem=Outliers())) == ["eout", "ein"]
    trials = ds.sweep.sample(16, problem=Outliers(), metric=WorstWeight())
    np.testing.assert_allclose(trials.worst_weight.mean("trial"), ds.worst_weight)
    with pytest.raises(sweep.InputError, match="pass your 'worst_weight' object as metric="):
        ds.sweep.sample(problem=Outliers(), metric="worst_weight")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (lambda ds: ds.sweep.sample(0), "at least 1"),
        (lambda ds: ds.sweep.sample(10**9), "fewer trials"),
        (lambda ds: ds.sel(qf=4, drop=True).sweep.sample(), "dropped its qf; say which of 4, 8"),
        (lambda ds: ds.isel(qf=[]).sweep.sample(), "empty"),
    ],
)
def test_bad_samples(ds, query, cause):
    with pytest.raises(sweep.InputError, match=cause):
        query(ds)


@pytest.mark.parametrize("n", [4, 20])
def test_many_noise_levels_give_what_each_gives_alone(n):
    grid = {"regularizer": ["ridge", "low_order"], "n": n, "sigma2": [0, 1e-4, 0.3, 2, 50]}
    ds = in_memory(small(16, 0, **grid, qf=[2, 8], lam=[0.01, 1]))
    together = ds.sweep.sample(20).compute()
    for sigma2 in grid["sigma2"]:
        alone = ds.sel(sigma2=[sigma2]).sweep.sample(20).compute()
        for name in "eout", "ein":
            np.testing.assert_allclose(together[name].sel(sigma2=[sigma2]), alone[name], rtol=1e-9)


def test_many_noise_levels_keep_their_digits_in_any_units():
    target = {"target": {"coefficients": [1e7, -2e7, 3e7]}}
    written = small(16, 0, target, regularizer="ridge", sigma2=[0, 1e12, 1e13, 1e14], lam=[1])
    del written["grid"]["qf"]
    ds = in_memory(written)
    together, alone = (each.sweep.sample(20).eout for each in (ds, ds.sel(sigma2=[1e13])))
    np.testing.assert_allclose(together.sel(sigma2=[1e13]), alone, rtol=1e-9)
