"""The storage of a zipped cube, which can only be read. `Storage` says what its methods do."""

import lzma
import zlib
from copy import copy
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn
from zipfile import BadZipFile, ZipFile, ZipInfo

from sweep.errors import DamagedCubeError, InputError

from .keys import LEDGER
from .storage import Listing

_DAMAGE = BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError

Tree = dict[str, "Tree | ZipInfo"]


class _Contents:
    """An open zip file, as a tree of folders that starts at the cube's own."""

    def __init__(self, path: Path) -> None:
        self.given, self._path = path, path.absolute()

    def __getstate__(self) -> dict[str, Path]:
        return {"given": self.given, "_path": self._path}  # A copy opens the file anew.

    @cached_property
    def file(self) -> ZipFile:
        try:
            return ZipFile(self._path)
        except (BadZipFile, ValueError, NotImplementedError):
            damage = f"{self.given} is no zip file, or is cut short"
            raise DamagedCubeError(damage, "fetch or zip the cube again") from None

    @cached_property
    def tree(self) -> Tree | None:
        if not self._path.exists():
            return None
        # Some tools on Windows write backslashes, and that of macOS adds a folder of its own.
        named = {each.filename.replace("\\", "/"): each for each in self.file.infolist()}
        files = {PurePosixPath(n).parts: each for n, each in named.items() if not n.endswith("/")}
        files = {parts: each for parts, each in files.items() if "__MACOSX" not in parts}
        tops = {parts[: parts.index(LEDGER)] for parts in files if LEDGER in parts[:-1]}
        if len(tops) > 1:
            raise InputError(f"{self.given} holds {len(tops)} cubes; unzip it, and name one")
        top, tree = tops.pop() if tops else (), Tree()
        for parts, entry in files.items():
            if parts[: len(top)] == top and len(parts) > len(top):
                folder: Any = tree
                for name in parts[len(top) : -1]:
                    folder = folder.setdefault(name, {})
                folder[parts[-1]] = entry
        return tree


class Archive:
    requests_at_once = 1
    secret_variables = ()

    def __init__(self, path: Path) -> None:
        self._contents, self._within = _Contents(path), PurePosixPath()
        self.local_path = path.resolve()
        self.address = self.local_path.as_posix()

    def __str__(self) -> str:
        return str(self._contents.given / self._within)

    def within(self, key: str) -> "Archive":
        inner = copy(self)
        inner._within = self._within / key
        return inner

    def _at(self, key: str) -> Tree | ZipInfo | None:
        found: Any = self._contents.tree
        for name in (self._within / key).parts:
            found = found.get(name) if isinstance(found, dict) else None
        return found

    def read(self, key: str) -> bytes:
        """A file that is damaged reads as empty, and so fails the cube's own checks."""
        if not isinstance(entry := self._at(key), ZipInfo):
            raise FileNotFoundError(str(self.within(key)))
        try:
            return self._contents.file.read(entry)
        except RuntimeError as error:  # It has a password, or a compression that Python lacks.
            raise InputError(f"cannot read {self.within(key)}; unzip the cube first") from error
        except _DAMAGE:
            return b""

    def exists(self, key: str = "") -> bool:
        return self._at(key) is not None

    def listing(self, key: str = "") -> Listing:
        found, folder = Listing([], []), self._at(key)
        for name, entry in sorted(folder.items()) if isinstance(folder, dict) else ():
            (found.folders if isinstance(entry, dict) else found.files).append(name)
        return found

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InputError(
            f"{self} names a zipped cube, which can only be read. Run into a folder, and zip that. "
            "To go on with a zipped cube, unzip it, or give it as `reuse`"
        )

    put = move = delete = commit = lock = unlock = check_writable = _refuse
