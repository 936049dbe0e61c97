"""Tables in text files. pyarrow cuts them into cells, and this decides which records are rows."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Bools
from sweep.errors import InputError
from sweep.files import decoded

from .column import Column
from .header import BELOW, HEAD, NUMERIC, Row, Start, fits, is_comment, starts
from .options import Dialect
from .sheets import MOST_BYTES, Sheet, check_size

_ALIGNED = "  "  # Columns are two spaces or more apart, so that names may hold one.
_SEPARATORS = ",", ";", "\t", "|", " ", _ALIGNED
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n|\Z)|\r\n?|\n")
_HEAD_LINES, _HEAD_LETTERS = 5 * HEAD, 2 * 10**6
_LONGEST_ROW = 2**21  # bytes, or 200 for each column. Larger blocks are slower to parse.


class _Text(NamedTuple):
    """Text whose cells are parted by one letter."""

    text: str
    delimiter: str
    has_quotes: bool
    first_line: int = 0  # Those above it are passed over.

    @classmethod
    def of(cls, text: str, separator: str, dialect: Dialect) -> "_Text":
        if separator.startswith(" "):
            text = re.sub(r"(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n])", "", text)  # at a line's ends
            gap, separator = (r"[ \t]{2,}|\t", "\t") if separator == _ALIGNED else (r"[ \t]+", " ")
            text = re.sub(gap, separator, text)
        elif '"' in text:  # A quote counts only at the very start of a cell.
            text = re.sub(rf'{re.escape(separator)} +"', f'{separator}"', text)
        return cls(text, separator, dialect.quotes is not False)

    def rows(self) -> Iterator[Row]:
        """Each record with its lines, up to any that a wrong separator or quote makes endless."""
        lines = (found[0] for found in islice(_LINE.finditer(self.text), self.first_line, None))
        quoting: Any = csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE
        reader, start = csv.reader(lines, delimiter=self.delimiter, quoting=quoting), 0
        with suppress(csv.Error):
            for cells in reader:
                yield Row(range(start, start := reader.line_num), [cell.strip() for cell in cells])
            return
        yield Row(range(start, start + 1), [self.text])


def from_text(path: Path, wanted: str, dialect: Dialect, code_page: str | None) -> Sheet:
    """The header is the row that names the `wanted` column above a table."""
    text, encoding = decoded(path, MOST_BYTES, dialect.encoding, code_page)
    start, separator = _likeliest_start(path, _head(text), wanted, dialect)
    body = _Text.of(text, separator, dialect)._replace(first_line=start.first_line)
    columns, misfits = _records(path, body, start.names)

    def place(record: int) -> str:
        rows = (row for row in body.rows() if row.cells or len(start.names) == 1)
        line = next(islice(rows, record, None), Row(range(record, record), [])).lines.start
        return f"line {start.first_line + line + 1}"

    code_page = None if encoding.startswith(("utf", "ascii")) else encoding
    records = Sheet(
        str(path), columns, dialect, place, separator, code_page, None, start.has_header
    )
    if dialect.quotes is None and '"' in body.text:
        _refuse_swallowed_rows(records, misfits, body.delimiter)
    return _only_rows(records, misfits, start)


def _head(text: str) -> str:
    """Enough lines to find the header in, and only a few if they are very long."""
    lines: list[str] = []
    for found in islice(_LINE.finditer(text), _HEAD_LINES):
        if found.start() > _HEAD_LETTERS and len(lines) > 2:
            break
        lines.append(found[0])
    return "".join(lines)


def _likeliest_start(path: Path, head: str, wanted: str, dialect: Dialect) -> tuple[Start, str]:
    found = []
    for separator in (each for each in _SEPARATORS if each in head or each == ","):
        rows = (row for row in _Text.of(head, separator, dialect).rows() if any(row.cells))
        found += [(s, separator) for s in starts([*islice(rows, HEAD + BELOW)], wanted, separator)]
    if not found:
        raise InputError(f"{path}: too few rows, or no header of column names above the numbers")
    return max(found, key=lambda candidate: candidate[0].evidence)


def _records(
    path: Path, body: _Text, names: list[str]
) -> tuple[list[Column], dict[int, list[str]]]:
    """Every record, cut or padded to the header's width; and whole, those of another width."""
    from pyarrow import csv as arrow_csv

    misfits = {}

    def set_aside(row: Any) -> str:
        alone = body._replace(text=row.text, first_line=0)
        misfits[row.number - 1 - body.first_line] = next(alone.rows()).cells
        return "skip"

    schema = pa.schema([(str(place), pa.string()) for place in range(len(names))])
    longest = max(_LONGEST_ROW, 200 * len(names))
    reading = arrow_csv.ReadOptions(
        skip_rows=body.first_line,
        column_names=schema.names,
        block_size=longest,
        use_threads=False,  # With threads, a record does not know its number.
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=body.delimiter,
        quote_char='"' if body.has_quotes else False,
        newlines_in_values=True,
        ignore_empty_lines=len(names) > 1,
        invalid_row_handler=set_aside,
    )
    as_text = arrow_csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
    )
    try:
        table = arrow_csv.read_csv(pa.BufferReader(body.text.encode()), reading, parsing, as_text)
    except pa.ArrowInvalid:
        raise InputError(
            f"{path} has a row of over {longest:,} bytes; if a quote is left open, "
            "pass `quotes=False`"
        ) from None
    if misfits:
        padded = [dict(zip(schema.names, cells, strict=False)) for cells in misfits.values()]
        is_misfit = np.isin(np.arange(len(table) + len(misfits)), list(misfits))
        in_the_files_order = np.argsort(np.argsort(is_misfit, kind="stable"))
        table = pa.concat_tables([table, pa.Table.from_pylist(padded, schema)])
        table = table.take(in_the_files_order)
    check_size(path, *table.shape)
    each = zip(names, table.columns, strict=True)
    return [Column(name, len(table), written) for name, written in each], misfits


