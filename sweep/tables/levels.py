"""From cells to the levels of a category."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from sweep.arrays import Bools, Floats, Ints

from .column import Column
from .schema import MISSING_LEVEL
from .sheets import Sheet, folded

_LONGEST_CODE = 2  # In a level this short, such as a genotype, letter case may carry meaning.


def spellings(sheet: Sheet, column: Column, keeps_na: bool | None = None) -> tuple[Ints, list[str]]:
    """Each row's place among the column's labels. A missing value has a label too."""
    places, labels = column.labels
    keeps_na = _na_is_a_level(sheet, column) if keeps_na is None else keeps_na
    missing = sheet.missing_words - {"na"} if keeps_na else sheet.missing_words

    def tidied(label: str) -> str:
        if folded(label) in missing:
            return MISSING_LEVEL
        if label.lower() in ("true", "false"):
            return label.capitalize()
        return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(label.split()))

    return np.where(places < 0, len(labels), places), [*map(tidied, labels), MISSING_LEVEL]


def _na_is_a_level(sheet: Sheet, column: Column) -> bool:
    """NA is Namibia or North America among other such codes, or where a missing cell is empty."""
    if "na" in map(folded, sheet.dialect.missing or ()):
        return False
    others = (word for word in column.words[1] if word.lower() != "na")
    is_among_codes = any(re.fullmatch("[A-Z][A-Za-z]", word) and word != "No" for word in others)
    return is_among_codes or bool((column.is_empty & ~sheet.is_blank).any())


def distinct_labels(sheet: Sheet, column: Column) -> Ints:
    """A number for each row, which rows of one label share, or -1 if its label is missing."""
    places, labels = spellings(sheet, column)
    keys = [None if label == MISSING_LEVEL else label.casefold() for label in labels]
    return pd.factorize(np.array(keys, object))[0][places]


def learn_levels(sheet: Sheet, column: Column, rows: Bools, keep_case: bool) -> tuple[str, ...]:
    """The levels that these rows have, each under its commonest spelling."""
    places, labels = spellings(sheet, column)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, np.bincount(places[rows]).tolist(), strict=False):
        if count:
            counts[label if keep_case else folded(label)][label] += count
    for key, alike in counts.items():
        if len(alike) > 1 and len(key) <= _LONGEST_CODE and key not in ("no", "y", "n"):
            first, second = sorted(alike)[:2]
            problem = f"{second!r} differs from {first!r} only in letter case"
            row = int(np.argmax(places == labels.index(second)))
            sheet.refuse(row, f"{problem}; correct it, or keep both by `category`", column)
    return tuple(sorted((alike.most_common(1)[0][0] for alike in counts.values()), key=_in_order))


def level_codes(sheet: Sheet, column: Column, levels: tuple[str, ...]) -> Ints:
    """Each row's place among the levels, or -1 for one that they lack."""
    exactly = {level: code for code, level in enumerate(levels)}
    loosely = {folded(level): code for code, level in enumerate(levels)}
    places, labels = spellings(sheet, column, keeps_na="na" in loosely)
    return np.array([exactly.get(each, loosely.get(folded(each), -1)) for each in labels])[places]


def refuse_stray_marks(sheet: Sheet, column: Column, classes: tuple[str, ...]) -> None:
    """A "yes." among "yes" and "no" would be a third class, and change the kind of model."""
    known = {folded(label): label for label in classes}
    for code, label in enumerate(classes):
        if known.get(folded(label).rstrip(".,;:!"), label) != label:
            problem = "differs from another class only in punctuation; correct it, or keep both"
            is_stray = level_codes(sheet, column, classes) == code
            sheet.refuse_any(is_stray, f"{problem} by `category`", column)


def class_codes(sheet: Sheet, column: Column, classes: tuple[str, ...]) -> Floats:
    """Each row's place among the classes, with −1 for another label and NaN for none."""
    codes = level_codes(sheet, column, (*classes, MISSING_LEVEL))
    return np.where(codes == len(classes), np.nan, codes)


def _in_order(level: str) -> tuple[bool, float, str, str]:
    number = float(level) if re.fullmatch(r"-?\d+(\.\d+)?", level) else np.inf
    return level != MISSING_LEVEL, number, folded(level), level
