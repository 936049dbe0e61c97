"""Committing tiles, so that a kill at any moment leaves each one whole.

A commit writes the tile's parts to a staging area, then replaces the tile's record in one step,
then brings the parts home. Before that step the old commit stands whole, and after it the
new one does, wherever its parts are.
"""

import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from .checksums import with_checksum
from .layout import Tile
from .packing import pack
from .storage import StagedFile, writing
from .store import CHECKPOINT, Record, Store

_THREADS = 8  # They mostly wait for the storage, so they need no cores of their own.
_MOST_WAITING = 8  # Each may hold a tile's chunks.


class Commit(NamedTuple):
    """A tile's new state. Its arrays must not change once it is queued."""

    tile: Tile
    chunks: dict[str, Any] | None  # one for each variable, or None to keep them as they are
    checkpoint: dict[str, Any]  # the arrays that a resume needs beside them
    progress: float
    has_met_goal: bool


class CommitQueue:
    """Commits in the background, so that the driver need not wait for the disk.

    The commits of one tile are made in order, and none follows one that failed.
    """

    def __init__(self, store: Store, records: dict[Tile, Record]) -> None:
        """`records` has the last commit of each tile that is sound."""
        self._store, self._records = store, dict(records)
        self._threads = ThreadPoolExecutor(_THREADS, "sweep-commit")
        self._waiting: dict[Tile, Future[Record]] = {}

    def put(self, commit: Commit) -> None:
        """Queue a commit. Raises `RunError` if an earlier one has failed."""
        for tile, future in list(self._waiting.items()):
            if future.done() or tile == commit.tile or len(self._waiting) >= _MOST_WAITING:
                self._wait_for(tile)
        last = self._records.get(commit.tile)
        self._waiting[commit.tile] = self._threads.submit(make_commit, self._store, commit, last)

    def wait(self) -> None:
        """Return once every commit is on the disk."""
        for tile in list(self._waiting):
            self._wait_for(tile)

    def _wait_for(self, tile: Tile) -> None:
        self._records[tile] = self._waiting[tile].result()
        del self._waiting[tile]

    def close(self) -> None:
        """Let the threads end, whether or not their commits succeed."""
        self._threads.shutdown()


def make_commit(cube: Store, commit: Commit, last: Record | None) -> Record:
    """Make one commit. `last` is the tile's record so far."""
    tile, layout = commit.tile, cube.manifest.layout
    with writing(cube.storage):
        parts, checksums = [], {}
        for part, data in _encoded(cube, commit.chunks or {}, commit.checkpoint):
            file, checksums[part] = with_checksum(data, layout.checksum_count(part))
            is_in_use = bool(
                last and cube.needs_file(part, last) and last.checksums[part] != checksums[part]
            )
            parts.append(
                StagedFile(cube.staged(part, tile), cube.home(part, tile), file, is_in_use)
            )
        if commit.chunks:
            extent = [slice(p.stop - p.start) for p in layout.region(tile).values()]
            trials, kept = int(commit.chunks["trials"][tuple(extent)].min()), {}
        elif last:
            trials, kept = last.trials, {name: last.checksums[name] for name in layout.variables}
        else:
            trials, kept = 0, layout.empty_checksums
        goal = cube.manifest.goal if commit.has_met_goal else ""
        record = Record(cube.manifest.identity, trials, kept | checksums, commit.progress, goal)
        file, _ = with_checksum(json.dumps(record._asdict()).encode())
        staged_record = StagedFile(cube.staged("_record", tile), cube.record_key(tile), file)
        cube.storage.commit(parts, staged_record)
        if last and CHECKPOINT in last.checksums and not commit.checkpoint:
            cube.storage.delete(cube.home(CHECKPOINT, tile))
    return record


def _encoded(
    cube: Store, chunks: dict[str, Any], checkpoint: dict[str, Any]
) -> Iterator[tuple[str, Any]]:
    """The bytes of each part. A chunk is large, so it is not copied."""
    layout = cube.manifest.layout
    for name, chunk in chunks.items():
        if np.isnan(chunk.flat[0]) and np.isnan(chunk).all():
            chunk = layout.empty_chunk(name)  # NaN has many bit patterns, and the fill has one.
        little_endian = np.dtype(layout.variables[name].dtype).newbyteorder("<")
        yield name, np.ascontiguousarray(chunk, little_endian).reshape(-1).view(np.uint8)
    if checkpoint:
        yield CHECKPOINT, pack(checkpoint)


def recover(cube: Store) -> None:
    """Finish each commit that had written its record, and forget each one that had not."""
    staged = cube.staged_files()
    cube.storage.move({key: home for key, home in staged.items() if home})
    cube.storage.delete(*staged)
