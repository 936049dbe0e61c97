"""Solving (G + λI)x = b at many λ, for a well-conditioned Gram matrix G.

Householder's reflections make G tridiagonal once, and each λ then takes only a recurrence. An SVD
would go on to make it diagonal, and is 5 to 10 times as slow. Each SIMD lane holds one λ.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats

from .jit import helper, kernel
from .products import add_row, add_scaled, clear, copy_unpadded, dot_row
from .simd import WIDTH, Vector, broadcast, load, padded, row_length, store, total, zeros

_LEAST_EIGENVALUE = 1e-5  # as a share of the largest. Above it, a solution keeps eleven digits.
_WIDEST_SCALE = 1e100  # Within this factor of 1, no square of an entry leaves the doubles' range.


class Solved(NamedTuple):
    """Of a trial that is not sound, all else is 0."""

    is_sound: Bools  # (trial)
    x: Floats  # (trial, response, λ, entry)
    at_zero: Floats  # (trial, response, entry): x at λ = 0
    shrinkage: Floats  # (trial, response, λ): dᵀGd, for d = x − `at_zero`
    d_eff: Floats  # (trial, λ): the trace of G(G + λI)⁻¹


class _Work(NamedTuple):
    matrix: Floats  # G up to its diagonal tiles. Row k ends as the v of a reflection I − vvᵀ.
    diagonal: Floats
    beside: Floats  # [k] joins rows k − 1 and k
    pivots: Floats  # of the tridiagonal matrix, at λ = 0
    partner: Floats  # q, where reflecting both sides takes vqᵀ + qvᵀ off the matrix
    product: Floats  # (2, entry): the matrix times v, from below its diagonal tiles and from above
    right: Floats  # b, reflected
    x: Floats  # (entry, lane)
    ratios: Floats  # (entry, lane): `beside` over the pivot before it
    measures: Floats  # (d_eff | shrinkage, lane)


def solve(grams: Floats, rights: Floats, lam: Floats, sizes: Floats) -> Solved:
    """Solve for each G (trial, entry, entry) and its b (trial, response, entry).

    G's rounding errors are those of its own entries, or of entries of its `size` if that is larger.
    """
    trials, responses, m = rights.shape
    fits, grid = (trials, responses, len(lam)), zeros(padded(len(lam) + 1))
    grid[: len(lam)] = lam
    shapes = (*fits, m), rights.shape, fits, (trials, len(lam))
    solved = Solved(np.zeros(trials, bool), *map(np.zeros, shapes))
    vectors = "diagonal", "beside", "pivots", "partner", "right"
    work = _Work(
        matrix=zeros(m + 1, row_length(m)),
        product=zeros(2, padded(m)),
        x=zeros(m, WIDTH),
        ratios=zeros(m, WIDTH),
        measures=zeros(2, WIDTH),
        **{name: zeros(padded(m + 1)) for name in vectors},
    )
    _solve(grams, np.ascontiguousarray(rights), grid, sizes, work, solved)
    return solved


@kernel
def _solve(
    grams: Floats, rights: Floats, grid: Floats, sizes: Floats, work: _Work, solved: Solved
) -> None:
    for trial in range(len(grams)):
        if not 1 / _WIDEST_SCALE < sizes[trial] < _WIDEST_SCALE:
            continue
        _make_tridiagonal(grams[trial], work)
        solved.is_sound[trial] = _is_well_conditioned(work, sizes[trial])
        for response in range(rights.shape[1] if solved.is_sound[trial] else 0):
            _reflect_right(rights[trial, response], work)
            for first in range(0, len(grid), WIDTH):
                store(_solve_tridiagonal(work, load(grid, first)), work.measures, 0)
                store(_shrinkage(work, load(grid, first)), work.measures, 1)
                _reflect_back(work)
                _record(work, solved, trial, response, first)


@helper
def _record(work: _Work, solved: Solved, trial: int, response: int, first: int) -> None:
    """Write out each lane, from the λ numbered `first` on. The one after the last λ holds 0."""
    fits = solved.x[trial, response]
    for at in range(first, min(first + WIDTH, len(fits) + 1)):
        lane = np.uint64(at - first)
        x = fits[at] if at < len(fits) else solved.at_zero[trial, response]
        for i in range(len(x)):
            x[i] = work.x[i, lane]
        if at < len(fits):
            solved.d_eff[trial, at] = work.measures[0, lane]
            solved.shrinkage[trial, response, at] = work.measures[1, lane]


@helper
def _make_tridiagonal(gram: Floats, work: _Work) -> None:
    """Clear the rows from the last up, each by a reflection of the rows and columns before it.

    One pass over the matrix finishes the last reflection, and begins the next.
    """
    matrix, partner, m = work.matrix, work.partner, len(gram)
    for i in range(m):
        store(broadcast(0.0), matrix, i, i - i % WIDTH)
        copy_unpadded(gram[i][: i - i % WIDTH + WIDTH], matrix[i])
    clear(partner)
    for k in range(m - 1, -1, -1):
        add_row(-partner[k], matrix, k + 1, k + 1, matrix[k])
        add_scaled(-matrix[k + 1, k], partner, k + 1, matrix[k])
        work.diagonal[k] = matrix[k, k]
        work.beside[k] = _to_reflection(matrix, k)
        _update_and_multiply(work, k)
        for j in range(0, k, WIDTH):
            store(load(work.product, 0, j) + load(work.product, 1, j), partner, j)
        add_row(-0.5 * dot_row(matrix, k, partner, k), matrix, k, k, partner)


@helper
def _to_reflection(matrix: Floats, k: int) -> float:
    """Turn row k into the v that clears it before column k − 1. Returns what is then left there."""
    row = matrix[k]
    for j in range(k, k - k % WIDTH + WIDTH):
        row[j] = 0.0
    length = np.sqrt(dot_row(matrix, k, row, k))
    if length == 0.0:
        return 0.0
    left = -np.copysign(length, row[k - 1])
    row[k - 1] -= left
    scale = 1.0 / np.sqrt(length * abs(row[k - 1]))
    for j in range(0, k, WIDTH):
        store(scale * load(row, j), row, j)
    return left


@helper
def _update_and_multiply(work: _Work, k: int) -> None:
    """Apply the reflection of row k + 1 to the rows before k, and multiply them by row k."""
    matrix, partner, product = work.matrix, work.partner, work.product
    for j in range(0, k, WIDTH):
        store(broadcast(0.0), product, 0, j)
        store(broadcast(0.0), product, 1, j)
    for i in range(np.uint64(k)):
        last_v, q, v = matrix[k + 1, i], partner[i], matrix[k, i]
        sums, corner = broadcast(0.0), np.int64(i) - np.int64(i) % WIDTH
        for j in range(0, corner + 1, WIDTH):
            row = load(matrix, i, j) - last_v * load(partner, j) - q * load(matrix, k + 1, j)
            store(row, matrix, i, j)
            sums += row * load(matrix, k, j)
            if j < corner:
                store(load(product, 1, j) + v * row, product, 1, j)
        product[0, i] = total(sums)


@helper
def _is_well_conditioned(work: _Work, size: float) -> bool:
    """The pivots of a matrix are all positive just if its eigenvalues are. This sets `pivots`."""
    diagonal, beside, m = work.diagonal, work.beside, len(work.x)
    for k in range(m):  # Gershgorin's bound on the largest eigenvalue
        size = max(size, diagonal[k] + abs(beside[k]) + abs(beside[k + 1]))
    pivot = shifted = 1.0
    for k in range(m):
        pivot = work.pivots[k] = diagonal[k] - beside[k] ** 2 / pivot
        shifted = diagonal[k] - _LEAST_EIGENVALUE * size - beside[k] ** 2 / shifted
        if not shifted > 0.0:
            return False
    return True


@helper
def _reflect_right(b: Floats, work: _Work) -> None:
    clear(work.right)
    copy_unpadded(b, work.right)
    for k in range(len(b) - 1, 0, -1):
        add_row(-dot_row(work.matrix, k, work.right, k), work.matrix, k, k, work.right)


@helper
def _solve_tridiagonal(work: _Work, lam: Vector) -> Vector:
    """Set `x` to the reflected solution, and return d_eff.

    That is the slope of log det(tG + λI) at t = 1, to which each pivot adds its `share`. Unlike
    m − λ·trace, it does not cancel at a large λ, and at λ = 0 each share is exactly 1.
    """
    x, ratios, m = work.x, work.ratios, len(work.x)
    pivot, share, d_eff, before = broadcast(1.0), broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for k in range(m):
        link = work.beside[k]
        taken = link * link / pivot
        pivot = work.diagonal[k] + lam - taken
        share = (work.diagonal[k] - taken * (2.0 - share)) / pivot
        inverse = 1.0 / pivot
        before, d_eff = (work.right[k] - link * before) * inverse, d_eff + share
        store(before, x, k)
        store(work.beside[k + 1] * inverse, ratios, k)
    for k in range(m - 2, -1, -1):
        store(load(x, k) - load(ratios, k) * load(x, k + 1), x, k)
    return d_eff


@helper
def _shrinkage(work: _Work, lam: Vector) -> Vector:
    """Since Gd = −λx, dᵀGd is (λx)ᵀG⁻¹(λx): a sum of squares, in which nothing cancels."""
    squares, before = broadcast(0.0), broadcast(0.0)
    for k in range(len(work.x)):
        part = lam * load(work.x, k) - work.beside[k] * before
        before = part * (1.0 / work.pivots[k])
        squares += part * before
    return squares


@helper
def _reflect_back(work: _Work) -> None:
    """Undo the reflections on `x`. Two sums do not wait for each other."""
    x = work.x
    for k in range(1, len(x)):
        v, even, odd = work.matrix[k], broadcast(0.0), broadcast(0.0)
        for i in range(0, k, 2):  # v[k] is 0.
            even += v[np.uint64(i)] * load(x, i)
            odd += v[np.uint64(i + 1)] * load(x, i + 1)
        along = even + odd
        for i in range(np.uint64(k)):
            store(load(x, i) - v[i] * along, x, i)
