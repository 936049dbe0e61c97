"""The inverse of a positive definite matrix, kept as a sum of terms weight·v·vᵀ.

The first terms are the rows of the inverse Cholesky factor. A later change of rank one to the
matrix is one more term, so the factor itself is never updated.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper
from .products import add_row, clear, dot_row
from .simd import WIDTH, broadcast, load, padded, store, total, zeros

SMALLEST_PIVOT = 1e-6
"""A pivot that is a smaller share of its diagonal entry has lost too many digits to be trusted."""

_BLOCK = 4  # Rows that are eliminated together, so that each vector loaded is used four times.


class Inverse(NamedTuple):
    factor: Floats  # the upper Cholesky factor
    vectors: Floats  # one term in each row
    weights: Floats
    lengths: Ints  # Each vector counts as zero beyond its length.
    terms: Ints  # (1,): how many there are
    product: Floats  # the result of `multiply`


def allocate(most: int) -> Inverse:
    """Room for this many terms, of up to this length."""
    most = padded(most)
    return Inverse(
        factor=zeros(most, most),
        vectors=zeros(most, most),
        weights=zeros(most),
        lengths=np.zeros(most, np.int64),
        terms=np.zeros(1, np.int64),
        product=zeros(most),
    )


@helper
def invert(inverse: Inverse, matrix: Floats, ridge: Floats, lam: float, size: int) -> bool:
    """Invert matrix + λ·diag(ridge) from its upper triangle. Returns whether that was safe.

    The row operations that turn the matrix into its factor turn the identity into the terms.
    """
    factor, vectors = inverse.factor, inverse.vectors
    for top in range(0, size, _BLOCK):
        corner = top - top % WIDTH  # where the vector that holds the block's diagonal starts
        for i in range(top, top + _BLOCK):
            for j in range(corner, size, WIDTH):
                store(load(matrix, i, j), factor, i, j)
            for j in range(0, corner + 1, WIDTH):
                store(broadcast(0.0), vectors, i, j)
            factor[i, i] += lam * ridge[i]
            vectors[i, i] = 1.0
        for j in range(corner, size, WIDTH):
            _subtract_rows_above(factor, factor, 0, top, j)
        for j in range(0, top, WIDTH):
            _subtract_rows_above(factor, vectors, j, top, j)
        for i in range(top, min(top + _BLOCK, size)):
            pivot = factor[i, i]
            for above in range(top, i):
                pivot -= factor[above, i] * factor[above, i]
            if not pivot > SMALLEST_PIVOT * (matrix[i, i] + lam * ridge[i]):
                return False
            scale = 1.0 / np.sqrt(pivot)
            _finish_row(factor, factor, top, i, corner, size, scale)
            _finish_row(factor, vectors, top, i, 0, i + 1, scale)
            inverse.weights[i], inverse.lengths[i] = 1.0, i + 1
    inverse.terms[0] = size
    return True


@helper
def _subtract_rows_above(factor: Floats, rows: Floats, first: int, top: int, j: int) -> None:
    """Eliminate rows `first:top` from the block at `top`, in the vector that starts at column j."""
    a, b = load(rows, top, j), load(rows, top + 1, j)
    c, d = load(rows, top + 2, j), load(rows, top + 3, j)
    at = np.uint64(top)  # Unsigned indices scratch Numba its test for negative ones.
    for above in range(np.uint64(first), at):
        row = load(rows, above, j)
        a -= factor[above, at] * row
        b -= factor[above, at + np.uint64(1)] * row
        c -= factor[above, at + np.uint64(2)] * row
        d -= factor[above, at + np.uint64(3)] * row
    store(a, rows, top, j)
    store(b, rows, top + 1, j)
    store(c, rows, top + 2, j)
    store(d, rows, top + 3, j)


@helper
def _finish_row(
    factor: Floats, rows: Floats, top: int, i: int, start: int, stop: int, scale: float
) -> None:
    """Eliminate the earlier rows of its own block from row i, and scale it."""
    for j in range(start, stop, WIDTH):
        row = load(rows, i, j)
        for above in range(top, i):
            row -= factor[np.uint64(above), np.uint64(i)] * load(rows, above, j)
        store(row * scale, rows, i, j)


@helper
def multiply(inverse: Inverse, v: Floats) -> None:
    """Set `product` to the inverse times `v`."""
    vectors, product = inverse.vectors, inverse.product
    clear(product)
    along = inverse.factor[0]  # The factor is not needed once the terms are made.
    for term in range(inverse.terms[0]):
        along[term] = inverse.weights[term] * dot_row(vectors, term, v, inverse.lengths[term])
    for term in range(inverse.terms[0]):
        add_row(along[term], vectors, term, inverse.lengths[term], product)


@helper
def add_product_as_term(inverse: Inverse, weight: float, length: int) -> None:
    """Add weight·product·productᵀ to the inverse."""
    term = inverse.terms[0]
    for j in range(0, length, WIDTH):
        store(load(inverse.product, j), inverse.vectors, term, j)
    inverse.weights[term], inverse.lengths[term] = weight, length
    inverse.terms[0] = term + 1


@helper
def weighted_trace(inverse: Inverse, ridge: Floats) -> float:
    """The trace of the inverse times diag(ridge)."""
    trace = broadcast(0.0)
    for term in range(inverse.terms[0]):
        squares = broadcast(0.0)
        for j in range(0, inverse.lengths[term], WIDTH):
            v = load(inverse.vectors, term, j)
            squares += v * v * load(ridge, j)
        trace += inverse.weights[term] * squares
    return total(trace)
