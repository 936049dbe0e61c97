"""Only the folder's own modules know that a cube is on a disk."""

import ast
import re

import pytest
import xarray as xr

import sweep
from sweep.cube import storage_at
from sweep.cube.folder import Folder
from sweep.cube.storage import Storage
from tests.support import ROOT, assert_agree, assert_same_bits, small, whole

MODULES = {file.stem: file.read_text("utf-8") for file in (ROOT / "sweep" / "cube").glob("*.py")}
OF_THE_DISK = {"os", "pathlib", "shutil", "glob", "tempfile", "fcntl", "filelock", "disk"}


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name.partition(".")[0] for alias in node.names)


def importers(modules):
    return {name for name, source in MODULES.items() if modules & set(imported(source))}


def public(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def test_only_the_storages_use_the_disk():
    """`storage` only names a type, and `s3` reads the environment."""
    assert importers(OF_THE_DISK) == {"folder", "disk", "archive", "storage", "s3"}
    assert importers({"folder", "bucket"}) == {"store"}


def test_the_folder_offers_nothing_beyond_the_interface(path):
    assert public(Folder(path)) == public(Storage)


def test_only_the_first_format_names_the_axis_of_lambda():
    code = {name: re.sub(r'(?s)""".*?"""', "", source) for name, source in MODULES.items()}
    assert {name for name in code if re.search(r"(?i)\blam\b", code[name])} == {"format1"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_address_is_only_ever_shown(run, path, tmp_path, monkeypatch):
    """So a cube is created, added to, grown and read with no path but the storage's own."""
    monkeypatch.setattr(Folder, "__str__", lambda _: str(tmp_path / "nowhere"))
    before, after = (small(regularizer="ridge", lam=lam) for lam in ([1, 3], [1, 3, 10]))
    run(before, path)
    xr.Dataset({"mine": ("lam", [1, 2])}).to_zarr(path, mode="a")
    grown = run(after, path)
    assert grown.mine.values.tolist() == [1, 2, 0]
    assert_agree(grown.drop_vars("mine"), run(after))
    assert whole(path)
    assert not (tmp_path / "nowhere").exists()


def test_a_reused_cube_is_known_however_its_path_is_spelt(run, path, tmp_path):
    written = small(16, regularizer="ridge")
    old = run(written, path)
    (link := tmp_path / "link").symlink_to(path)
    for output in link, link / "inside", path / "eout" / "..":
        with pytest.raises(sweep.InputError, match="another path"):
            run(written, output, reuse=path)
    assert_same_bits(run(written, f"{path}2", reuse=link), old)


def test_a_cube_opened_by_a_relative_path_outlasts_the_working_folder(run, path, monkeypatch):
    expected = run(small(16, regularizer="ridge"), path).load()
    monkeypatch.chdir(path.parent)
    lazy = sweep.open(path.name)
    monkeypatch.chdir(path / "eout")
    xr.testing.assert_identical(lazy.load(), expected)


def test_a_put_spares_a_hard_linked_backup(path):
    (path / "ledger").mkdir(parents=True)
    Folder(path).put({"eout/c.0": b"old"})
    path.with_name("backup").hardlink_to(path / "eout" / "c.0")
    Folder(path).put({"eout/c.0": b""})
    assert path.with_name("backup").read_bytes() == b"old"
    assert Folder(path).read("eout/c.0") == b""


@pytest.mark.parametrize(
    "address",
    ["s3://me:hidden@bucket/cube.zarr", "s3://", "s3://b//c", "s3://b/../c", "gs://hidden"],
)
def test_a_bad_address_is_refused_and_not_shown(address):
    with pytest.raises(sweep.InputError, match="s3://") as caught:
        sweep.open(address)
    assert "hidden" not in str(caught.value)


def test_a_bucket_with_no_keys_is_refused_before_any_client_is_made(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr("sweep.cube.s3.S3Store", None)
    with pytest.raises(sweep.InputError, match="needs keys: set AWS_ACCESS_KEY_ID"):
        sweep.open("s3://bucket/cube.zarr")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_SKIP_SIGNATURE": "false"}, "needs keys"),
        ({"AWS_SKIP_SIGNATURE": "true"}, "writing s3://bucket/cube.zarr needs AWS_ACCESS_KEY_ID"),
        ({"AWS_ACCESS_KEY_ID": "a", "AWS_SERVER_SIDE_ENCRYPTION": "aws:kms"}, "default encryption"),
    ],
)
def test_variables_that_cannot_write_are_refused_before_any_request(monkeypatch, variables, cause):
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr("sweep.cube.s3.S3Store", lambda *arguments, **options: None)
    with pytest.raises(sweep.InputError, match=cause):
        storage_at("s3://bucket/cube.zarr").check_writable()
