"""Tables in workbooks. calamine reads the values, and openpyxl what only an xlsx file records."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from sweep.errors import InputError, listing, unknown

from .column import Column, shown
from .header import BELOW, HEAD, Row, Start, starts
from .options import Dialect
from .sheets import Sheet, check_size, folded

XLSX = ".xlsx", ".xlsm"
Grid = list[list[Any]]


def from_workbook(path: Path, wanted: str, dialect: Dialect, usual_sheet: str | None) -> Sheet:
    """Read the sheet that is asked for, or else the usual one, or else the one that it opens at.

    If that one lacks the `wanted` column, the one visible sheet that has it is read.
    """
    from python_calamine import CalamineWorkbook

    with _readable(path), closing(CalamineWorkbook.from_path(path)) as book:
        titles = {folded(title): title for title in book.sheet_names}
        if dialect.sheet and folded(dialect.sheet) not in titles:
            raise InputError(f"{path}: {unknown('sheet', dialect.sheet, book.sheet_names)}")
        title = titles.get(folded(dialect.sheet or usual_sheet or ""))
        title = title or _shown_sheet(path, book, wanted)
        origin, is_ods = f"{path}, sheet {title!r}", path.suffix.lower() == ".ods"
        sheet = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
        check_size(origin, sheet.total_height - HEAD, sheet.total_width)
        grid, merged = _grid(sheet), [] if is_ods else sheet.merged_cell_ranges
        if is_ods and _has_part(path, "content.xml", rb'number-rows-spanned="(?!1")'):
            raise InputError(f"{path} has cells that are merged across rows; save it as xlsx")
        uncalculated = _uncalculated(path, title, grid) if path.suffix.lower() in XLSX else []
    if not (start := _start(grid, wanted)):
        raise InputError(f"{origin}: too few rows, or no header above the numbers")

    first, width = start.first_line, len(start.names)
    for (top, left), (bottom, _) in merged:  # Only the top cell holds the value that all show.
        for row in grid[top + 1 : bottom + 1] if top >= first and left < width else ():
            row[left] = grid[top][left]
    rows = grid[first:]
    while not any(_spelt(rows[-1])):
        rows.pop()
    columns = [
        Column.of_values(*each) for each in zip(start.names, zip(*rows, strict=True), strict=True)
    ]
    for line, place in reversed(uncalculated):
        if line >= first and place < width:
            columns[place].uncalculated_row = line - first
    return Sheet(
        origin,
        columns,
        dialect,
        lambda row: f"row {first + row + 1}",
        name=title,
        has_header=start.has_header,
        skipped={"rows above the table": start.rows_above},
    )


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
            yield
    except InputError:
        raise
    except Exception as error:  # Both libraries pass on whatever their zip and XML readers raise.
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None


def _opened(path: Path) -> Any:
    from openpyxl import load_workbook

    return closing(load_workbook(path, read_only=True))


def _grid(sheet: Any, most_rows: int | None = None) -> Grid:
    """Rows of one width, from the sheet's corner, with None for an empty cell."""
    return sheet.to_python(False, most_rows, preserve_errors=True, empty_as_none=True)


def _shown_sheet(path: Path, book: Any, wanted: str) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def has_wanted(title: str) -> bool:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        start = _start(_grid(sheet, 5 * HEAD), wanted)
        return bool(start and start.evidence.has_wanted_column)

    visible = [
        each.name
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    having = list(filter(has_wanted, visible)) if len(visible) > 1 else []
    if len(having) < 2:
        return (having or visible)[0]
    if path.suffix.lower() in XLSX:
        with _opened(path) as recorded:
            if (active := getattr(recorded.active, "title", "")) in having:
                return active
    titles = listing(having)
    raise InputError(f"{path}: the sheets {titles} have a column {wanted!r}; choose by `sheet`")


def _has_part(path: Path, name: str, pattern: bytes) -> bool:
    """Whether the XML of a zipped workbook holds a pattern, in a part with such a name."""
    with ZipFile(path) as parts:
        named = (each for each in parts.namelist() if name in each)
        return any(re.search(pattern, parts.read(each)) for each in named)


def _uncalculated(path: Path, title: str, grid: Grid) -> list[tuple[int, int]]:
    """The row and column of each formula that a program wrote, and no spreadsheet has worked out.

    Such a program saves no value, or saves 0 and asks for the workbook to be calculated.
    """
    if not _has_part(path, "worksheets/", rb"<(\w+:)?f[ >]"):
        return []
    with _opened(path) as book:
        book[title].reset_dimensions()  # Some programs record a wrong size.
        cells = (cell for row in book[title].iter_rows() for cell in row)
        formulas = [(cell.row - 1, cell.column - 1) for cell in cells if cell.data_type == "f"]
        asks_to_calculate = book.calculation and book.calculation.fullCalcOnLoad
    saved = {
        value for row, at in formulas for each in grid[row : row + 1] for value in each[at : at + 1]
    }
    return formulas if saved <= ({None, 0} if asks_to_calculate else {None}) else []


def _spelt(values: list[Any]) -> list[str]:
    """Cells as text, to find the header by and for nothing else."""
    return ["" if value is None else shown(value).strip() for value in values]


def _start(grid: Grid, wanted: str) -> Start | None:
    rows = (Row(range(line, line + 1), _spelt(values)) for line, values in enumerate(grid))
    head = list(islice((row for row in rows if any(row.cells)), HEAD + BELOW))
    return max(starts(head, wanted), key=lambda start: start.evidence, default=None)
