"""Products and sums of vectors and matrices.

A `width` is rounded up to whole SIMD vectors. So the arrays are padded, and hold finite numbers
there. Only `dot` and `copy_unpadded` need no padding.
"""

import numpy as np

from sweep.arrays import Floats

from .jit import helper, subroutine
from .simd import WIDTH, Vector, broadcast, load, store, total

ROWS_IN_CACHE = 32
"""A matrix product takes so many rows of its second factor at a time."""


@helper
def dot(a: Floats, b: Floats) -> float:
    """a·b, at any length."""
    whole = len(a) - len(a) % WIDTH
    sums, tail = broadcast(0.0), 0.0
    for i in range(0, whole, WIDTH):
        sums += load(a, i) * load(b, i)
    for i in range(whole, len(a)):
        tail += a[i] * b[i]
    return total(sums) + tail


@helper
def dot_row(rows: Floats, row: int, vector: Floats, width: int) -> float:
    """rows[row]·vector. Where rows are short, taking each as a view would be a cost of its own."""
    sums = broadcast(0.0)
    for i in range(0, width, WIDTH):
        sums += load(rows, row, i) * load(vector, i)
    return total(sums)


@helper
def add_scaled(factor: float, vector: Floats, width: int, out: Floats) -> None:
    """out += factor·vector."""
    for i in range(0, width, WIDTH):
        store(load(out, i) + factor * load(vector, i), out, i)


@helper
def add_row(factor: float, rows: Floats, row: int, width: int, out: Floats) -> None:
    """out += factor·rows[row], also with no view."""
    for i in range(0, width, WIDTH):
        store(load(out, i) + factor * load(rows, row, i), out, i)


@helper
def set_scaled(factor: float, vector: Floats, out: Floats) -> None:
    """out = factor·vector."""
    for i in range(0, len(out), WIDTH):
        store(factor * load(vector, i), out, i)


@helper
def clear(out: Floats) -> None:
    """out = 0."""
    for i in range(0, len(out), WIDTH):
        store(broadcast(0.0), out, i)


@helper
def copy_unpadded(source: Floats, out: Floats) -> None:
    """Copy a vector that need not be whole vectors long to the start of `out`."""
    whole = len(source) - len(source) % WIDTH
    for i in range(0, whole, WIDTH):
        store(load(source, i), out, i)
    for i in range(whole, len(source)):
        out[i] = source[i]


@subroutine
def add_product(scale: float, a: Floats, b: Floats, out: Floats, width: int) -> None:
    """out += scale·a·b, where `a` may have columns to spare.

    Rows are taken eight at a time, so `a` and `out` are the tops of arrays with so many. BLAS is
    two to three times as slow on such thin products, since it first copies `b`.
    """
    for first in range(0, len(b), ROWS_IN_CACHE):
        last = min(first + ROWS_IN_CACHE, len(b))
        for i in range(0, len(a), WIDTH):
            factors = a[i:]
            for j in range(0, width, WIDTH):
                add_tile(scale, tile_of_product(factors, b, first, last, j), out, i, j)


@helper
def tile_of_product(a: Floats, b: Floats, first: int, last: int, j: int) -> tuple[Vector, ...]:
    """The eight rows of a[:8, first:last]·b[first:last, j : j + 8], which stay in registers."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = broadcast(0.0)
    for k in range(np.uint64(first), np.uint64(last)):
        part = load(b, k, j)
        s0, s1 = s0 + a[0, k] * part, s1 + a[1, k] * part
        s2, s3 = s2 + a[2, k] * part, s3 + a[3, k] * part
        s4, s5 = s4 + a[4, k] * part, s5 + a[5, k] * part
        s6, s7 = s6 + a[6, k] * part, s7 + a[7, k] * part
    return s0, s1, s2, s3, s4, s5, s6, s7


@helper
def add_tile(scale: float, tile: tuple[Vector, ...], out: Floats, i: int, j: int) -> None:
    """out[i : i + 8, j : j + 8] += scale·tile."""
    for row, sums in enumerate(tile):
        store(load(out, i + row, j) + scale * sums, out, i + row, j)


@subroutine
def set_product(a: Floats, b: Floats, out: Floats, width: int) -> None:
    """out = a·b, as in `add_product`."""
    for row in range(len(a)):
        clear(out[row][:width])
    add_product(1.0, a, b, out, width)
