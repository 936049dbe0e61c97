"""Products with some columns of a design, which is dense or sparse.

A list of *entries* is two rows of unsigned numbers: their columns, and their outputs.
"""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import helper, subroutine
from ..simd import WIDTH, broadcast, load, padded, store, total, zeros

COLUMN, OUTPUT = range(2)

_COST_OF_A_SPARSE_NUMBER = 10.0  # as many dense ones
_NUMBERS_IN_CACHE = 2**15
_FEWEST_POINTS = 512  # Shorter stretches of a column are slow to fetch.

Span = tuple[int, int]
"""From which point to which a product runs. With a sparse design that is all of them."""


class Design(NamedTuple):
    """Either `dense` or the three arrays of compressed columns are empty."""

    dense: Floats  # (column, padded point)
    starts: Ints
    points: Ints
    values: Floats

    @classmethod
    def empty(cls, columns: int, points: int) -> "Design":
        none = np.empty(0, np.uint64)
        return cls(zeros(columns, padded(points)), none, none.astype(np.uint32), np.empty(0))

    @classmethod
    def of_sparse(cls, matrix: Any) -> "Design":
        starts, points = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
        return cls(zeros(0, 0), starts, points, np.array(matrix.data, float))


@helper
def cost_of_a_column(design: Design) -> float:
    """That of one product with a typical column, in multiplications."""
    if len(design.dense):
        return design.dense.shape[1]
    return _COST_OF_A_SPARSE_NUMBER * (1 + len(design.values) / len(design.starts))


@helper
def points_at_once(design: Design, count: int, points: int) -> int:
    """How many points of `count` columns stay in the cache from one pass to the next."""
    if not len(design.dense):
        return points
    return max(_NUMBERS_IN_CACHE // (count + 4) // WIDTH * WIDTH, _FEWEST_POINTS)


@subroutine
def correlate(
    design: Design, entries: Ints, count: int, by_point: Floats, out: Floats, span: Span
) -> None:
    """Add (the column of entry a)·by_point[its output] to out[a], for the first `count` entries."""
    dense, columns, outputs = design.dense, entries[COLUMN], entries[OUTPUT]
    if not len(dense):
        for a in range(count):
            product, row = 0.0, by_point[outputs[a]]
            for place in range(design.starts[columns[a]], design.starts[1:][columns[a]]):
                product += design.values[place] * row[design.points[place]]
            out[a] += product
        return
    in_fours = count - count % 4
    for a in range(0, in_fours, 4):
        first = second = third = fourth = broadcast(0.0)
        for i in range(span[0], span[1], WIDTH):
            first += load(dense, columns[a], i) * load(by_point, outputs[a], i)
            second += load(dense, columns[a + 1], i) * load(by_point, outputs[a + 1], i)
            third += load(dense, columns[a + 2], i) * load(by_point, outputs[a + 2], i)
            fourth += load(dense, columns[a + 3], i) * load(by_point, outputs[a + 3], i)
        out[a], out[a + 1] = out[a] + total(first), out[a + 1] + total(second)
        out[a + 2], out[a + 3] = out[a + 2] + total(third), out[a + 3] + total(fourth)
    for a in range(in_fours, count):
        first = broadcast(0.0)
        for i in range(span[0], span[1], WIDTH):
            first += load(dense, columns[a], i) * load(by_point, outputs[a], i)
        out[a] += total(first)


@subroutine
def correlate_four(
    design: Design, entries: Ints, count: int, by_point: Floats, out: Floats
) -> None:
    """`correlate` for four `by_point` and `out` at once, which reads a dense design only once."""
    dense, points = design.dense, by_point.shape[2]
    for start in range(0, points, _FEWEST_POINTS):
        for a in range(count):
            j, k = entries[COLUMN, a], entries[OUTPUT, a]
            first = second = third = fourth = broadcast(0.0)
            for i in range(start, min(start + _FEWEST_POINTS, points), WIDTH):
                z = load(dense, j, i)
                first += z * load(by_point, 0, k, i)
                second += z * load(by_point, 1, k, i)
                third += z * load(by_point, 2, k, i)
                fourth += z * load(by_point, 3, k, i)
            out[0, a], out[1, a] = out[0, a] + total(first), out[1, a] + total(second)
            out[2, a], out[3, a] = out[2, a] + total(third), out[3, a] + total(fourth)


@subroutine
def combine(design: Design, entries: Ints, count: int, w: Floats, out: Floats, span: Span) -> None:
    """Add w[a]·(the column of entry a) to out[its output], for the first `count` entries."""
    dense, columns, outputs = design.dense, entries[COLUMN], entries[OUTPUT]
    a = 0
    while a < count:
        k = outputs[a]
        is_four = a + 4 <= count and k == outputs[a + 1] == outputs[a + 2] == outputs[a + 3]
        if not (len(dense) and is_four):
            add_column(design, columns[a], w[a], out[k], span)
            a += 1
            continue
        j0, j1, j2, j3 = columns[a], columns[a + 1], columns[a + 2], columns[a + 3]
        w0, w1, w2, w3 = w[a], w[a + 1], w[a + 2], w[a + 3]
        for i in range(span[0], span[1], WIDTH):
            sums = load(out, k, i) + w0 * load(dense, j0, i) + w1 * load(dense, j1, i)
            store(sums + w2 * load(dense, j2, i) + w3 * load(dense, j3, i), out, k, i)
        a += 4


@helper
def add_column(design: Design, column: int, factor: float, out: Floats, span: Span) -> None:
    """out += factor·column."""
    if len(design.dense):
        for i in range(span[0], span[1], WIDTH):
            store(load(out, i) + factor * load(design.dense, column, i), out, i)
    else:
        for place in range(design.starts[column], design.starts[1:][column]):
            out[design.points[place]] += factor * design.values[place]


@helper
def weighted_square(design: Design, column: int, weight: Floats) -> float:
    """Σ weight·column²."""
    if len(design.dense):
        sums = broadcast(0.0)
        for i in range(0, len(weight), WIDTH):
            sums += load(design.dense, column, i) * load(design.dense, column, i) * load(weight, i)
        return total(sums)
    square = 0.0
    for place in range(design.starts[column], design.starts[1:][column]):
        square += design.values[place] ** 2 * weight[design.points[place]]
    return square
