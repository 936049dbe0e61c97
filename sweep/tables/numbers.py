"""From cells to numbers: decimal marks, thousands, currencies and percentages."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Bools, Floats

from .sheets import Cells, Sheet, folded

LARGEST = 1e60
_MISSING = "", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"
_THOUSANDS = r"[1-9]\d{0,2}(?:\.\d{3})+"  # what a number with a point can also be
_UNIT = "[$€£¥₹%]"
_DRESSED = re.compile(rf"(\()?([-+−]?)({_UNIT}?)\s?(.*?)\s?({_UNIT}?)(?(1)\))")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ \u00a0\u202f]\d{{3}})+"
    number = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:{number})(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class _Written(NamedTuple):
    """A text as a number with a decimal point and with a decimal comma, or NaN if it is none."""

    by_point: float
    by_comma: float
    unit: str


def _parsed(word: str) -> _Written:
    if not (dressed := _DRESSED.fullmatch(word)):
        return _Written(np.nan, np.nan, "")
    bracket, sign, before, number, after = dressed.groups()
    scale = -1 if bracket else 1  # Accountants put a loss in brackets.
    values = []
    for mark, grammar in _NUMBER.items():
        is_number = grammar.fullmatch(sign + number) and not (before and after)
        digits = re.sub(rf"[^\d{mark}eE+-]", "", (sign + number).replace("−", "-"))
        values.append(scale * float(digits.replace(",", ".")) if is_number else np.nan)
    return _Written(values[0], values[1], before or after)


@lru_cache
def missing_words(codes: tuple[str, ...] | None) -> frozenset[str]:
    """What stands for a missing value, folded."""
    return frozenset(map(folded, _MISSING + (codes or ())))


class Numerals:
    """A column's cells, seen as numbers."""

    def __init__(
        self,
        sheet: Sheet,
        cells: Cells,
        missing: tuple[str, ...] | None,
        may_be_a_category: bool = False,
    ) -> None:
        self._may_be_a_category = may_be_a_category  # as an input may, until a schema is settled
        self._sheet, self.cells, self._codes = sheet, cells, missing
        self._missing = missing_words(missing)

    @cached_property
    def _plain(self) -> Floats | None:
        """The text's numbers, if all of it is written as a program would write it."""
        text = self.cells.text
        if text is None:
            return np.full(self.cells.rows, np.nan)
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(text, pa.float64()))
        is_missing = pc.is_in(pc.utf8_lower(text), pa.array(sorted(self._missing), text.type))
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(pc.if_else(is_missing, None, text), pa.float64()))
        return None

    @property
    def is_plain(self) -> bool:
        return self._plain is not None

    @cached_property
    def _written(self) -> tuple[Floats, Floats, np.ndarray, Bools]:
        """By row: the text with a decimal point and with a comma, its unit, and if it is a word."""
        places, words = self.cells.words
        words = ["" if folded(word) in self._missing else word for word in (*words, "")]
        by_point, by_comma, unit = map(np.array, zip(*map(_parsed, words), strict=True))
        is_word = np.isnan(by_point) & np.isnan(by_comma) & np.array(list(map(bool, words)))
        return by_point[places], by_comma[places], unit[places], is_word[places]

    @cached_property
    def counts(self) -> tuple[int, int]:
        """How many cells are numbers, and how many are neither numbers nor missing."""
        typed = 0 if self.cells.typed is None else int((~np.isnan(self.cells.typed)).sum())
        if self._plain is not None:
            return typed + int((~np.isnan(self._plain)).sum()), 0
        by_point, by_comma, _, is_word = self._written
        return typed + int((~np.isnan(by_point) | ~np.isnan(by_comma)).sum()), int(is_word.sum())

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell shows beyond doubt."""
        if self._plain is None:
            no_point, no_comma = np.isnan(self._written[0]), np.isnan(self._written[1])
            shown = {".": no_comma & ~no_point, ",": no_point & ~no_comma}
            return {mark for mark, cells in shown.items() if cells.any()}
        if not self._has_points:
            return set()
        could_be_thousands = pc.match_substring_regex(
            self.cells.text, rf"^[-+]?({_THOUSANDS}|[^.]*)$"
        )
        return set() if pc.all(could_be_thousands).as_py() else {"."}

    @cached_property
    def _has_points(self) -> bool:
        text = self.cells.text
        return text is not None and bool(pc.any(pc.match_substring(text, ".")).as_py())

    @property
    def unit(self) -> str:
        """The currency sign or % that its first number has."""
        units = [] if self._plain is not None else self._written[2][self._written[2] != ""]
        return str(units[0]) if len(units) else ""

    def values(self, mark: str, unit: str) -> Floats:
        """The numbers, with NaN for those missing. `mark` is empty if nothing has shown it."""
        if self.cells.fault:
            self._sheet.refuse(0, self.cells.fault, self.cells)
        if self.cells.text is None:
            values = np.asarray(self.cells.typed, float)
        else:
            is_clear = unit != "%" and (mark == "." or not self._has_points)
            values = self._plain if self._plain is not None and is_clear else self._read(mark, unit)
            if self.cells.typed is not None:
                values = np.where(np.isnan(self.cells.typed), values, self.cells.typed)
        if self._codes:
            codes = [_parsed(code)[mark == ","] for code in self._codes]
            values = np.where(np.isin(values, codes), np.nan, values)
        self._refuse_any(abs(values) > LARGEST, f"is past the limit of {LARGEST:g}")
        return values

    def _read(self, mark: str, unit: str) -> Floats:
        by_point, by_comma, units, is_word = self._written
        way_out = "; correct it, or name it in `missing`"
        way_out += ", or the column in `category`" if self._may_be_a_category else ""
        self._refuse_any(is_word, f"is not a number{way_out}")
        if not mark and not self._points_are_decimal():
            is_unclear = (by_point != by_comma) & ~np.isnan(by_point + by_comma)
            doubt = "may hold a decimal mark or a thousands separator; say which by `decimal`"
            self._refuse_any(is_unclear, doubt)
        values, other = (by_comma, by_point) if mark == "," else (by_point, by_comma)
        mark_name = "comma" if mark == "," else "point"
        self._refuse_any(
            np.isnan(values) & ~np.isnan(other), f"is not a number with a decimal {mark_name}"
        )
        may_be_bare = (units == "") & ((unit != "%") | (values == 0) | np.isnan(values))
        self._refuse_any(
            (units != unit) & ~may_be_bare,
            f"is not in {unit or 'plain numbers'}, as the others are",
        )
        return values / 100 if unit == "%" else values

    def _points_are_decimal(self) -> bool:
        """Where commas separate, 1.234 is a decimal. Still, no program writes 1.400 beside 600."""
        if self._sheet.separator not in ("", ","):
            return False
        words = self.cells.words[1]
        has_padding = any("." in word and word.endswith("0") for word in words)
        has_whole = any(word.isdecimal() and word != "0" for word in words)
        return not (has_padding and has_whole) and not any("," in word for word in words)

    def _refuse_any(self, is_bad: Bools, problem: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            places, labels = self.cells.labels
            self._sheet.refuse(row, f"{labels[places[row]][:40]!r} {problem}", self.cells)


def decimal_marks(columns: Sequence[Numerals], otherwise: Iterable[str] | None = None) -> list[str]:
    """Each column's decimal mark: what its own cells show, or else what the other columns do.

    `otherwise` gives the marks of an earlier table, which count before the other columns.
    """
    has_commas = any("," in column.marks for column in columns if not column.is_plain)
    if not has_commas and otherwise is None:  # Most tables are settled by their first column.
        return ["." if any(column.marks for column in columns) else ""] * len(columns)
    shown = set().union(*(column.marks for column in columns))
    usual = min(shown) if len(shown) == 1 else ""
    earlier = otherwise or [""] * len(columns)
    # Where a column shows both, its commas are the strays.
    return [
        max(each.marks, default=mark or usual) for each, mark in zip(columns, earlier, strict=True)
    ]
