"""Telling whether a storage holds a cube, and finding a sound copy of its manifest."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sweep.errors import DamagedCubeError, InputError
from sweep.version import FORMAT_VERSION

from .format1 import Manifest1
from .keys import GROWN, LEDGER, LOCK, MANIFEST, NODE
from .manifest import Manifest
from .storage import Storage

_UNREADABLE = OSError, ValueError, KeyError, TypeError
_MANIFEST_OF_FORMAT: dict[int, type[Manifest]] = {1: Manifest1, 2: Manifest, 3: Manifest}


def looks_like_cube(storage: Storage) -> bool:
    """Whether sweep made what is here, however damaged it is now."""
    if storage.exists(LOCK) or storage.exists(MANIFEST):
        return True
    return "method_version" in root_attributes(storage) and storage.exists(LEDGER)


def root_attributes(storage: Storage) -> dict[str, Any]:
    """The attributes of the Zarr group, or none if they cannot be read."""
    with suppress(*_UNREADABLE):
        return dict(json.loads(storage.read(NODE))["attributes"])
    return {}


def _ledger_attributes(storage: Storage) -> dict[str, Any]:
    """The manifest in the ledger, or nothing if it cannot be read."""
    with suppress(*_UNREADABLE):
        return dict(json.loads(storage.read(MANIFEST)))
    return {}


def has_sound_manifest(storage: Storage) -> bool:
    """Whether the manifest in the ledger matches its digest."""
    try:
        Manifest.from_attributes(_ledger_attributes(storage))
    except _UNREADABLE:
        return False
    return True


def _copies(storage: Storage) -> Iterator[dict[str, Any]]:
    """Each is read only if those before it are unsound."""
    yield _ledger_attributes(storage.within(GROWN))
    yield _ledger_attributes(storage)
    if not looks_like_cube(storage):
        raise InputError(f"{storage} {'is not a cube' if storage.exists() else 'does not exist'}")
    yield root_attributes(storage)


def read_manifest(storage: Storage) -> Manifest:
    """The manifest of a cube of any format, from the first copy that is sound."""
    for stated in _copies(storage):
        version = stated.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{storage} has format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}; upgrade lambda-sweep"
            )
        with suppress(*_UNREADABLE):
            return _MANIFEST_OF_FORMAT[stated["format_version"]].from_attributes(stated)
    try:
        return Manifest1.recovered(storage)
    except _UNREADABLE:
        raise DamagedCubeError(
            f"every copy of the spec in {storage} is damaged", "run again with `overwrite`"
        ) from None
