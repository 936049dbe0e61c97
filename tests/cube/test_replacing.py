"""A Dataset that plain xarray opened, held while the cube grows or is overwritten."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep.cube import Coordinate, Layout, Store, Variable, disk
from sweep.engine.tiles import OpenTile
from tests.support import assert_same_bits, data_spec, random_table, small, whole

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def spec(tables=None, seed=0, **grid):
    return small(16, seed, tables, **{"qf": 4, "sigma2": 0.5, "lam": [0.1, 1]} | grid)


class Held:
    def __init__(self, path):
        self.lazy = xr.open_zarr(path, chunks=None)
        self.values = xr.open_zarr(path, chunks=None).load()

    def assert_old_values_or_errors(self):
        """Each chunk is read alone, since an error in one would hide a wrong value in another."""
        for name, variable in self.lazy.variables.items():
            # Older xarray gives no encoding for an index of text, which it has already read.
            is_index = name in self.lazy.indexes
            steps = variable.shape if is_index else variable.encoding["chunks"]
            starts = (range(0, *each) for each in zip(variable.shape, steps, strict=True))
            for start in product(*starts):
                chunk = tuple(slice(i, i + step) for i, step in zip(start, steps, strict=True))
                with suppress(ValueError):
                    found = variable[chunk].values
                    np.testing.assert_array_equal(found, self.values[name].values[chunk], name)


def test_it_never_shows_another_cell_or_a_fill_value(run, path):
    steps = [
        (spec({"metrics": "f1"}), False),
        (spec({"metrics": "f1"}, regularizer=["l0", "ridge", "lasso"]), False),  # Chunks shift.
        (spec(seed=1, regularizer="lasso"), True),  # Chunks and a variable go.
        (spec({"metrics": "f1"}, seed=2, lam=[3, 10]), True),  # The first shapes come back.
    ]
    held = []
    for written, overwrite in steps:
        ds = run(written, path, overwrite=overwrite)
        for each in held:
            each.assert_old_values_or_errors()
        held.append(Held(path))
        assert whole(path)
        assert_same_bits(held[-1].values, ds)
    assert ds.format_version == 3
    assert_same_bits(run(written, path, trials=32), xr.open_zarr(path, chunks=None))


def test_nor_does_it_in_a_users_variable_or_a_tables_coordinate(run, path, saved):
    table = saved(random_table())
    old = run(data_spec(table, 16, n=[20, 30], lam=[1, 3]), path)
    held = Held(path)
    run(data_spec(table, 16, n=[25, 35], lam=[1, 3]), path, overwrite=True)
    held.assert_old_values_or_errors()
    gap = (old.eout - old.ein).drop_vars(["n", "holdout"]).rename("gap")
    gap.to_zarr(path, mode="a", encoding={"gap": {"chunks": (1, 1, 1, 1)}})
    held = Held(path)
    run(data_spec(table, 16, n=[10, 25, 35], lam=[1, 3]), path)
    held.assert_old_values_or_errors()


@pytest.mark.slow
@pytest.mark.parametrize("overwrite", [False, True])
def test_nor_at_any_step_on_the_way(run, path, monkeypatch, overwrite):
    run(spec(regularizer="ridge"), path)
    held = Held(path)

    def move(source, target, real=disk.move):
        real(source, target)
        if "growing" not in target.parts:
            held.assert_old_values_or_errors()

    monkeypatch.setattr(disk, "move", move)
    run(spec(regularizer=["lasso", "ridge"]), path, overwrite=overwrite)


def test_an_overwritten_cube_can_be_read_before_it_is_finished(run, path, monkeypatch, tiny_tasks):
    run(spec(), path)
    real, surveys = OpenTile.next_commit, []

    def sums_only(self, with_means):
        assert sweep.open(path).trials.max() in (0, 48)
        surveys.append(Store.at(path).survey())
        return real(self, with_means=False)

    monkeypatch.setattr(OpenTile, "next_commit", sums_only)
    run(spec(seed=1), path, trials=48, overwrite=True)
    assert any(survey.records for survey in surveys)
    assert not any(survey.damage for survey in surveys)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=30), st.sampled_from(["bool", "float64"]))
def test_no_chunk_has_a_size_that_its_array_has_had(lengths, dtype):
    sizes, last = [], None
    for length in lengths:
        coordinates = {"lam": Coordinate("lam", list(range(length)), {})}
        layout = Layout(coordinates, {"eout": Variable(("lam",), {}, dtype)}, {})
        last = Layout.from_record(layout.in_place_of(last).record()) if last else layout
        sizes.append(last.empty_chunk("eout").nbytes + 4 * last.checksum_count("eout"))
    assert len(set(sizes)) == len(sizes)
