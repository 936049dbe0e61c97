"""Growing a cube in place, and reusing part of another."""

import shutil
import warnings
from collections import namedtuple

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.averaging import Summation
from sweep.cube import disk, latest_manifest
from tests.support import (
    WorstWeight,
    assert_agree,
    assert_consistent,
    assert_same_bits,
    contents,
    data_spec,
    in_memory,
    random_table,
    small,
    whole,
)

LAM = [0.1, 1, 10]


def spec(tables=None, trials=64, **grid):
    usual = {"regularizer": ["ridge", "elastic_net"], "lam": LAM, "l1_ratio": [0.3, 0.9]}
    return small(trials, 0, tables, **usual | grid)


@pytest.fixture
def cells(monkeypatch):
    """A count of cells times trials that workers compute."""
    counted, real = [], Summation.sum

    def record(self, block):
        counted.append(self.cells.responses * self.cells.settings * len(block))
        return real(self, block)

    monkeypatch.setattr(Summation, "sum", record)
    return counted


def assert_keeps(grown, old, but=()):
    names = [name for name in old.data_vars if not name.startswith(but)]
    assert_same_bits(grown[names].sel({dim: old[dim] for dim in old[names].dims}), old[names])


# The old cube has 4 responses, by 3 settings of ridge and 6 of the elastic net.
@pytest.mark.parametrize(
    ("added", "new_cells"),
    [
        ({"lam": [0.1, 0.5, 1, 10, 30]}, 4 * (2 + 4)),
        ({"sigma2": [0, 0.2, 0.5]}, 2 * 9),
        ({"n": [10, 20]}, 4 * 9),
        ({"l1_ratio": [0.3, 0.5, 0.9]}, 4 * 3),
        ({"regularizer": ["lasso", "ridge", "elastic_net"]}, 4 * 3),
        ({"qf": [2, 4, 8], "lam": [*LAM, 30]}, 2 * 12 + 4 * 3),
    ],
)
def test_only_the_new_cells_are_computed(run, path, cells, added, new_cells):
    old = run(spec(), path)
    still_open = sweep.open(path)
    cells.clear()
    grown = run(spec(**added), path)
    assert sum(cells) == 64 * new_cells
    assert_keeps(grown, old)
    assert_agree(grown, in_memory(spec(**added)))
    assert whole(path)
    assert_same_bits(xr.open_zarr(path, chunks=None), grown)
    assert_same_bits(still_open, old)


@pytest.mark.parametrize(
    ("before", "after", "grid"),
    [
        ({}, {"metrics": ["bias2", WorstWeight()]}, {}),
        ({"metrics": "f1"}, {"metrics": ["nonzeros", "f1"], "rules": "gcv"}, {}),
        ({"rules": "cv2", "metrics": "f1"}, {"rules": ["bic", "cv2"], "metrics": "f1"}, {}),
        ({"rules": "cv2"}, {"rules": "cv2"}, {"lam": [*LAM, 3]}),
        (
            {"metrics": "relative_risk"},
            {"metrics": "relative_risk"},
            {"lam": [*LAM, 3], "l1_ratio": [0.1, 0.3, 0.9]},
        ),
    ],
)
@pytest.mark.slow
def test_metrics_and_rules_are_added_and_go_on_to_more_trials(run, path, before, after, grid):
    old, grown = run(spec(before), path), run(spec(after, **grid), path)
    assert_keeps(grown, old, but=("rule_",) if grid else ())
    assert_agree(grown, in_memory(spec(after, **grid)))
    assert_agree(run(spec(after, 96, **grid), path), in_memory(spec(after, 96, **grid)))


def test_a_table_grows_and_is_topped_up_at_once(run, path, saved):
    table = saved(random_table())
    run(data_spec(table, n=20, lam=LAM), path)
    larger = data_spec(table, 128, n=[20, 30], lam=[*LAM, 3])
    assert_agree(run(larger, path), in_memory(larger))


