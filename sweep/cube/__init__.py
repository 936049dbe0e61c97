"""The cube on disk: a plain Zarr group, with a ledger that makes each tile's commit atomic."""

from .dataset import open
from .layout import Layout, Tile, summarize
from .manifest import Manifest
from .store import Store, Survey
from .writer import Writer

__all__ = ["Layout", "Manifest", "Store", "Survey", "Tile", "Writer", "open", "summarize"]
