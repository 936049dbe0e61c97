"""The names in a cube's folder, and reading its manifest from there."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweep.errors import DamagedCubeError, InputError
from sweep.version import FORMAT_VERSION

from . import disk, format1
from .manifest import Manifest

NODE = "zarr.json"
"""The file that describes a Zarr group or array."""

LEDGER = "ledger"
LOCK = f"{LEDGER}/writer.lock"

TILES = f"{LEDGER}/tiles"
GROWING, GROWN = f"{LEDGER}/growing", f"{LEDGER}/grown"

GIVEN_UP = f"{LEDGER}/given-up"
"""A growth that was stopped, while another one copies from it."""

DRAFT = f"{LEDGER}/partial"
"""Where a file is written before one rename puts it in place."""

OWN_CHUNK = re.compile(r"c(\.\d+)+")

MANIFEST = f"{LEDGER}/manifest.json"
"""The root's attributes hold a copy, but xarray replaces those when it adds a variable."""

_UNREADABLE = OSError, ValueError, KeyError, TypeError


def looks_like_cube(path: Path) -> bool:
    """Whether sweep made this folder, however damaged it is now."""
    if (path / LOCK).is_file() or (path / MANIFEST).is_file():
        return True
    return "method_version" in root_attributes(path) and (path / LEDGER).is_dir()


def root_attributes(path: Path) -> dict[str, Any]:
    """The attributes of the Zarr group, or none if they cannot be read."""
    try:
        return dict(json.loads(disk.read(path / NODE))["attributes"])
    except _UNREADABLE:
        return {}


def _ledger_attributes(path: Path) -> dict[str, Any]:
    """The manifest in the ledger, or nothing if it cannot be read."""
    try:
        return dict(json.loads(disk.read(path / MANIFEST)))
    except _UNREADABLE:
        return {}


def has_sound_manifest(path: Path) -> bool:
    """Whether the manifest in the ledger matches its digest."""
    try:
        Manifest.from_attributes(_ledger_attributes(path))
    except _UNREADABLE:
        return False
    return True


def latest_manifest(path: Path) -> Manifest | None:
    """The manifest of the cube at `path`, or of what it is growing into, if there is a cube."""
    found = (place for place in (path / GROWING, path) if looks_like_cube(place))
    return next(map(read_manifest, found), None)


def read_manifest(path: Path) -> Manifest:
    """The manifest of a cube of any format, from the first copy that is sound."""
    if not looks_like_cube(path):
        raise InputError(f"{path} is not a cube" if path.exists() else f"{path} does not exist")
    readers: dict[int, Callable[[dict[str, Any]], Manifest]] = {
        1: format1.Manifest1.from_attributes,
        2: Manifest.from_attributes,
        3: Manifest.from_attributes,
    }
    for stated in _ledger_attributes(path / GROWN), _ledger_attributes(path), root_attributes(path):
        found = stated.get("format_version")
        if isinstance(found, int) and found > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {found}, but this release reads up to "
                f"{FORMAT_VERSION}; upgrade lambda-sweep"
            )
        try:
            return readers[stated["format_version"]](stated)
        except _UNREADABLE:
            continue
    try:
        return format1.Manifest1.recovered(json.loads(disk.read(path / NODE)), path)
    except _UNREADABLE:
        raise DamagedCubeError(
            f"every copy of the spec in {path} is damaged", "run again with `overwrite`"
        ) from None
