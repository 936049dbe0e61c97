"""Finding the entries that should be active: those whose gradient passes their L1 penalty.

With θ the points' slopes over λ, an entry may stay 0 while |column·θ| <= its factor. That product
moves by at most the column's length times the distance that θ *travels*. So an entry that is far
from its bound need not be looked at again until θ has travelled far.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import ZERO, helper, subroutine
from ..simd import WIDTH, broadcast, load, store, total, zeros
from .design import COLUMN, OUTPUT, Design, correlate


class Waiting(NamedTuple):
    """The entries that are not active."""

    travelled: Floats  # (1,)
    theta: Floats  # (output, point), at the last look
    due: Floats  # (output, column): the travel at which to look again; ∞ for an active entry
    lengths: Floats  # (column)
    found: Ints  # a list of entries
    gradient: Floats  # of the loss, for each of those
    excess: Floats  # of the gradient over the penalty, in tolerances

    @classmethod
    def empty(cls, columns: int, outputs: int, points: int) -> "Waiting":
        most = outputs * columns + 1
        state = zeros(1), zeros(outputs, points), zeros(outputs, columns), zeros(columns)
        return cls(*state, np.zeros((2, most), np.uint64), *np.zeros((2, most)))


@subroutine
def look(waiting: Waiting, design: Design, slope: Floats, lam: float, l1: Floats) -> int:
    """List the entries whose gradient passes their penalty, and return how many there are."""
    travelled, found, count = _travel(waiting, slope, lam), waiting.found, np.uint64(0)
    for k in range(len(waiting.due)):
        due = waiting.due[k]
        for j in range(len(due)):
            found[COLUMN, count], found[OUTPUT, count] = j, k
            count += np.uint64(due[j] <= travelled)
    waiting.gradient[:count] = 0.0
    correlate(
        design,
        found,
        len(waiting.gradient[:count]),
        slope,
        waiting.gradient,
        (ZERO, slope.shape[1]),
    )
    passing = 0
    for a in range(count):
        j, k, gradient = found[COLUMN, a], found[OUTPUT, a], waiting.gradient[a]
        room = l1[j] - abs(gradient) / lam
        waiting.due[k, j] = travelled + room / waiting.lengths[j]
        if room < 0:
            found[COLUMN, passing], found[OUTPUT, passing] = j, k
            waiting.gradient[passing] = gradient
            passing += 1
    return passing


@helper
def _travel(waiting: Waiting, slope: Floats, lam: float) -> float:
    """Move θ to these slopes, and return how far the output that moves most has come in all."""
    furthest = 0.0
    for k in range(len(slope)):
        squares = broadcast(0.0)
        for i in range(0, slope.shape[1], WIDTH):
            theta = load(slope, k, i) * (1 / lam)
            squares += (theta - load(waiting.theta, k, i)) * (theta - load(waiting.theta, k, i))
            store(theta, waiting.theta, k, i)
        furthest = max(furthest, total(squares))
    # The margin outweighs the rounding of the sum, after however long a way.
    waiting.travelled[0] = min((waiting.travelled[0] + math.sqrt(furthest)) * (1 + 1e-15), 1e300)
    return waiting.travelled[0]


@helper
def least_excess(excess: Floats, most: int) -> float:
    """An excess above 1 that about `most` entries pass. More may, if they are nearly tied."""
    threshold, top = 1.0, 1.0
    for each in excess:
        top = max(top, each)
    for _ in range(8):
        passing = 0
        for each in excess:
            passing += each > threshold
        if passing <= most:
            break
        threshold += (top - threshold) / 3
    return threshold
