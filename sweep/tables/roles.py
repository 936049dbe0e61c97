"""Each column's type and role in the first table, from its cells, its name and the options."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError, listing
from sweep.losses import ClassLoss

from .codes import refuse_lists
from .column import Column
from .dates import date_field, date_formats, read_dates
from .dependence import is_sorted
from .levels import distinct_labels
from .numbers import Numerals, decimal_marks
from .options import Options
from .response import stated_loss
from .schema import Field, Kind, Use
from .sheets import Sheet, folded

FEW_ROWS = 3
"""Losing this many rows is never much, however small the table."""

_MOST_LEVELS = 500
_MANY_LABELS = 10  # So many that never repeat are not the levels of a category.
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|guid)|id .*")
_ROW_NUMBER = re.compile(r"(.* )?(no|nr|num|number|key|#)|index|idx|obs|case|row ?(names?|index)?")
_TIME = re.compile(
    r"t|(.* )?(time|timestamp|date|year|yr|quarter|month|week|day|hour|minute|period)s?( .*)?"
)


@lru_cache(maxsize=1)  # Several questions in a row are asked of each name.
def _words(name: str) -> str:
    """A name such as "itemID" or "item_id" as "item id"."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name))


def names_a_time(name: str) -> bool:
    return bool(_TIME.fullmatch(_words(name)))


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


