"""The versions that a cube records, and that a driver and its workers must share."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path

__version__ = "0.3.0.dev0"

FORMAT_VERSION = 3
"""The newest layout of a cube on disk."""

METHOD_VERSION = 2
"""How trials are drawn and averaged. Trials of different methods never share a cube."""

_PACKAGE = Path(__file__).parent


@cache
def source_hash(folder: str) -> str:
    """A hash of the code in one of the package's folders."""
    return _hash_of((_PACKAGE / folder).rglob("*.py"))


def build() -> str:
    """The version and a hash of the whole package, which tells two commits apart."""
    return f"{__version__}+{_package_hash()}"


@cache
def _package_hash() -> str:
    """A hash of every file that the package ships, whether code or data."""

    def is_shipped(file: Path) -> bool:
        parts = file.relative_to(_PACKAGE).parts
        return file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts)

    return _hash_of(filter(is_shipped, _PACKAGE.rglob("*")))


def _hash_of(files: Iterable[Path]) -> str:
    """The same on every system, whatever its line ends and its order of paths."""
    digest = sha256()
    for file in sorted(files, key=lambda file: file.parts):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:8]
