"""Data frames and Parquet files, whose columns already have types."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweep.errors import InputError

from .schema import Kind
from .sheets import Cells, Sheet, check_size, days, trimmed


def is_frame(source: object) -> bool:
    """Whether it is a table of pandas, polars, pyarrow or any library that speaks Arrow."""
    return hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", ())) == 2


def from_frame(source: Any, origin: str = "the table") -> Sheet:
    check_size(origin, *source.shape)
    frame = source if isinstance(source, pd.DataFrame) else pa.table(source).to_pandas()
    columns = [_cells(str(name).strip(), values) for name, values in frame.items()]
    taken = {column.name for column in columns}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = "index" if name is None and values.dtype.kind == "M" else name
        if name is not None and str(name) not in taken:
            columns.insert(0, _cells(str(name), pd.Series(values)))
            columns[0].is_index = True
    return Sheet(origin, columns, range(1, len(frame) + 1))


def from_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(path)
        check_size(path, metadata.num_rows, metadata.num_columns)
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
    return from_frame(frame, str(path))


def _cells(name: str, values: pd.Series) -> Cells:
    rows, kind = len(values), values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype):
        cells = _cells(name, values.astype(object))
        cells.declared = Kind.CATEGORY
        return cells
    if kind in "biu" and not values.hasnans:  # Floats would lose digits of a long identifier.
        typed = values.to_numpy(bool if kind == "b" else None)
        return Cells(name, rows, typed=typed, declared=Kind.CATEGORY if kind == "b" else None)
    if kind in "iuf":
        return Cells(name, rows, typed=values.to_numpy(float, na_value=np.nan))
    if kind == "m":
        return Cells(name, rows, typed=values.dt.total_seconds().to_numpy(float))
    if kind == "M":
        return Cells(name, rows, typed=days(values), declared=Kind.DATE)
    if isinstance(values.dtype, pd.StringDtype):
        return Cells(name, rows, text=trimmed(pa.array(values, pa.large_string())))
    return Cells.of_values(name, values.astype(object).where(values.notna(), None).tolist())
