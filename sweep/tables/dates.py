"""From cells to dates, as days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from sweep.arrays import Floats

from .numbers import missing_words
from .sheets import Cells, Sheet, days, folded

_ISO = "ISO8601"
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d")
_SHORT_YEAR = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")
_SAMPLE = 1_000


def date_formats(cells: Cells, missing: tuple[str, ...] | None) -> list[str]:
    """The formats that read most of a column's text. Day-first and month-first may both do."""
    words = [word for word in cells.words[1] if folded(word) not in missing_words(missing)]
    formats = _guesses(words[0]) if words else []
    if formats and 2 * np.isnan(_days(words[:_SAMPLE], formats[0])).sum() >= len(words[:_SAMPLE]):
        formats = formats[1:]
    unread = [int(np.isnan(_days(words, each)).sum()) for each in formats]
    return [
        f for f, count in zip(formats, unread, strict=True) if count == min(unread) < len(words) / 2
    ]


def read_dates(
    sheet: Sheet, cells: Cells, missing: tuple[str, ...] | None, known: str = ""
) -> Floats:
    """A column's dates. If day-first and month-first both read it, a `known` format settles it."""
    places, words = cells.words
    formats = date_formats(cells, missing)
    formats = [known] if known in formats else formats or [_ISO]
    first, *others = (np.append(_days(words, each), np.nan)[places] for each in formats)
    is_word = np.array([folded(word) not in missing_words(missing) for word in (*words, "")])
    problems = {
        "is not a date like the others": is_word[places] & np.isnan(first),
        "may have its day or its month first; write dates as 2024-12-31": np.any(
            [(other != first) & ~np.isnan(first) for other in others], axis=0
        ),
    }
    for problem, is_bad in problems.items():
        for row in np.flatnonzero(is_bad)[:1].tolist():
            sheet.refuse(row, f"{words[places[row]][:40]!r} {problem}", cells)
    return first if cells.typed is None else np.where(np.isnan(cells.typed), first, cells.typed)


def _guesses(word: str) -> list[str]:
    if _YEAR_FIRST.match(word):
        return [_ISO]
    if short := _SHORT_YEAR.fullmatch(word):
        return [short[1].join(parts) for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns whenever a date has only the other order.
        guesses = [guess_datetime_format(word, dayfirst) for dayfirst in (True, False)]
    whole = [each for each in guesses if each and "%Y" in each and re.search("%[mbB]", each)]
    return list(dict.fromkeys(whole))


def _days(words: list[str], date_format: str) -> Floats:
    return days(pd.to_datetime(words, format=date_format, errors="coerce", utc=True))
