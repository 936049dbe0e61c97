"""The guarantees of a cube, on a folder and on a bucket. Only obstore handles their files here."""

from uuid import uuid4

import obstore.store
import pytest
import xarray as xr
from zarr.storage import ObjectStore

import sweep
from sweep import cube, spec
from sweep.cube import commits, disk, lease
from sweep.cube.keys import LOCK
from sweep.engine import plan
from tests.s3 import BUCKET
from tests.support import ROOT, assert_consistent, assert_same_bits, small, whole

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Zarr's, about consolidating

SPEC = small(32, regularizer="lasso", lam=[1, 3])
GROWN = small(32, regularizer="lasso", lam=[1, 3, 10])


class Place:
    """Where a cube may be. It stands for its address."""

    def __init__(self, address):
        self.address = str(address)

    def __str__(self):
        return self.address

    __fspath__ = __str__

    @property
    def store(self):
        if self.address.startswith("s3://"):
            return obstore.store.from_url(self.address, client_options={"allow_http": True})
        return obstore.store.LocalStore(self.address, mkdir=True)

    def files(self):
        store = self.store
        return {
            each["path"]: bytes(store.get(each["path"]).bytes()) for each in store.list().collect()
        }

    def write(self, files):
        store = self.store
        for key, data in files.items():
            store.put(key, data)
        return self

    @property
    def for_zarr(self):
        return ObjectStore(self.store) if self.address.startswith("s3://") else self.address

    def plain(self):
        """The cube as xarray reads it without this package."""
        return xr.open_zarr(self.for_zarr, chunks=None).load()


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.system)])
def new_place(request, tmp_path):
    if request.param == "folder":
        return lambda: Place(tmp_path / uuid4().hex)
    request.getfixturevalue("proxy")
    return lambda: Place(f"s3://{BUCKET}/{uuid4().hex}/a cube é.zarr")


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
def snapshots(place, request, monkeypatch):
    """Call it to gain the files before every step of what follows, as a kill would leave them."""
    taken = []

    def take():
        if cube.storage_at(place).exists() and (files := place.files()) not in taken:
            taken.append(files)

    def begin():
        monkeypatch.setattr(commits, "_THREADS", 1)
        if not place.address.startswith("s3://"):
            monkeypatch.setattr(disk, "move", lambda *both, real=disk.move: take() or real(*both))
            return taken
        monkeypatch.setattr("sweep.cube.bucket.Bucket.requests_at_once", 1)
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.0)  # The copies' holder is long dead.
        proxy, files = request.getfixturevalue("proxy"), place.files()
        root = place.address.split("/", 3)[3]

        def handle(sent):
            reply, key = proxy.forward(sent), sent.key.removeprefix(f"{root}/")
            if sent.is_write and reply.status < 300 and key != sent.key:
                files.pop(key, None) if sent.method == "DELETE" else files.update({key: sent.body})
                taken.extend([dict(files)] * (key != LOCK))
            return reply

        proxy.handle = handle
        return taken

    return begin


STORIES = {
    "creation": (None, SPEC, {}),
    "top-up": (SPEC, SPEC, {"trials": 64}),
    "growth": (SPEC, GROWN, {}),
    "overwrite": (GROWN, SPEC, {"overwrite": True}),
}


