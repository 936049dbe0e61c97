"""Replacing a cube in place: by a larger one that was built inside it, or by an empty one.

The larger cube is built in `ledger/growing`, while the old one stays whole. One rename to
`ledger/grown` makes it the cube. Its files then move up one by one, and its manifest last.
Until they all have, a reader looks for each file in both places.

A Dataset that plain Zarr opened before keeps the old metadata, reads whatever now lies at its
chunks' paths, and takes a missing file for a chunk of fill values. It must get an error instead.
So a chunk's file is never deleted, but replaced by an empty one, and no new chunk has a size that
its array's chunks have had before (see `Layout.in_place_of`).
"""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from sweep.errors import DamagedCubeError, InputError

from . import disk
from .folder import (
    DRAFT,
    GIVEN_UP,
    GROWING,
    GROWN,
    LEDGER,
    LOCK,
    MANIFEST,
    NODE,
    TILES,
    read_manifest,
)
from .layout import Layout
from .manifest import Manifest

_CHUNK_KEY = re.compile(r"(c|\d+)([./]\d+)*")  # in any of Zarr's encodings


def give_up_another(path: Path, wanted: Manifest | None) -> bool:
    """Give up a stopped growth, unless it is the one that is wanted. Says whether it did.

    If the cube is to grow in another way, what was done is kept for that growth to copy from.
    """
    is_another = (path / GROWING).exists() and not (wanted and _is_growing_into(path, wanted))
    if is_another:
        shutil.rmtree(path / GIVEN_UP, ignore_errors=True)
        disk.move(path / GROWING, path / GIVEN_UP)
    if not wanted:
        shutil.rmtree(path / GIVEN_UP, ignore_errors=True)
    return is_another


def _is_growing_into(path: Path, wanted: Manifest) -> bool:
    with suppress(DamagedCubeError, InputError):
        stopped = read_manifest(path / GROWING)
        has_same_past = stopped.layout.former_sizes == wanted.layout.former_sizes
        return has_same_past and not stopped.differences(wanted)
    return False


def move_up(path: Path) -> None:
    """Finish replacing a cube by the one in `ledger/grown`. This may be cut short at any step."""
    grown = path / GROWN
    if (grown / MANIFEST).exists():
        if (grown / NODE).exists():  # Without it, Zarr alone reads no mixture of the two cubes.
            (path / NODE).unlink(missing_ok=True)
        for entry in list(grown.iterdir()):
            if entry.is_dir() and entry.name != LEDGER:
                _move_array_up(path, entry.name)
        for name in TILES, NODE:
            if (grown / name).exists():
                shutil.rmtree(path / name, ignore_errors=True)
                disk.move(grown / name, path / name)
        disk.sync_folder(path)
        disk.move(grown / MANIFEST, path / MANIFEST)
        disk.sync_folder(path / LEDGER)
    shutil.rmtree(grown, ignore_errors=True)


def _move_array_up(path: Path, name: str) -> None:
    old, new = path / name, path / GROWN / name
    if (new / NODE).exists():  # Then none of its chunks has moved yet.
        old.mkdir(exist_ok=True)
        for key in _chunk_keys(old) - _chunk_keys(new):
            _blank(path, old / key)
        disk.move(new / NODE, old / NODE)
    for key in _chunk_keys(new):
        (old / key).parent.mkdir(parents=True, exist_ok=True)
        disk.move(new / key, old / key)
    disk.sync_folder(old)


def clear(path: Path, new: Layout) -> None:
    """Empty a cube for a new layout: records first and manifest last, so that it stays a cube."""
    ledger, kept = path / LEDGER, {path / LOCK, path / MANIFEST}
    give_up_another(path, wanted=None)
    records_first = sorted(ledger.rglob("*"), key=lambda entry: "@" in entry.name)
    for entry in records_first:
        if entry.is_file() and entry not in kept:
            entry.unlink()
    (path / NODE).unlink(missing_ok=True)
    for folder in list(path.iterdir()):
        if folder.name in new.former_sizes:
            (folder / NODE).unlink(missing_ok=True)
            for key in _chunk_keys(folder):
                _blank(path, folder / key)
        elif folder.is_dir() and folder != ledger:
            shutil.rmtree(folder)


def _chunk_keys(array: Path) -> set[str]:
    keys = (file.relative_to(array).as_posix() for file in array.rglob("*") if file.is_file())
    return set(filter(_CHUNK_KEY.fullmatch, keys))


def _blank(path: Path, chunk: Path) -> None:
    """Replace a chunk by an empty file. To truncate it would also empty a hard-linked backup."""
    (path / DRAFT).write_bytes(b"")
    disk.move(path / DRAFT, chunk)
