"""One straight segment of the lasso's path on a wide design, and the step to the next one.

With t = λ/2, the active weights, the residual and each correlation are `start + t * slope` along a
segment. Only the inverse Gram matrix of the k <= N active columns is kept, and only the
correlations of a few *watched* columns, so nothing here grows with p.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import subroutine
from .products import add_scaled, clear, copy_unpadded, dot, dot_rows, set_scaled, subtract_rows
from .simd import WIDTH, load, padded, store, zeros

_SMALLEST_PIVOT = 1e-10  # A column with less of its square outside the active span depends on it.


class Segment(NamedTuple):
    """The active columns. Their weights, pulls and inverse are 0 after the first k."""

    column: Ints
    bound: Floats  # always ∞, since none of them can enter
    z: Floats  # (active, point)
    inverse: Floats  # of their Gram matrix
    start: Floats  # of the weights: least squares on the active columns
    slope: Floats
    pull: Floats  # sign times penalty
    residual_start: Floats
    residual_slope: Floats
    products: Floats  # scratch, by active column
    factors: Floats  # scratch, by active column
    remainder: Floats  # scratch, by point

    @classmethod
    def empty(cls, points: int) -> "Segment":
        size = padded(points)
        column, bound = np.zeros(size, np.int64), np.full(size, np.inf)
        return cls(column, bound, *zeros(2, size, size), *zeros(8, size))


class Watched(NamedTuple):
    """The inactive columns that may enter."""

    column: Ints
    z: Floats  # (watched, point)
    start: Floats  # of the correlations
    slope: Floats
    pull: Floats  # always 0, since none of them is active
    bound: Floats  # the penalty, or ∞ at a place that is not in use
    products: Floats  # scratch

    @classmethod
    def empty(cls, points: int, most: int) -> "Watched":
        size = padded(most)
        return cls(np.zeros(size, np.int64), zeros(size, padded(points)), *zeros(5, size))


@subroutine
def watch(segment: Segment, watched: Watched, count: int, design: Floats, penalty: Floats) -> None:
    """Start to follow the first `count` of `watched.column`."""
    for a in range(len(watched.bound)):
        watched.bound[a] = np.inf
    for a in range(count):
        copy_unpadded(design[watched.column[a]], watched.z[a])
        watched.bound[a] = penalty[watched.column[a]]
    for residual, out in (
        (segment.residual_start, watched.start),
        (segment.residual_slope, watched.slope),
    ):
        clear(out)
        dot_rows(watched.z, count, len(residual), residual, out)


@subroutine
def enter(segment: Segment, k: int, watched: Watched, count: int, place: int) -> bool:
    """Make a watched column active, unless it nearly depends on those that are."""
    z, factors, remainder = watched.z[place], segment.factors, segment.remainder
    pull = np.copysign(watched.bound[place], watched.start[place])
    watched.bound[place] = np.inf
    # Split the column into a combination of the active ones, and a remainder orthogonal to them.
    dot_rows(segment.z, k, len(z), z, segment.products)
    clear(factors)
    dot_rows(segment.inverse, k, k, segment.products, factors)
    set_scaled(1.0, z, remainder)
    subtract_rows(segment.z, k, factors, remainder)
    pivot = dot(remainder, remainder)
    if not pivot > _SMALLEST_PIVOT * dot(z, z):
        return False
    segment.column[k], segment.pull[k], factors[k] = watched.column[place], pull, -1.0
    set_scaled(1.0, z, segment.z[k])
    start, slope = watched.start[place] / pivot, (watched.slope[place] - pull) / pivot
    _move_to_next(segment, k + 1, watched, count, start, slope, 1.0 / pivot)
    return True


@subroutine
def leave(segment: Segment, k: int, watched: Watched, count: int, place: int) -> None:
    """Make an active column the last of `count` watched ones. The last active fills its place."""
    inverse, last, new = segment.inverse, k - 1, count - 1
    pivot, pull = 1.0 / inverse[place, place], segment.pull[place]
    watched.column[new], watched.bound[new] = segment.column[place], abs(pull)
    watched.start[new], watched.slope[new] = 0.0, pull
    set_scaled(1.0, segment.z[place], watched.z[new])
    set_scaled(pivot, inverse[place], segment.factors)
    clear(segment.remainder)
    subtract_rows(segment.z, k, segment.factors, segment.remainder)
    _move_to_next(
        segment, k, watched, count, segment.start[place], segment.slope[place], -1.0 / pivot
    )
    segment.column[place] = segment.column[last]
    set_scaled(1.0, segment.z[last], segment.z[place])
    set_scaled(1.0, inverse[last], inverse[place])
    clear(inverse[last])
    for a in range(last):
        inverse[a, place] = inverse[a, last]
        inverse[a, last] = 0.0
    for values in (segment.start, segment.slope, segment.pull):
        values[place] = values[last]
        values[last] = 0.0


@subroutine
def _move_to_next(
    segment: Segment, k: int, watched: Watched, count: int, start: float, slope: float, scale: float
) -> None:
    """Update the weights, residual, correlations and inverse for a column that enters or leaves.

    The caller has set two directions. `factors` is a combination of the k active columns, and
    `remainder` is minus that combination as a vector of points. It is orthogonal to every active
    column but the one that changes, so a move along it keeps the others optimal.

    The move is `start + t * slope` times those directions, so it is made once for the starts and
    once for the slopes. The inverse changes by a matrix of rank one, scale·factors·factorsᵀ.
    """
    factors, remainder, inverse = segment.factors, segment.remainder, segment.inverse
    dot_rows(watched.z, count, len(remainder), remainder, watched.products)
    for step, weights, residual, correlations in (
        (start, segment.start, segment.residual_start, watched.start),
        (slope, segment.slope, segment.residual_slope, watched.slope),
    ):
        add_scaled(-step, factors, k, weights)
        add_scaled(-step, remainder, len(remainder), residual)
        add_scaled(-step, watched.products, count, correlations)
    for a in range(0, k, 2):  # Two rows share each load.
        first, second = scale * factors[a], scale * factors[a + 1]
        for b in range(0, k, WIDTH):
            part = load(factors, b)
            store(load(inverse, a, b) + first * part, inverse, a, b)
            store(load(inverse, a + 1, b) + second * part, inverse, a + 1, b)


@subroutine
def mismatch(
    segment: Segment, k: int, y: Floats, of_start: float, of_slope: float, out: Floats
) -> None:
    """Compute afresh how far the active correlations are from their pull, into `products`.

    The weights are `of_start * start + of_slope * slope`. Their residual goes to `out`.
    """
    set_scaled(of_start, segment.start, segment.factors)
    add_scaled(of_slope, segment.slope, k, segment.factors)
    set_scaled(of_start, y, out)
    subtract_rows(segment.z, k, segment.factors, out)
    clear(segment.products)
    dot_rows(segment.z, k, len(out), out, segment.products)
    add_scaled(-of_slope, segment.pull, k, segment.products)


@subroutine
def refine(segment: Segment, k: int, y: Floats) -> None:
    """Remove the rounding error that the kinks so far have left, by iterative refinement."""
    for of_start, weights, residual in (
        (1.0, segment.start, segment.residual_start),
        (0.0, segment.slope, segment.residual_slope),
    ):
        mismatch(segment, k, y, of_start, 1.0 - of_start, residual)
        clear(segment.factors)
        dot_rows(segment.inverse, k, k, segment.products, segment.factors)
        add_scaled(1.0, segment.factors, k, weights)
        subtract_rows(segment.z, k, segment.factors, residual)


@subroutine
def copy_segment(source: Segment, target: Segment, k: int) -> None:
    """Copy all but `z`, where neither has more than k active columns."""
    for a in range(k):
        target.column[a] = source.column[a]
        set_scaled(1.0, source.inverse[a], target.inverse[a])
    for values, copy in (
        (source.start, target.start),
        (source.slope, target.slope),
        (source.pull, target.pull),
        (source.residual_start, target.residual_start),
        (source.residual_slope, target.residual_slope),
    ):
        set_scaled(1.0, values, copy)
