"""Finding the entries that should be active: those whose gradient passes their L1 penalty.

With θ the points' slopes over λ, an entry may stay 0 while |column·θ| <= its factor. That product
moves by at most the column's length times the distance that θ *travels*. So an entry that is far
from its bound need not be looked at again until θ has travelled far. The same holds of groups.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import helper, subroutine
from ..simd import WIDTH, broadcast, load, store, total, zeros
from .design import COLUMN, OUTPUT, Design, correlate
from .penalty import Penalty, is_grouped, sum_over_groups


class Waiting(NamedTuple):
    """The entries that are not active."""

    travelled: Floats  # (1,)
    theta: Floats  # (output, point), at the last look
    due: Floats  # (column, output): the travel at which to look again; ∞ for an active entry
    lengths: Floats  # (column)
    reach: Floats  # (column): its length, or that of all of its group's entries together
    found: Ints  # a list of entries
    gradient: Floats  # of the loss, for each of those
    pull: Floats  # the size of that gradient
    excess: Floats  # of the pull over the penalty, in tolerances

    @classmethod
    def empty(cls, columns: int, outputs: int, points: int) -> "Waiting":
        most = outputs * columns + 1
        kept = zeros(1), zeros(outputs, points), zeros(columns, outputs)
        by_column, found = (zeros(columns), zeros(columns)), np.zeros((2, most), np.uint64)
        return cls(*kept, *by_column, found, *np.zeros((3, most)))


@subroutine
def look(waiting: Waiting, design: Design, penalty: Penalty, slope: Floats, lam: float) -> int:
    """List the entries whose gradient passes their penalty, and return how many there are."""
    travelled, found = _travel(waiting, slope, lam), waiting.found
    count = _list_due(waiting.due, travelled, found)
    gradient, pull = waiting.gradient[:count], waiting.pull[:count]
    gradient[:] = 0.0
    correlate(design, found, count, slope, gradient, (np.int64(0), slope.shape[1]))  # type: ignore
    for a in range(count):
        pull[a] = abs(gradient[a])
    if is_grouped(penalty):
        for a in range(count):
            pull[a] *= pull[a]
        sum_over_groups(penalty.groups, found, count, pull)
        for a in range(count):
            pull[a] = math.sqrt(pull[a])
    passing = 0
    for a in range(count):
        j, k = found[COLUMN, a], found[OUTPUT, a]
        room = penalty.l1[j] - pull[a] / lam
        waiting.due[j, k] = travelled + room / waiting.reach[j]
        if room < 0:
            found[COLUMN, passing], found[OUTPUT, passing] = j, k
            gradient[passing], pull[passing] = gradient[a], pull[a]
            passing += 1
    return passing


@helper
def _list_due(due: Floats, travelled: float, found: Ints) -> int:
    """Each entry is written and then counted or not, since a branch would be hard to foresee."""
    count = np.uint64(0)
    if due.shape[1] == 1:
        for j in range(len(due)):
            found[COLUMN, count] = j
            count += np.uint64(due[j, 0] <= travelled)
    else:
        for j, k in np.ndindex(due.shape):
            found[COLUMN, count], found[OUTPUT, count] = j, k
            count += np.uint64(due[j, k] <= travelled)
    return len(found[COLUMN][:count])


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