@pytest.mark.parametrize("story", list(STORIES))
def test_a_kill_shows_no_half_commit_and_resumes_to_the_bits_of_a_folder(
    run, path, place, new_place, snapshots, tiny_tasks, story
):
    before, written, options = STORIES[story]
    if before:
        run(before, path)
        run(before, place)
    expected = run(written, path, **options)
    states = snapshots()
    assert_same_bits(run(written, place, **options), expected)
    assert len(states) > len(expected.data_vars)  # Even one commit has a step for each.
    for files in states[:: len(states) // 6]:  # The slow tests take every step on a folder.
        killed = new_place().write(files)
        assert_consistent(sweep.open(killed))
        if whole(killed):
            assert_same_bits(killed.plain(), sweep.open(killed))
        assert_same_bits(run(written, killed, **options), expected)
        assert whole(killed)
        assert_same_bits(killed.plain(), expected)


def test_a_reader_never_sees_half_a_commit(run, place, tiny_tasks, monkeypatch):
    """It opens the cube, and reads it, before and after every commit."""
    seen, commit = [], commits.make_commit

    def spy(*arguments):
        early, loaded = sweep.open(place), sweep.open(place).load()
        record = commit(*arguments)
        assert_same_bits(early, loaded)
        assert_consistent(loaded)
        seen.append(int(loaded.trials.max()))
        return record

    monkeypatch.setattr(commits, "make_commit", spy)
    run(SPEC, place)
    run(SPEC, place, trials=96)
    assert seen == sorted(seen)
    assert {0, 32} <= set(seen)


def test_a_second_writer_is_refused(run, place):
    with cube.Writer(place, plan.manifest_for(spec.load(small()))):
        for overwrite in False, True:
            with pytest.raises(sweep.InputError, match="another run is writing"):
                run(small(), place, overwrite=overwrite)
    assert_same_bits(run(small(), place), run(small()))


def flip(files, key):
    data = bytearray(files[key])
    data[len(data) // 2] ^= 4
    return bytes(data)


def swap(files, key):
    return files[key.replace("1", "0", 1)]


@pytest.mark.parametrize("harm", [flip, swap, None, lambda files, key: b""])
@pytest.mark.parametrize(
    "key",
    [
        "eout_batch/c.1.0.0.0.0.0.0",
        "eout/c.1.0.0.0.0.0",
        "ledger/tiles/1.0.0.0.0",
        "ledger/tiles/weight_batch@1.0.0.0.0",
    ],
)
def test_damage_is_found_and_only_that_tile_is_recomputed(run, place, command, computed, key, harm):
    sound = run(small(), place)
    place.write({key: harm(place.files(), key)}) if harm else place.store.delete(key)
    status, out, _ = command("status", place)
    assert status == 1
    if "@" in key:
        assert_same_bits(sweep.open(place), sound)
    elif harm or "ledger" not in key:
        assert f"{place}/" in out
        with pytest.raises(sweep.DamagedCubeError):
            sweep.open(place).load()
    else:
        assert sweep.open(place).eout.sel(regularizer="lasso").isnull().all()
    computed.clear()
    assert_same_bits(run(small(), place), sound)
    assert computed == {("lasso", 20): list(range(64))}
    assert command("status", place)[0] == 0


@pytest.mark.parametrize("key", ["lam/c.0", "eout/zarr.json", "zarr.json", "ledger/manifest.json"])
def test_damaged_metadata_is_found_and_rewritten(run, place, computed, key):
    sound = run(small(), place)
    place.write({key: place.files()[key][:-9]})
    assert not whole(place)
    assert_same_bits(sweep.open(place), sound)
    computed.clear()
    run(small(), place)
    assert not computed
    assert_same_bits(place.plain(), sound)


def test_a_lost_variable_is_recomputed(run, place):
    sound = run(small(), place)
    place.store.delete([key for key in place.files() if key.startswith("ein/")])
    assert_same_bits(run(small(), place), sound)


def test_what_is_not_a_cube_is_never_deleted(run, new_place):
    mine, other, with_notes, cube_beside = (new_place() for _ in range(4))
    mine.write({"thesis/chapter.tex": b"mine"})
    xr.Dataset({"a": ("x", [1])}).to_zarr(other.for_zarr)
    run(SPEC, with_notes)
    with_notes.write({"notes.txt": b"mine"})
    places = mine, other, with_notes
    before = [each.files() for each in places]
    for refused in *places, f"{mine}/thesis", f"{mine}/thesis/chapter.tex":
        with pytest.raises(sweep.InputError, match=r"not a cube|notes\.txt"):
            run(SPEC, refused, overwrite=True)
    assert [each.files() for each in places] == before

    neighbour = Place(f"{cube_beside}2").write({"eout/c.0": b"mine"})  # Its name starts the same.
    run(GROWN, cube_beside)
    run(SPEC, cube_beside, overwrite=True)
    assert neighbour.files() == {"eout/c.0": b"mine"}


def test_a_saved_variable_outlasts_a_top_up_and_grows(run, place):
    run(SPEC, place)
    held = sweep.open(place)
    xr.Dataset({"mine": ("lam", [1.0, 2.0])}).to_zarr(place.for_zarr, mode="a")
    assert run(SPEC, place, trials=48).mine.values.tolist() == [1, 2]
    grown = run(GROWN, place)
    for ds in grown, place.plain():
        assert ds.mine.fillna(0).values.tolist() == [1, 2, 0]
    xr.testing.assert_allclose(grown.eout, run(GROWN, trials=48).eout, rtol=1e-9, atol=1e-12)
    assert_same_bits(held.eout, grown.eout.sel(lam=[1, 3]))
    with pytest.raises(sweep.InputError, match="not the cube's: mine"):
        run(SPEC, place, overwrite=True)


def test_a_held_dataset_shows_no_fill_values_while_its_cube_is_overwritten(run, place):
    run(SPEC, place)
    held = sweep.open(place)
    with cube.Writer(place, plan.manifest_for(spec.load(SPEC)), overwrite=True):
        pass
    with pytest.raises(sweep.DamagedCubeError):
        held.load()


def test_reuse_goes_to_and_from_a_folder(run, path, place, tmp_path, computed):
    first = run(SPEC, path)
    computed.clear()
    assert_same_bits(run(SPEC, place, reuse=path), first)
    assert_same_bits(run(SPEC, tmp_path / "back", reuse=place), first)
    assert not computed
    with pytest.raises(sweep.InputError, match="another path"):
        run(SPEC, f"{place}/", reuse=place)


def test_a_copy_to_and_from_a_folder_opens_and_resumes(run, path, place, tmp_path, computed):
    expected = [run(SPEC, tmp_path / "alone", trials=trials) for trials in (32, 48, 64)]
    run(SPEC, path)
    computed.clear()
    assert_same_bits(sweep.open(place.write(Place(path).files())), expected[0])
    assert_same_bits(run(SPEC, place, trials=48), expected[1])
    back = Place(tmp_path / "back").write(place.files())
    assert whole(back)
    assert_same_bits(run(SPEC, back, trials=64), expected[2])
    assert computed == {("lasso", 20): list(range(32, 64))}


@pytest.mark.parametrize("name", sorted(each.name for each in ROOT.glob("tests/cubes/*.zarr")))
def test_a_released_cube_opens_there(place, name):
    released = ROOT / "tests/cubes" / name
    assert_same_bits(sweep.open(place.write(Place(released).files())), sweep.open(released))
