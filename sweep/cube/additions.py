"""What a user has added to a cube. No run may overwrite it, lose it or change its type."""

import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from sweep.errors import DamagedCubeError, InputError, listing

from .growth import is_moving
from .keys import LEDGER, NODE, OWN_CHUNK
from .layout import Layout
from .manifest_copies import read_manifest
from .storage import Storage
from .zarr_access import open_array

_ANYWHERE = NODE, ".DS_Store", "Thumbs.db"

FILLED_AT = "filled_at"
"""An attribute of a variable that has no missing value: the labels at which nothing was saved."""


def users_nodes(storage: Storage, layout: Layout) -> list[str]:
    """The arrays and groups that a user has saved into the cube."""
    files, folders = storage.listing()
    others = {*files, *folders} - {LEDGER, NODE, *layout.arrays}
    return sorted(name for name in others if storage.exists(f"{name}/{NODE}"))


def users_entries(storage: Storage) -> list[str]:
    """The entries of a cube that are not its own arrays, its ledger or a file manager's litter."""

    def is_litter(file: str) -> bool:
        return file in _ANYWHERE or file.startswith("._")

    def has_only_chunks(folder: str) -> bool:
        files, inner_folders = storage.listing(folder)
        return not inner_folders and all(is_litter(f) or OWN_CHUNK.fullmatch(f) for f in files)

    files, folders = storage.listing()
    found = {name for name in files if not is_litter(name)}
    found.update(name for name in folders if name != LEDGER and not has_only_chunks(name))
    with suppress(DamagedCubeError):
        found.update(users_nodes(storage, read_manifest(storage).layout))
    return sorted(found)


def _users_dimensions(storage: Storage, layout: Layout) -> Iterator[tuple[str, str, int]]:
    """Each dimension of each of a user's arrays: the array's name, its own, and its length."""
    for name in users_nodes(storage, layout):
        with suppress(FileNotFoundError, ValueError):  # It is being saved or deleted right now.
            node = json.loads(storage.read(f"{name}/{NODE}"))
            for dim, length in zip(
                node.get("dimension_names") or [], node.get("shape", []), strict=False
            ):
                if dim:
                    yield name, dim, length


def misfits(storage: Storage, layout: Layout) -> dict[str, str]:
    """A user's variables that give one of the cube's dimensions another length, and what to do."""
    if is_moving(storage):  # Their longer copies have not all moved up yet.
        return {}
    return {
        name: f"your variable {storage.within(name)} has {length} places along {dim}, "
        f"and the cube has {layout.sizes[dim]}; move it out of the cube"
        for name, dim, length in _users_dimensions(storage, layout)
        if layout.sizes.get(dim, length) != length
    }


def check_growth(storage: Storage, old: Layout, new: Layout) -> None:
    """Refuse a growth that would take a name from a user, even on a disk that ignores case."""
    gained = {name.casefold() for name in new.arrays if name not in old.arrays}
    clashes = [
        f"it needs the name of your {storage.within(name)}; rename or move that"
        for name in users_entries(storage)
        if name.casefold() in gained
    ]
    clashes += [
        f"it needs the name {dim!r}, which is a dimension of your variable {storage.within(name)}; "
        "move that out of the cube"
        for name, dim, _ in _users_dimensions(storage, old)
        if dim in new.arrays and dim not in old.arrays
    ]
    if clashes := [*clashes, *misfits(storage, old).values()]:
        raise InputError(f"{storage} cannot grow: {listing(clashes, 5)}")


def carry(storage: Storage, old: Layout, grown: Storage, new: Layout) -> None:
    """Put a longer copy in the grown cube of each of a user's arrays whose dimensions grow."""
    for name in users_nodes(grown, new):  # An earlier try has left these.
        grown.delete(name)
    longer = {dim for dim, size in old.sizes.items() if size != new.sizes[dim]}
    for name in {name for name, dim, _ in _users_dimensions(storage, old) if dim in longer}:
        with warnings.catch_warnings(action="ignore"):  # Zarr warned of its type when it was saved.
            files = _longer_copy(open_array(storage, name), old, new)
        grown.put({f"{name}/{key}": data for key, data in files.items()})


def _longer_copy(saved: Any, old: Layout, new: Layout) -> dict[str, bytes]:
    """The files of a copy. Values stay as they are stored, so that none is lost in decoding."""
    import zarr

    attributes, dims = dict(saved.attrs), saved.metadata.dimension_names
    places, shape, chunks = [], [], []
    added: dict[str, list[Any]] = {}
    for dim, length, chunk_length in zip(dims, saved.shape, saved.chunks, strict=True):
        before = after = list(range(length))
        if dim in old.sizes:
            before, after = old.coordinates[dim].labels, new.coordinates[dim].labels
        place_of = {label: place for place, label in enumerate(after)}
        places.append(np.array([place_of.pop(label) for label in before], int))
        if place_of:
            added[dim] = list(place_of)
        shape.append(len(after))
        # Larger chunks than before, so that a reader with the old metadata cannot decode them.
        chunks.append(chunk_length + len(after) - length)

    if _is_time(saved.dtype, attributes):
        limits = np.iinfo(saved.dtype)
        attributes.setdefault("_FillValue", limits.min or limits.max)
    missing = _missing_value(saved.dtype, attributes)
    if missing is None:
        attributes[FILLED_AT] = _joined(attributes.get(FILLED_AT, "{}"), added)
        values = np.zeros(shape, saved.dtype)
    else:
        values = np.full(shape, missing, saved.dtype)
    values[np.ix_(*places)] = saved[...]
    stored: dict[str, Any] = {}
    copy = zarr.create_array(
        zarr.storage.MemoryStore(stored),
        shape=shape,
        chunks=tuple(chunks),
        dtype=saved.metadata.data_type,
        fill_value=saved.fill_value,
        compressors=saved.compressors,
        dimension_names=dims,
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    copy[...] = values
    return {key: buffer.to_bytes() for key, buffer in stored.items()}


def _is_time(dtype: np.dtype[Any], attributes: dict[str, Any]) -> bool:
    """Whether an array holds dates or durations, as the integers that xarray saves them in."""
    is_date = " since " in str(attributes.get("units"))
    is_duration = str(attributes.get("dtype")).startswith("timedelta64")
    return dtype.kind in "iu" and (is_date or is_duration)


def _missing_value(dtype: np.dtype[Any], attributes: dict[str, Any]) -> Any:
    """What xarray reads as missing. Text, booleans and plain integers have no such value."""
    if dtype.kind in "fc":
        return np.nan
    if dtype.kind in "mM":
        return "NaT"
    if dtype.kind in "iu":
        return attributes.get("_FillValue", attributes.get("missing_value"))
    return None


def _joined(earlier: str, added: dict[str, list[Any]]) -> str:
    """The labels that were filled in by earlier growths and by this one, as JSON text."""
    labels = json.loads(earlier)
    return json.dumps(labels | {dim: labels.get(dim, []) + new for dim, new in added.items()})
