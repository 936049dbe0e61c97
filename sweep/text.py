"""Text on its way in from users' files, and out to their spreadsheets."""

from pathlib import Path

from charset_normalizer import from_bytes

from sweep.errors import InputError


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
    check_file(path, most_bytes)
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
    match = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not a text file")
    return str(match)


def inert(text: str) -> str:
    """Text for a CSV cell that a spreadsheet will not run as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
