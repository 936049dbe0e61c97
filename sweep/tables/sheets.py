"""A table before it is understood: named columns of cells, each either text or typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError, unknown

from .schema import Kind

MOST_BYTES = 10**9
MOST_ROWS = 5_000_000
MOST_CELLS = 10**8


def folded(name: str) -> str:
    """A name without the differences that people do not see, or do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_size(origin: object, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{origin} is past the limits of {MOST_ROWS:,} rows and {MOST_CELLS:,} cells"
        )


def trimmed(text: Any) -> Any:
    """Arrow text without spaces around it, and with null for what is then empty."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text)


def days(moments: Any) -> Floats:
    """Dates and times as days since 1970, with NaN for those that are missing."""
    in_utc = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None)
    return (in_utc.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


@dataclass(eq=False)
class Cells:
    """One column. A cell is in `text` or in `typed`, or is empty in both."""

    name: str
    rows: int
    text: Any = None  # Arrow strings, with nulls
    typed: np.ndarray | None = None  # numbers with NaN; dates are days since 1970
    declared: Kind | None = None  # what the file or the frame says that it is
    is_index: bool = False  # of a frame, or without a name
    fault: str = ""  # why it cannot be used

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any]) -> "Cells":
        """From Python objects of any types, with None for an empty cell."""
        typed, text = np.full(len(values), np.nan), np.full(len(values), None, object)
        is_date = np.array([isinstance(value, date) for value in values], bool)
        for row, value in enumerate(values):
            if isinstance(value, Real | Decimal) and not isinstance(value, bool):
                typed[row] = value
            elif value is not None:
                text[row] = str(value)
        declared = Kind.DATE if is_date.any() and np.isnan(typed).all() else None
        if declared:
            typed[is_date], text[is_date] = days(list(compress(values, is_date))), None
        return cls(name, len(values), trimmed(pa.array(text, pa.large_string())), typed, declared)

    @cached_property
    def words(self) -> tuple[Ints, list[str]]:
        """The distinct texts, and for each row the place of its own among them, or -1."""
        if self.text is None:
            return np.full(self.rows, -1), []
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
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        return str(value).removesuffix(".0")

    def as_written(self) -> list[str]:
        places, labels = self.labels
        return np.array([*labels, ""], object)[places].tolist()

    @property
    def is_empty(self) -> Bools:
        no_text = np.ones(self.rows, bool) if self.text is None else np.asarray(self.text.is_null())
        return no_text if self.typed is None else no_text & np.isnan(self.typed)


@dataclass(frozen=True, eq=False)
class Sheet:
    origin: str
    columns: list[Cells]
    lines: Sequence[int]  # where each row is, for messages
    separator: str = ""  # if it is a text file
    name: str | None = None  # if it is one of a workbook's
    has_header: bool = True
    comments: int = 0  # lines that were skipped

    @cached_property
    def _by_name(self) -> dict[str, list[Cells]]:
        by_name = defaultdict(list)
        for column in self.columns:
            by_name[folded(column.name)].append(column)
        return dict(by_name)

    def has(self, name: str) -> bool:
        return folded(name) in self._by_name

    def find(self, name: str) -> Cells:
        """The column of this name. Letter case only matters where it tells two apart."""
        alike = self._by_name.get(folded(name), [])
        matches = [column for column in alike if column.name == name] or alike
        if not matches:
            names = [column.name for column in self.columns]
            hint = "" if self.has_header else " has no header"
            raise InputError(f"{self.origin}{hint}: {unknown('column', name, names)}")
        if len(matches) > 1:
            raise InputError(
                f"{self.origin} has {len(matches)} columns named {name!r}; rename all but one"
            )
        return matches[0]

    @cached_property
    def is_blank(self) -> Bools:
        """The rows in which every cell is empty."""
        is_blank = np.ones(len(self.lines), bool)
        for column in self.columns:
            if is_blank.any():
                is_blank &= column.is_empty
        return is_blank

    def refuse(self, row: int, problem: str, column: Cells | None = None) -> NoReturn:
        place = f"{'line' if self.separator else 'row'} {self.lines[row]}"
        subject = f"in column {column.name!r}, " if column else ""
        raise InputError(f"{self.origin}, {place}: {subject}{problem}")
