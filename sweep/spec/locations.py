"""How a cube says where its files are, without giving away the folders of the machine it is from.

Each function takes a spec's record, and the dotted `keys` in it that hold a file's path.
"""

import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def as_stored(record: Record, keys: Iterable[str], cube: Path | None) -> Record:
    """The record with each path as seen from the cube's folder, or else as a bare name."""

    def stored(file: Path) -> str:
        if cube is None or not _are_near(folder := cube.resolve().parent, file):
            return file.name
        return Path(os.path.relpath(file, folder)).as_posix()

    return _with_paths(record, keys, stored)


def _are_near(folder: Path, file: Path) -> bool:
    """False if the way between them would spell out a whole path, or name a user's home."""
    shared = next((each for each in (folder, *folder.parents) if each in file.parents), None)
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111  A user may have no home.
    return shared is not None and shared != shared.parent and shared not in home.parents


def as_found(record: Record, keys: Iterable[str], cube: Path | None) -> Record:
    """The record with each file where it is now: as stored, beside the cube, or in this folder."""
    folder = cube.resolve().parent if cube else Path()

    def found(stored: Path) -> str:
        places = folder / stored, folder / stored.name, Path(stored.name)
        return str(next(filter(os.path.isfile, places), places[0]))

    return _with_paths(record, keys, found)


def _with_paths(record: Record, keys: Iterable[str], change: Callable[[Path], str]) -> Record:
    record = deepcopy(record)
    for table, name in (key.split(".") for key in keys):
        if name in record[table]:
            record[table][name] = change(Path(record[table][name]))
    return record
