"""Cubes of format version 1. They are never regenerated: every release must read them."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import sweep
from tests.support import ROOT, assert_same_bits, contents, small, whole

STORED = {name: ROOT / "tests" / "cubes" / f"v1-{name}.zarr" for name in ("targets", "table")}


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
def test_it_opens_whole_and_answers_through_either_reader(stored):
    ds, plain = sweep.open(stored), xr.open_zarr(stored, chunks=None)
    assert whole(stored)
    assert_same_bits(ds[list(plain)], plain)
    for variable, values in json.loads(stored.with_suffix(".json").read_text()).items():
        np.testing.assert_array_equal(ds[variable].values.ravel(), values)
    best = ds.sweep.optimal_lambda()
    assert best.eout.notnull().all()
    xr.testing.assert_equal(plain.sweep.optimal_lambda(), best)
    squeezed = ds.squeeze(drop=True).sweep.optimal_lambda()
    np.testing.assert_array_equal(squeezed.eout_se, best.eout_se.squeeze())


def test_a_tables_error_is_the_one_that_its_release_gave():
    cell = xr.open_zarr(STORED["table"]).isel(lam=[1]).load()
    batches = cell.eout_batch.values.ravel()
    widened = (batches - batches.mean()) * np.sqrt(1 + 32 * cell.holdout.item())
    deviations = widened + 4 * (cell.eout_bootstrap_batch.values.ravel() - batches)
    expected = np.sqrt((deviations**2).sum() / 240)
    assert cell.sweep.optimal_lambda().eout_se.item() == pytest.approx(expected, rel=0.02)


def test_replayed_trials_are_still_the_ones_behind_its_means():
    cell = sweep.open(STORED["targets"]).sel(regularizer="lasso", qf=3, sigma2=0.5, lam=[0.1, 1])
    for trials in cell.sweep.replay(64), cell.sweep.sample(64):
        for name in "eout", "ein":
            np.testing.assert_allclose(trials[name].mean("trial").squeeze(), cell[name].squeeze())


@pytest.mark.slow
def test_its_pictures_work(command, tmp_path):
    for name, kinds in ("targets", ["curves", "surface", "fits"]), ("table", ["curves", "surface"]):
        for kind in kinds:
            assert command("plot", STORED[name], "-o", tmp_path / "f.png", "--kind", kind)[0] == 0
    assert command("report", STORED["targets"], "-o", tmp_path / "page.html")[0] == 0
    assert (
        sweep.open(STORED["targets"]).sweep.plot.curves()[0].get_title("left") == "Stochastic noise"
    )


def test_it_takes_no_trials_of_the_new_method_but_can_be_replaced(run, path):
    shutil.copytree(STORED["targets"], path)
    before, written = contents(path), json.loads(sweep.open(path).spec)
    with pytest.raises(sweep.InputError, match="sampling method version 1"):
        run(written, path)
    assert_same_bits(run(written, reuse=path), run(written))
    assert contents(path) == before
    assert_same_bits(run(small(), path, overwrite=True), run(small()))
    assert whole(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_results_outlive_the_loss_of_its_spec_to_a_saved_variable(path):
    shutil.copytree(STORED["targets"], path)
    ds = sweep.open(path).load()
    gap = (ds.eout - ds.ein).rename("gap")
    gap.to_zarr(path, mode="a")
    assert whole(path)
    assert_same_bits(sweep.open(path), ds.assign(gap=gap))
    xr.testing.assert_equal(sweep.open(path).sweep.optimal_lambda(), ds.sweep.optimal_lambda())
