"""Numbers that are not measurements: codes for a missing value, and lists of answers."""

import re

import numpy as np

from sweep.arrays import Floats

from .column import Column
from .numbers import is_about
from .sheets import Sheet, folded

_FEWEST_OTHERS = 5
_FAR = 5  # times the range of the other values

# Surveys count down from 99 or 999 for "refused", "don't know" and the like, or repeat a digit.
_NINES = [99.9, 99.99, 999.9, 999.99, 9999.9, *(10**digits - 1 for digits in range(2, 8))]
_NEAR_NINES = [10**digits - below for digits in range(2, 7) for below in (2, 3, 4)]
_REPEATS = [int(digit * length) for digit in "678" for length in range(2, 6)]
_LAST_DATE = 2_932_896  # 9999-12-31, which stands for "never"
_BELOW_ZERO = [*(-each for each in _NINES), -32768]
_CODES = [*_NINES, *_BELOW_ZERO, *_NEAR_NINES, *_REPEATS, _LAST_DATE]
_CODES += [-each for each in (*_NEAR_NINES, *_REPEATS)]
_IN_ANY_PRECISION = {*_CODES, *np.array(_CODES, np.float32).tolist()}


def refuse_missing_codes(sheet: Sheet, column: Column, values: Floats) -> None:
    """Refuse values such as -999, or 98 and 99, that lie far from all the others."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    is_vouched_for = "na" in map(folded, sheet.dialect.missing or ())  # as the only code
    if is_vouched_for or _IN_ANY_PRECISION.isdisjoint(ends):
        return
    present = [code for code in _CODES if is_about(values, code).any()]
    others = values[~np.isnan(values) & ~np.any([is_about(values, c) for c in present], axis=0)]
    if len(others) < _FEWEST_OTHERS:
        return
    for code in present:
        is_the_only_negative = code in _BELOW_ZERO and others.min() >= 0
        if is_the_only_negative or 0 < _FAR * np.ptp(others) < abs(others - code).min():
            row, (places, labels) = int(is_about(values, code).argmax()), column.labels
            shown = labels[places[row]] if code == _LAST_DATE else f"{code:.10g}"
            problem = f"{shown} looks like a code for a missing value; name it in `missing` if so"
            sheet.doubt("codes", row, problem, column)


def refuse_lists(sheet: Sheet, column: Column, others_show_points: bool) -> None:
    """Refuse decimal commas that may part several answers, as in "1,2"."""
    places, words = column.words
    pairs = [pair for word in words if (pair := re.fullmatch(r"(\d+),(\d+)", word))]
    answers = {word.split(",")[0] for word in words}
    are_answers = all(int(pair[1]) < int(pair[2]) and pair[2] in answers for pair in pairs)
    if pairs and (others_show_points or (are_answers and len(pairs) > 1)):
        row = int(np.argmax(places == words.index(pairs[0][0])))
        problem = (
            f"{pairs[0][0]!r} looks like a list, and not a number with a decimal comma; "
            "name the column in `category` or `ignore` if so"
        )
        sheet.doubt("commas", row, problem, column)
