"""From cells to dates, as days since 1970."""

import re
import warnings
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import numpy as np
from pandas.tseries.api import guess_datetime_format

from sweep.arrays import Floats

from .column import DAY, Column, days
from .numbers import clock_seconds
from .schema import Field
from .sheets import Sheet, folded

_ISO = "ISO8601"
_DATE_AND_TIME = re.compile(r"(.+?)(?:,?[ T]\s*(\d\d?:\d\d.*))?", re.DOTALL)
_SHORT_YEAR = re.compile(r"(\d\d?([-/. ])(?:\d\d?|[^\W\d]{3})\2)(\d\d)")
_SAMPLE = 1_000
_CLEAR_GAP = 20  # Two-digit years are placed in the century that ends in a gap this long.


def date_formats(sheet: Sheet, column: Column, known: str = "") -> list[str]:
    """The formats that read most of a column's text. Day-first and month-first may both do."""
    words = _words(sheet, column)
    given = [each for each in (sheet.dialect.date_format, known) if each]
    given += [each.partition(" %H")[0] for each in given]  # A time of day is read apart.
    guessed = [each for word in words[:2] for each in _guesses(word)]

    def unread(some: list[str], date_format: str) -> int:
        return sum(_moment(word, date_format) is None for word in some)

    formats = dict.fromkeys([*given, *guessed])
    likely = [f for f in formats if 2 * unread(words[:_SAMPLE], f) < len(words[:_SAMPLE])]
    if len(likely) < 2:
        return likely
    counts = {each: unread(words, each) for each in likely}
    best = [each for each in likely if counts[each] == min(counts.values())]
    return best[:1] if best[0] in given else best


def date_field(sheet: Sheet, column: Column, field: Field) -> Field:
    """The field with the format of its dates, if one reads them best, and their century."""
    formats = date_formats(sheet, column)
    if len(formats) != 1:
        return field
    first_year = _first_year(sheet, column, formats[0]) if "%y" in formats[0] else None
    return replace(field, date_format=formats[0], first_year=first_year or field.first_year)


def read_dates(sheet: Sheet, column: Column, field: Field) -> Floats:
    """A column's dates. If day-first and month-first both read it, the field settles which."""
    places, words = column.words
    formats = date_formats(sheet, column, field.date_format) or [_ISO]
    first, *others = (
        np.array([*(_days(word, each, field.first_year) for word in words), np.nan])[places]
        for each in formats
    )
    is_missing = [folded(label) in sheet.missing_words for label in (*column.labels[1], "")]
    is_known = ~np.array(is_missing)[column.labels[0]]
    values = np.where(is_known, column.with_typed(first), np.nan)
    problem = "is not a date like the others; correct it, or name it in `missing`"
    sheet.refuse_any(is_known & np.isnan(values), problem, column)
    for other in others:
        problem = "may have its day or its month first; say which by `date_format`, as in %d/%m/%Y"
        sheet.refuse_any(is_known & (abs(other - first) > 0), problem, column)
    if "%y" in formats[0] and not _first_year(sheet, column, formats[0]):
        problem = (
            f"years of two digits may lie in two centuries; they are read from {field.first_year}"
        )
        sheet.doubt("years", int(is_known.argmax()), problem, column)
    return values


def _words(sheet: Sheet, column: Column) -> list[str]:
    return [word for word in column.words[1] if folded(word) not in sheet.missing_words]


def _first_year(sheet: Sheet, column: Column, date_format: str) -> int | None:
    """The start of the hundred years that hold two-digit years closest together, if it is clear."""
    moments = filter(None, (_moment(word, date_format) for word in _words(sheet, column)))
    years = np.unique([moment.year for moment, _ in moments])  # These run from 1969 to 2068.
    gaps = np.diff(years, append=years[0] + 100)
    latest, gap = int(years[gaps.argmax()]), int(gaps.max())
    return latest + gap // 2 - 99 if gap >= _CLEAR_GAP else None


def _guesses(word: str) -> list[str]:
    """The formats that a word's date may have."""
    if re.match(r"\d{4}-\d\d-\d\d", word):
        return [_ISO]
    date, _ = _parted(word)
    short = _SHORT_YEAR.fullmatch(date)
    date = f"{short[1]}20{short[3]}" if short else date
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns whenever a date has only the other order.
        orders = [False] if re.match(r"\d{4}", date) else [True, False]
        guesses = [guess_datetime_format(date, dayfirst) for dayfirst in orders]
    whole = [each for each in guesses if each and "%Y" in each and re.search("%[mbB]", each)]
    return [each.replace("%Y", "%y") if short else each for each in whole]


def _parted(word: str) -> tuple[str, str | None]:
    found = _DATE_AND_TIME.fullmatch(word)
    assert found
    return found[1], found[2]


def _moment(word: str, date_format: str) -> tuple[datetime, float] | None:
    """A word as a date, and the seconds of any time of day after it."""
    if (date_format == _ISO or "%M" in date_format) and (whole := _parsed(word, date_format)):
        return whole, 0.0
    date, clock = _parted(word)
    day, seconds = _parsed(date, date_format), clock_seconds(clock) if clock else 0.0
    return (day, seconds) if day and seconds <= DAY else None


@lru_cache(maxsize=2**16)
def _parsed(text: str, date_format: str) -> datetime | None:
    try:
        if date_format == _ISO:
            return datetime.fromisoformat(text) if "-" in text else None
        return datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return None


def _days(word: str, date_format: str, first_year: int) -> float:
    if not (found := _moment(word, date_format)):
        return np.nan
    moment, seconds = found
    if "%y" in date_format:
        year = first_year + (moment.year - first_year) % 100
        moment = moment.replace(year=year) if year % 100 else moment  # 1900 had no leap day.
    return days(moment) + seconds / DAY
