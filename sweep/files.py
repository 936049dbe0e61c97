"""Users' files: text on its way in, and pictures, pages and cells on their way out."""

import csv
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from sweep.errors import InputError

PathLike = str | os.PathLike[str]


def local_path(path: PathLike) -> Path:
    """A user's path, with ~ for a home folder."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(f"{path} starts at the home folder of a user who does not exist") from None


def check_file(path: Path, most_bytes: int) -> None:
    """Refuse a file that cannot be read, or is too large."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is past the limit of {most_bytes / 1e6:,.0f} MB")


def read_text(path: Path, most_bytes: int) -> str:
    """The text of a file saved as Unicode or by Windows, without its byte-order mark."""
    return decoded(path, most_bytes)[0]


def decoded(
    path: Path, most_bytes: int, encoding: str | None = None, code_page: str | None = None
) -> tuple[str, str]:
    """A file's text and its encoding: the one given, or else Unicode, or else the code page."""
    check_file(path, most_bytes)
    if encoding:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError as error:
            raise InputError(f"{path} is not in the `encoding` {encoding}: {error}") from None
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_32", code_page or "cp1252"]
    matches = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0)
    # Bytes seldom form UTF-8 by chance, yet the library can rank "â‚¬" above "€".
    match = max(matches, key=lambda m: m.encoding == "utf_8" and not str(m).isascii(), default=None)
    if match is None:
        raise InputError(f"{path} is not a text file, or needs its `encoding` named")
    text = str(match)
    return text, "ascii" if text.isascii() else match.encoding


def escape_formula(text: str) -> str:
    """Text for a CSV cell that a spreadsheet will not run as a formula. A number is none."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if is_formula and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def write_csv(out: TextIO, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table in which all text stays text."""
    csv.writer(out, lineterminator="\n").writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
        for row in chain([header], rows)
    )


def check_output(path: Path, *suffixes: str) -> None:
    """Refuse, before any work, a file that cannot be written or is of the wrong kind."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    check_parent(path)


def check_parent(path: Path) -> None:
    """Refuse a path whose folder cannot take it."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        fault = "is not writable" if path.parent.is_dir() else "is not an existing folder"
        raise InputError(f"cannot write {path}: {path.parent} {fault}")


def write_output(path: Path, data: bytes) -> None:
    """Replace a file whole, so that a full disk leaves the old one as it was.

    A link is written through, and the old file's permissions are kept.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        if target.exists() and not target.is_file():  # such as a pipe
            target.write_bytes(data)
            return
        draft.touch(mode=0o600 if target.exists() else 0o666)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
