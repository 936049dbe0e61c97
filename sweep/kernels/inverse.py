"""The inverse of a positive definite matrix, kept as a sum of terms weight·v·vᵀ.

The first terms are the rows of the inverse Cholesky factor. A later change of rank one to the
matrix is one more term, so the factor itself is never updated.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper
from .products import ROWS_IN_CACHE, add_row, add_tile, clear, dot_row, tile_of_product
from .simd import WIDTH, broadcast, load, padded, store, total, zeros

SMALLEST_PIVOT = 1e-6
"""A pivot that is a smaller share of its diagonal entry has lost too many digits to be trusted."""


class Inverse(NamedTuple):
    factor: Floats  # the upper Cholesky factor, but for the tiles on its diagonal
    strip: Floats  # (row, 8): the factor's columns above the rows that are being eliminated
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
        strip=zeros(most, WIDTH),
        vectors=zeros(most, most),
        weights=zeros(most),
        lengths=np.zeros(most, np.int64),
        terms=np.zeros(1, np.int64),
        product=zeros(most),
    )


@helper
def invert(inverse: Inverse, matrix: Floats, ridge: Floats, lam: float, size: int) -> bool:
    """Invert matrix + λ·diag(ridge) from its upper triangle. Returns whether that was safe.

    The row operations that turn the matrix into its factor turn the identity into the terms. They
    are done for eight rows at a time, so that most of the work is a matrix product.
    """
    factor, vectors = inverse.factor, inverse.vectors
    for top in range(0, size, WIDTH):
        for i in range(top, top + WIDTH):
            for j in range(top, size, WIDTH):
                store(load(matrix, i, j), factor, i, j)
            for j in range(0, top + 1, WIDTH):
                store(broadcast(0.0), vectors, i, j)
            factor[i, i] += lam * ridge[i]
            vectors[i, i] = 1.0
        _subtract_rows_above(inverse, top, size)
        for i in range(top, min(top + WIDTH, size)):
            if not factor[i, i] > SMALLEST_PIVOT * (matrix[i, i] + lam * ridge[i]):
                return False
            _eliminate_in_corner(inverse, top, i)
        operations = vectors[top:, top:]  # The corner began as the identity, and so records them.
        for j in range(top + WIDTH, size, WIDTH):
            _repeat(operations, factor[top:], j)
        for j in range(0, top, WIDTH):
            _repeat(operations, vectors[top:], j)
    inverse.terms[0] = size
    return True


@helper
def _subtract_rows_above(inverse: Inverse, top: int, size: int) -> None:
    """Eliminate the finished rows from the eight at `top`, but for the parts that are zero."""
    factor, vectors, strip = inverse.factor, inverse.vectors, inverse.strip
    for first in range(0, top, ROWS_IN_CACHE):
        last = min(first + ROWS_IN_CACHE, top)
        for above in range(first, last):
            store(load(factor, above, top), strip, above)
        for j in range(top, size, WIDTH):
            add_tile(-1.0, tile_of_product(strip.T, factor, first, last, j), factor, top, j)
        for j in range(0, last, WIDTH):
            tile = tile_of_product(strip.T, vectors, max(first, j), last, j)
            add_tile(-1.0, tile, vectors, top, j)


@helper
def _eliminate_in_corner(inverse: Inverse, top: int, i: int) -> None:
    """Scale row i, and eliminate it from those below, in only the tile on the diagonal."""
    factor, vectors, at = inverse.factor, inverse.vectors, np.uint64(i)
    row, term, share = load(factor, i, top), load(vectors, i, top), 1.0 / factor[at, at]
    for below in range(i + 1, top + WIDTH):
        times = share * factor[at, np.uint64(below)]
        store(load(factor, below, top) - times * row, factor, below, top)
        store(load(vectors, below, top) - times * term, vectors, below, top)
    store(np.sqrt(share) * term, vectors, i, top)
    inverse.weights[at], inverse.lengths[at] = 1.0, i + 1


@helper
def _repeat(operations: Floats, rows: Floats, j: int) -> None:
    """Do the corner's row operations on the tile at column j."""
    for i, row in enumerate(tile_of_product(operations, rows, 0, WIDTH, j)):
        store(row, rows, i, j)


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
