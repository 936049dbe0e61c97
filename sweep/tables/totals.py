"""Rows that add up other rows. Their numbers show it, and a label only settles a close call."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sweep.arrays import Floats

from .column import Column
from .sheets import Sheet

_MOST_COLUMNS = 20  # that are looked at, from y on
_CLOSE = 0.01  # A total may be off by this share, since its parts were rounded after adding.
_BEYOND_CHANCE = 1e-4
_MOST_BLOCKS, _LONGEST_BLOCK = 6, 10_000
_CLOSE_TO_THE_MEAN = 0.005  # standard deviations


def refuse_totals(sheet: Sheet, numbers: list[Floats], labels: list[Column]) -> None:
    """`numbers` has y first, and `labels` are the columns of text."""
    rows = np.flatnonzero(~sheet.is_blank)
    if len(rows) < 4 or sheet.accepts("totals"):
        return
    columns = [np.nan_to_num(values[rows]) for values in numbers[:_MOST_COLUMNS]]
    chances: defaultdict[tuple[str, int], float] = defaultdict(lambda: 1.0)
    for values in columns:
        for kind, row, chance in (*_grand_totals(values), *_subtotals(values)):
            chances[kind, row] *= min(chance * len(columns), 1.0)  # Any column might have matched.
    found = [
        row
        for (_, row), chance in chances.items()
        if chance < _BEYOND_CHANCE or (chance < 1 and _is_called_a_total(labels, rows[row]))
    ]
    found += [row for row in (0, len(rows) - 1) if _is_a_mean(columns, row, rows[row], labels)]
    for row in found[:1]:
        sheet.doubt("totals", int(rows[row]), "this looks like a row of totals; remove it")


def _is_called_a_total(labels: list[Column], row: int) -> bool:
    words = (column.text[int(row)].as_py() or "" for column in labels)
    return any(re.search(r"total\b", word, re.IGNORECASE) for word in words)


def _chance(total: float, parts: Floats) -> float:
    """About how likely a value is to come this close to the sum of some parts by accident.

    Coarse values match more often, and a sum far above every part seldom does.
    """
    miss = abs(total - parts.sum())
    if not total or miss > _CLOSE * abs(total) or np.count_nonzero(parts) < 2:
        return 1.0
    steps = np.diff(np.unique(np.r_[0.0, parts]))
    resolution = max(2 * miss, steps.min())
    height = max(abs(total) / abs(parts).max(), 1.0)
    return resolution / abs(total) / height**2


def _grand_totals(values: Floats) -> Iterator[tuple[str, int, float]]:
    """The total of all rows stands first or last, or has been sorted in among them."""
    for row in {0, len(values) - 1, int(abs(values).argmax())}:
        if abs(2 * values[row] - values.sum()) <= _CLOSE * abs(values[row]):
            yield "grand", row, _chance(values[row], np.delete(values, row))


def _subtotals(values: Floats) -> Iterator[tuple[str, int, float]]:
    """Blocks of rows follow each other from the top, each with its total below or above it."""
    for is_below in True, False:
        start, chance, totals = 0, 1.0, list[int]()
        while len(totals) < _MOST_BLOCKS and len(rest := values[start:][:_LONGEST_BLOCK]) > 1:
            sums = np.cumsum(rest[:-1] if is_below else rest[1:])
            candidates = rest[1:] if is_below else np.full(len(sums), rest[0])
            adds_up = (abs(sums - candidates) <= _CLOSE * abs(candidates)) & (candidates != 0)
            if not adds_up.any():
                break
            parts = int(adds_up.argmax()) + 1
            totals.append(start + parts if is_below else start)
            block = rest[:parts] if is_below else rest[1 : parts + 1]
            at_any_length = _chance(values[totals[-1]], block) * parts
            chance *= min(at_any_length, 1.0)
            start += parts + 1
        if totals:
            yield f"below: {is_below}", totals[0], chance


def _is_a_mean(columns: list[Floats], row: int, in_sheet: int, labels: list[Column]) -> bool:
    """A designed experiment has its centre there too, so the row must also be set apart."""

    def is_at_the_mean(values: Floats) -> bool:
        return abs(values[row] - values.mean()) < _CLOSE_TO_THE_MEAN * values.std()

    def sets_it_apart(column: Column) -> bool:
        places, _ = column.words
        return np.count_nonzero(places == places[in_sheet]) == 1

    return (
        len(columns) > 1 and all(map(is_at_the_mean, columns)) and any(map(sets_it_apart, labels))
    )
