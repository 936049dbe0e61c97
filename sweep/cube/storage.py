"""All that a cube asks of the place where it is kept: to read, to commit and to lock.

A storage holds files by key, such as `eout/c.0.0`. It says what survives a kill or a power cut, and
the rest of the package does not know how. `folder.Folder` is the one for a mounted disk, and
`archive.Archive` reads a zip file. A storage that fails raises `OSError`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from sweep.errors import RunError


class Listing(NamedTuple):
    """The names directly under a key. A link counts as a file."""

    files: list[str]
    folders: list[str]


class StagedFile(NamedTuple):
    """A file of a commit. A reader looks for it at `staged`, and then at `home`."""

    staged: str
    home: str
    data: list[Any]  # buffers, which follow each other in the file


@runtime_checkable
class Storage(Protocol):
    """The empty key stands for the whole cube, and `str` gives the address that the user gave."""

    @property
    def address(self) -> str:
        """The whole address, which is the same however the user spelt it."""

    @property
    def local_path(self) -> Path | None:
        """Where the cube is on a mounted disk, if it is. It serves only for files beside it."""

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
        """Write files in order. Each replaces the old one whole, and all are durable on return."""

    def move(self, targets: Mapping[str, str]) -> None:
        """Put each file at its target, and then remove it. All are durable there on return."""

    def delete(self, key: str) -> None:
        """Remove whatever is at a key or under it, if anything is."""

    def commit(self, parts: list[StagedFile], record: StagedFile) -> None:
        """Replace a record in one step, once its parts are durable. They go home only after it."""

    # Locking

    def lock(self, empty_cube: Callable[[], Mapping[str, bytes]]) -> bool:
        """Become the only writer, or raise `InputError`. A dead run must not keep the lock.

        If nothing exists yet, the files of the empty cube appear first, all or none of them.
        Says whether they did.
        """

    def unlock(self) -> None:
        """Let another run write. It does nothing if the lock is not held."""

    def check_writable(self, size: int = 0, replaced: str = "") -> None:
        """Raise `InputError` if a cube of this many bytes cannot take the place of a key."""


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
