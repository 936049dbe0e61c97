"""All that a cube asks of the place where it is kept: to read, to commit and to lock.

A storage holds files by key, such as `eout/c.0.0`. It says what survives a kill or a power cut, and
the rest of the package does not know how. `folder.Folder` is the one for a mounted disk,
`bucket.Bucket` is that for S3, and `archive.Archive` reads a zip file. An `OSError` is about one
file. A storage that cannot be reached at all raises `RunError`, so that it is not taken for damage.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from sweep.errors import RunError

T = TypeVar("T")
R = TypeVar("R")


class Listing(NamedTuple):
    """The names directly under a key. A link counts as a file."""

    files: list[str]
    folders: list[str]


class StagedFile(NamedTuple):
    """A file of a commit. A reader looks for it at both of its keys."""

    staged: str
    home: str
    data: list[Any]  # buffers, which follow each other in the file
    home_is_in_use: bool = True  # by the last commit, which has other bytes there


@runtime_checkable
class Storage(Protocol):
    """The empty key stands for the whole cube, and `str` gives the address that the user gave."""

    @property
    def address(self) -> str:
        """The whole address, which is the same however the user spelt it."""

    @property
    def local_path(self) -> Path | None:
        """Where the cube is on a mounted disk, if it is. It serves only for files beside it."""

    @property
    def requests_at_once(self) -> int:
        """How many calls it takes to keep it busy."""

    @property
    def secret_variables(self) -> tuple[str, ...]:
        """The environment variables that give access to it. No worker may inherit them."""

    def within(self, key: str) -> "Storage":
        """The storage of what lies under a key."""

    # Reading

    def read(self, key: str) -> bytes:
        """A whole file. Raises `FileNotFoundError` if there is none."""

    def exists(self, key: str = "") -> bool:
        """Whether anything is at a key, or under it."""

    def listing(self, key: str = "") -> Listing:
        """What is directly under a key. It is empty if the key does not exist."""

    # Committing, which only the holder of the lock may do

    def put(self, files: Mapping[str, bytes]) -> None:
        """Write files, the first before all others and the last after them.

        Each replaces the old one whole, and all are durable on return.
        """

    def move(self, targets: Mapping[str, str]) -> None:
        """Put each file at its target, and then remove it. All are durable there on return."""

    def delete(self, *keys: str) -> None:
        """Remove whatever is at some keys or under them, if anything is, in any order."""

    def commit(self, parts: list[StagedFile], record: StagedFile) -> None:
        """Replace a record in one step, once its parts are durable.

        Those whose home is in use go there only after it.
        """

    # Locking

    def lock(
        self, empty_cube: Callable[[], Mapping[str, bytes]], tell: Callable[[str], None]
    ) -> bool:
        """Become the only writer, or raise `InputError`. A dead run must not keep the lock.

        If nothing exists yet, the files of the empty cube appear, and none before its manifest.
        Says whether they did. `tell` is told of a long wait.
        """

    def unlock(self) -> None:
        """Let another run write. It does nothing if the lock is not held."""

    def check_writable(self, size: int = 0, replaced: str = "") -> None:
        """Raise `InputError` if a cube of this many bytes cannot take the place of a key."""


def each(storage: Storage, use: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`use` of every item, with as many calls under way as keep the storage busy."""
    items = list(items)
    if (threads := min(storage.requests_at_once, len(items))) < 2:
        return [use(item) for item in items]
    with ThreadPoolExecutor(threads, "sweep-storage") as pool:
        return list(pool.map(use, items))


def files_under(storage: Storage, key: str = "") -> list[str]:
    """The keys of the files at any depth under a key."""
    files, folders = storage.listing(key)
    prefix = f"{key}/" if key else ""
    deeper = [file for name in folders for file in files_under(storage, prefix + name)]
    return [prefix + name for name in files] + deeper


@contextmanager
def writing(storage: Storage) -> Iterator[None]:
    """Turn a failure of the storage into a message that says what to do."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot write {storage}: {error.strerror}. What was committed is safe; "
            "put that right, and run the sweep again"
        ) from error
