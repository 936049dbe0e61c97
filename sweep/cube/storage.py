"""All that a cube asks of the place where it is kept: to read, to commit and to lock.

A storage holds files by key, such as `eout/c.0.0`. It says what survives a kill or a power cut, and
the rest of the package does not know how. `folder.Folder` is the one for a mounted disk, and
`archive.Archive` reads a zip file. A storage that fails raises `OSError`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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

    def within(self, key: str) -> "Storage":
        """The storage of what lies under a key."""

    # Reading

    def read(self, key: str) -> bytes:
        """A whole file. Raises `FileNotFoundError` if there is none."""

    def exists(self, key: str = "") -> bool:
        """Whether anything is at a key, or under it."""

    def listing(self, key: str = "") -> Listing:
        """What is directly under a key. It is empty if the key does not exist."""

    def files_under(self, key: str) -> list[str]:
        """The files at any depth under a key, named from there."""

    def for_zarr(self) -> Any:
        """What `zarr.open` takes to read this storage."""

    # Committing, which only the holder of the lock may do

    def put(self, files: Mapping[str, bytes]) -> None:
        """Write files in order. Each replaces the old one whole, and all are durable on return."""

    def delete(self, key: str) -> None:
        """Remove whatever is at a key or under it, if anything is."""

    def commit(self, parts: list[StagedFile], record: StagedFile) -> None:
        """Replace a record in one step, once its parts are durable. They go home only after it."""

    def commit_growth(self) -> None:
        """Make the cube at `GROWING` the cube, in one step. Its files may stay at `GROWN`."""

    def finish_growth(self) -> None:
        """Bring home any files at `GROWN`, and leave empty the chunks that they do not replace."""

    def set_growth_aside(self) -> None:
        """Let the cube at `GROWING` become the one at `GIVEN_UP`."""

    # Locking

    def lock(self, empty_cube: Callable[[], Mapping[str, bytes]]) -> bool:
        """Become the only writer, or raise `InputError`. A dead run must not keep the lock.

        If nothing exists yet, the files of the empty cube appear first, all or none of them.
        Says whether they did.
        """

    def unlock(self) -> None:
        """Let another run write. It does nothing if the lock is not held."""

    # Refusing a run before it does any work, by `InputError`

    def check_can_create(self) -> None:
        """Refuse a place where no cube can be made."""

    def check_room(self, size: int, key: str) -> None:
        """Refuse a cube of this many bytes, which takes the place of what is under a key."""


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
