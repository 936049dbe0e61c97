"""The cube as Zarr sees it: the metadata of its arrays, and its coordinates."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sweep.errors import SweepError

from .additions import users_nodes
from .keys import LEDGER, NODE
from .layout import Layout
from .manifest import Manifest
from .manifest_copies import root_attributes
from .storage import Storage, each, files_under
from .zarr_access import open_array


def describing_files(
    manifest: Manifest, storage: Storage, *replacements: Storage
) -> dict[str, bytes]:
    """Every file that describes the cube's own arrays, with the root last.

    The root also lists whatever a user has added to `storage`, and keeps the user's attributes.
    An array in one of the `replacements` takes the place of one of the same name.
    """
    import zarr
    from zarr.core.buffer.cpu import Buffer

    stored = _empty_group(manifest.layout)
    own_keys = [key for key in stored if key != NODE]
    for cube in storage, *replacements:
        for name in users_nodes(cube, manifest.layout):
            keys = files_under(cube, name)
            stored |= {k: Buffer.from_bytes(cube.read(k)) for k in keys if k.endswith(f"/{NODE}")}
    store = zarr.storage.MemoryStore(stored)
    zarr.open_group(store).update_attributes(root_attributes(storage) | manifest.attributes())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(store)
    return {key: stored[key].to_bytes() for key in (*own_keys, NODE)}


def _empty_group(layout: Layout) -> dict[str, Any]:
    """Have Zarr write the empty cube to memory. Chunks are raw values and a CRC-32C."""
    import zarr
    from zarr.codecs import Crc32cCodec

    stored: dict[str, Any] = {}
    group = zarr.create_group(zarr.storage.MemoryStore(stored), zarr_format=3)
    group.create_group(LEDGER)
    common: dict[str, Any] = {
        "chunk_key_encoding": {"name": "default", "separator": "."},
        "config": {"write_empty_chunks": True},
    }
    for name, coordinate in layout.coordinates.items():
        values = coordinate.values()
        array = group.create_array(
            name,
            shape=values.shape,
            chunks=values.shape,
            dtype=str if values.dtype == object else values.dtype,
            dimension_names=[coordinate.dim],
            attributes={**coordinate.attributes},
            compressors=[Crc32cCodec()] * layout.checksum_count(name),
            **common,
        )
        array[:] = values
    auxiliary = " ".join(name for name, each in layout.coordinates.items() if name != each.dim)
    for name in layout.visible:
        variable = layout.variables[name]
        group.create_array(
            name,
            shape=layout.shape(name),
            chunks=layout.chunk_shape(name),
            dtype=variable.dtype,
            fill_value=variable.fill,
            dimension_names=layout.dims(name),
            attributes={**variable.attributes} | ({"coordinates": auxiliary} if auxiliary else {}),
            compressors=[Crc32cCodec()] * layout.checksum_count(name),
            **common,
        )
    return stored


def unsound_arrays(storage: Storage, layout: Layout) -> list[str]:
    """The arrays that Zarr would not read as the layout says, and the root if it misleads.

    Meaning is compared, and not bytes, since xarray writes these files again when it adds to them.
    """
    expected = {key: buffer.to_bytes() for key, buffer in _empty_group(layout).items()}
    names = layout.arrays

    def has_its_labels(name: str) -> bool:
        with suppress(FileNotFoundError):
            if storage.read(f"{name}/c.0") == expected[f"{name}/c.0"]:
                return True
        return open_array(storage, name)[:].tolist() == layout.coordinates[name].labels

    def describes(name: str, node: dict[str, Any]) -> bool:
        return _meaning(node) == _meaning(json.loads(expected[f"{name}/{NODE}"]))

    def is_sound(name: str) -> bool:
        if not describes(name, json.loads(storage.read(f"{name}/{NODE}"))):
            return False
        return name not in layout.coordinates or has_its_labels(name)

    def root_is_sound() -> bool:
        """A variable that a user has removed, and that the root lists, would read as all fill."""
        listed = json.loads(storage.read(NODE))["consolidated_metadata"]["metadata"]
        others = (f"{name}/{NODE}" for name in listed.keys() - names)
        return all(describes(name, listed[name]) for name in names) and all(
            map(storage.exists, others)
        )

    verdicts = each(storage, lambda name: _holds(partial(is_sound, name)), names)
    unsound = [name for name, passes in zip(names, verdicts, strict=True) if not passes]
    return unsound or ([] if _holds(root_is_sound) else [NODE])


def _holds(check: Callable[[], bool]) -> bool:
    try:
        return check()
    except SweepError:  # The storage failed, which says nothing of the files.
        raise
    except Exception:  # Damaged files can make Zarr raise almost anything.
        return False


def _meaning(node: dict[str, Any]) -> str:
    """An array's metadata as this version of Zarr understands it, apart from the attributes."""
    from zarr.core.metadata import ArrayV3Metadata

    return repr(ArrayV3Metadata.from_dict(node | {"attributes": {}}))
