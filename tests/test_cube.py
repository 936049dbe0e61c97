"""The format, and what the writer promises: resume, top-up, reuse, repair."""

import errno
import json
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep import cube, problems, spec
from sweep.cube import disk
from sweep.engine import driver, plan

from .support import (
    ROOT,
    Shrink,
    assert_agree,
    assert_consistent,
    assert_same_bits,
    contents,
    small,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cube.zarr"


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Blocks of 16 trials, each of which is committed."""
    monkeypatch.setattr(plan, "_power_of_two", lambda _: 1)
    monkeypatch.setattr(driver, "COMMIT_SECONDS", 0.0)


@pytest.fixture
def computed(monkeypatch):
    """The blocks that workers compute."""
    blocks, means = [], problems.Problem.means

    def record(self, cells, start, stop):
        blocks.append((cells.regularizer.name, cells.n, 16 * start, 16 * stop))
        return means(self, cells, start, stop)

    monkeypatch.setattr(problems.Problem, "means", record)
    return blocks


def whole(path):
    return cube.Store.at(path).survey().whole


def test_plain_xarray_opens_a_cube_without_warnings(lecture, lecture_path, tmp_path):
    with warnings.catch_warnings(action="error"):
        plain = xr.open_zarr(lecture_path, chunks=None).load()
        xr.open_zarr(lecture_path, consolidated=False)
    xr.testing.assert_identical(plain, lecture.load())
    assert plain.eout.dims == ("regularizer", "degree", "n", "qf", "sigma2", "lam")
    assert set(plain) == {
        "eout",
        "eout_se",
        "eout_batch",
        "reliable",
        "ein",
        "omega",
        "d_eff",
        "trials",
    }
    assert all(plain[name].attrs["long_name"] for name in plain.variables)
    assert (plain.format_version, json.loads(plain.spec)) == (
        1,
        spec.load("optimal-lambda").record(),
    )


@pytest.mark.parametrize("name", ["targets", "table"])
def test_format_version_1_opens_whole(name):
    """These cubes are never regenerated: every release must read them."""
    stored = ROOT / "tests" / "cubes" / f"v1-{name}.zarr"
    ds, expected = sweep.open(stored), json.loads(stored.with_suffix(".json").read_text())
    assert whole(stored)
    assert_same_bits(ds, xr.open_zarr(stored, chunks=None))
    for variable, values in expected.items():
        np.testing.assert_array_equal(ds[variable].values.ravel(), values)
    assert ds.sweep.optimal_lambda().eout.notnull().all()


def test_the_method_of_version_1_still_draws_the_same_trials(run):
    """If this fails, raise METHOD_VERSION, so that old and new trials never share a cube."""
    stored = sweep.open(ROOT / "tests" / "cubes" / "v1-targets.zarr").load()
    assert_agree(run(json.loads(stored.spec)), stored)


@pytest.fixture(scope="module")
def tiled(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiled") / "cube.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_own_tile_shape", lambda _: [3, 2])
        run(small(qf=range(1, 8), sigma2=[0, 0.1, 0.2, 0.3, 1]), path)
    return path, xr.open_zarr(path, chunks=None).load()


def test_tiles_do_not_change_a_cell(run, tiled):
    assert_agree(tiled[1], run(json.loads(tiled[1].spec)))


# xarray itself fails on a backward slice that is empty.
slices = st.slices(5).filter(lambda s: (s.step or 1) > 0 or all(range(n)[s] for n in (5, 6, 7)))
places = st.integers(-5, 4) | slices | st.lists(st.integers(0, 4), min_size=1, max_size=4)


@given(places, places, places)
def test_lazy_selections_across_tiles(tiled, qf, sigma2, lam):
    path, plain = tiled
    chosen = {"qf": qf, "sigma2": sigma2, "lam": lam}
    xr.testing.assert_identical(sweep.open(path).isel(chosen).load(), plain.isel(chosen))


def test_a_stop_at_every_step_of_creation_commit_and_top_up(
    run, tmp_path, monkeypatch, tiny_blocks
):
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
    expected = {trials: run(written, trials=trials) for trials in (16, 32, 48)}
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
    assert set(seen) == {0, 16, 32, 48}


def test_a_top_up_computes_only_the_new_trials(run, path, computed):
    run(small(48), path)
    computed.clear()
    topped = run(small(48), path, trials=160)
    assert sorted(computed) == [("lasso", 20, 48, 160), ("ridge", 20, 48, 160)]
    assert_same_bits(run(small(16), path), topped)
    assert len(computed) == 2
    assert_agree(topped, run(small(160)))
    assert_same_bits(xr.open_zarr(path, chunks=None), topped)


def test_an_open_cube_stays_as_it_was_while_a_run_goes_on(run, path, tiny_blocks, monkeypatch):
    opened, commit = [], cube.Writer.commit

    def spy(self, *arguments):
        opened.append((sweep.open(path), sweep.open(path).load()))
        commit(self, *arguments)

    monkeypatch.setattr(cube.Writer, "commit", spy)
    run(small(48), path)
    for lazy, loaded in opened:
        assert_same_bits(lazy, loaded)
    assert opened[0][0].sweep.optimal_lambda().lam_opt.isnull().all()


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (small(seed=1), "seed was 0, and is now 1"),
        (small(n=[20, 30]), "grid.n adds 30"),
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


def test_other_versions_are_refused(run, path):
    manifest = plan.manifest_for(problems.create(spec.load(small())))
    with cube.Writer(path, cube.Manifest(manifest.spec, manifest.tiling, method_version=0)):
        pass
    with pytest.raises(sweep.InputError, match="sampling method version was 0"):
        run(small(), path)
    root = path / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(sweep.InputError, match="format version 2"):
        sweep.open(path)


def test_overwrite_replaces_a_cube_and_nothing_else(run, path, tmp_path):
    run(small(n=[20, 30]), path)
    stale = sweep.open(path)
    assert_same_bits(run(small(seed=1), path, overwrite=True), run(small(seed=1)))
    assert len(contents(path)) == len(
        contents(run(small(), tmp_path / "fresh") and tmp_path / "fresh")
    )
    with pytest.raises(sweep.DamagedCubeError):
        stale.load()
    (path / "notes.txt").write_text("mine")
    (tmp_path / "file").write_text("mine")
    (tmp_path / "empty").mkdir()
    xr.Dataset({"a": ("x", [1])}).to_zarr(tmp_path / "other.zarr", consolidated=False)
    before = contents(tmp_path)
    for name in "cube.zarr", "file", "empty", "other.zarr", ".":
        with pytest.raises(sweep.InputError, match=r"not a cube|notes\.txt"):
            run(small(), tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["figures/c.png", "eout/c.0.csv", "eout/notes.txt"])
def test_overwrite_spares_a_users_file_in_a_folder_of_the_cube(run, path, name):
    run(small(), path)
    (path / name).parent.mkdir(exist_ok=True)
    (path / name).write_text("mine")
    before = contents(path)
    with pytest.raises(sweep.InputError, match="not the cube's"):
        run(small(), path, overwrite=True)
    assert contents(path) == before


def test_a_second_writer_is_refused(run, path):
    with cube.Writer(path, plan.manifest_for(problems.create(spec.load(small())))):
        for overwrite in False, True:
            with pytest.raises(sweep.InputError, match="another run is writing"):
                run(small(), path, overwrite=overwrite)


def test_reuse_copies_matching_slices_and_leaves_the_old_cube(run, path, computed, capsys):
    run(small(), path)
    before, grown = contents(path), small(regularizer=["l0", "lasso"], n=[10, 20])
    computed.clear()
    ds = run(grown, reuse=path, progress=True)
    assert "reused 24 of 96 cells" in capsys.readouterr().err
    assert sorted(block[:2] for block in computed) == [("l0", 10), ("l0", 20), ("lasso", 10)]
    assert_agree(ds, run(grown))
    computed.clear()
    more = run(small(128), reuse=path)
    assert {block[2:] for block in computed} == {(64, 128)}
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


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 4
    file.write_bytes(data)


def swap(file):
    file.write_bytes(file.with_name(file.name.replace("1", "0", 1)).read_bytes())


@pytest.mark.parametrize(
    "harm", [flip, swap, lambda file: file.unlink(), lambda file: file.write_bytes(b"")]
)
@pytest.mark.parametrize(
    "name", ["eout_batch/c.1.0.0.0.0.0.0", "eout/c.1.0.0.0.0.0", "ledger/1.0.0.0.0"]
)
def test_damage_is_found_and_only_that_tile_is_recomputed(run, path, command, computed, name, harm):
    sound = run(small(), path)
    harm(path / name)
    assert command("status", path)[0] == 1
    if (path / name).exists() or "ledger" not in name:
        assert path.name in command("status", path)[1]
        with pytest.raises(sweep.DamagedCubeError):
            sweep.open(path).load()
    else:
        assert sweep.open(path).sweep.optimal_lambda().eout.sel(regularizer="lasso").isnull().all()
    computed.clear()
    assert_same_bits(run(small(), path), sound)
    assert computed == [("lasso", 20, 0, 64)]
    assert command("status", path)[0] == 0


@pytest.mark.parametrize("name", ["lam/c.0", "eout/zarr.json"])
def test_damaged_metadata_is_found_and_rewritten(run, path, computed, name):
    sound = run(small(), path)
    flip(path / name)
    assert not whole(path)
    assert_same_bits(sweep.open(path), sound)
    computed.clear()
    run(small(), path)
    assert not computed
    assert_same_bits(xr.open_zarr(path, chunks=None), sound)


def test_a_lost_folder_is_recomputed(run, path):
    sound = run(small(), path)
    shutil.rmtree(path / "ein")
    assert_same_bits(run(small(), path), sound)


def test_a_damaged_spec_never_relabels_results(run, path):
    run(small(), path)
    root = path / "zarr.json"
    root.write_text(root.read_text().replace("0.3, 1.0", "0.3, 2.0"))
    with pytest.raises(sweep.DamagedCubeError, match="--overwrite"):
        sweep.open(path)
    run(small(), path, overwrite=True)
    assert whole(path)


def test_a_full_disk_leaves_a_cube_that_resumes(run, path, monkeypatch, tiny_blocks):
    room = iter(range(60))

    def write(file, *parts, real=disk.write):
        if next(room, None) is None:
            real(file, b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, *parts)

    with monkeypatch.context() as patch, pytest.raises(sweep.RunError, match="No space left"):
        patch.setattr(disk, "write", write)
        run(small(), path)
    assert 0 < cube.Store.at(path).survey().progress < 1
    assert_same_bits(run(small(), path), run(small()))


def test_a_resume_compares_the_version_of_a_users_regularizer(run, path):
    mine = Shrink()
    run(small(16, regularizer=mine), path)
    mine.version = "2"
    with pytest.raises(sweep.InputError, match=r'shrink\.version was "1"'):
        run(small(16, regularizer=mine), path)
