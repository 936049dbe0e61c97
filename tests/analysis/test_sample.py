"""Realized errors in every cell."""

import dask
import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.engine import sampling
from tests.support import Outliers, Shrink, in_memory, outliers, small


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
