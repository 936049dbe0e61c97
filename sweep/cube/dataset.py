"""A cube as a lazy xarray Dataset that stays consistent while a run goes on."""

import os
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from sweep.errors import DamagedCubeError

from .layout import Tile
from .store import Record, Store

_MOST_PINNED_BYTES = 2**28


def open(path: str | os.PathLike[str]) -> xr.Dataset:
    """Open a cube lazily, as it stands now. It is safe during a run, and runs no stored code.

    Cells with no trials yet are NaN. Reading a damaged chunk raises `DamagedCubeError`.
    """
    return xr.open_dataset(path, engine=_Backend)


class _Snapshot:
    """Each tile as of its last commit. Tiles that a run will rewrite are held in memory."""

    def __init__(self, store: Store) -> None:
        self.store, layout = store, store.manifest.layout
        self.records: dict[Tile, Record | DamagedCubeError | None] = {}
        self.pinned: dict[Tile, dict[str, Any]] = {}
        for tile in layout.tiles():
            try:
                record = self.records[tile] = store.record(tile)
            except DamagedCubeError as error:
                self.records[tile] = error
                continue
            room = len(self.pinned) * layout.tile_bytes < _MOST_PINNED_BYTES
            if record and record.trials < store.manifest.trials and room:
                with suppress(DamagedCubeError):  # It is raised again if the tile is ever read.
                    self.pinned[tile] = store.read(tile, record, list(layout.variables))[1]

    def chunk(self, name: str, tile: Tile) -> Any:
        record = self.records[tile]
        if isinstance(record, DamagedCubeError):
            raise record
        if tile in self.pinned:
            return self.pinned[tile][name]
        return record and self.store.read(tile, record, [name])[1][name]


class _Variable(BackendArray):
    def __init__(self, snapshot: _Snapshot, name: str) -> None:
        self.snapshot, self.name, self.layout = snapshot, name, snapshot.store.manifest.layout
        self.shape, self.dtype = self.layout.shape(name), self.layout.fill(name).dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> Any:
        spans = [k if isinstance(k, slice) else slice(k, k + 1) for k in key]
        wanted = [range(size)[span] for size, span in zip(self.shape, spans, strict=True)]
        out = np.full([len(places) for places in wanted], self.layout.fill(self.name))
        for pieces in product(*map(_pieces, wanted, self.layout.tile_shape)):
            tile, inside, outside = zip(*pieces, strict=True)
            if (chunk := self.snapshot.chunk(self.name, tile)) is not None:
                out[outside] = chunk[(*inside, *spans[len(tile) :])]
        return out[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]


def _pieces(wanted: range, length: int) -> list[tuple[int, slice, slice]]:
    """Split rising places by tile: its number, the places within it, and where they go."""
    tiles, starts, counts = np.unique(
        np.array(wanted) // length, return_index=True, return_counts=True
    )
    return [
        (
            int(tile),
            slice(wanted[i] % length, wanted[i + n - 1] % length + 1, wanted.step),
            slice(i, i + n),
        )
        for tile, i, n in zip(tiles, starts, counts, strict=True)
    ]


class _Backend(BackendEntrypoint):
    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        store = Store.at(filename_or_obj)
        snapshot, layout = _Snapshot(store), store.manifest.layout
        variables = {
            name: xr.Variable(
                layout.dims(name),
                indexing.LazilyIndexedArray(_Variable(snapshot, name)),
                {"long_name": long_name},
            )
            for name, long_name in layout.variables.items()
        }
        return xr.Dataset(variables, layout.coordinates, store.manifest.attributes())
