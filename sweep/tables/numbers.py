"""From cells to numbers: decimal marks, thousands, units, percentages and durations."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Bools, Floats

from .column import DAY, Column
from .sheets import Sheet, folded

LARGEST = 1e60
CLOCK_UNIT = "h:m:s"
_SIGN = "[$€£¥₹%]"
_WORD = r"(?:\s[^\W\d_]|\s?[a-zµ°])[^\W\d_]{0,11}(?:/\w+)?[23]?"  # "1A" is a label, and "1 A" not.
_DIGITS = r"[-+−]?[.,]?\d[\d.,'’\s]*?(?:[eE][-+]?\d+)?"
_DRESSED = re.compile(
    rf"(\()?([-+−]?)({_SIGN}?)\s?({_DIGITS})(\s?{_SIGN}|(?![eE]\d){_WORD}|)(?(1)\))"
)
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?([ap]m)?", re.I)
_THOUSANDS = r"[1-9]\d{0,2}(?:\.\d{3})+"  # what a number with a point can also be
_WAY_OUT = "correct it, or name it in `missing`"


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ \u00a0\u202f]\d{{3}})+"
    number = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:{number})(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def clock_seconds(text: str) -> float:
    """A time of day or a duration, such as 1:30 PM or 26:00:05, in seconds. NaN if it is none."""
    if not (found := _CLOCK.fullmatch(text)):
        return np.nan
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[:4])
    if found[5]:
        hours = hours % 12 + 12 * (found[5].lower() == "pm")
    return days * DAY + hours * 3600 + minutes * 60 + seconds


def _parsed(word: str) -> tuple[float, float, str]:
    """A text as a number with a decimal point and with a comma, or NaN; and its unit."""
    if not (dressed := _DRESSED.fullmatch(word)):
        seconds = clock_seconds(word)
        return seconds, seconds, "" if np.isnan(seconds) else CLOCK_UNIT
    bracket, sign, before, number, after = dressed.groups()
    scale = -1 if bracket else 1  # Accountants put a loss in brackets.
    values = []
    for mark, grammar in _NUMBER.items():
        is_number = grammar.fullmatch(sign + number) and not (before and after)
        digits = re.sub(rf"[^\d{mark}eE+-]", "", (sign + number).replace("−", "-"))
        values.append(scale * float(digits.replace(",", ".")) if is_number else np.nan)
    return values[0], values[1], before or after.strip()


def _is_sign(unit: str) -> bool:
    return not unit or bool(re.fullmatch(_SIGN, unit))


class _Readings(NamedTuple):
    """Each row's text as a number."""

    by_point: Floats
    by_comma: Floats
    unit: np.ndarray
    is_word: Bools  # neither a number nor missing


