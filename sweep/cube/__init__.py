"""The stored cube: a plain Zarr group, with a ledger that makes each tile's commit atomic."""

from .commits import Commit
from .dataset import as_dataset, open, open_with_state
from .format1 import in_current_shape
from .layout import Coordinate, Layout, Tile, Variable
from .manifest import Manifest
from .storage import Storage
from .store import Store, Survey, latest_manifest, storage_at
from .writer import Writer

__all__ = [
    "Commit",
    "Coordinate",
    "Layout",
    "Manifest",
    "Storage",
    "Store",
    "Survey",
    "Tile",
    "Variable",
    "Writer",
    "as_dataset",
    "in_current_shape",
    "latest_manifest",
    "open",
    "open_with_state",
    "storage_at",
]
