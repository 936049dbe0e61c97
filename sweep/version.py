"""The versions that a cube records, and that a driver and its workers must share."""

from functools import cache
from hashlib import sha256
from pathlib import Path

__version__ = "0.1.0"

FORMAT_VERSION = 2
"""The layout of a cube on disk."""

METHOD_VERSION = 2
"""How trials are drawn and averaged. Trials of different methods never share a cube."""

_ON_WORKERS = [
    "kernels",
    "regularizers",
    "trials",
    "problems",
    "metrics",
    "rules",
    "spec",
    "averaging",
    "engine",
]


@cache
def source_hash(*folders: str) -> str:
    """A hash of the code in some of the package's folders."""
    package, digest = Path(__file__).parent, sha256()
    for folder in folders:
        for file in sorted((package / folder).rglob("*.py")):
            digest.update(file.read_text("utf-8").encode())
    return digest.hexdigest()[:8]


def build() -> str:
    """The version and a hash of the code that workers run, which tells two commits apart."""
    code = source_hash(*_ON_WORKERS)
    return f"{__version__}+{code}"
