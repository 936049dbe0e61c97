"""One straight piece of the lasso's path on a wide design, and the kinks that lead to the next.

With t = λ/2, the active weights, the residual and each correlation are `start + t * slope` along a
piece. Only the inverse Gram matrix of the k <= N active columns is kept, and only the correlations
of a few *watched* columns, so nothing here grows with p.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper
from .lanes import WIDTH, if_less, least, load, magnitude, padded, splat, store, zeros
from .products import add_scaled, clear, copy_unpadded, dot, dot_rows, set_scaled, subtract_rows
from .subroutines import subroutine

_SMALLEST_PIVOT = 1e-10  # A column with less of its square outside the active span depends on it.


class Piece(NamedTuple):
    """The active columns. Whatever is indexed by them is 0 after the first k, except `z`."""

    column: Ints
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
    def empty(cls, points: int) -> "Piece":
        size = padded(points)
        return cls(np.zeros(size, np.int64), *zeros(2, size, size), *zeros(8, size))


class Watched(NamedTuple):
    """The inactive columns that may enter."""

    column: Ints
    z: Floats  # (watched, point)
    start: Floats  # of the correlations
    slope: Floats
    bound: Floats  # the penalty, or ∞ at a place that is not in use
    products: Floats  # scratch
    place: Floats  # 0, 1, 2, ..., also for every active column

    @classmethod
    def empty(cls, points: int, most: int) -> "Watched":
        size = padded(most)
        place = np.arange(max(size, padded(points)), dtype=float)
        column, z = np.zeros(size, np.int64), zeros(size, padded(points))
        start, slope, bound, products = zeros(4, size)
        return cls(column, z, start, slope, bound, products, place)


@subroutine
def watch(piece: Piece, watched: Watched, count: int, design: Floats, penalty: Floats) -> None:
    """Start to follow the first `count` of `watched.column`."""
    for a in range(len(watched.bound)):
        watched.bound[a] = np.inf
    for a in range(count):
        copy_unpadded(design[watched.column[a]], watched.z[a])
        watched.bound[a] = penalty[watched.column[a]]
    for residual, out in (
        (piece.residual_start, watched.start),
        (piece.residual_slope, watched.slope),
    ):
        clear(out)
        dot_rows(watched.z, count, len(residual), residual, out)


@helper
def next_entry(watched: Watched, count: int, t: float) -> tuple[float, int]:
    """Where below `t` a watched correlation first reaches its bound, and at which place."""
    latest, which = splat(0.0), splat(0.0)
    for a in range(0, count, WIDTH):
        start, slope = load(watched.start, a), load(watched.slope, a)
        rate = load(watched.bound, a) - if_less(start, 0.0, 0.0 - slope, slope)
        kink = if_less(0.0, magnitude(start), if_less(0.0, rate, magnitude(start) / rate, t), 0.0)
        kink = if_less(load(watched.bound, a), np.inf, kink, 0.0)
        which = if_less(latest, kink, load(watched.place, a), which)
        latest = if_less(latest, kink, kink, latest)
    kink = -least(0.0 - latest)
    return min(kink, t), int(least(if_less(latest, kink, np.inf, which)))


@helper
def next_exit(piece: Piece, place: Floats, k: int, t: float) -> tuple[float, int]:
    """Where below `t` an active weight first reaches 0, and at which place."""
    latest, which = splat(0.0), splat(0.0)
    for a in range(0, k, WIDTH):
        pull = load(piece.pull, a)
        overshoot, rate = 0.0 - pull * load(piece.start, a), pull * load(piece.slope, a)
        kink = if_less(0.0, overshoot, if_less(0.0, rate, overshoot / rate, t), 0.0)
        which = if_less(latest, kink, load(place, a), which)
        latest = if_less(latest, kink, kink, latest)
    kink = -least(0.0 - latest)
    return min(kink, t), int(least(if_less(latest, kink, np.inf, which)))


@subroutine
def enter(piece: Piece, k: int, watched: Watched, count: int, place: int) -> bool:
    """Make a watched column active, unless it nearly depends on those that are."""
    z, factors, remainder = watched.z[place], piece.factors, piece.remainder
    pull = np.copysign(watched.bound[place], watched.start[place])
    watched.bound[place] = np.inf
    # Split the column into a combination of the active ones, and a remainder orthogonal to them.
    dot_rows(piece.z, k, len(z), z, piece.products)
    clear(factors)
    dot_rows(piece.inverse, k, k, piece.products, factors)
    set_scaled(1.0, z, remainder)
    subtract_rows(piece.z, k, factors, remainder)
    pivot = dot(remainder, remainder)
    if not pivot > _SMALLEST_PIVOT * dot(z, z):
        return False
    piece.column[k], piece.pull[k], factors[k] = watched.column[place], pull, -1.0
    set_scaled(1.0, z, piece.z[k])
    start, slope = watched.start[place] / pivot, (watched.slope[place] - pull) / pivot
    _turn(piece, k + 1, watched, count, start, slope, 1.0 / pivot)
    return True


@subroutine
def leave(piece: Piece, k: int, watched: Watched, count: int, place: int) -> None:
    """Make an active column the last of `count` watched ones. The last active fills its place."""
    inverse, last, new = piece.inverse, k - 1, count - 1
    pivot, pull = 1.0 / inverse[place, place], piece.pull[place]
    watched.column[new], watched.bound[new] = piece.column[place], abs(pull)
    watched.start[new], watched.slope[new] = 0.0, pull
    set_scaled(1.0, piece.z[place], watched.z[new])
    set_scaled(pivot, inverse[place], piece.factors)
    clear(piece.remainder)
    subtract_rows(piece.z, k, piece.factors, piece.remainder)
    _turn(piece, k, watched, count, piece.start[place], piece.slope[place], -1.0 / pivot)
    piece.column[place] = piece.column[last]
    set_scaled(1.0, piece.z[last], piece.z[place])
    set_scaled(1.0, inverse[last], inverse[place])
    clear(inverse[last])
    for a in range(last):
        inverse[a, place] = inverse[a, last]
        inverse[a, last] = 0.0
    for values in (piece.start, piece.slope, piece.pull):
        values[place] = values[last]
        values[last] = 0.0


@subroutine
def _turn(
    piece: Piece, k: int, watched: Watched, count: int, start: float, slope: float, scale: float
) -> None:
    """Take `start + t * slope` times `factors` from the weights, and update all that follows.

    The fit then grows by as many times `remainder`. The inverse gains scale·factors·factorsᵀ.
    """
    factors, remainder, inverse = piece.factors, piece.remainder, piece.inverse
    dot_rows(watched.z, count, len(remainder), remainder, watched.products)
    for step, weights, residual, correlations in (
        (start, piece.start, piece.residual_start, watched.start),
        (slope, piece.slope, piece.residual_slope, watched.slope),
    ):
        add_scaled(-step, factors, k, weights)
        add_scaled(-step, remainder, len(remainder), residual)
        add_scaled(-step, watched.products, count, correlations)
    for a in range(0, k, 2):
        first, second = scale * factors[a], scale * factors[a + 1]
        for b in range(0, k, WIDTH):
            part = load(factors, b)
            store(load(inverse, a, b) + first * part, inverse, a, b)
            store(load(inverse, a + 1, b) + second * part, inverse, a + 1, b)


@subroutine
def mismatch(
    piece: Piece, k: int, y: Floats, of_start: float, of_slope: float, out: Floats
) -> None:
    """Compute afresh how far the active correlations are from their pull, into `products`.

    The weights are `of_start * start + of_slope * slope`. Their residual goes to `out`.
    """
    set_scaled(of_start, piece.start, piece.factors)
    add_scaled(of_slope, piece.slope, k, piece.factors)
    set_scaled(of_start, y, out)
    subtract_rows(piece.z, k, piece.factors, out)
    clear(piece.products)
    dot_rows(piece.z, k, len(out), out, piece.products)
    add_scaled(-of_slope, piece.pull, k, piece.products)


@subroutine
def refine(piece: Piece, k: int, y: Floats) -> None:
    """Remove the rounding error that the kinks so far have left, by iterative refinement."""
    for of_start, weights, residual in (
        (1.0, piece.start, piece.residual_start),
        (0.0, piece.slope, piece.residual_slope),
    ):
        mismatch(piece, k, y, of_start, 1.0 - of_start, residual)
        clear(piece.factors)
        dot_rows(piece.inverse, k, k, piece.products, piece.factors)
        add_scaled(1.0, piece.factors, k, weights)
        subtract_rows(piece.z, k, piece.factors, residual)


@subroutine
def copy_piece(source: Piece, target: Piece, k: int) -> None:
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
