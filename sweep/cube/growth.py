"""Replacing a cube, in place, by a larger one that was built inside it.

The larger cube is built in `ledger/growing`, while the old one stays whole. One rename to
`ledger/grown` makes it the cube. Its folders then move up one by one, and its manifest last.
Until they all have, a reader looks for each file in both places.
"""

import shutil
import warnings
from pathlib import Path

import xarray as xr

from . import disk
from .folder import GROWN, LEDGER, MANIFEST, NODE, TILES
from .group import users_nodes
from .layout import Layout


def carry_users_variables(path: Path, old: Layout, grown: Path, new: Layout) -> None:
    """Copy what a user has saved along dimensions that grow, with NaN at the new labels."""
    if not users_nodes(path, old):
        return
    ds = xr.open_zarr(path, consolidated=False, chunks=None, drop_variables=list(old.variables))
    longer = {
        dim: new.coordinates[dim].values() for dim in old.sizes if old.sizes[dim] != new.sizes[dim]
    }
    ds = ds.assign_coords({dim: old.coordinates[dim].values() for dim in longer})
    names = [
        n for n in users_nodes(path, old) if n in ds.variables and longer.keys() & {*ds[n].dims}
    ]
    if not names:
        return
    scratch = grown / LEDGER / "carried"
    widened = ds.reindex(longer).drop_encoding()
    with warnings.catch_warnings(action="ignore"):
        xr.Dataset({name: widened.variables[name] for name in names}).to_zarr(
            scratch, mode="w", consolidated=False
        )
    for name in names:
        shutil.rmtree(grown / name, ignore_errors=True)
        disk.move(scratch / name, grown / name)


def move_up(path: Path) -> None:
    """Finish replacing a cube by the one in `ledger/grown`. This may be cut short at any step."""
    grown = path / GROWN
    if (grown / MANIFEST).exists():
        if (grown / NODE).exists():  # Without it, Zarr alone reads no mixture of the two cubes.
            (path / NODE).unlink(missing_ok=True)
        arrays = [
            entry.name for entry in grown.iterdir() if entry.is_dir() and entry.name != LEDGER
        ]
        for name in [*arrays, TILES, NODE]:
            if (grown / name).exists():
                shutil.rmtree(path / name, ignore_errors=True)
                disk.move(grown / name, path / name)
        disk.sync_folder(path)
        disk.move(grown / MANIFEST, path / MANIFEST)
        disk.sync_folder(path / LEDGER)
    shutil.rmtree(grown, ignore_errors=True)
