"""The storage of a cube on a mounted disk. A step is one rename, and the lock is `flock`.

`Storage` says what each method promises.
"""

import errno
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from glob import escape
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from sweep.errors import InputError, RunError
from sweep.files import check_parent

from . import disk
from .keys import LEDGER, LOCK, MANIFEST, STAGED, TILES
from .storage import Listing, StagedFile, files_under

_DRAFT = f"{LEDGER}/partial"
"""Where a file is written before one rename puts it in place."""

# What `flock` fails with on Lustre without that option, on NFS without its lock service, and so on.
_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP


class Folder:
    requests_at_once = 1
    secret_variables = ()

    def __init__(self, path: Path) -> None:
        self._given = path
        self._root = path.absolute()  # A lazy Dataset may outlast the working directory.
        self._lock: FileLock | None = None

    def __str__(self) -> str:
        return str(self._given)

    @property
    def local_path(self) -> Path:
        return self._root.resolve()

    @property
    def address(self) -> str:
        return self.local_path.as_posix()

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

    def put(self, files: Mapping[str, bytes]) -> None:
        """A file is never written in place, which would also change a hard-linked backup."""
        for key, data in files.items():
            (self._root / key).parent.mkdir(parents=True, exist_ok=True)
            disk.write(self._root / _DRAFT, data)
            disk.move(self._root / _DRAFT, self._root / key)
        self._sync_folders_of(files)

    def move(self, targets: Mapping[str, str]) -> None:
        for key, target in targets.items():
            (self._root / target).parent.mkdir(parents=True, exist_ok=True)
            disk.move(self._root / key, self._root / target)
        self._sync_folders_of(targets.values())

    def _sync_folders_of(self, keys: Iterable[str]) -> None:
        for folder in {parent for key in keys for parent in Path(key).parents}:
            disk.sync_folder(self._root / folder)

    def delete(self, *keys: str) -> None:
        for key in keys:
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

    def lock(
        self, empty_cube: Callable[[], Mapping[str, bytes]], tell: Callable[[str], None]
    ) -> bool:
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

    def check_writable(self, size: int = 0, replaced: str = "") -> None:
        if not self.exists():
            check_parent(self._given)
        free = shutil.disk_usage(self._root if self._root.exists() else self._root.parent).free
        if size > free:
            free += sum((self._root / key).lstat().st_size for key in files_under(self, replaced))
        if size > free:
            raise InputError(
                f"{self} would take {size / 1e9:,.1f} GB, and its disk has room for "
                f"{free / 1e9:,.1f} GB"
            )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _lock_of(path: Path) -> FileLock:
    return FileLock(path / LOCK, blocking=False, fallback_to_soft=False, preserve_lock_file=True)
