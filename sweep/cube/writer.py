"""The cube's only writer: it holds the lock, and creates, resumes, clears or grows the cube."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import Self
from uuid import uuid4

from filelock import FileLock, Timeout

from sweep.errors import DamagedCubeError, InputError, RunError, listing
from sweep.files import check_parent

from . import additions, disk, growth
from .commits import CommitQueue, settle, writing
from .folder import (
    DRAFT,
    GIVEN_UP,
    GROWING,
    GROWN,
    LEDGER,
    LOCK,
    MANIFEST,
    looks_like_cube,
    read_manifest,
    root_attributes,
)
from .group import describing_files
from .manifest import Manifest
from .store import Store, Survey

# What `flock` fails with on Lustre without that option, on NFS without its lock service, and so on.
_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP


class Writer(Store):
    """Creates or resumes the cube at `path`, and holds its lock while used as a context."""

    def __init__(self, path: Path, manifest: Manifest, overwrite: bool = False) -> None:
        super().__init__(path, manifest)
        self._overwrite = overwrite
        self._queues: list[CommitQueue] = []
        self._lock = _lock_of(path)

        self.grows_into: Manifest | None = None
        """What was asked for, if it adds to the cube. `manifest` is then still the cube's own."""

        self.gave_up_growth = False
        """Whether the cube had been stopped while growing into something else."""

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
            if foreign := additions.users_entries(path):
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
        if not old.is_extended_by(self.manifest):
            changes = "; ".join(old.differences(self.manifest).values())
            raise InputError(
                f"{path} holds a different sweep: {changes}. A cube can only be added to. Choose "
                "a new path, where `reuse` copies what still applies, or pass `overwrite`"
            )
        if old.differences(self.manifest):
            additions.check_growth(path, old.layout, self.manifest.layout)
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
            if error.errno in _NO_FLOCK:
                raise InputError(
                    f"cannot lock {self.path}: its file system has no flock ({error.strerror}), "
                    "so two runs could spoil each other's work. Choose a path on another disk, or "
                    "mount this one with locks: on Lustre, that is the option flock"
                ) from None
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
            with _lock_of(draft):  # A disk that has no locks is refused before there is a cube.
                pass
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
                self.grows_into = _in_place_of(old.manifest.grown(self.manifest), old.manifest)
                self.manifest = old.manifest
            else:
                self.manifest = old.manifest.resumed(self.manifest)
            self.gave_up_growth = growth.give_up_another(self.path, self.grows_into)
            root_is_current = (
                self.manifest.attributes().items() <= root_attributes(self.path).items()
            )
            if not root_is_current or old.unsound_description():
                self._describe(self.path)
            settle(self)
        else:
            with suppress(DamagedCubeError):
                self.manifest = _in_place_of(self.manifest, read_manifest(self.path))
            growth.clear(self.path, self.manifest.layout)
            self._describe(self.path)

    def _describe(self, folder: Path, *users_folders: Path) -> None:
        """Write the manifest, and then what Zarr needs to read the arrays."""
        files = {MANIFEST: json.dumps(self.manifest.attributes(), indent=1).encode()}
        for key, data in (files | describing_files(self.manifest, *users_folders, folder)).items():
            (folder / key).parent.mkdir(exist_ok=True)
            disk.write(folder / DRAFT, data)
            disk.move(folder / DRAFT, folder / key)
        disk.sync_folder(folder / LEDGER)
        disk.sync_folder(folder)

    @contextmanager
    def grown_copy(self) -> Iterator["Writer"]:
        """The writer of the larger cube. If the block ends well, that takes this cube's place."""
        assert self.grows_into
        with Writer(self.path / GROWING, self.grows_into) as grown:
            yield grown
        with writing(self.path):
            old, new = self.manifest.layout, grown.manifest.layout
            additions.check_growth(self.path, old, new)  # A user may have saved more meanwhile.
            additions.carry(self.path, old, grown.path, new)
            shutil.rmtree(self.path / GIVEN_UP, ignore_errors=True)
            grown.records_folder.mkdir(exist_ok=True)
            grown._describe(grown.path, self.path)
            disk.move(grown.path, self.path / GROWN)
            disk.sync_folder(self.path / LEDGER)
            self.manifest, self.grows_into = grown.manifest, None
            growth.move_up(self.path)

    def given_up_growth(self) -> Store | None:
        """What another growth of this cube had done before it was given up, if that can be read."""
        with suppress(DamagedCubeError, InputError):
            return Store.at(self.path / GIVEN_UP)
        return None

    def commit_queue(self, survey: Survey) -> CommitQueue:
        """A queue for new commits. The lock is held until they have ended."""
        self._queues.append(queue := CommitQueue(self, survey.records))
        return queue


def _lock_of(path: Path) -> FileLock:
    return FileLock(path / LOCK, blocking=False, fallback_to_soft=False, preserve_lock_file=True)


def _in_place_of(new: Manifest, old: Manifest) -> Manifest:
    return replace(new, layout=new.layout.in_place_of(old.layout))