class Numerals:
    """A column's cells, seen as numbers."""

    def __init__(self, sheet: Sheet, column: Column) -> None:
        self._sheet, self.column = sheet, column

    @cached_property
    def _plain(self) -> Floats | None:
        """The numbers, if any text is all written as a program would write it."""
        if self.column.written is None:
            return self.column.typed
        with suppress(pa.ArrowInvalid):
            if not self._sheet.dialect.missing:
                return np.asarray(pc.cast(self.column.written, pa.float64()))
        text = self.column.text
        missing = pa.array(sorted(self._sheet.missing_words), text.type)
        with suppress(pa.ArrowInvalid):
            known = pc.if_else(pc.is_in(pc.utf8_lower(text), missing), None, text)
            return np.asarray(pc.cast(known, pa.float64()))
        return None

    @cached_property
    def _readings(self) -> _Readings:
        """A word after a number is a unit only if it is the one word that most numbers have."""
        places, words = self.column.words
        words = ["" if folded(word) in self._sheet.missing_words else word for word in (*words, "")]
        by_point, by_comma, unit = map(np.array, zip(*map(_parsed, words), strict=True))
        units = Counter(unit[places][~np.isnan(np.fmax(by_point, by_comma))[places]].tolist())
        spelt_out = [each for each in units if not _is_sign(each)]
        if len(spelt_out) > 1 or (spelt_out and 2 * units[spelt_out[0]] <= units.total()):
            is_spelt_out = np.isin(unit, spelt_out)
            by_point[is_spelt_out], by_comma[is_spelt_out], unit[is_spelt_out] = np.nan, np.nan, ""
        is_word = np.isnan(by_point) & np.isnan(by_comma) & np.array(list(map(bool, words)))
        return _Readings(by_point[places], by_comma[places], unit[places], is_word[places])

    @cached_property
    def counts(self) -> tuple[int, int]:
        """How many cells are numbers, and how many are neither numbers nor missing."""
        if self._plain is not None:
            return int(np.count_nonzero(~np.isnan(self.column.with_typed(self._plain)))), 0
        by_point, by_comma, _, is_word = self._readings
        is_number = ~np.isnan(self.column.with_typed(np.fmax(by_point, by_comma)))
        return int(is_number.sum()), int(is_word.sum())

    @cached_property
    def is_code(self) -> bool:
        """Whether it holds digits such as 00123, whose leading zeros no quantity would have."""
        if self.column.written is None or self._plain is None:
            return False
        if (self._plain[:100] > np.floor(self._plain[:100])).any():  # A quick way out for most.
            return False
        text = self.column.text
        padded = text.filter(pc.starts_with(text, "0")).unique().to_pylist()
        return any(len(word) > 2 and word.isdecimal() for word in padded)

    @property
    def is_clock(self) -> bool:
        return self.unit == CLOCK_UNIT

    @cached_property
    def shows_a_comma(self) -> bool:
        """Whether some cell is a number only if a comma is its decimal mark."""
        if self._plain is not None:
            return False
        return bool((np.isnan(self._readings.by_point) > np.isnan(self._readings.by_comma)).any())

    @cached_property
    def shows_a_point(self) -> bool:
        if self._plain is None:
            by_point, by_comma, *_ = self._readings
            return bool((np.isnan(by_comma) > np.isnan(by_point)).any())
        if not self._has_points:
            return False
        could_be_thousands = rf"^[-+]?({_THOUSANDS}|[^.]*)$"
        return not pc.all(pc.match_substring_regex(self.column.text, could_be_thousands)).as_py()

    @cached_property
    def _has_points(self) -> bool:
        written = self.column.written
        return written is not None and bool(pc.any(pc.match_substring(written, ".")).as_py())

    @cached_property
    def unit(self) -> str:
        """The currency sign, % or other unit that its first number has."""
        units = [] if self._plain is not None else self._readings.unit[self._readings.unit != ""]
        return str(units[0]) if len(units) else ""

    def values(self, mark: str, unit: str, way_out: str = "") -> Floats:
        """The numbers, with NaN for those missing. `mark` is empty if nothing has shown it."""
        sheet, column, way_out = self._sheet, self.column, _WAY_OUT + way_out
        if column.uncalculated_row is not None:
            problem = "its formulas have no saved values; open and save the workbook"
            sheet.doubt("formulas", column.uncalculated_row, problem, column)
        is_clear = column.written is None or (unit != "%" and (mark == "." or not self._has_points))
        values = self._plain if is_clear else None
        values = column.with_typed(self._read(mark, unit, way_out) if values is None else values)
        for code in sheet.dialect.missing or ():
            by_point, by_comma, _ = _parsed(code)
            values = np.where(
                is_about(values, by_comma if mark == "," else by_point), np.nan, values
            )
        sheet.refuse_any(
            abs(values) > LARGEST, f"is past the limit of {LARGEST:g}; {way_out}", column
        )
        return values

    def _read(self, mark: str, unit: str, way_out: str) -> Floats:
        by_point, by_comma, units, is_word = self._readings
        values, other = (by_comma, by_point) if mark == "," else (by_point, by_comma)
        is_unclear = (by_point != by_comma) & ~np.isnan(by_point + by_comma)
        may_be_bare = (units == "") & ((unit != "%") | (values == 0) | np.isnan(values))
        mark_name = "comma" if mark == "," else "point"
        problems = {
            f"is not a number; {way_out}": is_word,
            "may hold a decimal mark or a thousands separator; say which by `decimal`": (
                is_unclear & (not mark and not self._points_are_decimal())
            ),
            f"is not a number with a decimal {mark_name}; {way_out}": (
                np.isnan(values) & ~np.isnan(other)
            ),
            f"is not in {unit or 'plain numbers'}, as the others are; {way_out}": (
                (units != unit) & ~may_be_bare
            ),
        }
        for problem, is_bad in problems.items():
            self._sheet.refuse_any(is_bad, problem, self.column)
        return values / 100 if unit == "%" else values

    def _points_are_decimal(self) -> bool:
        """Where commas separate, 1.234 is a decimal. Still, no program writes 1.400 beside 600."""
        if self._sheet.separator not in ("", ","):
            return False
        words = self.column.words[1]
        has_padding = any("." in word and word.endswith("0") for word in words)
        has_whole = any(word.isdecimal() and word != "0" for word in words)
        return not (has_padding and has_whole) and not any("," in word for word in words)


def is_about(values: Floats, code: float) -> Bools:
    """Whether each value is a code, also after a passage through single precision."""
    return (values == code) | (values == float(np.float32(np.clip(code, -1e38, 1e38))))


def decimal_marks(columns: Sequence[Numerals], earlier: Sequence[str] | None = None) -> list[str]:
    """Each column's decimal mark: what its own cells show, or else what the other columns do.

    The marks of an `earlier` table count before the other columns.
    """
    has_commas = any(each.shows_a_comma for each in columns)
    has_points = any(each.shows_a_point for each in columns)
    usual = "" if has_commas == has_points else "," if has_commas else "."
    if not has_commas and earlier is None:  # Most tables are settled by their first column.
        return [usual] * len(columns)
    # Where a column shows both, its commas are the strays.
    own = ("." if each.shows_a_point else "," if each.shows_a_comma else "" for each in columns)
    before = earlier or [""] * len(columns)
    return [mark or was or usual for mark, was in zip(own, before, strict=True)]
