"""From cells to the levels of a category."""

import re
from collections import Counter, defaultdict

import numpy as np

from sweep.arrays import Bools, Ints

from .numbers import missing_words
from .schema import MISSING_LEVEL
from .sheets import Cells, Sheet, folded

_LONGEST_CODE = 2  # In a level this short, such as a genotype, letter case may carry meaning.


def spellings(cells: Cells, missing: tuple[str, ...] | None) -> tuple[Ints, list[str]]:
    """Each row's place among the column's labels. A missing value has a label too."""
    places, labels = cells.labels

    def tidied(label: str) -> str:
        if folded(label) in missing_words(missing):
            return MISSING_LEVEL
        if label.lower() in ("true", "false"):
            return label.capitalize()
        return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(label.split()))

    return np.where(places < 0, len(labels), places), [*map(tidied, labels), MISSING_LEVEL]


def learn_levels(
    sheet: Sheet, cells: Cells, rows: Bools, missing: tuple[str, ...] | None, keep_case: bool
) -> tuple[str, ...]:
    """The levels that these rows have, each under its commonest spelling."""
    places, labels = spellings(cells, missing)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, np.bincount(places[rows]).tolist(), strict=False):
        if count:
            counts[label if keep_case else folded(label)][label] += count
    for key, alike in counts.items():
        if len(alike) > 1 and len(key) <= _LONGEST_CODE and key not in ("no", "y", "n"):
            first, second = sorted(alike)[:2]
            problem = f"{second!r} differs from {first!r} only in letter case"
            row = int(np.argmax(places == labels.index(second)))
            sheet.refuse(row, f"{problem}; correct it, or keep both by `category`", cells)
    return tuple(sorted((alike.most_common(1)[0][0] for alike in counts.values()), key=_in_order))


def level_codes(cells: Cells, levels: tuple[str, ...], missing: tuple[str, ...] | None) -> Ints:
    """Each row's place among the levels, or -1 for one that they lack."""
    places, labels = spellings(cells, missing)
    exactly = {level: code for code, level in enumerate(levels)}
    loosely = {folded(level): code for code, level in enumerate(levels)}
    return np.array([exactly.get(each, loosely.get(folded(each), -1)) for each in labels])[places]


def _in_order(level: str) -> tuple[bool, float, str, str]:
    number = float(level) if re.fullmatch(r"-?\d+(\.\d+)?", level) else np.inf
    return level != MISSING_LEVEL, number, folded(level), level
