"""Products and sums of vectors, and of a vector with the first rows of a matrix.

A `width` is rounded up to whole SIMD vectors, and rows are taken four at a time. So the arrays are
padded, and hold finite numbers there. Only `dot` and `copy_unpadded` need no padding.
"""

from sweep.arrays import Floats

from .jit import helper, subroutine
from .simd import WIDTH, broadcast, load, store, total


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


@subroutine
def dot_rows(rows: Floats, count: int, width: int, vector: Floats, out: Floats) -> None:
    """out[a] = rows[a]·vector for each of the first `count` rows."""
    for a in range(0, count, 4):
        first = second = third = fourth = broadcast(0.0)
        for i in range(0, width, WIDTH):
            part = load(vector, i)
            first += part * load(rows, a, i)
            second += part * load(rows, a + 1, i)
            third += part * load(rows, a + 2, i)
            fourth += part * load(rows, a + 3, i)
        out[a], out[a + 1] = total(first), total(second)
        out[a + 2], out[a + 3] = total(third), total(fourth)


@subroutine
def subtract_rows(rows: Floats, count: int, factors: Floats, out: Floats) -> None:
    """out −= Σ factors[a]·rows[a]. The factors after the first `count` are 0."""
    for a in range(0, count, 4):
        first, second, third, fourth = factors[a], factors[a + 1], factors[a + 2], factors[a + 3]
        for i in range(0, len(out), WIDTH):
            rest = load(out, i) - first * load(rows, a, i) - second * load(rows, a + 1, i)
            store(rest - third * load(rows, a + 2, i) - fourth * load(rows, a + 3, i), out, i)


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
