"""A zipped cube, as it is attached to a paper."""

import pickle
import shutil
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest
import xarray as xr

import sweep
from tests.support import ROOT, assert_same_bits, contents, small

STORED = ROOT / "tests/cubes"
STUDY = STORED / "v2-study.zarr"


def zipped(folder, path, name=str, compression=ZIP_DEFLATED, but=None):
    with ZipFile(path, "a", compression) as file:
        for each in sorted(folder.rglob("*")):
            key = each.relative_to(folder).as_posix()
            if each.is_file() and key != but:
                file.writestr(name(key), each.read_bytes())
    return path


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "cube.zarr.zip"


@pytest.mark.parametrize(
    "name",
    [str, "./{}".format, "paper/cube.zarr/{}".format, lambda key: f"c/{key}".replace("/", "\\")],
)
def test_it_opens_whatever_tool_made_it(archive, name, command):
    zipped(STUDY, archive, name)
    with ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/c/ledger/._manifest.json", b"")
    assert_same_bits(pickle.loads(pickle.dumps(sweep.open(archive))), sweep.open(STUDY))
    assert command("status", archive)[0] == 0


@pytest.mark.filterwarnings("ignore:Object at", "ignore:Consolidated metadata")
def test_the_oldest_format_opens_and_so_do_a_users_variables(tmp_path, archive):
    old = STORED / "v1-table.zarr"
    assert_same_bits(sweep.open(zipped(old, tmp_path / "old.ZIP")), sweep.open(old))
    cube = shutil.copytree(STUDY, tmp_path / "cube.zarr")
    xr.Dataset({"mine": ("thing", [1.0, 2.0])}).to_zarr(cube, mode="a")
    shutil.make_archive(cube, "zip", tmp_path, cube.name)
    assert sweep.open(archive).mine.values.tolist() == [1, 2]


def test_every_command_that_reads_takes_it(archive, tmp_path, command):
    zipped(STUDY, archive)
    for name, *options in ["best"], ["table", "--rows", "regularizer", "--columns", "n"]:
        status, out, _ = command(name, archive, *options)
        assert (status, out) == (0, command(name, STUDY, *options)[1])
    assert command("plot", archive, "-o", tmp_path / "figure.png")[0] == 0
    assert command("report", archive, "-o", tmp_path / "page.html")[0] == 0


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_into_it_is_refused(archive, tmp_path, overwrite):
    zipped(STUDY, archive)
    before = contents(tmp_path)
    for path in archive, tmp_path / "new.zip":
        with pytest.raises(sweep.InputError, match="zipped cube, which can only be read"):
            sweep.run(small(), path, overwrite=overwrite)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_it_can_be_reused(run, path, archive):
    ds = run(small(), path)
    assert_same_bits(run(small(), reuse=zipped(path, archive)), ds)


@pytest.mark.parametrize("how", ["corrupt", "missing"])
def test_damage_is_found(archive, command, how):
    key = "eout/c.1.0.0.0.0.0.0"
    zipped(STUDY, archive, compression=ZIP_STORED, but=key if how == "missing" else None)
    chunk = (STUDY / key).read_bytes()
    archive.write_bytes(archive.read_bytes().replace(chunk, chunk[::-1]))
    status, out, _ = command("status", archive)
    assert status == 1
    assert f"{key} is {how}" in out.replace("\\", "/")
    with pytest.raises(sweep.DamagedCubeError, match=how):
        sweep.open(archive).load()


def test_what_is_not_one_whole_cube_is_refused(archive, tmp_path):
    with pytest.raises(sweep.InputError, match="does not exist"):
        sweep.open(archive)
    with pytest.raises(sweep.InputError, match="is not a cube"):
        sweep.open(zipped(STUDY / "eout", tmp_path / "part.zip"))
    for top in "ab":
        zipped(STUDY, archive, f"{top}/{{}}".format)
    with pytest.raises(sweep.InputError, match="holds 2 cubes"):
        sweep.open(archive)
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(sweep.DamagedCubeError, match="cut short"):
        sweep.open(archive)
