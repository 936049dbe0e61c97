"""Replacing a cube in place: by a larger one that was built inside it, or by an empty one.

The larger cube is built in `ledger/growing`, while the old one stays whole. One step makes it the
cube: its manifest is put in `ledger/grown`. Its files then come home one by one, and that manifest
last. Until then, a reader looks for each file in both places.

A Dataset that plain Zarr opened before keeps the old metadata, reads whatever now lies at its
chunks' keys, and takes a missing file for a chunk of fill values. It must get an error instead.
So a chunk's file is never deleted, but replaced by an empty one, and no new chunk has a size that
its array's chunks have had before (see `Layout.in_place_of`).
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from sweep.errors import DamagedCubeError, InputError

from .keys import ANY_CHUNK, FINISHED, GIVEN_UP, GROWING, GROWN, LEDGER, LOCK, MANIFEST, NODE, TILES
from .layout import Layout
from .manifest import Manifest
from .manifest_copies import read_manifest
from .storage import Storage, files_under

_NEW_MANIFEST = f"{GROWN}/{MANIFEST}"

_WAITING = GROWING, GROWN
"""Where the larger cube's files wait. Format 2 had them all beside the new manifest."""

_FIRST_TO_MOVE = f"{LEDGER}/{NODE}"
"""Every cube has this file. While the larger one does, none of its other files has left."""


def is_moving(storage: Storage) -> bool:
    """Whether the cube has grown, and its files are not all home yet."""
    return storage.exists(_NEW_MANIFEST)


def places_of(storage: Storage, home: str, *staged: str) -> Iterator[str]:
    """The keys at which a file may be: its home, and then all in the order in which it moves."""
    yield home
    yield from staged
    if is_moving(storage):
        yield from (f"{place}/{home}" for place in _WAITING)
    yield home


def manifest_at(storage: Storage, key: str) -> Manifest | None:
    """That of a growth at `GROWING` or `GIVEN_UP`, if there is one and it can be read."""
    with suppress(DamagedCubeError, InputError):
        return read_manifest(storage.within(key))
    return None


def commit(storage: Storage) -> None:
    """Make the cube at `GROWING` the cube."""
    _forget(storage, GIVEN_UP)
    storage.put({_NEW_MANIFEST: storage.read(f"{GROWING}/{MANIFEST}")})
    finish(storage)


def finish(storage: Storage) -> None:
    """Bring home the files of a growth that is committed. It may be cut short at any step."""
    if is_moving(storage):
        for place in _WAITING:
            _bring_home(storage, place)
        _forget(storage, GROWING)
        storage.move({_NEW_MANIFEST: MANIFEST})
    _forget(storage, GROWN)


def _bring_home(storage: Storage, place: str) -> None:
    grown = storage.within(place)
    arrays = [name for name in grown.listing().folders if name != LEDGER]
    of_arrays = {key for name in arrays for key in files_under(grown, name)}
    of_tiles = set(files_under(grown, TILES))
    if has_root := grown.exists(NODE):
        storage.delete(NODE)  # Without it, Zarr alone reads no mixture of the two cubes.
    if grown.exists(_FIRST_TO_MOVE):  # Only then is it known which old files none will replace.
        for name in arrays:
            _empty_chunks(storage, name, but=of_arrays)
        if of_tiles:
            storage.delete(*set(files_under(storage, TILES)) - of_tiles)
        storage.move({f"{place}/{_FIRST_TO_MOVE}": _FIRST_TO_MOVE})
    storage.move({f"{place}/{key}": key for key in sorted(of_arrays | of_tiles)})
    if has_root:
        storage.move({f"{place}/{NODE}": NODE})


def give_up_another(storage: Storage, wanted: Manifest | None) -> bool:
    """Give up a stopped growth, unless it is the one that is wanted. Says whether it did.

    If the cube is to grow in another way, what was done is kept for that growth to copy from.
    """
    is_another = storage.exists(GROWING) and not (wanted and _is_growing_into(storage, wanted))
    if is_another or not wanted:
        _forget(storage, GIVEN_UP)
    if is_another:
        kept = files_under(storage.within(GROWING)) if wanted else []
        storage.move({f"{GROWING}/{key}": f"{GIVEN_UP}/{key}" for key in kept if key != LOCK})
        storage.delete(GROWING)
    return is_another


def _is_growing_into(storage: Storage, wanted: Manifest) -> bool:
    if not (stopped := manifest_at(storage, GROWING)):
        return False
    has_same_past = stopped.layout.former_sizes == wanted.layout.former_sizes
    return has_same_past and not stopped.differences(wanted)


def clear(storage: Storage, new: Layout) -> None:
    """Empty a cube for a new layout: records first and manifest last, so that it stays a cube."""
    give_up_another(storage, wanted=None)
    storage.delete(FINISHED)
    in_ledger = set(files_under(storage, LEDGER)) - {LOCK, MANIFEST}
    parts = {key for key in in_ledger if "@" in key}
    storage.delete(*in_ledger - parts)
    storage.delete(*parts)
    storage.delete(NODE)
    for name in storage.listing().folders:
        if name in new.former_sizes:
            storage.delete(f"{name}/{NODE}")
            _empty_chunks(storage, name)
        elif name != LEDGER:
            storage.delete(name)


def _empty_chunks(storage: Storage, array: str, but: Collection[str] = ()) -> None:
    chunks = filter(ANY_CHUNK.fullmatch, files_under(storage.within(array)))
    keys = (f"{array}/{chunk}" for chunk in chunks)
    storage.put({key: b"" for key in keys if key not in but})


def _forget(storage: Storage, key: str) -> None:
    with suppress(OSError):  # What is left only takes room, and the next run tries again.
        storage.delete(key)