def _refuse_swallowed_rows(records: Sheet, misfits: dict[int, list[str]], delimiter: str) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    texts = {
        record: delimiter.join(cells[len(records.columns) :]) for record, cells in misfits.items()
    }
    for column in records.columns:
        has_breaks = pc.match_substring_regex(column.written, "[\r\n]").fill_null(False)
        for record in np.flatnonzero(has_breaks).tolist():
            texts[record] = texts.get(record, "") + column.written[record].as_py()
    of_a_row = max(len(records.columns) - 1, 1)
    for record, text in sorted(texts.items()):
        later_lines = [line for line in text.splitlines()[1:] if re.search(r"\d", line)]
        if later_lines and text.count(delimiter) >= of_a_row * max(len(later_lines) / 2, 1):
            records.refuse(
                record,
                "a quote opens a cell that seems to hold the rows after it. Pass `quotes=False` "
                "if quotes are plain letters in this file, or `quotes=True` if that is one cell",
            )


def _only_rows(records: Sheet, misfits: dict[int, list[str]], start: Start) -> Sheet:
    """Leave out comments and empty lines. A blank row stays only between others."""
    is_kept, is_ragged = np.ones(records.rows, bool), np.zeros(records.rows, bool)
    for record, cells in misfits.items():
        is_kept[record] = len(cells) > 1 or any(cells)
        is_ragged[record] = any(cells) and not fits(cells, start.names)
    is_comment = _comments(records, is_ragged)
    is_ragged &= ~is_comment
    for record in np.flatnonzero(is_ragged)[:1].tolist():
        first = f"header on line {start.first_line}" if start.has_header else "first"
        widths = f"{len(misfits[record])} cells, but the {first} has {len(start.names)}"
        records.doubt("ragged", record, f"the row has {widths}")
    too_long = [r for r in misfits if is_ragged[r] and len(misfits[r]) > len(start.names)]
    is_kept[too_long] = is_kept[is_comment] = False

    filled = np.flatnonzero(is_kept & ~records.is_blank)
    kept = np.flatnonzero(is_kept)
    kept = kept[(kept >= filled.min(initial=records.rows)) & (kept <= filled.max(initial=-1))]
    columns = records.columns
    if len(kept) < records.rows:
        columns = [Column(each.name, len(kept), each.written.take(kept)) for each in columns]
    skipped = {
        "lines above the table": start.rows_above,
        "comment lines": int(is_comment.sum()),
        "rows with too many cells": len(too_long),
    }
    return replace(
        records, columns=columns, place=lambda row: records.place(int(kept[row])), skipped=skipped
    )


def _comments(records: Sheet, is_ragged: Bools) -> Bools:
    """The records that start with #, unless that is part of a label."""
    first, *others = records.columns
    marked = np.asarray(pc.starts_with(first.text, "#").fill_null(False)).copy()
    marked[marked] = [is_comment(text) for text in first.text.filter(marked).to_pylist()]
    if records.dialect.comments is not None:
        return marked & records.dialect.comments

    like_rows = np.zeros(records.rows, bool)
    candidates = np.flatnonzero(marked & ~is_ragged)
    for column in others if len(candidates) else ():
        cells = column.text.take(candidates).fill_null("").to_pylist()
        like_rows[candidates] |= [bool(NUMERIC.fullmatch(cell)) for cell in cells]
    if not like_rows.any():
        return marked
    if 2 * like_rows.sum() > (~marked & ~records.is_blank).sum() + like_rows.sum():
        return marked & ~like_rows
    starts_as_a_number = pc.match_substring_regex(first.text.filter(~marked), r"^[-+.]?\d")
    if not (pc.mean(starts_as_a_number).as_py() or 0) > 0.5:  # Otherwise no label would have a #.
        problem = "may start a comment or a row. Pass `comments=True` to skip such lines"
        records.refuse_any(like_rows, f"{problem}, or `comments=False` to keep them", first)
    return marked
