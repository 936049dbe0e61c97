"""Data frames and Parquet files, whose columns already have types."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweep.errors import InputError

from .column import Column
from .options import Dialect
from .sheets import Sheet, check_size


def is_frame(source: object) -> bool:
    """Whether it is a table of pandas, polars, pyarrow or any library that speaks Arrow."""
    return hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", ())) == 2


def from_frame(source: Any, dialect: Dialect, origin: str = "the table") -> Sheet:
    check_size(origin, *source.shape)
    frame = source if isinstance(source, pd.DataFrame) else _as_pandas(source)
    columns = _columns(frame)
    taken = {column.name for column in columns}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = "index" if name is None and values.dtype.kind == "M" else name
        if name is not None and str(name) not in taken:
            columns.insert(0, Column.of_series(str(name), pd.Series(values)))
            columns[0].is_index = True
    return Sheet(origin, columns, dialect, lambda row: f"row {row + 1}")


def _columns(frame: pd.DataFrame) -> list[Column]:
    """The floats are taken out together, since a series for each of thousands is slow."""
    rows, is_float = len(frame), (frame.dtypes == np.float64).to_numpy()
    floats = iter(np.ascontiguousarray(frame.iloc[:, is_float].to_numpy().T))
    others = (values for _, values in frame.iloc[:, ~is_float].items())
    names = [str(name).strip() for name in frame.columns.tolist()]
    return [
        Column(name, rows, typed=next(floats)) if is_one else Column.of_series(name, next(others))
        for name, is_one in zip(names, is_float, strict=True)
    ]


def from_parquet(path: Path, dialect: Dialect) -> Sheet:
    """One file, or a folder of parts as Spark and Dask write it."""
    from pyarrow import dataset

    try:
        parts = dataset.dataset(path, format="parquet", partitioning="hive")
        check_size(path, parts.count_rows(), len(parts.schema))
        return from_frame(parts.to_table(), dialect, str(path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def _as_pandas(source: Any) -> pd.DataFrame:
    """With every digit and every category. Parquet has no categories of numbers but in a note."""
    table = source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source)
    noted = (table.schema.pandas_metadata or {}).get("columns", [])
    categories = {each["name"] for each in noted if each["pandas_type"] == "categorical"}
    for place, column in enumerate(table.schema):
        if pa.types.is_dictionary(column.type):  # Older versions cannot convert those of polars.
            table = table.set_column(place, column.name, table[place].cast(column.type.value_type))
            categories.add(column.name)
    frame = table.to_pandas(integer_object_nulls=True)
    for name in categories.intersection(frame.columns):  # `frame.astype` copies all in pandas 2.
        frame[name] = frame[name].astype("category")
    return frame
