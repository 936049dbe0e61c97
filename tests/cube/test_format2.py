"""Cubes of format version 2. They are never regenerated: every release must go on with them."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import sweep
from tests.support import (
    ROOT,
    assert_same_bits,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
    whole,
)

FOLDER = ROOT / "tests" / "cubes"
ONE_CURVE = {"regularizer": "lasso", "qf": 4, "sigma2": 0.5, "lam": [0.1, 1, 3]}
SPECS = {
    "study": gaussian(
        tables={"rules": ["aic"], "metrics": ["f1"]},
        regularizer=["ridge", "relaxed_lasso"],
        gamma=[0, 0.5],
        lam=[0.3, 3, 10, 30],
    ),
    "table": data_spec(FOLDER / "v2-table.csv", 32, regularizer="ridge", n=20, lam=[0.1, 3, 30]),
    "own": outliers(regularizer="lasso", n=20, lam=[1, 10, 100]),
    "unfinished": small(**ONE_CURVE, n=[20, 30, 40]),
}
MEANS = ["eout", "ein", "omega", "d_eff", "f1", "rule_eout", "rule_f1", "rule_lam", "trials"]


def stored(name):
    return FOLDER / f"v2-{name}.zarr"


def assert_same_means(ds, expected):
    for name in {*MEANS} & {*expected}:
        np.testing.assert_allclose(ds[name], expected[name], rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("name", SPECS)
def test_it_opens_with_the_values_that_its_release_stored(name):
    ds, plain = sweep.open(stored(name)), xr.open_zarr(stored(name), chunks=None)
    assert ds.format_version == 2
    assert whole(stored(name)) == (name != "unfinished")
    for variable, values in json.loads(stored(name).with_suffix(".json").read_text()).items():
        for reader in ds, plain:
            np.testing.assert_array_equal(reader[variable].values.ravel(), values)


@pytest.mark.parametrize("name", SPECS)
def test_it_answers_queries(name):
    ds = sweep.open(stored(name))
    best = ds.sweep.optimal_lambda()
    np.testing.assert_array_equal(best.eout.notnull(), ds.trials > 0)
    np.testing.assert_allclose(best.eout, ds.eout.min("lam"), rtol=0.1)


def test_its_regularizers_and_rules_can_be_compared():
    ds = sweep.open(stored("study"))
    least = ds.eout.min(["lam", "gamma"]).idxmin("regularizer")
    assert ds.sweep.best("regularizer", "gamma").best_regularizer.item() == least.item()
    assert ds.sweep.regret().regret.notnull().all()


@pytest.mark.parametrize("name", SPECS)
def test_it_takes_more_trials(run, path, name, computed):
    shutil.copytree(stored(name), path)
    topped = run(SPECS[name], path, trials=96)
    assert name == "unfinished" or min(map(min, computed.values())) == SPECS[name]["trials"]
    assert whole(path)
    assert_same_means(topped, in_memory(SPECS[name] | {"trials": 96}))
    assert_same_bits(xr.open_zarr(path, chunks=None), topped[list(xr.open_zarr(path))])


@pytest.mark.parametrize("name", SPECS)
def test_it_grows(run, path, name):
    shutil.copytree(stored(name), path)
    old, spec = sweep.open(path).load(), SPECS[name]
    larger = spec | {"grid": spec["grid"] | {"lam": [*spec["grid"]["lam"], 2]}}
    grown = run(larger, path)
    assert whole(path)
    assert_same_means(grown, in_memory(larger))
    for variable in {"eout", "gap"} & {*old}:
        kept = grown[variable].sel(lam=old.lam).where(old.trials == spec["trials"])
        assert_same_bits(kept, old[variable].where(old.trials == spec["trials"]))


def test_an_unfinished_one_resumes_from_its_sums(run, path, computed):
    shutil.copytree(stored("unfinished"), path)
    resumed = run(SPECS["unfinished"], path)
    assert computed == {("lasso", 30): [*range(32, 64)], ("lasso", 40): [*range(64)]}
    assert_same_means(resumed, in_memory(SPECS["unfinished"]))


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("stuck-stage", small(256, **ONE_CURVE) | {"precision": 0.01}),
        ("stuck-growth", small(32, **ONE_CURVE | {"lam": [0.1, 1, 3, 10]})),
        ("stuck-growth", small(32, **ONE_CURVE | {"lam": [0.1, 1, 3, 10, 30]})),
    ],
)
def test_one_that_an_interrupt_left_stuck_is_not_whole_and_finishes(run, path, command, name, spec):
    """The first holds a job that is done. The second has all its trials, but lost its old cells."""
    shutil.copytree(stored(name), path)
    recorded = json.loads(stored(name).with_suffix(".json").read_text())
    np.testing.assert_array_equal(sweep.open(path).eout.values.ravel(), recorded["eout"])
    assert command("status", path)[0] == 1
    assert_same_means(run(spec, path), run(spec))
    assert command("status", path)[0] == 0


def test_one_of_a_table_of_zeros_and_ones_is_told_how_to_keep_its_loss(run, path, saved):
    table = random_table()
    written = data_spec(saved(table.assign(y=(table.y > 10).astype(int))), 16, lam=1)
    run(written | {"loss": "squared"}, path)
    assert "loss" not in json.loads(sweep.open(path).attrs["spec"])  # as a release recorded it
    with pytest.raises(sweep.InputError, match='put loss = "squared" in the spec'):
        run(written, path, trials=32)
