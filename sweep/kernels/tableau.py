"""One straight segment of the lasso's path, and the step to the next one.

With t = λ/2, each active weight and each inactive column's correlation with the residual is
`start + t * slope` along a segment. As t falls, the segment ends at the first *kink*: a weight
reaches 0 and its column leaves, or a correlation reaches ±t·penalty and its column enters.

The *tableau* is the Gram matrix of some columns, swept on those that are active. It holds minus
their inverse Gram matrix, the other columns' regressions on them, and the Gram matrix of what
those regressions leave. A kink changes it by a *term* of rank one, and needs only one of its rows.
So the terms wait, and `flush` applies many in one matrix product.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats

from .jit import helper, subroutine
from .products import add_product, set_scaled
from .simd import (
    WIDTH,
    Vector,
    broadcast,
    counting_from,
    if_less,
    largest,
    least,
    load,
    magnitude,
    row_length,
    store,
    zeros,
)

TOLERANCE = 1e-9
"""The largest violation of the optimality conditions that passes, as a fraction of λ."""

SMALLEST_PIVOT = 1e-10
"""A column with less of its square outside the active span depends on it."""

_BAND = 128  # rows

# The rows of `Tableau.lines`. The first four are all that a kink changes for good.
START, SLOPE = 0, 1
PULL = 2  # sign times penalty where active, else 0
ACTIVE = 3  # 1 or 0
BOUND = 4  # the penalty, or ∞ for a column that may not enter
IS_CURRENT = 5  # 0 once a term has taken the place of its row and column in `swept`
PENALTY = 6
SLACK = 7  # the tolerance, over t
LENGTH = 8  # of the column


class Tableau(NamedTuple):
    """Each column has a *place*. Of the first `width` places, those that have none hold zeros."""

    lines: Floats  # (what, place)
    swept: Floats  # (place, place), as of the last flush
    terms: Floats  # (term, place): the tableau is `swept` less Σ pivot·term·termᵀ
    pivots: Floats
    shares: Floats  # scratch, by term
    scaled: Floats  # scratch, by term and place

    @classmethod
    def empty(cls, places: int, most_terms: int) -> "Tableau":
        places = row_length(places)
        lines, (terms, scaled) = zeros(LENGTH + 1, places), zeros(2, most_terms, places)
        pivots, shares = zeros(2, most_terms)
        return cls(lines, zeros(places, places), terms, pivots, shares, scaled)


def slack(penalty: Floats) -> Floats:
    """Each column's tolerance, over t. A free column has that of the least penalty."""
    return TOLERANCE * np.maximum(penalty, penalty.min(where=penalty > 0, initial=penalty.max()))


@helper
def reset(lines: Floats, width: int) -> None:
    """Make ready for kinks, after a flush or after the waiting terms have been given up."""
    for j in range(0, width, WIDTH):
        store(broadcast(1.0), lines, IS_CURRENT, j)
    allow_all(lines, width)


@helper
def allow_all(lines: Floats, width: int) -> None:
    """Let every penalized column enter once it reaches its bound."""
    for j in range(0, width, WIDTH):
        penalty = load(lines, PENALTY, j)
        store(if_less(0.0, penalty, penalty, np.inf), lines, BOUND, j)


@helper
def next_kink(lines: Floats, width: int, t: float) -> tuple[float, int]:
    """The highest kink up to `t`, and its place. 0 means none."""
    highest, which = broadcast(0.0), broadcast(0.0)
    for j in range(0, width, WIDTH):
        start, slope = load(lines, START, j), load(lines, SLOPE, j)
        pull, bound = load(lines, PULL, j), load(lines, BOUND, j)
        # A column is past its limit by `overshoot` at t = 0, and by `rate` less for each unit of t.
        outward = if_less(start, 0.0, 0.0 - slope, slope)
        past_bound = if_less(bound, np.inf, magnitude(start), 0.0)
        overshoot = if_less(0.0, magnitude(pull), 0.0 - pull * start, past_bound)
        rate = if_less(0.0, magnitude(pull), pull * slope, bound - outward)
        kink = if_less(0.0, overshoot, if_less(0.0, rate, overshoot / rate, t), 0.0)
        which = if_less(highest, kink, counting_from(j), which)
        highest = if_less(highest, kink, kink, highest)
    kink = largest(highest)
    return min(kink, t), int(least(if_less(highest, kink, np.inf, which)))


