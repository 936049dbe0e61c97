"""The cube's only writer.

A commit writes the tile's chunks to a staging folder, then replaces the tile's record in one
rename, then moves the chunks into place. Before the rename the old commit stands whole, and after
it the new one does, wherever its chunks are.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout

from sweep.errors import DamagedCubeError, InputError, RunError, listing
from sweep.files import check_parent

from . import disk
from .layout import Tile, summarize
from .manifest import LEDGER, LOCK, ROOT, Manifest, looks_like_cube
from .store import Record, Store, seal, unseal

_ANYWHERE = ROOT, ".DS_Store", "Thumbs.db"
_CHUNK = re.compile(r"c(\.\d+)+")


class Writer(Store):
    """Creates or resumes the cube at `path`, and holds its lock while used as a context."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool = False) -> None:
        super().__init__(path, manifest)
        self._overwrite = overwrite
        self._lock = FileLock(path / LEDGER / LOCK, blocking=False, fallback_to_soft=False)

    def standing(self) -> Store | None:
        """The cube that a run would resume, if any. Refuses what a run must not write to."""
        path = self.path
        if not os.path.lexists(path):
            check_parent(path)
            return None
        if not looks_like_cube(path):
            raise InputError(
                f"{path} exists and is not a cube, so it is left alone; choose another path"
            )
        if self._overwrite:
            if foreign := [entry.name for entry in path.iterdir() if not _is_ours(entry)]:
                raise InputError(
                    f"{path} holds files that are not the cube's: {listing(foreign, 5)}"
                )
            return None
        old = Manifest.read(path)
        if changes := old.differences(self.manifest):
            raise InputError(
                f"{path} holds a different sweep: {'; '.join(changes.values())}. Choose a new "
                f"path, where --reuse {path} copies what still applies, or pass --overwrite"
            )
        return Store(path, old)

    def __enter__(self) -> Self:
        self.standing()
        try:
            created = not self.path.exists() and self._create()
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing {self.path}") from None
        except OSError as error:
            kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
            raise kind(f"cannot write {self.path}: {error.strerror}") from None
        try:
            with self._writing():
                self._take_over(created)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._settle()
        self._lock.release()

    def _create(self) -> bool:
        """Build the empty cube beside its place, so that it appears whole or not at all."""
        draft = self.path.with_name(f".{self.path.name}.draft-{uuid4().hex}")
        try:
            (draft / LEDGER).mkdir(parents=True)
            (draft / LEDGER / LOCK).touch()
            self._describe(draft)
            disk.move(draft, self.path)
            disk.sync_folder(self.path.parent)
        except OSError:
            if not looks_like_cube(self.path):
                raise
            return False  # Another run got there first.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return True

    def _take_over(self, created: bool) -> None:
        for draft in self.path.parent.glob(f".{escape(self.path.name)}.draft-{'?' * 32}"):
            shutil.rmtree(draft, ignore_errors=True)
        if created:
            return
        if old := self.standing():
            self.manifest = old.manifest.resumed(self.manifest)
            if self.manifest != old.manifest or old.unsound_metadata():
                self._describe(self.path)
            self._settle()
        else:
            self._clear()
            self._describe(self.path)

    def _clear(self) -> None:
        """Empty the cube in place, records first, so that it is a cube at every moment."""
        for entry in [*(self.path / LEDGER).iterdir(), *self.path.glob("*/*")]:
            if entry.is_file() and entry.name != LOCK:
                entry.unlink()
        shutil.rmtree(self.staging, ignore_errors=True)
        for folder in self.path.iterdir():
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def _describe(self, folder: Path) -> None:
        self.manifest, files = self.manifest.files()
        for key, data in files.items():
            (folder / key).parent.mkdir(exist_ok=True)
            disk.write(folder / LEDGER / "partial", data)
            disk.move(folder / LEDGER / "partial", folder / key)
        disk.sync_folder(folder)

    def commit(self, tile: Tile, trials: int, means: dict[str, Any]) -> None:
        """Store a tile's means over `trials` trials, with the variables that follow from them."""
        layout, checksums = self.manifest.layout, {}
        extent = [part.stop - part.start for part in layout.region(tile).values()]
        values = means | summarize(means["eout_batch"]) | {"trials": np.full(extent, trials)}
        with self._writing():
            self.staging.mkdir(exist_ok=True)
            for name in layout.variables:
                chunk = values[name].reshape(*extent, *layout.chunks(name)[len(extent) :])
                if extent != layout.tile_shape:
                    padding = [
                        (0, full - size)
                        for full, size in zip(layout.chunks(name), chunk.shape, strict=True)
                    ]
                    chunk = np.pad(chunk, padding, constant_values=layout.fill(name))
                dtype = layout.fill(name).dtype.newbyteorder("<")
                parts, checksums[name] = seal(chunk.astype(dtype, copy=False).tobytes())
                disk.write(self.staged(name, tile), *parts)
            record = Record(self.manifest.identity, trials, checksums)
            disk.write(self.staging / "record", *seal(json.dumps(record._asdict()).encode())[0])
            disk.sync_folder(self.staging)
            disk.move(self.staging / "record", self.record_path(tile))
            disk.sync_folder(self.path / LEDGER)
            for name in layout.variables:
                disk.move(self.staged(name, tile), self.chunk_path(name, tile))

    def _settle(self) -> None:
        """Finish a commit that had written its record, and forget one that had not."""
        for staged in self.staging.glob("*"):
            name, _, place = staged.name.partition("@")
            with suppress(DamagedCubeError, ValueError):
                tile = tuple(map(int, place.split(".")))
                if (record := self.record(tile)) and unseal(staged, record.checksums[name]):
                    disk.move(staged, self.chunk_path(name, tile))
            staged.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"cannot write {self.path}: {error.strerror}. What was committed is safe; "
                "put that right, and run the same command again"
            ) from error


def _is_ours(entry: Path) -> bool:
    """Whether an entry in a cube is a Zarr array, the ledger, or a file manager's litter."""
    if entry.is_symlink() or not entry.is_dir():
        return entry.name in _ANYWHERE
    return entry.name == LEDGER or all(
        part.name in _ANYWHERE or _CHUNK.fullmatch(part.name) for part in entry.iterdir()
    )