class Roles:
    """A field for each column of a sheet. A category's levels are learnt later, from its rows."""

    def __init__(self, sheet: Sheet, options: Options) -> None:
        self._sheet, self._options = sheet, options
        self.response = sheet.find(options.y)
        self.group = sheet.find(options.group) if options.group else None
        self.time = sheet.find(options.time) if options.time else None
        named = {
            Use.WEIGHT: options.weight,
            Use.EXPOSURE: options.exposure,
            Use.OFFSET: options.offset,
        }
        self.beside_y = {use: sheet.find(name) for use, name in named.items() if name}
        self.loss = stated_loss(options)
        self.categories = set(map(sheet.find, options.category or []))
        self._asked = dict.fromkeys(map(sheet.find, options.x or []))  # a set that keeps its order
        self.set_aside = dict.fromkeys(map(sheet.find, options.ignore or []), Use.IGNORED)
        self.set_aside |= dict.fromkeys(map(sheet.find, options.id or []), Use.IDENTIFIER)
        self._refuse_clashes()

        self._numerals = {column: Numerals(sheet, column) for column in sheet.columns}
        self._values: dict[Column, Floats] = {}
        self.fields = {column: self._typed(column) for column in sheet.columns}
        self._find_marks_and_units()
        self.fields = {column: self._with_role(column) for column in sheet.columns}

        self.inputs = list(self._asked) or [c for c, f in self.fields.items() if f.use == Use.INPUT]
        if not self.inputs:
            others = [f"{f.name} ({f.reason})" for f in self.fields.values() if f.reason]
            advice = f"; name one of {listing(others, 6)} in `x` if it is an input" * bool(others)
            raise InputError(
                f"{sheet.origin} has no column of numbers or categories "
                f"besides {self.response.name!r}{advice}"
            )
        if not self._asked and len(self.inputs) > 1:
            self._refuse_ranks()

    def values(self, column: Column) -> Floats:
        """The numbers of a column of numbers or of dates. Classes are numbered as they come."""
        if column not in self._values:
            self._values[column] = self._read(column, self.fields[column])
        return self._values[column]

    def _read(self, column: Column, field: Field) -> Floats:
        if field.kind == Kind.DATE:
            return read_dates(self._sheet, column, field)
        if field.kind == Kind.CATEGORY:
            labels = distinct_labels(self._sheet, column)
            return np.where(labels < 0, np.nan, labels)
        numerals = self._numerals[column]
        if numerals.shows_a_comma and not numerals.shows_a_point and not self._options.decimal:
            marks = [each.decimal for each in self.fields.values()]
            refuse_lists(self._sheet, column, marks.count(".") >= marks.count(","))
        way_out = "" if column in self.beside_y.values() else ", or the column in `category`"
        if column is self.response:
            way_out = ". If y has classes, set `loss` to logistic or multinomial"
        return numerals.values(field.decimal, field.unit, way_out)

    def _refuse_clashes(self) -> None:
        y = self.response
        taken = {"an x column": [*self._asked], "left out": [*self.set_aside]}
        taken |= {f"the {use}": [column] for use, column in self.beside_y.items()}
        for role, columns in taken.items():
            if y in columns:
                raise InputError(f"{y.name!r} cannot be both y and {role}")
        if y in self.categories and not isinstance(self.loss, ClassLoss | None):
            raise InputError(f"{y.name!r} cannot be both a category and the y of that loss")
        for use, column in self.beside_y.items():
            if column in self.categories:
                raise InputError(f"{column.name!r} cannot be both the {use} and a category")
        for column in self.set_aside.keys() & self._asked.keys():
            raise InputError(f"{column.name!r} cannot be both an x column and left out")

    def _typed(self, column: Column) -> Field:
        field = Field(column.name, self._kind(column), Use.INPUT)
        return date_field(self._sheet, column, field) if field.kind == Kind.DATE else field

    def _kind(self, column: Column) -> Kind:
        if column in self.beside_y.values() or column.uncalculated_row is not None:
            return Kind.NUMBER
        if column is self.response:
            return Kind.CATEGORY if self._is_y_text() else Kind.NUMBER
        if declared := Kind.CATEGORY if column in self.categories else column.declared:
            return declared
        numerals, is_wanted = self._numerals[column], column in self._asked or column is self.time
        numbers, words = numerals.counts
        if not numbers + words:
            return Kind.EMPTY
        if (words > numbers or self._options.date_format) and date_formats(self._sheet, column):
            return Kind.DATE
        may_be_labels = not is_wanted and (numerals.is_code or numerals.is_clock)
        if numbers >= words and not may_be_labels:
            return Kind.NUMBER
        levels = int(distinct_labels(self._sheet, column).max()) + 1
        if column in self._asked and levels == numbers + words > _MANY_LABELS:
            problem = "no text repeats, so it cannot predict a new row; if it holds dates, set "
            self._sheet.refuse(0, problem + "`date_format`, or else name it in `category`", column)
        repeats = levels <= max((numbers + words) / 2, 2)
        return Kind.CATEGORY if repeats or column in self._asked else Kind.TEXT

    def _is_y_text(self) -> bool:
        """Whether y holds labels. A few words among numbers are faults, unless it has classes."""
        numerals = self._numerals[self.response]
        numbers, words = numerals.counts
        if self.response in self.categories:
            return True
        if self.loss:
            return isinstance(self.loss, ClassLoss) and (words > 0 or numerals.is_code)
        return words > numbers or (
            words > 1 and distinct_labels(self._sheet, self.response).max() == 1
        )

    def _find_marks_and_units(self) -> None:
        numeric = [self._numerals[c] for c, f in self.fields.items() if f.kind == Kind.NUMBER]
        given = self._options.decimal
        marks = [given] * len(numeric) if given else decimal_marks(numeric)
        for each, mark in zip(numeric, marks, strict=True):
            field = self.fields[each.column]
            self.fields[each.column] = replace(field, decimal=mark, unit=each.unit)

    def _with_role(self, column: Column) -> Field:
        field = self.fields[column]
        if column is self.response:
            return replace(field, use=Use.RESPONSE)
        if column in self._asked:
            return field
        for use, named in self.beside_y.items():
            if column is named:
                return replace(field, use=use)
        if left_out := self._left_out_as_asked(column):
            return replace(field, use=left_out[0], reason=left_out[1], is_as_asked=True)
        if column not in self.categories and (left_out := self._left_out_by_default(column)):
            return replace(field, use=left_out[0], reason=left_out[1])
        return field

    def _left_out_as_asked(self, column: Column) -> tuple[Use, str] | None:
        if column in self.set_aside:
            return self.set_aside[column], str(self.set_aside[column])
        if column is self.group:
            return Use.IDENTIFIER, "the group"
        if column is self.time and (self._asked or self.fields[column].kind != Kind.NUMBER):
            return Use.IDENTIFIER, "the time"
        if self._asked:
            return Use.IDENTIFIER if self._why_a_label(column) else Use.IGNORED, "not asked for"
        return None

    def _left_out_by_default(self, column: Column) -> tuple[Use, str] | None:
        kind = self.fields[column].kind
        if kind == Kind.EMPTY:
            return Use.IGNORED, "empty"
        if reason := self._why_a_label(column):
            return Use.IDENTIFIER, reason
        if kind != Kind.NUMBER:
            return None
        if _ROW_NUMBER.fullmatch(_words(column.name)) and self._numbers_rows(column):
            return Use.IDENTIFIER, "row counter"
        of_y, own = sum(self._numerals[self.response].counts), self._numerals[column].counts[0]
        is_mostly_missing = of_y - own > max(own, FEW_ROWS) and column.uncalculated_row is None
        if is_mostly_missing and self._options.impute is None and column is not self.time:
            return Use.IGNORED, "mostly missing"
        return None

    def _why_a_label(self, column: Column) -> str | None:
        """Why a column tells rows apart, and does not describe them."""
        kind = self.fields[column].kind
        if kind in (Kind.TEXT, Kind.DATE):
            return str(kind)
        if names_an_identifier(column.name):
            return "identifier"
        if kind == Kind.CATEGORY:
            levels = len(column.labels[1])
            return f"{levels:,} levels" if levels > _MOST_LEVELS else None
        return "row counter" if column.is_index else None

    def _numbers_rows(self, column: Column) -> bool:
        """Whether it holds whole numbers, none of them twice."""
        values = _known(self.values(column))
        return not (values % 1).any() and len(np.unique(values)) == len(values)

    def _refuse_ranks(self) -> None:
        """In a table that is sorted by y, a column that counts the rows gives y away."""
        y = _known(self.values(self.response))
        if len(y) < 5 or y[0] == y[-1] or not is_sorted(y):
            return
        for column in self.inputs:
            if self.fields[column].kind == Kind.NUMBER and not names_a_time(column.name):
                steps = np.diff(_known(self.values(column)))
                if len(steps) and (steps >= 1).all() and (steps == 1).mean() > 0.5:
                    raise InputError(
                        f"{self._sheet.origin} is sorted by {self.response.name!r}, and column "
                        f"{column.name!r} counts its rows; name that column in `x` if it is an "
                        "input, or else in `id`"
                    )


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