def test_reuse_copies_every_matching_cell(run, path, cells, capsys):
    old = run(spec(), path)
    cells.clear()
    other = spec(qf=[8, 9], lam=[1, 2, 10])
    ds = run(other, reuse=path, progress=True)
    assert "reused 16 of 48 cells" in capsys.readouterr().err
    assert sum(cells) == 64 * (2 * 9 + 2 * 3)
    assert_keeps(ds, old.sel(qf=[8], lam=[1, 10]))
    assert_agree(ds, in_memory(other))


def test_reuse_leaves_a_metric_of_another_version(run, path):
    class Doubled(WorstWeight):
        version = "2"

        def __call__(self, trial, w):
            return 2 * super().__call__(trial, w)

    old = run(spec({"metrics": [WorstWeight()]}), path)
    ds = run(spec({"metrics": [Doubled()]}), reuse=path)
    np.testing.assert_allclose(ds.worst_weight, 2 * old.worst_weight)
    assert_keeps(ds, old, but=("worst", "measure_worst"))


def test_a_damaged_tile_is_computed_again_as_the_cube_grows(run, path):
    run(spec(), path)
    (path / "eout_batch" / "c.1.0.0.0.0.0.0.0").write_bytes(b"junk")
    assert_agree(run(spec(lam=[*LAM, 3]), path), in_memory(spec(lam=[*LAM, 3])))


@pytest.fixture
def stopped(run, path, monkeypatch, tiny_tasks):
    """Make a cube, and a growth of it that fails at the lasso's second round. Gives the cube."""
    old, real = run(spec(), path), Summation.sum

    def fail(self, block):
        if self.cells.regularizer.name == "lasso" and block.start:
            raise MemoryError
        return real(self, block)

    with monkeypatch.context() as patch, pytest.raises(sweep.RunError):
        patch.setattr(Summation, "sum", fail)
        run(spec(lam=[*LAM, 3], regularizer=["ridge", "elastic_net", "lasso"]), path)
    return old


def assert_only_the_cube_is_left(path):
    assert whole(path)
    assert not [name for name in ("growing", "given-up") if (path / "ledger" / name).exists()]


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_cubes_own_spec_gives_up_a_stopped_growth(
    run, path, stopped, command, cells, overwrite
):
    assert_same_bits(sweep.open(path), stopped)
    assert "a growth is under way" in command("status", path)[1]
    cells.clear()
    assert_same_bits(run(spec(), path, overwrite=overwrite), stopped)
    assert bool(cells) == overwrite
    assert_only_the_cube_is_left(path)


def test_another_growth_takes_over_what_a_stopped_one_has_done(run, path, stopped, cells, capsys):
    cells.clear()
    grown = run(spec(lam=[*LAM, 3, 30]), path, progress=True)
    assert "giving up a growth" in capsys.readouterr().err
    assert sum(cells) == 64 * 4 * (1 + 2)  # only λ = 30
    assert_keeps(grown, stopped)
    assert_agree(grown, in_memory(spec(lam=[*LAM, 3, 30])))
    assert_only_the_cube_is_left(path)


@pytest.mark.parametrize("goes_back", [False, True])
def test_a_stop_while_a_growth_is_set_aside_does_no_harm(
    run, path, stopped, monkeypatch, goes_back
):
    left, wanted = iter(range(20)), spec(lam=[*LAM, 3, 30])

    def move(source, target, real=disk.move):
        if "given-up" in target.parts and next(left, None) is None:
            raise KeyboardInterrupt
        real(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "move", move)
        run(wanted, path)
    assert_same_bits(sweep.open(path), stopped)
    if goes_back:
        wanted = spec(lam=[*LAM, 3], regularizer=["ridge", "elastic_net", "lasso"])
    assert_agree(run(wanted, path), in_memory(wanted))
    assert_only_the_cube_is_left(path)


