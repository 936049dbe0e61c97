"""The entries that are free to move. The others are 0.

An entry under an L1 penalty keeps its sign while it is active, so there the objective is smooth.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import helper, subroutine
from ..simd import padded, zeros

ORDERS = 8
"""The path is foreseen from its fits at up to this many λ."""

# The rows of `Active.table`. All hold 0 past the last entry.
W = 0
SIGN = 1  # or its part of its group's direction; 0 if the entry has no L1 penalty
L1, L2 = 2, 3  # its penalty factors
LENGTH = 4  # of its column
GRADIENT = 5  # of the loss, plus that of the penalty
SCALE = 6  # one over the Hessian's diagonal
SIZE = 7  # as `penalty` defines it
DIFFERENCES = 8  # and the rows after it: the divided differences of W along the path


class Active(NamedTuple):
    size: Ints  # (1,)
    entries: Ints  # as `design` lists them
    table: Floats  # (what, entry)

    @classmethod
    def empty(cls, most: int) -> "Active":
        table = zeros(DIFFERENCES + ORDERS, padded(most + 1))
        return cls(np.zeros(1, np.int64), np.zeros((2, most + 1), np.uint64), table)


@helper
def append(active: Active, column: int, output: int, l1: float, l2: float, length: float) -> int:
    """Add an entry whose weight is 0, and return its place."""
    a = active.size[0]
    active.entries[0, a], active.entries[1, a] = column, output
    active.table[L1, a], active.table[L2, a], active.table[LENGTH, a] = l1, l2, length
    active.size[0] = a + 1
    return a


@subroutine
def remove(active: Active, place: int) -> None:
    """Take out an entry, and keep the order of the others."""
    for row in range(len(active.entries)):
        _close_up(active.entries[row][place : active.size[0] + 1])
    for row in range(len(active.table)):
        _close_up(active.table[row][place : active.size[0] + 1])
    active.size[0] -= 1


@helper
def _close_up(row: Floats) -> None:
    later = row[1:]
    for a in range(len(later)):
        row[a] = later[a]
