"""Settling each column's type and role, from its cells, its name and the options."""

import re
from dataclasses import replace

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError

from .dates import date_formats
from .levels import spellings
from .numbers import Numerals, decimal_marks
from .options import Options
from .schema import Field, Kind, Use
from .sheets import MOST_CELLS, Cells, Sheet, folded

_MOST_LEVELS = 500
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|guid)|id .*")
_ROW_NUMBER = re.compile(r"(.* )?(no|nr|num|number|key|#)|index|idx|obs|case|row ?(names?|index)?")
_TIME = re.compile(
    r"t|(.* )?(time|timestamp|date|year|yr|quarter|month|week|day|hour|minute|period)s?( .*)?"
)


def _words(name: str) -> str:
    """A name such as "itemID" or "item_id" as "item id"."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name))


def names_a_time(name: str) -> bool:
    return bool(_TIME.fullmatch(_words(name)))


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


class Settlement:
    """The fields of a table that nothing has been read from yet. They have no levels so far."""

    def __init__(self, sheet: Sheet, options: Options) -> None:
        self._sheet = sheet
        self.missing = None if options.missing is None else tuple(options.missing)
        self.response = sheet.find(options.y)
        self._asked = dict.fromkeys(map(sheet.find, options.x or []))  # a set that keeps its order
        self.categories = set(map(sheet.find, options.category or []))
        self.group = sheet.find(options.group) if options.group else None
        self.time = sheet.find(options.time) if options.time else None
        self._set_aside = dict.fromkeys(map(sheet.find, options.ignore or []), Use.IGNORED)
        self._set_aside |= dict.fromkeys(map(sheet.find, options.id or []), Use.IDENTIFIER)
        self._refuse_clashes()

        self.numerals = {
            cells: Numerals(
                sheet, cells, self.missing, may_be_a_category=cells is not self.response
            )
            for cells in sheet.columns
        }
        self.fields = {cells: self._typed(cells) for cells in sheet.columns}
        numeric = [cells for cells, field in self.fields.items() if field.kind == Kind.NUMBER]
        numerals = [self.numerals[cells] for cells in numeric]
        marks = [options.decimal] * len(numeric) if options.decimal else decimal_marks(numerals)
        self._values: dict[Cells, Floats] = {}
        for cells, each, mark in zip(numeric, numerals, marks, strict=True):
            self.fields[cells] = replace(self.fields[cells], decimal=mark, unit=each.unit)
        self._assign_roles()

    def _refuse_clashes(self) -> None:
        y = self.response
        clashes = {
            "an x column": y in self._asked,
            "a category": y in self.categories,
            "left out": y in self._set_aside,
        }
        for role, applies in clashes.items():
            if applies:
                raise InputError(f"{y.name!r} cannot be both y and {role}")
        for cells in self._set_aside.keys() & self._asked.keys():
            raise InputError(f"{cells.name!r} cannot be both an x column and left out")

    def values(self, cells: Cells) -> Floats:
        """The numbers of a column that is of that kind."""
        if cells not in self._values:
            field = self.fields[cells]
            self._values[cells] = self.numerals[cells].values(field.decimal, field.unit)
        return self._values[cells]

    @property
    def inputs(self) -> list[Cells]:
        return list(self._asked) or [
            c for c, field in self.fields.items() if field.use == Use.INPUT
        ]

    def _typed(self, cells: Cells) -> Field:
        field = Field(cells.name, Kind.NUMBER, Use.INPUT)
        if cells is self.response or cells.fault:
            return field
        if declared := Kind.CATEGORY if cells in self.categories else cells.declared:
            return replace(field, kind=declared)
        numbers, words = self.numerals[cells].counts
        if numbers >= max(words, 1):
            return field
        if not words:
            return replace(field, kind=Kind.EMPTY)
        if formats := date_formats(cells, self.missing):
            return replace(field, kind=Kind.DATE, date_format=formats[0] * (len(formats) == 1))
        levels = len(set(map(folded, spellings(cells, self.missing)[1]))) - 1
        repeats = levels <= max((numbers + words) / 2, 2)
        return replace(field, kind=Kind.CATEGORY if repeats or cells in self._asked else Kind.TEXT)

    def _assign_roles(self) -> None:
        self.fields[self.response] = replace(self.fields[self.response], use=Use.RESPONSE)
        others = [cells for cells in self.fields if cells is not self.response]
        for cells in others:
            if left_out := self._left_out_as_asked(cells):
                self._leave_out(cells, *left_out, is_as_asked=True)
            elif cells not in self._asked and (left_out := self._left_out_by_default(cells)):
                self._leave_out(cells, *left_out, is_as_asked=False)
        if not self.inputs:
            counters = [c for c in others if self.fields[c].reason == "row counter"]
            if not counters:
                raise InputError(
                    f"{self._sheet.origin} has no column of numbers or categories "
                    f"besides {self.response.name!r}"
                )
            self.fields[counters[-1]] = replace(self.fields[counters[-1]], use=Use.INPUT, reason="")
        if not self._asked and len(self.inputs) > 1:
            self._refuse_ranks()

    def _leave_out(self, cells: Cells, use: Use, reason: str, is_as_asked: bool) -> None:
        field = self.fields[cells]
        self.fields[cells] = replace(field, use=use, reason=reason, is_as_asked=is_as_asked)

    def _left_out_as_asked(self, cells: Cells) -> tuple[Use, str] | None:
        if cells in self._set_aside:
            return self._set_aside[cells], str(self._set_aside[cells])
        if cells in self._asked:
            return None
        if cells is self.group:
            return Use.IDENTIFIER, "the group"
        if cells is self.time and (self._asked or self.fields[cells].kind != Kind.NUMBER):
            return Use.IDENTIFIER, "the time"
        if self._asked:
            is_label = self.fields[cells].kind in (Kind.TEXT, Kind.DATE) or cells.is_index
            is_identifier = is_label or names_an_identifier(cells.name)
            return Use.IDENTIFIER if is_identifier else Use.IGNORED, "not asked for"
        return None

    def _left_out_by_default(self, cells: Cells) -> tuple[Use, str] | None:
        kind = self.fields[cells].kind
        if cells in self.categories:
            return None
        if kind == Kind.EMPTY:
            return Use.IGNORED, "empty"
        if kind in (Kind.TEXT, Kind.DATE):
            return Use.IDENTIFIER, str(kind)
        if names_an_identifier(cells.name):
            return Use.IDENTIFIER, "identifier"
        if kind == Kind.CATEGORY:
            levels = len(cells.labels[1])
            has_too_many = levels > min(_MOST_LEVELS, max(MOST_CELLS // 5 // cells.rows, 4))
            return (Use.IDENTIFIER, f"{levels:,} levels") if has_too_many else None
        if cells.is_index or (
            _ROW_NUMBER.fullmatch(_words(cells.name)) and self._numbers_rows(cells)
        ):
            return Use.IDENTIFIER, "row counter"
        return None

    def _numbers_rows(self, cells: Cells) -> bool:
        """Whether it holds whole numbers, none of them twice."""
        values = self.values(cells)
        values = values[~np.isnan(values)]
        return not (values % 1).any() and len(np.unique(values)) == len(values)

    def _refuse_ranks(self) -> None:
        """In a table that is sorted by y, a column that counts the rows gives y away."""
        y = self.values(self.response)
        steps = np.diff(y[~np.isnan(y)])
        if len(steps) < 4 or not steps.any() or ((steps > 0).any() and (steps < 0).any()):
            return
        for cells in self.inputs:
            if self.fields[cells].kind == Kind.NUMBER and not names_a_time(cells.name):
                steps = np.diff(self.values(cells)[~np.isnan(self.values(cells))])
                if len(steps) and (steps >= 1).all() and (steps == 1).mean() > 0.5:
                    raise InputError(
                        f"{self._sheet.origin} is sorted by {self.response.name!r}, and column "
                        f"{cells.name!r} counts its rows; name that column in `x` if it is an "
                        "input, or else in `id`"
                    )
