"""A table as numbers, ready to fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import InputError, listing
from sweep.losses import SQUARED
from sweep.observations import Observations

from .numbers import CLOCK_UNIT
from .response import other_losses
from .schema import Field, Kind, Schema
from .sheets import MOST_CELLS

_UNITS = {"%": "% as a fraction", CLOCK_UNIT: "h:m:s as seconds"}


class Times(NamedTuple):
    """When each row was, by a column of this name."""

    name: str
    values: Floats


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that can be used."""

    schema: Schema
    x: Any  # (row, encoded column), dense or a `csr_array`; NaN is a gap or an unseen level
    y: Floats  # classes count from 0
    weight: Floats | None = None  # how many times each row counts, which is above 0
    offset: Floats | None = None  # a known part of each prediction: the log of any exposure
    groups: Ints | None = None  # Rows with the same number stay on one side of a split.
    grouped_by: str | None = None  # the column that gave the groups, unless they are copies
    times: Times | None = None  # by which a split trains on the past
    likely_times: Times | None = None  # a column that suggests an order of time
    dropped: int = 0
    gaps: dict[str, int] = field(default_factory=dict)  # missing values, by column
    unseen: dict[str, int] = field(default_factory=dict)  # rows with a new level, by column
    file_notes: list[str] = field(default_factory=list)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, np.ndarray)

    def of_rows(self, rows: Ints, change: Callable[[Any], Any] = lambda x: x) -> "Table":
        """A copy of some rows' numbers, with any change to their x."""
        return Table(self.schema, change(self.x[rows]), *self._beside_x(rows))

    def observations(self, rows: Ints, z: Any) -> Observations:
        """Some rows as a training set, given their features."""
        return Observations.of(z, *self._beside_x(rows), self.schema.outputs)

    def _beside_x(self, rows: Ints) -> tuple[Floats, Floats | None, Floats | None]:
        weight, offset = (None if v is None else v[rows] for v in (self.weight, self.offset))
        return self.y[rows], weight, offset

    @cached_property
    def weights(self) -> Floats:
        """The weight of each row, also in a table that has none."""
        return np.ones(len(self.y)) if self.weight is None else self.weight

    @property
    def imputed(self) -> dict[str, int]:
        """How many values of each input are filled in."""
        schema = self.schema
        needed = schema.time, schema.group, schema.weight, schema.exposure, schema.offset
        filled = {*self.columns} - {*needed} if schema.impute else set()
        return {name: count for name, count in self.gaps.items() if name in filled}

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.schema.inputs]

    @property
    def response(self) -> str:
        return self.schema.response.name

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.x.sum()))

    def row_notes(self) -> list[str]:
        """Say which rows were used, and which columns cost the others."""
        imputed = self.imputed
        costly = {name: count for name, count in self.gaps.items() if name not in imputed}
        dropped = f"; {self.dropped:,} dropped for a missing value in {counted(costly)}"
        notes = {
            f"rows used: {len(self.y):,}{dropped * bool(self.dropped)}": True,
            f"values imputed: {counted(imputed)}": imputed,
            f"rows with an unseen level: {counted(self.unseen)}": self.unseen,
        }
        return [note for note, applies in notes.items() if applies] + self.file_notes

    def notes(self) -> list[str]:
        """Say how the table was read, what was used and what was not."""
        schema = self.schema
        left_out = listing([f"{each.name} ({each.reason})" for each in schema.left_out])
        return [
            *([f"sheet: {schema.sheet}"] if schema.sheet else []),
            *self.row_notes(),
            f"columns used: {listing([_described(each) for each in schema.inputs])}",
            *([f"columns left out: {left_out}"] if left_out else []),
            *self._response_notes(),
            *self.split_notes(),
        ]

    def _response_notes(self) -> list[str]:
        schema, notes = self.schema, []
        if schema.classes:
            rows = np.bincount(self.y.astype(int), minlength=len(schema.classes))
            each = [f"{label} ({n:,})" for label, n in zip(schema.classes, rows, strict=True)]
            notes.append(f"classes of {self.response}: {listing(each, most=12)}")
        if schema.loss == SQUARED and (others := other_losses(self.y)):
            advice = ", or ".join(others)
            notes.append(
                f"{self.response} has a few whole numbers, fitted as amounts; try {advice}"
            )
        named = {"weight": schema.weight, "exposure": schema.exposure, "offset": schema.offset}
        return notes + [f"{use} of each row: {name}" for use, name in named.items() if name]

    def split_notes(self) -> list[str]:
        if self.times:
            return [f"splits train on the past and score the future, by {self.times.name}"]
        if self.groups is None:
            return []
        count = int(self.groups.max()) + 1
        if self.grouped_by:
            return [f"splits keep each of the {count:,} groups of {self.grouped_by} on one side"]
        return [f"splits keep copies on one side: {len(self.y) - count:,} rows repeat another"]


def dense(x: Any) -> Floats:
    """Some rows of a table's x as an array, unless that is past the limit."""
    if isinstance(x, np.ndarray):
        return x
    if x.shape[0] * x.shape[1] > MOST_CELLS:
        raise InputError(
            f"this needs {x.shape[0]:,} × {x.shape[1]:,} sparse inputs as dense ones, as a "
            f"penalized intercept or a user's code does, and the limit is {MOST_CELLS:,} numbers"
        )
    return x.toarray()


def counted(counts: dict[str, int]) -> str:
    most_first = sorted(counts, key=lambda name: -counts[name])
    return listing([f"{name} ({counts[name]:,})" for name in most_first], most=10)


def _described(each: Field) -> str:
    """A name, and how the column is read unless that is as a plain number."""
    traits = {
        f"{len(each.levels):,} level{'s' * (len(each.levels) > 1)}": each.kind == Kind.CATEGORY,
        "days since 1970": each.kind == Kind.DATE,
        "decimal comma": each.decimal == ",",
        _UNITS.get(each.unit, f"in {each.unit}"): bool(each.unit),
    }
    shown = ", ".join(trait for trait, applies in traits.items() if applies)
    return f"{each.name} ({shown})" if shown else each.name
