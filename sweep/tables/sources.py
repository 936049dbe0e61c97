"""From a file or a frame to a sheet."""

import os
import re
from typing import Any, TypeAlias

from sweep.errors import InputError
from sweep.files import check_file, local_path

from .frames import from_frame, from_parquet, is_frame
from .sheets import MOST_BYTES, Sheet
from .text_files import from_text
from .workbooks import from_workbook

Source: TypeAlias = str | os.PathLike[str] | Any
"""A path, or a table of pandas, polars or pyarrow."""


def open_sheet(
    source: Source, wanted: str, sheet: str | None = None, must_have_sheet: bool = True
) -> Sheet:
    """Read the cells of the table that has the `wanted` column."""
    found = _read(source, wanted, sheet, must_have_sheet)
    if sheet and must_have_sheet and not found.name:
        raise InputError(f"`sheet` is for xlsx files, and {found.origin} is not one")
    for place, column in enumerate(found.columns, 1):
        if re.fullmatch(r"(Unnamed: \d+)?", column.name):
            column.name, column.is_index = column.name or f"column {place}", True
    return found


def _read(source: Source, wanted: str, sheet: str | None, must_have_sheet: bool) -> Sheet:
    if is_frame(source):
        return from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table is a path or a data frame, not {type(source).__name__}")
    path = local_path(source)
    check_file(path, MOST_BYTES)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read; save it as CSV, xlsx or Parquet")
    if suffix in (".parquet", ".pq"):
        return from_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        return from_workbook(path, wanted, sheet, must_have_sheet)
    return from_text(path, wanted)