@helper
def toggle(tableau: Tableau, width: int, waiting: int, k: int, t: float) -> float:
    """Sweep place `k` in or out at `t`, as one more term after those that are `waiting`.

    Returns by how much the rss of least squares on the active columns falls. That is NaN, and
    nothing has changed, if the column nearly depends on those.
    """
    lines, terms = tableau.lines, tableau.terms
    pivot, enters = _take_shares(tableau, waiting, k), lines[ACTIVE, k] == 0.0
    if enters and not pivot > SMALLEST_PIVOT * lines[LENGTH, k] ** 2:
        for a in range(waiting):
            terms[a, k] = tableau.shares[a] / tableau.pivots[a]
        return np.nan
    pull = np.copysign(lines[PENALTY, k], lines[START, k]) if enters else 0.0
    old_pull, turn = lines[PULL, k], lines[SLOPE, k] - pull
    shift = -t * turn if lines[PENALTY, k] else lines[START, k]  # keeps the path unbroken at t
    inverse, is_current = 1.0 / pivot, lines[IS_CURRENT, k]
    # Place k is set by whole vectors, since one that is loaded after a lone store must wait for it.
    for j in range(0, width, WIDTH):
        away = magnitude(counting_from(j) - k)
        row = is_current * load(lines, IS_CURRENT, j) * load(tableau.swept, k, j)
        row -= _sum_of_terms(tableau, waiting, j)
        part = inverse * if_less(away, 0.5, -1.0 if enters else 1.0, row)
        store(part, terms, waiting, j)
        store(if_less(away, 0.5, old_pull, load(lines, SLOPE, j)) - turn * part, lines, SLOPE, j)
        store(if_less(away, 0.5, 0.0, load(lines, START, j)) - shift * part, lines, START, j)
        store(if_less(away, 0.5, pull, load(lines, PULL, j)), lines, PULL, j)
        store(if_less(away, 0.5, 1.0 * enters, load(lines, ACTIVE, j)), lines, ACTIVE, j)
        store(if_less(away, 0.5, 0.0, load(lines, IS_CURRENT, j)), lines, IS_CURRENT, j)
    tableau.pivots[waiting] = pivot
    return shift * shift * inverse


@helper
def _take_shares(tableau: Tableau, waiting: int, k: int) -> float:
    """Take place k out of the terms, and note each one's share in row k. Returns its pivot."""
    terms, at, j = tableau.terms, np.uint64(k), k - k % WIDTH
    pivot = tableau.lines[IS_CURRENT, at] * tableau.swept[at, at]
    away = magnitude(counting_from(j) - k)
    for a in range(np.uint64(waiting)):
        share = tableau.shares[a] = tableau.pivots[a] * terms[a, at]
        pivot -= share * terms[a, at]
        store(if_less(away, 0.5, 0.0, load(terms, a, j)), terms, a, j)
    return pivot


@helper
def _sum_of_terms(tableau: Tableau, waiting: int, j: int) -> Vector:
    """Σ share·term, from place j on. Two sums do not wait for each other."""
    terms, shares = tableau.terms, tableau.shares
    even, odd = broadcast(0.0), if_less(0.0, waiting % 2, shares[0] * load(terms, 0, j), 0.0)
    for a in range(waiting % 2, waiting, 2):
        even += shares[np.uint64(a)] * load(terms, a, j)
        odd += shares[np.uint64(a + 1)] * load(terms, a + 1, j)
    return even + odd


@subroutine
def flush(tableau: Tableau, width: int, waiting: int) -> None:
    """Apply the terms that are waiting."""
    swept = tableau.swept
    for k in range(width):
        if tableau.lines[IS_CURRENT, k] == 0.0:
            for j in range(width):
                swept[k, j] = swept[j, k] = 0.0
    terms, scaled = tableau.terms[:waiting], tableau.scaled
    for a in range(waiting):
        set_scaled(tableau.pivots[a], terms[a], scaled[a][:width])
    # The tableau is symmetric, so each band of rows is computed only as far as its diagonal.
    for top in range(0, width, _BAND):
        bottom = min(top + _BAND, width)
        add_product(-1.0, scaled.T[top:bottom], terms, swept[top:], bottom)
        for j in range(np.uint64(top)):
            for i in range(np.uint64(top), np.uint64(bottom)):
                swept[j, i] = swept[i, j]


@subroutine
def fit_freely(tableau: Tableau, width: int, k: int) -> float:
    """`toggle` for a free column, before the path begins. It leaves no term waiting."""
    reset(tableau.lines, width)
    gain = toggle(tableau, width, 0, k, 0.0)
    flush(tableau, width, 1)
    return gain
