"""The penalty: λ·Σ l1·(a size) + l2·w².

A *size* is |w| of one entry, or the Euclidean length of a group's weights. Under a *taper*, as in
MCP and SCAD, the L1 part's slope falls from its full value to 0 as the size grows.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import helper, subroutine
from ..simd import WIDTH, broadcast, larger, load, magnitude, smaller, store, total
from .active import GRADIENT, L1, L2, SIGN, SIZE, Active, W
from .design import COLUMN


class Taper(NamedTuple):
    """The slope falls between these two sizes, which count in units of l1·λ/(scale·N).

    N is the sum of the points' weights. With a scale of 0, the slope never falls.
    """

    start: float = 0.0
    end: float = 1.0
    scale: float = 0.0


class Penalty(NamedTuple):
    l1: Floats  # (column): the same throughout a group
    l2: Floats
    groups: Ints = np.empty(0, np.int64)  # (column): rising; empty if each entry stands alone
    taper: Taper = Taper()


@helper
def is_grouped(penalty: Penalty) -> bool:
    return len(penalty.groups) > 0


@helper
def group_end(groups: Ints, entries: Ints, start: int, count: int) -> int:
    """Where the group ends that starts at this place in a list. A group's entries lie together."""
    end = start + 1
    if len(groups):
        while end < count and groups[entries[COLUMN, end]] == groups[entries[COLUMN, start]]:
            end += 1
    return end


@subroutine
def sum_over_groups(groups: Ints, entries: Ints, count: int, values: Floats) -> None:
    """Replace each listed entry's value by the sum of its group's."""
    start = 0
    while start < count:
        end, whole = group_end(groups, entries, start, count), 0.0
        for a in range(start, end):
            whole += values[a]
        values[start:end] = whole
        start = end


@helper
def along_signs(penalty: Penalty, active: Active, vector: Floats, out: Floats) -> None:
    """How fast each entry's size grows, as the weights move along a vector."""
    for a in range(0, active.size[0], WIDTH):
        store(load(active.table, SIGN, a) * load(vector, a), out, a)
    if is_grouped(penalty):
        sum_over_groups(penalty.groups, active.entries, active.size[0], out)


@helper
def set_sizes(penalty: Penalty, active: Active) -> None:
    """Bring the sizes up to date with the weights, and the directions of groups that are not 0."""
    table, count = active.table, active.size[0]
    for a in range(0, count, WIDTH):
        store(magnitude(load(table, W, a)), table, SIZE, a)
    if not is_grouped(penalty):
        return
    for a in range(count):
        table[SIZE, a] *= table[SIZE, a]
    sum_over_groups(penalty.groups, active.entries, count, table[SIZE])
    for a in range(count):
        table[SIZE, a] = math.sqrt(table[SIZE, a])
        if table[L1, a] > 0 and table[SIZE, a] > 0:
            table[SIGN, a] = table[W, a] / table[SIZE, a]


@helper
def add_gradient(taper: Taper, active: Active, lam: float, points: float) -> None:
    """Add the penalty's gradient to that of the loss."""
    table, per_size, steepness = (
        active.table,
        taper.scale * points / lam,
        1 / (taper.end - taper.start),
    )
    for a in range(0, active.size[0], WIDTH):
        l1 = load(table, L1, a)
        falling = (taper.end * l1 - per_size * load(table, SIZE, a)) * steepness
        pull = smaller(larger(falling, 0.0), l1) * load(table, SIGN, a)
        pull += 2.0 * load(table, L2, a) * load(table, W, a)
        store(load(table, GRADIENT, a) + lam * pull, table, GRADIENT, a)


@helper
def omega(taper: Taper, active: Active, lam: float, points: float) -> float:
    """Ω: each size, less what the taper takes from it."""
    table, sums, per_size = active.table, broadcast(0.0), taper.scale * points / lam
    for a in range(0, active.size[0], WIDTH):
        w, l1 = load(table, W, a), load(table, L1, a)
        size = w * load(table, SIGN, a)
        if per_size > 0:
            size = smaller(size, taper.end * l1 / per_size)
            past = larger(size - taper.start * l1 / per_size, 0.0)
            sums -= past * past * (per_size / 2 / (taper.end - taper.start))
        sums += size * l1 + w * w * load(table, L2, a)
    return total(sums)


@helper
def stiffness(penalty: Penalty, active: Active, a: int) -> float:
    """The curvature of Ω across the direction of an entry's group. Along it there is none."""
    size = active.table[SIZE, a]
    return active.table[L1, a] / size if is_grouped(penalty) and size > 0 else 0.0
