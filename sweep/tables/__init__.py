"""Users' tables, as they really save them, read into numbers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from sweep.arrays import Floats
from sweep.errors import InputError, listing, unknown

from .numbers import Column, parse
from .sheets import folded, from_file, from_frame

__all__ = ["Source", "Table", "read", "read_inputs"]

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Table:
    """The complete rows of the columns in use."""

    x: Floats  # (row, column)
    y: Floats
    columns: list[str]
    response: str
    dropped: int
    left_out: dict[str, str]  # the reason for each

    def notes(self) -> list[str]:
        """Say what was used and what was not."""
        dropped = f"; {self.dropped:,} dropped for a missing value" if self.dropped else ""
        left_out = listing([f"{name} ({reason})" for name, reason in self.left_out.items()])
        return [
            f"rows used: {len(self.y):,}{dropped}",
            f"columns used: {listing(self.columns)}",
            *([f"columns left out: {left_out}"] if left_out else []),
        ]


def read(source: Source, y: str, x: list[str] | None = None) -> Table:
    """Read column `y` and the columns `x`: by default, all others that are mostly numbers."""
    origin, columns = _columns(source, y)
    response = _find(origin, columns, y)
    others = [column for column in columns if column is not response]
    if x:
        used = list(dict.fromkeys(_find(origin, columns, name) for name in x))
        if response in used:
            raise InputError(f"{response.name!r} cannot be both y and an x column")
    else:
        numeric = [column for column in others if column.mostly_numbers]
        used = [column for column in numeric if not column.counts_rows] or numeric[-1:]
        if not used:
            raise InputError(f"{origin} has no column of numbers besides {response.name!r}")
        for column in used:
            _find(origin, columns, column.name)
    values = [column.checked(origin) for column in (response, *used)]
    complete = ~np.any([np.isnan(column) for column in values], axis=0)
    for column in response, *used:
        if np.isnan(column.values).all():
            raise InputError(f"too few rows: in {origin}, column {column.name!r} is empty")
    if not complete.any():
        raise InputError(f"too few rows: {origin} has none without a missing value")
    inputs = np.empty((complete.sum(), len(used)))
    for j, column_values in enumerate(values[1:]):
        inputs[:, j] = column_values[complete]
    return Table(
        x=inputs,
        y=values[0][complete],
        columns=[column.name for column in used],
        response=response.name,
        dropped=int((~complete).sum()),
        left_out={c.name: "not asked for" if x else c.unfit for c in others if c not in used},
    )


def read_inputs(source: Source, x: list[str]) -> Floats:
    """Read the columns `x` of every row, with NaN where a value is missing."""
    origin, columns = _columns(source, x[0])
    return np.column_stack([_find(origin, columns, name).checked(origin) for name in x])


def _columns(source: Source, wanted: str) -> tuple[str, list[Column]]:
    if isinstance(source, pd.DataFrame):
        sheet = from_frame(source, "the table")
    else:
        sheet = from_file(Path(source).expanduser(), wanted)
    return sheet.origin, parse(sheet)


def _find(origin: str, columns: list[Column], name: str) -> Column:
    matches = [column for column in columns if column.name == name] or [
        column for column in columns if folded(column.name) == folded(name)
    ]
    if not matches:
        raise InputError(f"{origin}: {unknown('column', name, [c.name for c in columns])}")
    if len(matches) > 1:
        raise InputError(f"{origin} has {len(matches)} columns named {name!r}; rename all but one")
    return matches[0]
