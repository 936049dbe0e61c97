"""The storage of a cube on a mounted disk. A step is one rename, and the lock is `flock`.

`Storage` says what each method promises.
"""

import errno
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from glob import escape
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from sweep.errors import InputError, RunError
from sweep.files import check_parent

from . import disk
from .keys import ANY_CHUNK, GIVEN_UP, GROWING, GROWN, LEDGER, LOCK, MANIFEST, NODE, STAGED, TILES
from .storage import Listing, StagedFile

_DRAFT = f"{LEDGER}/partial"
"""Where a file is written before one rename puts it in place."""

# What `flock` fails with on Lustre without that option, on NFS without its lock service, and so on.
_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP


class Folder:
    def __init__(self, path: Path) -> None:
        self._given = path
        self._root = path.absolute()  # A lazy Dataset may outlast the working directory.
        self._lock: FileLock | None = None

    def __str__(self) -> str:
        return str(self._given)

    def within(self, key: str) -> "Folder":
        inner = Folder(self._root / key)
        inner._given = self._given / key
        return inner

    def read(self, key: str) -> bytes:
        return disk.read(self._root / key)

    def exists(self, key: str = "") -> bool:
        path = self._root / key
        return path.exists() or path.is_symlink()

    def listing(self, key: str = "") -> Listing:
        found = Listing([], [])
        with suppress(FileNotFoundError, NotADirectoryError):
            for entry in sorted((self._root / key).iterdir()):
                (found.folders if _is_folder(entry) else found.files).append(entry.name)
        return found

    def files_under(self, key: str) -> list[str]:
        top = self._root / key
        return [file.relative_to(top).as_posix() for file in top.rglob("*") if file.is_file()]

    def for_zarr(self) -> Path:
        return self._root

    def put(self, files: Mapping[str, bytes]) -> None:
        """A file is never written in place, which would also change a hard-linked backup."""
        for key, data in files.items():
            (self._root / key).parent.mkdir(parents=True, exist_ok=True)
            disk.write(self._root / _DRAFT, data)
            disk.move(self._root / _DRAFT, self._root / key)
        for folder in {parent for key in files for parent in Path(key).parents}:
            disk.sync_folder(self._root / folder)

    def delete(self, key: str) -> None:
        if _is_folder(path := self._root / key):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def commit(self, parts: list[StagedFile], record: StagedFile) -> None:
        root = self._root
        (root / STAGED).mkdir(exist_ok=True)
        (root / TILES).mkdir(exist_ok=True)
        for file in *parts, record:
            disk.write(root / file.staged, *file.data)
        disk.sync_folder(root / STAGED)
        disk.move(root / record.staged, root / record.home)
        disk.sync_folder(root / TILES)
        for file in parts:
            disk.move(root / file.staged, root / file.home)

    def commit_growth(self) -> None:
        (self._root / GROWING / TILES).mkdir(exist_ok=True)  # It must replace the old records.
        disk.move(self._root / GROWING, self._root / GROWN)
        disk.sync_folder(self._root / LEDGER)

    def finish_growth(self) -> None:
        """The files move up one by one, and the manifest last. It may be cut short at any step."""
        root, grown = self._root, self._root / GROWN
        if (grown / MANIFEST).exists():
            if (grown / NODE).exists():  # Without it, Zarr alone reads no mixture of the two cubes.
                self.delete(NODE)
            for name in self.listing(GROWN).folders:
                if name != LEDGER:
                    self._move_array_up(name)
            for name in TILES, NODE:
                if (grown / name).exists():
                    shutil.rmtree(root / name, ignore_errors=True)
                    disk.move(grown / name, root / name)
            disk.sync_folder(root)
            disk.move(grown / MANIFEST, root / MANIFEST)
            disk.sync_folder(root / LEDGER)
        shutil.rmtree(grown, ignore_errors=True)

    def _move_array_up(self, name: str) -> None:
        old, new = self._root / name, self._root / GROWN / name
        chunks = set(filter(ANY_CHUNK.fullmatch, self.files_under(f"{GROWN}/{name}")))
        if (new / NODE).exists():  # Then none of its chunks has moved yet.
            old.mkdir(exist_ok=True)
            unneeded = set(filter(ANY_CHUNK.fullmatch, self.files_under(name))) - chunks
            self.put({f"{name}/{key}": b"" for key in unneeded})
            disk.move(new / NODE, old / NODE)
        for key in chunks:
            (old / key).parent.mkdir(parents=True, exist_ok=True)
            disk.move(new / key, old / key)
        disk.sync_folder(old)

    def set_growth_aside(self) -> None:
        shutil.rmtree(self._root / GIVEN_UP, ignore_errors=True)
        disk.move(self._root / GROWING, self._root / GIVEN_UP)

    def lock(self, empty_cube: Callable[[], Mapping[str, bytes]]) -> bool:
        self._lock = _lock_of(self._root)
        try:
            is_new = not self.exists() and self._create(empty_cube())
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing {self}") from None
        except OSError as error:
            if error.errno in _NO_FLOCK:
                raise InputError(
                    f"cannot lock {self}: its file system has no flock ({error.strerror}), "
                    "so two runs could spoil each other's work. Choose a path on another disk, or "
                    "mount this one with locks: on Lustre, that is the option flock"
                ) from None
            kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
            raise kind(f"cannot write {self}: {error.strerror}") from None
        for draft in self._root.parent.glob(f".{escape(self._root.name)}.draft-{'?' * 32}"):
            shutil.rmtree(draft, ignore_errors=True)  # A run was killed as it created the cube.
        return is_new

    def _create(self, files: Mapping[str, bytes]) -> bool:
        """Build the empty cube beside its place, so that it appears whole or not at all."""
        draft = self._root.with_name(f".{self._root.name}.draft-{uuid4().hex}")
        try:
            (draft / LEDGER).mkdir(parents=True)
            with _lock_of(draft):  # A disk that has no locks is refused before there is a cube.
                pass
            Folder(draft).put(files)
            disk.move(draft, self._root)
            disk.sync_folder(self._root.parent)
        except OSError:
            if not self.exists(MANIFEST):
                raise
            return False  # Another run got there first.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return True

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None

    def check_can_create(self) -> None:
        check_parent(self._given)

    def check_room(self, size: int, key: str) -> None:
        free = shutil.disk_usage(self._root if self._root.exists() else self._root.parent).free
        if size > free:
            free += sum((self._root / key / file).stat().st_size for file in self.files_under(key))
        if size > free:
            raise InputError(
                f"{self} would take {size / 1e9:,.1f} GB, and its disk has room for "
                f"{free / 1e9:,.1f} GB"
            )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _lock_of(path: Path) -> FileLock:
    return FileLock(path / LOCK, blocking=False, fallback_to_soft=False, preserve_lock_file=True)
