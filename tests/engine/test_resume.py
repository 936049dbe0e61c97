"""Resuming, topping up and reusing."""

import errno
import shutil

import pytest
import xarray as xr

import sweep
from sweep import cube
from sweep.cube import disk
from tests.support import (
    Shrink,
    assert_agree,
    assert_consistent,
    assert_same_bits,
    contents,
    small,
    whole,
)


@pytest.mark.slow
def test_a_stop_at_every_step_of_creation_commit_and_top_up(run, tmp_path, monkeypatch, tiny_tasks):
    """A copy of the disk between two steps, or inside a write, is what kill -9 would leave."""
    live, states = tmp_path / "live", []
    live.mkdir()

    def snapshot():
        states.append(shutil.copytree(live, tmp_path / f"state-{len(states)}") / "cube.zarr")

    def write(path, *parts, real=disk.write):
        real(path, parts[0][:7])
        snapshot()
        real(path, *parts)

    def move(source, target, real=disk.move):
        snapshot()
        real(source, target)

    written = small(32, regularizer="lasso")
    expected = {trials: run(written, trials=trials) for trials in (16, 32)}
    run(written, topped := tmp_path / "topped.zarr")
    expected[48] = run(written, topped, trials=48)
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write", write)
        patch.setattr(disk, "move", move)
        run(written, live / "cube.zarr")
        run(written, live / "cube.zarr", trials=48)
    seen = []
    for state in states:
        asked = 32
        if state.exists():
            ds, asked = sweep.open(state), cube.Store.at(state).manifest.trials
            assert_consistent(ds)
            seen.append(int(ds.trials.max()))
            if seen[-1]:
                assert_same_bits(ds, expected[seen[-1]])
            if whole(state):
                assert_same_bits(xr.open_zarr(state, chunks=None), expected[asked])
        assert_same_bits(run(written, state), expected[asked])
        assert whole(state)
        assert list(state.parent.iterdir()) == [state]
    assert seen == sorted(seen)
    assert set(seen) >= {0, 32, 48}


def test_a_top_up_computes_only_the_new_trials(run, path, computed):
    run(small(48), path)
    computed.clear()
    topped = run(small(48), path, trials=160)
    assert computed == {(name, 20): list(range(48, 160)) for name in ("lasso", "ridge")}
    computed.clear()
    assert_same_bits(run(small(16), path), topped)
    assert not computed
    assert_agree(topped, run(small(160)))
    assert_same_bits(xr.open_zarr(path, chunks=None), topped)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (small(seed=1), "seed was 0, and is now 1"),
        (small(n=[10, 30]), "grid.n adds 10, 30 and drops 20"),
        (small(n=[20, 30], lam=[0, 1]), "grid.lam drops"),
        (small(density=1), "grid.density was not set"),
        (small(regularizer=["lasso", "ridge"]), "grid.regularizer was"),
        (small(tables={"model": {"basis": "monomial"}}), "model.basis"),
    ],
)
def test_a_changed_spec_is_refused_with_what_differs(run, path, changed, cause):
    run(small(), path)
    before = contents(path.parent)
    with pytest.raises(sweep.InputError, match=cause):
        run(changed, path)
    assert contents(path.parent) == before


def test_reuse_copies_matching_curves_and_leaves_the_old_cube(run, path, computed, capsys):
    run(small(), path)
    before, grown = contents(path), small(regularizer=["l0", "lasso"], n=[10, 20])
    computed.clear()
    ds = run(grown, reuse=path, progress=True)
    assert "reused 24 of 96 cells" in capsys.readouterr().err
    assert sorted(computed) == [("l0", 10), ("l0", 20), ("lasso", 10)]
    assert_agree(ds, run(grown))
    computed.clear()
    more = run(small(128), reuse=path)
    assert list(computed.values()) == [list(range(64, 128))] * 2
    assert_agree(more, run(small(128)))
    assert contents(path) == before
    with pytest.raises(sweep.InputError, match="another path"):
        run(small(), path, reuse=path, overwrite=True)


def test_reuse_takes_nothing_that_differs(run, path, capsys):
    def mine(weight):
        tables = {"regularizers": {"mine": {"kind": "ridge", "weights": [weight] * 5}}}
        return small(tables=tables, regularizer="mine")

    run(mine(1), path)
    for written in mine(2), mine(1) | {"seed": 1}, mine(1) | {"trials": 32}:
        assert_same_bits(run(written, reuse=path, progress=True), run(written))
        assert "reused 0 of" in capsys.readouterr().err


@pytest.mark.parametrize("is_mid_commit", [False, True])
def test_reuse_never_mixes_two_commits_of_the_old_cube(run, path, monkeypatch, is_mid_commit):
    """Another run tops the old cube up just as its batches are about to be read."""
    written, real = small(32, regularizer="ridge"), cube.Store.chunk
    run(written, path)
    later = shutil.copytree(path, path.with_name("later"))
    run(written, later, trials=48)
    if is_mid_commit:  # The old counts are still at home.
        (later / "trials/c.0.0.0.0.0").rename(later / "ledger/staged/trials@0.0.0.0.0")

    def chunk(self, name, tile, record):
        if name == "eout_batch" and later.exists():
            shutil.copytree(later, path, dirs_exist_ok=True)
            shutil.rmtree(later)
        return real(self, name, tile, record)

    monkeypatch.setattr(cube.Store, "chunk", chunk)
    reused = run(written, reuse=path, trials=64)
    assert not later.exists()
    assert_agree(reused, run(written, trials=64))


def test_a_full_disk_leaves_a_cube_that_resumes(run, path, monkeypatch, tiny_tasks):
    room = iter(range(70))

    def write(file, *parts, real=disk.write):
        if next(room, None) is None:
            real(file, b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, *parts)

    with monkeypatch.context() as patch, pytest.raises(sweep.RunError, match="No space left"):
        patch.setattr(disk, "write", write)
        run(small(1024), path)
    assert 0 < cube.Store.at(path).survey().progress < 1
    monkeypatch.undo()
    assert_same_bits(run(small(1024), path), run(small(1024)))


def test_a_resume_compares_the_version_of_a_users_regularizer(run, path):
    mine = Shrink()
    run(small(16, regularizer=mine), path)
    mine.version = "2"
    with pytest.raises(sweep.InputError, match=r'shrink\.version was "1"'):
        run(small(16, regularizer=mine), path)
