"""One column before it is understood: cells that are each text, or typed by the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Bools, Floats, Ints

from .schema import Kind

DAY = 86_400  # seconds
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_EXACT = 2**53  # A longer whole number loses digits as a float, so it is kept as digits.


def days(moment: date) -> float:
    """A date, or a date and time, as days since 1970."""
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _number(value: Any) -> float:
    """What a typed cell counts as, with a duration or a time of day in seconds. NaN for text."""
    if isinstance(value, time):
        value = datetime.combine(date.min, value.replace(tzinfo=None)) - datetime.min
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return np.nan
    is_exact_whole = isinstance(value, Integral | Decimal) and value == round(value, 0)
    return np.nan if is_exact_whole and abs(float(value)) >= _LONGEST_EXACT else float(value)


def shown(value: Any) -> str:
    """A typed value as a spreadsheet would show it."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(eq=False)
class Column:
    """A cell is in `written` or in `typed`, or is empty in both."""

    name: str
    rows: int
    written: Any = None  # Arrow strings, which may have spaces around them
    typed: Floats | None = None  # with NaN for other cells; dates are days since 1970
    declared: Kind | None = None  # what the file or the frame says that it is
    is_index: bool = False  # of a frame, or without a name
    uncalculated_row: int | None = None  # the first with a formula that has no saved value

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any]) -> "Column":
        """From Python objects of any types, with None for an empty cell.

        Of dates and numbers, the fewer become text, so that none passes for one of the others.
        """
        if set(map(type, values)) <= {float, type(None)}:
            return cls(name, len(values), typed=np.array(values, float))
        numbers = np.array([_number(value) for value in values])
        dates = np.array([days(value) if isinstance(value, date) else np.nan for value in values])
        holds_dates = np.isnan(dates).sum() < np.isnan(numbers).sum()
        typed = dates if holds_dates else numbers
        is_text = np.isnan(typed) & [value is not None for value in values]
        text = [
            shown(value) if is_one else None for value, is_one in zip(values, is_text, strict=True)
        ]
        declared = Kind.DATE if holds_dates else None
        return cls(name, len(values), pa.array(text, pa.large_string()), typed, declared)

    @classmethod
    def of_series(cls, name: str, values: pd.Series) -> "Column":
        rows, kind = len(values), values.dtype.kind
        if isinstance(values.dtype, pd.StringDtype):
            return cls(name, rows, pa.array(values, pa.large_string()))
        if kind == "M":
            in_utc = pd.DatetimeIndex(pd.to_datetime(values, utc=True)).tz_localize(None).to_numpy()
            since_1970 = (in_utc - np.datetime64(0, "s")) / np.timedelta64(1, "D")
            return cls(name, rows, typed=since_1970, declared=Kind.DATE)
        if kind in "iuf":
            numbers = values.to_numpy(float, na_value=np.nan)
            if kind == "f" or not (abs(numbers) >= _LONGEST_EXACT).any():
                return cls(name, rows, typed=numbers)
        column = cls.of_values(name, values.astype(object).where(values.notna(), None).tolist())
        if kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
            column.declared = Kind.CATEGORY
        return column

    @cached_property
    def text(self) -> Any:
        """The text without spaces around it, and with null for what is then empty."""
        if self.written is None:
            return pa.nulls(self.rows, pa.string())
        text = pc.utf8_trim_whitespace(self.written)
        return pc.if_else(pc.equal(text, ""), None, text)

    @cached_property
    def words(self) -> tuple[Ints, list[str]]:
        """For each row the place of its text among the distinct texts, or -1; and those texts."""
        distinct = pc.unique(self.text).drop_null()
        places = pc.index_in(self.text, value_set=distinct).fill_null(-1)
        return np.asarray(places, np.int64), distinct.to_pylist()

    @cached_property
    def labels(self) -> tuple[Ints, list[str]]:
        """Like `words`, but with the typed cells spelt out too."""
        places, words = self.words
        if self.typed is None:
            return places, words
        typed_places, distinct = pd.factorize(self.typed)
        places = np.where(typed_places >= 0, len(words) + typed_places, places)
        return places, words + [self._spelt(value) for value in distinct.tolist()]

    def _spelt(self, value: float) -> str:
        if self.declared == Kind.DATE:
            return str(np.datetime64(round(value * DAY), "s")).removesuffix("T00:00:00")
        return shown(value)

    def as_written(self) -> list[str]:
        places, labels = self.labels
        return np.array([*labels, ""], object)[places].tolist()

    def with_typed(self, of_text: Floats) -> Floats:
        """The typed cells, and in the other rows what their text was read as."""
        if self.typed is None:
            return of_text
        if self.written is None:
            return self.typed
        return np.where(np.isnan(self.typed), of_text, self.typed)

    @property
    def is_empty(self) -> Bools:
        no_text = np.asarray(self.text.is_null())
        return no_text if self.typed is None else no_text & np.isnan(self.typed)
