"""Tables in xlsx workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from sweep.errors import InputError, listing, unknown

from .header import BELOW, HEAD, Row, Start, fits, starts
from .sheets import Cells, Sheet, check_size, folded


def from_workbook(path: Path, wanted: str, name: str | None, must_have_sheet: bool) -> Sheet:
    """Read the sheet of this name, or else the one that the workbook opens at.

    If that one lacks the `wanted` column, the one visible sheet that has it is read.
    """
    with _opened(path, saved_values=True) as book:
        sheets = {folded(sheet.title): sheet for sheet in book.worksheets}
        if name and folded(name) in sheets:
            sheet = sheets[folded(name)]
        elif name and must_have_sheet:
            raise InputError(f"{path}: {unknown('sheet', name, book.sheetnames)}")
        else:
            sheet = _shown_sheet(path, book, wanted)
        origin = f"{path}, sheet {sheet.title!r}"
        if not (start := _start(sheet, wanted)):
            raise InputError(f"{origin}: too few rows, or no header above the numbers")
        rows = _body(origin, sheet, start)
    values = list(zip(*rows, strict=True))
    columns = [Cells.of_values(*each) for each in zip(start.names, values, strict=True)]
    if empty := [j for j, cells in enumerate(values) if start.names[j] and set(cells) == {None}]:
        with _opened(path, saved_values=False) as book:
            written = _body(origin, book[sheet.title], start)
        for j in empty:
            if any(row[j] is not None for row in written):
                columns[j].fault = "its formulas have no saved values; open and save the workbook"
    lines = range(start.first_line, start.first_line + len(rows))
    return Sheet(origin, columns, lines, name=sheet.title, has_header=start.has_header)


@contextmanager
def _opened(path: Path, saved_values: bool) -> Iterator[Any]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
            book = load_workbook(file, read_only=True, data_only=saved_values)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs record a wrong size.
            yield book
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None


def _shown_sheet(path: Path, book: Any, wanted: str) -> Any:
    def has_wanted(sheet: Any) -> bool:
        return bool((start := _start(sheet, wanted)) and start.is_named)

    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    shown = book.active if book.active in visible else visible[0]
    others = [] if has_wanted(shown) else list(filter(has_wanted, visible))
    if len(others) > 1:
        titles = listing([sheet.title for sheet in others])
        raise InputError(f"{path}: the sheets {titles} have a column {wanted!r}; choose by `sheet`")
    return others[0] if others else shown


def _spelt(values: tuple[Any, ...]) -> list[str]:
    """Cells as text, to find the header by and for nothing else."""
    return ["" if value is None else str(value).strip() for value in values]


def _start(sheet: Any, wanted: str) -> Start | None:
    rows = (Row(line, _spelt(values)) for line, values in enumerate(sheet.values, 1))
    head = list(islice((row for row in rows if any(row.cells)), HEAD + BELOW))
    return max(starts(head, wanted, ""), key=lambda start: start.rank, default=None)


def _body(origin: str, sheet: Any, start: Start) -> list[tuple[Any, ...]]:
    """The rows under the header, as wide as it is, up to the last that is not empty."""
    width, rows, last = len(start.names), [], 0
    for line, values in enumerate(
        islice(sheet.values, start.first_line - 1, None), start.first_line
    ):
        if len(values) > width and not fits(_spelt(values), start.names, ""):
            raise InputError(
                f"{origin}, row {line}: a cell lies beyond the table's {width} columns"
            )
        rows.append((*values, *[None] * (width - len(values)))[:width])
        if any(value is not None for value in values):
            last = len(rows)
            check_size(origin, last, width)
    return rows[:last]