def test_a_stopped_growth_outlasts_a_spec_that_is_refused(run, path, stopped, computed):
    before = contents(path)
    with pytest.raises(sweep.InputError, match="different sweep"):
        run(spec(lam=LAM[1:]), path)
    assert contents(path) == before
    computed.clear()
    run(spec(lam=[*LAM, 3], regularizer=["ridge", "elastic_net", "lasso"]), path)
    assert list(computed) == [("lasso", 20)]


def test_a_stopped_growth_that_is_damaged_is_given_up(run, path, stopped):
    for name in "zarr.json", "ledger/manifest.json":
        (path / "ledger/growing" / name).write_text("junk")
    assert latest_manifest(path).layout.sizes["lam"] == len(LAM)  # for a spec with no λ
    assert_agree(run(spec(lam=[*LAM, 3]), path), in_memory(spec(lam=[*LAM, 3])))
    assert_only_the_cube_is_left(path)


@pytest.mark.slow
@pytest.mark.parametrize(("every", "is_copied"), [(1, False), (7, True)])
def test_a_stop_at_any_step_of_growing_loses_nothing(
    run, tmp_path, monkeypatch, tiny_tasks, every, is_copied
):
    """A storage may move a file by copying it, and so be stopped with the file in both places."""
    live, states, steps = tmp_path / "live", [], iter(range(10**6))
    live.mkdir()

    def snapshot():
        if next(steps) % every == 0:
            states.append(shutil.copytree(live, tmp_path / f"state-{len(states)}") / "cube.zarr")

    def move(source, target, real=disk.move):
        if source.name != "partial" or "grown" in target.parts:  # Others only describe the growth.
            if is_copied and source.is_file():
                shutil.copy(source, target)
            snapshot()
        real(source, target)

    before, after = (
        small(32, regularizer="lasso", **grid)
        for grid in ({"lam": LAM}, {"lam": [*LAM, 3], "n": [10, 20]})
    )
    old = run(before, live / "cube.zarr")
    old["is_low"] = old.eout < 0.5
    with warnings.catch_warnings(action="ignore"):
        old[["is_low"]].to_zarr(live / "cube.zarr", mode="a")
    with monkeypatch.context() as patch:
        patch.setattr(disk, "move", move)
        expected = run(after, live / "cube.zarr")
    sizes = set()
    for state in states:
        ds = sweep.open(state).load()
        sizes.add(ds.sizes["lam"])
        assert_keeps(ds, old, but="is_low")
        assert_consistent(ds)
        assert_same_bits(run(after, state), expected)
        assert whole(state)
        assert not list((state / "ledger").glob("*grow*"))
    assert sizes == {3, 4}


@pytest.mark.parametrize("moved", [[], ["ein", "lam"], ["*", "ledger/tiles"]])
def test_a_growth_that_format_2_left_on_its_way_up_opens_and_finishes(run, path, moved):
    """That format renamed the whole larger cube to `ledger/grown`, and then each of its folders."""
    run(spec(), path)
    expected = run(spec(lam=[*LAM, 3]), grown := path / "ledger" / "grown")
    for folder in [each for pattern in moved for each in grown.glob(pattern)]:
        if folder.is_dir() and folder.name != "ledger":
            shutil.rmtree(home := path / folder.relative_to(grown))
            folder.rename(home)
    assert_same_bits(sweep.open(path), expected)
    assert not whole(path)
    assert_same_bits(run(spec(lam=[*LAM, 3]), path), expected)
    assert_same_bits(xr.open_zarr(path, chunks=None), expected)
    assert whole(path)


def test_a_cube_that_the_disk_cannot_hold_is_refused_at_once(run, path, monkeypatch, command):
    run(spec(), path)
    before = contents(path.parent)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(20_000))
    for written, where in (spec(), path.with_name("new")), (spec(n=[10, 20]), path):
        with pytest.raises(sweep.InputError, match="its disk has room for"):
            run(written, where)
    assert contents(path.parent) == before
    assert (run(spec(trials=80), path).trials == 80).all()
