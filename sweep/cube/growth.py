"""Replacing a cube in place: by a larger one that was built inside it, or by an empty one.

The larger cube is built in `ledger/growing`, while the old one stays whole. One step makes it the
cube, at `ledger/grown`. Until its files have all come home, a reader looks for each in both places.

A Dataset that plain Zarr opened before keeps the old metadata, reads whatever now lies at its
chunks' keys, and takes a missing file for a chunk of fill values. It must get an error instead.
So a chunk's file is never deleted, but replaced by an empty one, and no new chunk has a size that
its array's chunks have had before (see `Layout.in_place_of`).
"""

from contextlib import suppress

from sweep.errors import DamagedCubeError, InputError

from .keys import ANY_CHUNK, GIVEN_UP, GROWING, LEDGER, LOCK, MANIFEST, NODE
from .layout import Layout
from .manifest import Manifest
from .manifest_copies import read_manifest
from .storage import Storage


def give_up_another(storage: Storage, wanted: Manifest | None) -> bool:
    """Give up a stopped growth, unless it is the one that is wanted. Says whether it did.

    If the cube is to grow in another way, what was done is kept for that growth to copy from.
    """
    is_another = storage.exists(GROWING) and not (wanted and _is_growing_into(storage, wanted))
    if is_another:
        storage.set_growth_aside()
    if not wanted:
        forget_given_up(storage)
    return is_another


def forget_given_up(storage: Storage) -> None:
    with suppress(OSError):  # What is left only takes room, and the next run tries again.
        storage.delete(GIVEN_UP)


def _is_growing_into(storage: Storage, wanted: Manifest) -> bool:
    with suppress(DamagedCubeError, InputError):
        stopped = read_manifest(storage.within(GROWING))
        has_same_past = stopped.layout.former_sizes == wanted.layout.former_sizes
        return has_same_past and not stopped.differences(wanted)
    return False


def clear(storage: Storage, new: Layout) -> None:
    """Empty a cube for a new layout: records first and manifest last, so that it stays a cube."""
    give_up_another(storage, wanted=None)
    in_ledger = {f"{LEDGER}/{name}" for name in storage.files_under(LEDGER)} - {LOCK, MANIFEST}
    for key in sorted(in_ledger, key=lambda key: "@" in key):  # Only a record's parts have an @.
        storage.delete(key)
    storage.delete(NODE)
    for name in storage.listing().folders:
        if name in new.former_sizes:
            storage.delete(f"{name}/{NODE}")
            chunks = filter(ANY_CHUNK.fullmatch, storage.files_under(name))
            storage.put({f"{name}/{key}": b"" for key in chunks})
        elif name != LEDGER:
            storage.delete(name)
