"""From a file or a frame to a sheet."""

import os
import re
from typing import Any, TypeAlias

from sweep.errors import InputError
from sweep.files import check_file, local_path

from .frames import from_frame, from_parquet, is_frame
from .options import Dialect
from .schema import Schema
from .sheets import MOST_BYTES, Sheet
from .text_files import from_text
from .workbooks import XLSX, from_workbook

Source: TypeAlias = str | os.PathLike[str] | Any
"""A path, or a table of pandas, polars or pyarrow."""


def open_sheet(
    source: Source, wanted: str, dialect: Dialect, earlier: Schema | None = None
) -> Sheet:
    """Read the cells of the table that has the `wanted` column.

    The sheet and the code page of an `earlier` table are used where this one has a use for them.
    """
    found = _read(source, wanted, dialect, earlier)
    if dialect.sheet and not found.name:
        raise InputError(f"`sheet` is for workbooks, and {found.origin} is not one")
    for place, column in enumerate(found.columns, 1):
        if re.fullmatch(r"(Unnamed: \d+)?", column.name):
            column.name, column.is_index = column.name or f"column {place}", True
    return found


def _read(source: Source, wanted: str, dialect: Dialect, earlier: Schema | None) -> Sheet:
    if is_frame(source):
        return from_frame(source, dialect)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table is a path or a data frame, not {type(source).__name__}")
    path = local_path(source)
    if path.is_dir():
        return from_parquet(path, dialect)
    check_file(path, MOST_BYTES)
    suffix = path.suffix.lower()
    if suffix in (".numbers", ".gz", ".zip"):
        raise InputError(f"{path}: {suffix} files are not read; save it as CSV, xlsx or Parquet")
    if suffix in (".parquet", ".pq"):
        return from_parquet(path, dialect)
    if suffix in (*XLSX, ".xls", ".xlsb", ".ods"):
        return from_workbook(path, wanted, dialect, earlier.sheet if earlier else None)
    return from_text(path, wanted, dialect, earlier.code_page if earlier else None)
