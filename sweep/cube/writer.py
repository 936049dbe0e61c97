"""The cube's only writer: it holds the lock, and creates, resumes, clears or grows the cube."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Self
from uuid import uuid4

from filelock import FileLock, Timeout

from sweep.errors import DamagedCubeError, InputError, RunError, listing
from sweep.files import check_parent

from . import disk, growth
from .commits import CommitQueue, settle, writing
from .folder import (
    GROWING,
    GROWN,
    LEDGER,
    LOCK,
    MANIFEST,
    NODE,
    looks_like_cube,
    read_manifest,
    root_attributes,
)
from .group import describing_files, users_nodes
from .manifest import Manifest
from .store import Store, Survey

_ANYWHERE = NODE, ".DS_Store", "Thumbs.db"
_CHUNK = re.compile(r"c(\.\d+)+")


class Writer(Store):
    """Creates or resumes the cube at `path`, and holds its lock while used as a context."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool = False) -> None:
        super().__init__(path, manifest)
        self._overwrite = overwrite
        self._queues: list[CommitQueue] = []
        self._lock = FileLock(
            path / LOCK, blocking=False, fallback_to_soft=False, preserve_lock_file=True
        )

        self.grows_into: Manifest | None = None
        """What was asked for, if it adds to the cube. `manifest` is then still the cube's own."""

    def cube_to_resume(self) -> Store | None:
        """The cube that a run would go on with, if any. Refuses what a run must not write to."""
        path = self.path
        if not os.path.lexists(path):
            check_parent(path)
            return None
        if not looks_like_cube(path):
            raise InputError(
                f"{path} exists and is not a cube, so it is left alone; choose another path"
            )
        if self._overwrite:
            if foreign := _users_entries(path):
                raise InputError(
                    f"{path} holds files that are not the cube's: {listing(foreign, 5)}; "
                    "move or delete them first"
                )
            return None
        old = read_manifest(path)
        if old.method_version != self.manifest.method_version:
            raise InputError(
                f"{path} was filled by sampling method version {old.method_version}, and this "
                f"release has version {self.manifest.method_version}. It still opens, but cannot "
                "take more trials. Choose a new path, or pass `overwrite`"
            )
        pending = read_manifest(path / GROWING) if (path / GROWING).exists() else self.manifest
        if changes := "; ".join(pending.differences(self.manifest).values()):
            raise InputError(
                f"{path} was stopped while growing, and this is another sweep than that: "
                f"{changes}. Run that spec again, or delete {path / GROWING} to give it up"
            )
        if not old.is_extended_by(self.manifest):
            changes = "; ".join(old.differences(self.manifest).values())
            raise InputError(
                f"{path} holds a different sweep: {changes}. A cube can only be added to. Choose "
                "a new path, where `reuse` copies what still applies, or pass `overwrite`"
            )
        return Store(path, old)

    def check_room(self) -> None:
        """Refuse a cube that the disk cannot hold. One that grows needs room beside the old."""
        needed, old = self.manifest.size, self.cube_to_resume()
        taken = (
            self.path / GROWING if old and old.manifest.differences(self.manifest) else self.path
        )
        free = shutil.disk_usage(self.path if self.path.exists() else self.path.parent).free
        if needed > free:
            free += sum(file.stat().st_size for file in taken.rglob("*") if file.is_file())
        if needed > free:
            raise InputError(
                f"{self.path} would take {needed / 1e9:,.1f} GB, and its disk has room for "
                f"{free / 1e9:,.1f} GB"
            )

    def __enter__(self) -> Self:
        self.cube_to_resume()
        try:
            created = not self.path.exists() and self._create()
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing {self.path}") from None
        except OSError as error:
            kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
            raise kind(f"cannot write {self.path}: {error.strerror}") from None
        try:
            with writing(self.path):
                self._take_over(created)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._let_go()
        except KeyboardInterrupt:  # In a notebook, the lock would refuse every later run.
            self._let_go()
            raise

    def _let_go(self) -> None:
        """Release the lock, but only once no commit is being made."""
        for queue in self._queues:
            queue.close()
        if self._lock.is_locked:
            with suppress(OSError):
                settle(self)
            self._lock.release()

    def _create(self) -> bool:
        """Build the empty cube beside its place, so that it appears whole or not at all."""
        draft = self.path.with_name(f".{self.path.name}.draft-{uuid4().hex}")
        try:
            (draft / LEDGER).mkdir(parents=True)
            (draft / LOCK).touch()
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
        growth.move_up(self.path)
        if old := self.cube_to_resume():
            if old.manifest.differences(self.manifest):
                self.grows_into, self.manifest = old.manifest.grown(self.manifest), old.manifest
            else:
                self.manifest = old.manifest.resumed(self.manifest)
            root_is_current = (
                self.manifest.attributes().items() <= root_attributes(self.path).items()
            )
            if not root_is_current or old.unsound_description():
                self._describe(self.path)
            settle(self)
        else:
            self._clear()
            self._describe(self.path)

    def _clear(self) -> None:
        """Empty the cube in place, records first and manifest last, so that it stays a cube."""
        ledger, kept = self.path / LEDGER, {self.path / LOCK, self.path / MANIFEST}
        shutil.rmtree(self.path / GROWING, ignore_errors=True)
        records_first = sorted(ledger.rglob("*"), key=lambda entry: "@" in entry.name)
        for entry in records_first:
            if entry.is_file() and entry not in kept:
                entry.unlink()
        for folder in self.path.iterdir():
            if folder.is_dir() and folder != ledger:
                shutil.rmtree(folder)
        (self.path / NODE).unlink(missing_ok=True)

    def _describe(self, folder: Path, *users_folders: Path) -> None:
        """Write the manifest, and then what Zarr needs to read the arrays."""
        files = {MANIFEST: json.dumps(self.manifest.attributes(), indent=1).encode()}
        for key, data in (files | describing_files(self.manifest, *users_folders, folder)).items():
            (folder / key).parent.mkdir(exist_ok=True)
            disk.write(folder / LEDGER / "partial", data)
            disk.move(folder / LEDGER / "partial", folder / key)
        disk.sync_folder(folder / LEDGER)
        disk.sync_folder(folder)

    @contextmanager
    def grown_copy(self) -> Iterator["Writer"]:
        """The writer of the larger cube. If the block ends well, that takes this cube's place."""
        assert self.grows_into
        with Writer(self.path / GROWING, self.grows_into) as grown:
            yield grown
        with writing(self.path):
            growth.carry_users_variables(
                self.path, self.manifest.layout, grown.path, grown.manifest.layout
            )
            grown.records_folder.mkdir(exist_ok=True)
            grown._describe(grown.path, self.path)
            disk.move(grown.path, self.path / GROWN)
            disk.sync_folder(self.path / LEDGER)
            self.manifest, self.grows_into = grown.manifest, None
            growth.move_up(self.path)

    def commit_queue(self, survey: Survey) -> CommitQueue:
        """A queue for new commits. The lock is held until they have ended."""
        self._queues.append(queue := CommitQueue(self, survey.records))
        return queue


def _users_entries(path: Path) -> list[str]:
    """The entries of a cube that are not its own arrays, its ledger or a file manager's litter."""

    def is_anywhere(entry: Path) -> bool:
        return entry.name in _ANYWHERE or (entry.name.startswith("._") and entry.is_file())

    def could_be_ours(entry: Path) -> bool:
        if entry.is_symlink() or not entry.is_dir():
            return is_anywhere(entry)
        return entry.name == LEDGER or all(
            is_anywhere(part) or _CHUNK.fullmatch(part.name) for part in entry.iterdir()
        )

    found = {entry.name for entry in path.iterdir() if not could_be_ours(entry)}
    with suppress(DamagedCubeError):
        found.update(users_nodes(path, read_manifest(path).layout))
    return sorted(found)
