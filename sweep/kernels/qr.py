"""Orthogonal elimination on a tableau: the ground that every stable solver stands on.

A tableau holds columns of Z and y side by side, with rows padded to whole vectors.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .compressing import MANY_POINTS, compress
from .factoring import SHORT_SUM, maybe_singular, refined
from .jit import helper, kernel, subroutine
from .products import dot
from .simd import WIDTH, broadcast, if_less, load, magnitude, padded, row_length, store, zeros

NEGLIGIBLE = 1e-13
"""A column whose remainder is this small beside its own length depends on the others."""

# So does one whose remainder is this small beside the terms that cancel to leave it. But dropping a
# remainder changes the column, so one above the second share of its length always counts.
_NEGLIGIBLE_BESIDE_TERMS, _ALWAYS_COUNTS = 1e-14, 1e-10

_CANCELLED = 4e-15


class Reduced(NamedTuple):
    """Smaller problems with the same solutions: ‖Zw − y‖² = ‖Rw − c‖² + rest."""

    tableau: Floats  # (trial, row, column): R, then c for each response, then padding
    rank: Ints  # (trial,): R has full row rank on this many rows, and is zero below
    rest: Floats  # (trial, response)


def reduce(design: Floats, y: Floats, first: Bools) -> Reduced:
    """Reduce designs (trial, column, point) and responses (trial, response, point).

    Columns marked `first` are eliminated first, so they are zero below their own rank. Rank does
    not depend on the scale of a column, nor on the number of points.
    """
    p, n = design.shape[1:]
    reduced, pivots = _in_one_pass(design, y, first)
    if n <= max(p + 1, SHORT_SUM):  # Factoring it again would shorten no long sum.
        return reduced
    rough = reduced.tableau[:, :p, :p]
    for t in maybe_singular(rough, pivots, n):
        rows, lengths = np.concatenate([design[t], y[t]]).T, np.linalg.norm(rough[t], axis=0)
        factor = refined([rows], rough[t], lengths).T[None]
        again, _ = _in_one_pass(factor[:, :p], factor[:, p:], first)
        reduced.tableau[t] = 0.0
        reduced.tableau[t, :p] = again.tableau[0, :p]
        reduced.rank[t], reduced.rest[t] = again.rank[0], again.rest[0]
    return reduced


def _in_one_pass(design: Floats, y: Floats, first: Bools) -> tuple[Reduced, Floats]:
    """The reduced problems, and the pivot of each (trial, column), which is 0 if it has none."""
    z, c = design.swapaxes(1, 2), y.swapaxes(1, 2)
    trials, n, p = z.shape
    rest: Floats = np.zeros(y.shape[:2])
    if n >= max(MANY_POINTS, 2 * p):
        r, inside, rest = compress(design, y)
        z, c, n = r.mT, inside.mT, p
    elif n > 4 * p:  # LAPACK is quicker on the bulk of a tall matrix.
        q, z = np.linalg.qr(z)
        c, n = q.mT @ c, p
        residual = c.mT @ q.mT  # laid out as y is
        residual -= y
        rest = np.vecdot(residual, residual)
    width = p + c.shape[2]
    tableau, rank = zeros(trials, n, row_length(width)), np.zeros(trials, np.int64)
    tableau[..., :p], tableau[..., p:width] = z, c
    pivots, order = np.zeros((trials, p)), np.zeros(n, np.int64)
    _reduce(tableau, first, rank, rest, pivots, order, zeros(2, padded(p)), zeros(n))
    return Reduced(tableau, rank, rest), pivots


@kernel
def _reduce(
    tableaux: Floats,
    first: Bools,
    rank: Ints,
    rest: Floats,
    pivots: Floats,
    order: Ints,
    squares: Floats,
    scratch: Floats,
) -> None:
    n, p = tableaux.shape[1], len(first)
    whole, left = squares[0], squares[1]
    for t in range(len(tableaux)):
        tableau, k = tableaux[t], 0
        column_squares(tableau, k, n, whole)
        while k < n:
            column_squares(tableau, k, n, left)
            pivot = -1
            for j in range(p):
                if left[j] > NEGLIGIBLE**2 * whole[j]:
                    if pivot < 0 or (first[j], left[j]) > (first[pivot], left[pivot]):
                        pivot = j
                elif left[j] > 0.0:
                    for i in range(k, n):
                        tableau[i, j] = 0.0
            if pivot < 0:
                break
            if not is_independent(tableau, order, k, pivot, left[pivot], whole[pivot], scratch):
                for i in range(k, n):
                    tableau[i, pivot] = 0.0
                continue
            eliminate(tableau, k, n, pivot, tableau.shape[1], scratch)
            order[k], pivots[t, pivot] = pivot, tableau[k, pivot]
            k += 1
        rank[t] = k
        for s in range(rest.shape[1]):
            for i in range(k, n):
                rest[t, s] += tableau[i, p + s] ** 2


@helper
def is_independent(
    tableau: Floats, order: Ints, k: int, column: int, left: float, whole: float, scratch: Floats
) -> bool:
    """Whether a column is more than a combination of the columns `order[:k]`, and rounding error.

    Those columns form a triangle. `whole` is the column's square, and `left` is that of its
    *remainder*, the part outside their span. Every solver decides rank by this test.

    A remainder inherits the rounding error of each term of the combination. The terms can be far
    longer than the column itself, as when a rare level is what the common ones leave of a constant.
    """
    if left > _ALWAYS_COUNTS**2 * whole:
        return True
    if left <= NEGLIGIBLE**2 * whole:
        return False
    return np.sqrt(left) > _NEGLIGIBLE_BESIDE_TERMS * _terms(tableau, order, k, column, scratch)


@subroutine
def _terms(tableau: Floats, order: Ints, k: int, column: int, coefficients: Floats) -> float:
    """The summed lengths of the terms of the combination of `order[:k]` nearest to a column."""
    for i in range(k):
        coefficients[i] = tableau[i, column]
    back_substitute(tableau, order, k, coefficients)
    lengths = 0.0
    for i in range(k):
        square = 0.0
        for row in range(i + 1):
            square += tableau[row, order[i]] ** 2
        lengths += abs(coefficients[i]) * np.sqrt(square)
    return lengths


@helper
def orthogonalize(basis: Floats, k: int, column: Floats, parts: Floats, enough: float) -> float:
    """Take from a column its `parts` along the first k rows of `basis`, by modified Gram-Schmidt.

    Returns the square that is left. Unless that is over `enough`, a second pass removes what the
    rounding of the first has left.
    """
    left = 0.0
    for b in range(k):
        parts[b] = 0.0
    for _ in range(2):
        for b in range(k):
            parts[b] += project_out(basis[b], column)
        left = dot(column, column)
        if left > enough:
            break
    return left


@helper
def project_out(unit: Floats, vector: Floats) -> float:
    """Take from a vector its part along a unit vector, and return the size of that part."""
    part = dot(unit, vector)
    for i in range(len(vector)):
        vector[i] -= part * unit[i]
    return part


@helper
def column_squares(tableau: Floats, top: int, bottom: int, out: Floats) -> None:
    """Sum the squares of the leading `len(out)` columns over rows `top:bottom`."""
    for j in range(0, len(out), WIDTH):
        square = broadcast(0.0)
        for i in range(top, bottom):
            square += load(tableau, i, j) * load(tableau, i, j)
        store(square, out, j)


@helper
def eliminate(tableau: Floats, top: int, bottom: int, column: int, width: int, v: Floats) -> None:
    """Reflect rows `top:bottom`, over `width` columns, so that `column` is zero below `top`.

    The largest entry is swapped to the top first, which keeps very small rows accurate. What
    cancels down to rounding error becomes an exact zero, so that repeated columns stay repeated.
    """
    largest, square = top, 0.0
    for i in range(top, bottom):
        v[i] = tableau[i, column]
        square += v[i] * v[i]
        if abs(v[i]) > abs(v[largest]):
            largest = i
    if square == 0.0:
        return
    v[top], v[largest] = v[largest], v[top]
    length = np.copysign(np.sqrt(square), v[top])
    v[top] += length
    scale = 1.0 / (length * v[top])
    for j in range(0, width, WIDTH):
        swapped = load(tableau, largest, j)
        store(load(tableau, top, j), tableau, largest, j)
        store(swapped, tableau, top, j)
        along = broadcast(0.0)
        for i in range(top, bottom):
            along += v[i] * load(tableau, i, j)
        along *= scale
        for i in range(top, bottom):
            old = load(tableau, i, j)
            new = old - v[i] * along
            store(if_less(magnitude(new), _CANCELLED * magnitude(old), 0.0, new), tableau, i, j)
    tableau[top, column] = -length
    for i in range(top + 1, bottom):
        tableau[i, column] = 0.0


@helper
def back_substitute(tableau: Floats, order: Ints, k: int, b: Floats) -> None:
    """Solve in place with the triangle that the columns `order[:k]` form."""
    for i in range(k - 1, -1, -1):
        column = order[i]
        solved = b[i] = b[i] / tableau[i, column]
        for above in range(i):
            b[above] -= tableau[above, column] * solved


@helper
def forward_substitute(tableau: Floats, order: Ints, k: int, b: Floats) -> None:
    """Solve in place with the transpose of that triangle."""
    for i in range(k):
        b[i] /= tableau[i, order[i]]
        for below in range(i + 1, k):
            b[below] -= tableau[i, order[below]] * b[i]


@helper
def residual_square(tableau: Floats, rank: int, response: int, w: Floats) -> float:
    """‖Rw − c‖² for one response of a reduced problem."""
    square = 0.0
    for i in range(rank):
        residual = tableau[i, len(w) + response]
        for j in range(len(w)):
            residual -= tableau[i, j] * w[j]
        square += residual * residual
    return square
