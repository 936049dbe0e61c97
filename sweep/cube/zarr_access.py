"""Letting Zarr read from any storage."""

from collections.abc import Iterator, Mapping
from typing import Any

from .keys import NODE
from .storage import Storage


def zarr_store(storage: Storage, nodes: list[str]) -> Any:
    """A store that reads each file when it is asked for. Its group lists only these `nodes`."""
    from zarr.storage import MemoryStore

    buffers: Any = _Buffers(storage, [NODE, *(f"{name}/{NODE}" for name in nodes)])
    return MemoryStore(buffers, read_only=True)


def open_array(storage: Storage, name: str) -> Any:
    import zarr

    return zarr.open_array(zarr_store(storage.within(name), []), mode="r", zarr_format=3)


class _Buffers(Mapping[str, Any]):
    def __init__(self, storage: Storage, listed: list[str]) -> None:
        self._storage, self._listed = storage, listed

    def __getitem__(self, key: str) -> Any:
        from zarr.core.buffer.cpu import Buffer

        try:
            return Buffer.from_bytes(self._storage.read(key))
        except FileNotFoundError:
            raise KeyError(key) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)
