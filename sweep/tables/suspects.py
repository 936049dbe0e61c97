"""Numbers that are not measurements: rows of totals, and codes for a missing value."""

import re

import numpy as np

from sweep.arrays import Floats

from .sheets import Cells, Sheet

_TOTAL = r"((grand|sub)[ -]?)?(totals?|sum|mean|average)"
_IS_TOTAL = re.compile(rf"{_TOTAL}:?", re.IGNORECASE)
_HAS_TOTAL = re.compile(rf"\b{_TOTAL}\b", re.IGNORECASE)
_NINES = [99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 9999999]
_CODES = np.array([*_NINES, *(-nines for nines in _NINES), -32768])
_FEWEST_OTHERS = 5
_FAR = 5  # times the range of the other values


def refuse_totals(sheet: Sheet, y: Floats, labels: list[Cells], inputs: list[Floats]) -> None:
    """Refuse rows that add up other rows. `labels` are the columns that could call them so."""
    problem = "this looks like a row of totals; remove it"
    rows = np.flatnonzero(~sheet.is_blank)
    for cells in labels:
        places, words = cells.words
        marked = np.flatnonzero(
            np.isin(places, [i for i, w in enumerate(words) if _HAS_TOTAL.search(w)])
        )
        is_a_last_line = marked.tolist() == [rows[-1]] and _IS_TOTAL.fullmatch(
            words[places[rows[-1]]]
        )
        if is_a_last_line or (len(marked) and _mostly_add_up(y, marked)):
            sheet.refuse(int(marked[0]), problem)
    has_no_label = any(cells.is_empty[rows[-1]] for cells in labels) or len(inputs) > 1
    sums = (_is_close(each[rows[-1]], np.nansum(each[rows[:-1]])) for each in (y, *inputs))
    if len(rows) > _FEWEST_OTHERS and has_no_label and all(sums):
        sheet.refuse(int(rows[-1]), problem)


def _mostly_add_up(y: Floats, marked: np.ndarray) -> bool:
    """Whether most marked rows hold the sum or the mean of the rows next to them, or of all."""
    runs = [run[1:] if i else run for i, run in enumerate(np.split(y, marked))]
    runs = [run[~np.isnan(run)] for run in runs]
    everything = np.concatenate(runs)

    def adds_up(i: int) -> bool:
        parts = (part for part in (runs[i], runs[i + 1], everything) if len(part) > 1)
        return any(
            _is_close(y[marked[i]], each) for part in parts for each in (part.sum(), part.mean())
        )

    return 2 * sum(map(adds_up, range(len(marked)))) > len(marked)


def _is_close(written: float, total: float) -> bool:
    return bool(total) and abs(written - total) <= 1e-4 * abs(total)


def refuse_codes(sheet: Sheet, cells: Cells, values: Floats) -> None:
    """Refuse a value such as -999 that lies far from all the others."""
    known = values[~np.isnan(values)]
    if len(known) <= _FEWEST_OTHERS:
        return
    for code in {known.min(), known.max()}.intersection(_CODES.tolist()):
        others = known[~np.isin(known, _CODES)]
        if len(others) < _FEWEST_OTHERS:
            return
        is_the_only_negative = code < 0 <= others.min()
        if is_the_only_negative or 0 < _FAR * np.ptp(others) < abs(others - code).min():
            sheet.refuse(
                int(np.argmax(values == code)),
                f"{code:g} looks like a code for a missing value; set `missing` to {code:g} "
                "if it is, or to NA if it is a real value",
                cells,
            )
