"""The format on disk, and what the reader and the writer promise of it."""

import json
import time
import warnings
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import sweep
from sweep import cube, spec
from sweep.cube import commits, packing
from sweep.engine import plan
from tests.support import (
    Shrink,
    assert_agree,
    assert_same_bits,
    contents,
    small,
    whole,
)

SHAPES = hnp.array_shapes(min_dims=0, min_side=0)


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
        "failed",
        "ein",
        "omega",
        "d_eff",
        "trials",
    }
    assert all(plain[name].attrs["long_name"] for name in plain.variables)
    assert (plain.format_version, json.loads(plain.spec)) == (
        2,
        spec.load("optimal-lambda").record(),
    )


@pytest.fixture(scope="module")
def tiled(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiled") / "cube.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "even_cut", lambda sizes, _: {a: {"qf": 3}.get(a, 2) for a in sizes})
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


def test_an_open_cube_stays_as_it_was_while_a_run_goes_on(run, path, tiny_tasks, monkeypatch):
    opened, commit = [], commits.make_commit

    def spy(*arguments):
        opened.append((sweep.open(path), sweep.open(path).load()))
        return commit(*arguments)

    monkeypatch.setattr(commits, "make_commit", spy)
    monkeypatch.setattr(commits, "_THREADS", 1)  # so that the two are opened on one state
    run(small(48), path)
    for lazy, loaded in opened:
        assert_same_bits(lazy, loaded)
    assert opened[0][0].sweep.optimal_lambda().lam_opt.isnull().all()


def test_the_commits_of_a_tile_are_made_in_order_and_end_at_a_failure(path, monkeypatch):
    made = []

    def make_commit(_, commit, last):
        time.sleep(0.02 * (3 - commit.progress))  # so that a later one would overtake it
        made.append((commit.tile, commit.progress, last))
        if commit.progress == 2:
            raise sweep.RunError("the disk is full")
        return commit.progress

    monkeypatch.setattr(commits, "make_commit", make_commit)
    with cube.Writer(path, plan.manifest_for(spec.load(small()))) as writer:
        queue = writer.commit_queue(writer.survey())
        for progress in range(3):
            queue.put(cube.Commit("tile", None, {}, progress, False))
        for _ in range(2):
            with pytest.raises(sweep.RunError, match="full"):
                queue.put(cube.Commit("tile", None, {}, 3, False))
    assert made == [("tile", 0, None), ("tile", 1, 0), ("tile", 2, 1)]


@given(st.dictionaries(st.text(), hnp.arrays(st.sampled_from(["f8", ">i4", "U3"]), SHAPES)))
def test_packed_arrays_come_back_as_they_were(arrays):
    transposed = {name: array.T for name, array in arrays.items()}
    np.testing.assert_equal(packing.unpack(packing.pack(transposed)), transposed)


def test_other_versions_are_refused(run, path):
    manifest = plan.manifest_for(spec.load(small()))
    with cube.Writer(path, replace(manifest, method_version=0)):
        pass
    with pytest.raises(sweep.InputError, match="sampling method version 0"):
        run(small(), path)
    file = path / "ledger" / "manifest.json"
    file.write_text(file.read_text().replace('"format_version": 2', '"format_version": 4'))
    with pytest.raises(sweep.InputError, match="format version 4"):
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


def test_a_damaged_spec_never_relabels_results(run, path):
    run(small(), path)
    for file in path / "ledger" / "manifest.json", path / "zarr.json":
        assert sweep.open(path).lam[3] == 1
        file.write_text(file.read_text().replace("0.3, 1.0", "0.3, 2.0"))
    with pytest.raises(sweep.DamagedCubeError, match="overwrite"):
        sweep.open(path)
    run(small(), path, overwrite=True)
    assert whole(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("whole_cube", [False, True])
def test_a_cube_survives_a_variable_that_a_user_saves_into_it(run, path, command, whole_cube):
    written = small(regularizer=["ridge", Shrink()], sigma2=0, qf=4)
    sound = run(written, path)
    gap = (sound.eout - sound.ein).rename("gap")
    added = sound.assign(gap=gap) if whole_cube else gap.to_dataset()
    added.drop_attrs(deep=False).assign_attrs(note="mine").to_zarr(path, mode="a")
    for line in ["status"], ["best"], ["plot", "-o", path.with_name("figure.png")]:
        assert command(*line, path)[0] == 0
    assert_same_bits(sweep.open(path), sound.assign(gap=gap))

    run(written, path, trials=128)
    for ds in sweep.open(path), xr.open_zarr(path, chunks=None):
        xr.testing.assert_equal(ds.gap, gap)
        assert (ds.note, json.loads(ds.spec)["trials"], int(ds.trials.min())) == ("mine", 128, 128)
    with pytest.raises(sweep.InputError, match="not the cube's: gap"):
        run(written, path, overwrite=True)
