"""Tables in text files, with any usual separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweep.errors import InputError
from sweep.files import read_text

from .header import BELOW, HEAD, Row, Start, fits, is_comment, starts
from .sheets import MOST_BYTES, Cells, Sheet, check_size, trimmed

_ALIGNED = "  "  # Columns are two spaces or more apart, so that names may hold one.
_SEPARATORS = ",", ";", "\t", "|", " ", _ALIGNED
_CELLS_AT_ONCE = 200_000
_FEWEST_ROWS_AT_ONCE = 100


def from_text(path: Path, wanted: str) -> Sheet:
    """The header is the row that names the `wanted` column above a table."""
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", read_text(path, MOST_BYTES))
    check_size(path, len(lines) - HEAD, 1)
    found = [
        (start, separator)
        for separator in _SEPARATORS
        for start in starts(_head(path, lines, separator), wanted, separator)
    ]
    if not found:
        raise InputError(f"{path}: too few rows, or no header of column names above the numbers")
    start, separator = max(found, key=lambda candidate: candidate[0].rank)

    body = range(start.first_line - 1, len(lines))
    comments = {i for i in body if lines[i][:1] == "#" and is_comment(lines[i])}
    if 2 * len(comments) > sum(not lines[i].isspace() for i in body):
        comments = set()  # The first column holds labels such as "#12".
    kept = (lines[i] for i in body if i not in comments)
    line_numbers = (
        [i + 1 for i in body if i not in comments]
        if comments
        else range(1, len(lines) + 1)[body.start :]
    )
    rows = _rows(path, kept, line_numbers, separator)
    places, columns = _columns(path, _table_rows(path, rows, start, separator), start.names)
    return Sheet(str(path), columns, places, separator, None, start.has_header, len(comments))


def _rows(
    path: Path, lines: Iterable[str], line_numbers: list[int] | range, separator: str
) -> Iterator[Row]:
    if separator.startswith(" "):
        gap, separator = re.compile(rf"\s{{{len(separator)},}}|\t"), " \t"[len(separator) - 1]
        lines = (gap.sub(separator, line.strip()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield Row(line_numbers[reader.line_num - 1], cells)
    except csv.Error as error:
        line = line_numbers[reader.line_num - 1]
        raise InputError(f"{path}, line {line}: {error}; is a quote left open?") from None


def _head(path: Path, lines: list[str], separator: str) -> list[Row]:
    """The first rows that are not empty, and only a few of them if they are very long."""
    head: list[Row] = []
    size = 0
    with suppress(InputError):  # A wrong separator can make nonsense of the quotes.
        for line, cells in _rows(path, lines, range(1, len(lines) + 1), separator):
            if any(cells := [cell.strip() for cell in cells]):
                head.append(Row(line, cells))
            size += len(lines[line - 1])
            if len(head) == HEAD + BELOW or size > 10 * _CELLS_AT_ONCE:
                break
    return head


def _table_rows(path: Path, rows: Iterator[Row], start: Start, separator: str) -> Iterator[Row]:
    """Rows of the header's width. Empty ones count only between others, and if they have cells."""
    width, empty, has_begun = len(start.names), [], False
    for row in rows:
        if not any(map(str.strip, row.cells)):
            if has_begun and (len(row.cells) > 1 or width == 1):
                empty.append(Row(row.line, [""] * width))
            continue
        if len(row.cells) != width:
            if not fits([cell.strip() for cell in row.cells], start.names, separator):
                first = f"header on line {start.first_line - 1}" if start.has_header else "first"
                raise InputError(
                    f"{path}, line {row.line}: the row has {len(row.cells)} cells, "
                    f"but the {first} has {width}"
                )
            row.cells[:] = (row.cells + [""] * width)[:width]
        yield from empty
        yield row
        empty, has_begun = [], True


def _columns(path: Path, rows: Iterator[Row], names: list[str]) -> tuple[list[int], list[Cells]]:
    """Each row's line, and the columns. Python holds only a block of the cells at a time."""
    width, blocks = len(names), []
    lines: list[int] = []
    while block := list(islice(rows, max(_CELLS_AT_ONCE // width, _FEWEST_ROWS_AT_ONCE))):
        lines.extend(row.line for row in block)
        check_size(path, len(lines), width)
        by_row = pa.array(list(chain.from_iterable(row.cells for row in block)), pa.string())
        by_column = trimmed(by_row).take(np.arange(len(by_row)).reshape(-1, width).T.ravel())
        blocks.append([by_column.slice(j * len(block), len(block)) for j in range(width)])
    return lines, [
        Cells(name, len(lines), pa.chunked_array([each[j] for each in blocks], pa.string()))
        for j, name in enumerate(names)
    ]
