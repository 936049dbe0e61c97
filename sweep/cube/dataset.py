"""A cube as a lazy xarray Dataset that stays consistent while a run goes on."""

import warnings
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from sweep.errors import DamagedCubeError
from sweep.files import PathLike

from .additions import misfits, users_nodes
from .format1 import in_current_shape
from .growth import is_moving
from .layout import Layout, Tile
from .manifest_copies import root_attributes
from .storage import each
from .store import Record, Store
from .zarr_access import zarr_store

_MOST_PINNED_BYTES = 2**28


def open(path: PathLike) -> xr.Dataset:
    """Open a cube lazily, as it stands now.

    This is safe during a run, verifies each chunk as it is read, and runs no stored code.

    Parameters
    ----------
    path : str or path
        A cube that any release wrote: a folder, a zip file, or an `s3://` address.

    Returns
    -------
    xarray.Dataset
        Cells with no trials yet are NaN. Variables that you have saved into the cube are there too.

    Raises
    ------
    DamagedCubeError
        When a chunk that is read does not match its checksum.

    Examples
    --------
    >>> sweep.open("cube.zarr").eout.dims
    ('regularizer', 'degree', 'n', 'qf', 'sigma2', 'lam')
    """
    store = Store.at(path)
    storage, layout = store.storage, store.manifest.layout
    # An older cube keeps its metrics' batches in the ledger, and queries need them.
    of_metrics = [n for n in layout.variables if n.startswith(("measure_", "rule_measure_"))]
    names = list(dict.fromkeys([*layout.visible, *of_metrics]))
    ds = xr.open_dataset(str(storage), engine=_Backend, store=store, names=names)
    if (added := users_nodes(storage, layout)) and not is_moving(storage):
        unfit = misfits(storage, layout)
        for reason in unfit.values():
            warnings.warn(f"left out: {reason}", stacklevel=2)
        fitting = zarr_store(storage, [name for name in added if name not in unfit])
        ds = ds.assign(xr.open_zarr(fitting, consolidated=False, chunks=None).variables)
    return in_current_shape(ds)


def open_with_state(store: Store) -> xr.Dataset:
    """The cube's own variables, with those that only a run needs."""
    names = list(store.manifest.layout.variables)
    return xr.open_dataset(str(store.storage), engine=_Backend, store=store, names=names)


def as_dataset(layout: Layout, arrays: dict[str, Any], attributes: dict[str, Any]) -> xr.Dataset:
    """Some variables of a layout, with their labels and attributes."""
    variables = {
        name: xr.Variable(layout.dims(name), array, dict(layout.variables[name].attributes))
        for name, array in arrays.items()
    }
    coordinates = {
        name: (each.dim, each.values(), dict(each.attributes))
        for name, each in layout.coordinates.items()
    }
    return xr.Dataset(variables, coordinates, attributes)


class _Snapshot:
    """Each tile as of its last commit. Tiles that a run will rewrite are held in memory.

    A finished cube has none of those, so its records are read only when their tiles are.
    """

    def __init__(self, store: Store, names: list[str]) -> None:
        self.store, layout = store, store.manifest.layout
        self.records: dict[Tile, Record | DamagedCubeError | None] = {}
        self.pinned: dict[Tile, dict[str, Any]] = {}
        if store.is_marked_finished():
            return

        def look_at(tile: Tile) -> None:
            try:
                record = self.records[tile] = store.record(tile)
            except DamagedCubeError as error:
                self.records[tile] = error
                return
            room = len(self.pinned) * layout.tile_bytes < _MOST_PINNED_BYTES
            if record and not store.is_finished(record) and room:
                with suppress(DamagedCubeError):  # It is raised again if the tile is ever read.
                    self.pinned[tile] = store.chunks(tile, record, names)

        self.records = dict.fromkeys(layout.tiles())
        each(store.storage, look_at, store.begun_tiles())

    def chunk(self, name: str, tile: Tile) -> Any:
        if tile not in self.records:
            self.records[tile] = self.store.finished_record(tile)
        record = self.records[tile]
        if isinstance(record, DamagedCubeError):
            raise record
        if tile in self.pinned:
            return self.pinned[tile][name]

        def read(latest: Record) -> Any:
            self.records[tile] = latest  # Once a later commit is seen, no read goes back.
            return self.store.chunk(name, tile, latest)

        return record and self.store.following(tile, record, read)


class _Variable(BackendArray):
    def __init__(self, snapshot: _Snapshot, name: str) -> None:
        self.snapshot, self.name, self.layout = snapshot, name, snapshot.store.manifest.layout
        self.fill = self.layout.variables[name].fill
        self.shape, self.dtype = self.layout.shape(name), self.fill.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read_or_follow)

    def _read_or_follow(self, key: tuple[int | slice, ...]) -> Any:
        """Read from the cube as it was, or by label from the cube that it has since grown into."""
        try:
            return self._read(key)
        except DamagedCubeError:
            old, new = self.snapshot.store.manifest, Store.at(self.snapshot.store.storage)
            if old.identity == new.manifest.identity or not old.is_extended_by(new.manifest):
                raise
        labels = {dim: self.layout.coordinates[dim].labels for dim in self.layout.dims(self.name)}
        return open_with_state(new)[self.name].sel(labels)[key].values

    def _read(self, key: tuple[int | slice, ...]) -> Any:
        spans = [k if isinstance(k, slice) else slice(k, k + 1) for k in key]
        wanted = [range(size)[span] for size, span in zip(self.shape, spans, strict=True)]
        out = np.full([len(places) for places in wanted], self.fill)

        def fill(overlaps: tuple[tuple[int, slice, slice], ...]) -> None:
            tile, inside, outside = zip(*overlaps, strict=True)
            if (chunk := self.snapshot.chunk(self.name, tile)) is not None:
                out[outside] = chunk[(*inside, *spans[len(tile) :])]

        by_tile = product(*map(_by_tile, wanted, self.layout.tile_shape.values()))
        each(self.snapshot.store.storage, fill, by_tile)
        return out[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]


def _by_tile(wanted: range, length: int) -> list[tuple[int, slice, slice]]:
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
    def open_dataset(  # type: ignore[override]
        self, path: Any, *, store: Store, names: list[str], drop_variables: Any = None
    ) -> xr.Dataset:
        snapshot = _Snapshot(store, names)
        lazy = {name: indexing.LazilyIndexedArray(_Variable(snapshot, name)) for name in names}
        attributes = root_attributes(store.storage) | store.manifest.attributes()
        return as_dataset(store.manifest.layout, lazy, attributes)
