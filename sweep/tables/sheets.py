"""From a file to named columns of cells. The work here is to find the header."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from sweep.errors import InputError
from sweep.files import check_file, read_text

MOST_BYTES = 10**9
MOST_ROWS = 5_000_000
MOST_CELLS = 10**8
_HEAD = 200  # The header is among this many rows.
_CELLS_AT_ONCE = 100_000
_NUMERIC = re.compile(r"[-+−]?[\d.,' ]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|mean|average):?", re.IGNORECASE)

Rows = Iterator[tuple[int, list[str]]]
"""Line numbers and cells."""

Block = tuple[Sequence[int], Sequence[Any]]
"""Line numbers, and for each column either its cells or an array of its numbers."""


@dataclass(frozen=True)
class Sheet:
    origin: str
    names: list[str]
    blocks: Callable[[], Iterator[Block]]
    separator: str = ""
    unit: str = "line"


class _Header(NamedTuple):
    """A row that might be the header. The likeliest sorts last."""

    named: bool  # it holds the wanted column
    tabular: bool  # most of the next rows fit under it
    adjacent: bool  # and so does the very next one
    width: int
    earliness: int
    names: list[str]


def folded(name: str) -> str:
    """A name without the differences that people do not see, or do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def from_frame(frame: pd.DataFrame, origin: str) -> Sheet:
    _check_size(origin, *frame.shape)
    columns = [
        column.to_numpy(float, na_value=np.nan)
        if column.dtype.kind in "biuf"
        else [
            "" if gap else str(cell).strip()
            for cell, gap in zip(column, column.isna(), strict=True)
        ]
        for _, column in frame.items()
    ]
    block = range(1, len(frame) + 1), columns
    return Sheet(origin, [str(name).strip() for name in frame], lambda: iter([block]), unit="row")


def from_file(path: Path, wanted: str) -> Sheet:
    """Read text, xlsx or Parquet. The header is the row that names `wanted` above a table."""
    check_file(path, MOST_BYTES)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read; save it as CSV, xlsx or Parquet")
    try:
        if suffix in (".parquet", ".pq"):
            return _from_parquet(path)
        readings = _worksheets(path) if suffix in (".xlsx", ".xlsm") else _dialects(path)
    except InputError:
        raise
    except (ValueError, KeyError, OSError, BadZipFile) as error:
        raise InputError(f"{path} cannot be read as {suffix}: {error}") from None
    found = [
        (header, separator, rows)
        for separator, rows in readings
        for header in _headers(rows(), wanted, separator)
    ]
    if not found:
        raise InputError(f"{path}: too few rows, or no header of column names above the numbers")
    header, separator, rows = max(found, key=lambda candidate: candidate[0][:-1])
    blocks = partial(_blocks, str(path), rows, -header.earliness, header.names, bool(separator))
    return Sheet(str(path), header.names, blocks, separator, "line" if separator else "row")


def _check_size(origin: object, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{origin} is past the limits of {MOST_ROWS:,} rows and {MOST_CELLS:,} cells"
        )


def _from_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    _check_size(path, metadata.num_rows, metadata.num_columns)
    return from_frame(pd.read_parquet(path), str(path))


def _worksheets(path: Path) -> list[tuple[str, Callable[[], Rows]]]:
    from openpyxl import load_workbook

    def rows(cells: list[Any]) -> Rows:
        return _tidy(enumerate((["" if c is None else str(c) for c in row] for row in cells), 1))

    with path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
        return [("", partial(rows, list(sheet.values))) for sheet in sheets]


def _dialects(path: Path) -> list[tuple[str, Callable[[], Rows]]]:
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", read_text(path, MOST_BYTES))
    _check_size(path, len(lines) - _HEAD, 1)

    def rows(separator: str) -> Rows:
        source: Iterable[str] = lines
        if separator.startswith(" "):  # Aligned columns, whose names may or may not hold spaces.
            gap, separator = re.compile(rf"\s{{{len(separator)},}}|\t"), " \t"[len(separator) - 1]
            source = (gap.sub(separator, line.strip()) for line in lines)
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        try:
            yield from _tidy((reader.line_num, cells) for cells in reader)
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}: {error}; is a quote left open?"
            ) from None

    return [(separator, partial(rows, separator)) for separator in (",", ";", "\t", "|", " ", "  ")]


def _tidy(rows: Rows) -> Rows:
    for line, cells in rows:
        cells = list(map(str.strip, cells))
        if any(cells):
            yield line, cells


def _headers(rows: Rows, wanted: str, separator: str) -> Iterator[_Header]:
    """Every early row that could head the rows below it."""
    head: list[tuple[int, list[str]]] = []
    with suppress(InputError):  # A wrong separator can make nonsense of the quotes.
        head.extend(islice(rows, _HEAD + 20))
    numeric = [{j for j, cell in enumerate(cells) if _NUMERIC.fullmatch(cell)} for _, cells in head]
    for i, (line, names) in enumerate(head[:_HEAD]):
        below = [cells for _, cells in head[i + 1 : i + 21]]
        named = folded(wanted) in map(folded, names)
        if not below or (numeric[i] and not named and 2 * len(numeric[i]) >= len(names)):
            continue
        if separator.isspace():
            if all(len(cells) == len(names) + 1 for cells in below) and _counts(below):
                names = ["", *names]  # R writes no name above its row names.
            elif names[0].endswith((":", "#")) and all(len(c) == len(names) - 1 for c in below):
                names = names[1:]  # A label such as "Data:" stands before the names.
        fitting = [
            bool(numbers) and _fits(cells, names, bool(separator))
            for cells, numbers in zip(below, numeric[i + 1 :], strict=False)
        ]
        if named or any(fitting):
            tabular = 2 * sum(fitting) >= len(fitting)
            yield _Header(named, tabular, fitting[0], sum(map(bool, names)), -line, names)


def _counts(rows: list[list[str]]) -> bool:
    return len({cells[0] for cells in rows}) == len(rows)


def _fits(cells: list[str], names: list[str], exact: bool) -> bool:
    """Whether a row has a cell for each name. Empty cells at the end of either do not count."""
    return not any(cells[len(names) :]) and not (exact and any(names[len(cells) :]))


def _blocks(
    origin: str, rows: Callable[[], Rows], header: int, names: list[str], exact: bool
) -> Iterator[Block]:
    body, width, count = ((line, cells) for line, cells in rows() if line > header), len(names), 0
    last = None
    while block := list(islice(body, max(_CELLS_AT_ONCE // width, 1))):
        count, last = count + len(block), block[-1]
        _check_size(origin, count, width)
        for line, cells in block:
            if len(cells) != width:
                if not _fits(cells, names, exact):
                    raise InputError(
                        f"{origin}, line {line}: the row has {len(cells)} cells, "
                        f"but the header on line {header} has {width}"
                    )
                cells[:] = (cells + [""] * width)[:width]
        yield [line for line, _ in block], list(zip(*(cells for _, cells in block), strict=True))
    labelled = (line for line, cells in rows() if line > header and _is_total(cells))
    if last and _is_total(last[1]) and next(labelled) == last[0]:
        raise InputError(f"{origin}, line {last[0]}: this looks like a row of totals; remove it")


def _is_total(cells: list[str]) -> bool:
    return any(map(_TOTAL.fullmatch, cells))
