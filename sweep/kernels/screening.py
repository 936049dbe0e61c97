"""Which columns of a wide design are near their bound |z·θ| <= penalty, for several θ at once.

This is the only work that grows with p, so it is done in single precision. Each column's *score*
includes a bound on the rounding error: a score under 1 proves that the column is within its bound
for every θ. The few other columns are left to double precision.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sweep.arrays import Floats, Ints

from .jit import subroutine
from .products import dot
from .simd import WIDTH, broadcast, if_less, least, load, padded, zeros

DUALS = 8
"""How many θ one pass over the design takes."""

_BLOCK = 16  # Columns side by side. Their sums for one θ fill a 512-bit register.
_SINGLE_ROUNDING = 2.0**-23  # twice the most that one operation loses
_UNDERFLOW = 1e-300  # Added to a sum of squares, it outweighs all that were too small to count.
_BINS = 256  # Scores are ranked by a histogram, which is quicker than a sort.


class Screen(NamedTuple):
    """One design, ready to be screened."""

    units: Any  # (block, point, column in the block): the columns at unit length, as singles
    directions: Any  # (point, θ): each θ over the length of the longest, as singles
    cosines: Any  # of each column, the largest |unit·direction|
    length: Floats  # of each column
    length_over_penalty: Floats  # or 0 for a free column
    score: Floats
    bins: Any  # of each column's score
    histogram: Ints

    @classmethod
    def empty(cls, points: int, columns: int) -> "Screen":
        blocks = -(-columns // _BLOCK)
        return cls(
            units=zeros(blocks, points, _BLOCK // 2).view(np.float32),
            directions=np.zeros((points, DUALS), np.float32),
            cosines=np.zeros(blocks * _BLOCK, np.float32),
            length=np.zeros(columns),
            length_over_penalty=np.zeros(columns),
            score=zeros(padded(columns)),
            bins=np.zeros(columns, np.uint8),
            histogram=np.zeros(_BINS, np.int64),
        )


@subroutine
def prepare(screen: Screen, design: Floats, penalty: Floats) -> None:
    """Take in a design (column, point)."""
    p, n = design.shape
    for j in range(p):
        length = screen.length[j] = np.sqrt(dot(design[j], design[j]) + _UNDERFLOW)
        screen.length_over_penalty[j] = length / penalty[j] if penalty[j] else 0.0
        block, place, shrink = screen.units[j // _BLOCK], np.uint64(j % _BLOCK), 1.0 / length
        column = design[j]
        for i in range(n):
            block[i, place] = shrink * column[i]


@subroutine
def score_columns(screen: Screen, duals: Floats) -> None:
    """Bound each column's largest |z·θ|/penalty from above, over the rows θ of `duals`."""
    n, square = len(screen.directions), 0.0
    for row in range(DUALS):
        square = max(square, dot(duals[row], duals[row]))
    longest = np.sqrt(square + _UNDERFLOW)
    for row in range(DUALS):
        for i in range(n):
            screen.directions[i, row] = duals[row, i] * (1.0 / longest)
    for block in range(len(screen.units)):
        _largest_products(screen.units[block], screen.directions, screen.cosines[block * _BLOCK :])
    rounding = (n + 2) * _SINGLE_ROUNDING  # of n products, and of their two factors
    for j in range(len(screen.length_over_penalty)):
        screen.score[j] = (screen.cosines[j] + rounding) * longest * screen.length_over_penalty[j]


@subroutine
def highest(screen: Screen, most: int, out: Ints) -> int:
    """List at most `most` columns of nearly the highest scores above 0. Returns how many."""
    bins, histogram, tops = screen.bins, screen.histogram, broadcast(0.0)
    for j in range(0, len(screen.score), WIDTH):
        tops = if_less(tops, load(screen.score, j), load(screen.score, j), tops)
    stretch = (_BINS - 1) / -least(0.0 - tops)
    for j in range(len(bins)):
        place = screen.score[j] * stretch + 1.0 if screen.score[j] > 0.0 else 0.0
        bins[j] = np.int32(place if place < _BINS - 1 else _BINS - 1)
    for b in range(_BINS):
        histogram[b] = 0
    for j in range(len(bins)):
        histogram[bins[j]] += 1
    lowest, room = _BINS - 1, most
    while lowest > 1 and histogram[lowest] < room:
        room -= histogram[lowest]
        lowest -= 1
    count = 0
    for j in range(len(bins)):
        if bins[j] >= lowest and (bins[j] > lowest or room > 0):
            room -= bins[j] == lowest
            out[count] = j
            count += 1
    return count


def _emit_largest_products(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """out[:16] = abs(directions.T @ block).max(axis=0), with the sums held in registers."""
    block, directions, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, args, strict=True)
    )
    vector, index = ir.VectorType(ir.FloatType(), _BLOCK), ir.IntType(32)
    magnitude = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{_BLOCK}f32"
    )
    byte = ir.IntType(8).as_pointer()
    prefetch = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [byte, *[index] * 3]), "llvm.prefetch.p0"
    )
    to_read_soon = index(0), index(3), index(1)  # for reading, into every cache, as data

    def element(array: Any, row: Any, width: int, column: int) -> Any:
        place = builder.add(builder.mul(row, row.type(width)), row.type(column))
        return builder.gep(array.data, [place])

    def repeated(number: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), number, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, _BLOCK)(None))

    largest, fused, points = vector(None), ["contract"], builder.extract_value(block.shape, 0)
    # Eight registers of sums keep the processor busy, and more would not fit.
    at_once = DUALS if "+avx512f" in context.codegen().magic_tuple()[2] else DUALS // 2
    for first in range(0, DUALS, at_once):
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(at_once)]
        with cgutils.for_range(builder, points) as point:
            row = builder.bitcast(element(block, point.index, _BLOCK, 0), vector.as_pointer())
            units = builder.load(row, align=4)
            if first + at_once == DUALS:  # The memory can fetch the next block meanwhile.
                ahead = builder.gep(row, [points])
                builder.call(prefetch, [builder.bitcast(ahead, byte), *to_read_soon])
            for dual, so_far in enumerate(sums, first):
                factor = repeated(builder.load(element(directions, point.index, DUALS, dual)))
                product = builder.fmul(units, factor, flags=fused)
                builder.store(builder.fadd(builder.load(so_far), product, flags=fused), so_far)
        for so_far in sums:
            size = builder.call(magnitude, [builder.load(so_far)])
            largest = builder.select(builder.fcmp_ordered("<", size, largest), largest, size)
    builder.store(largest, builder.bitcast(out.data, vector.as_pointer()), align=4)
    return context.get_dummy_value()


def _type_largest_products(context: Any, block: Any, directions: Any, out: Any) -> Any:
    assert all(a.layout == "C" and a.dtype == types.float32 for a in (block, directions, out))
    return types.none(block, directions, out), _emit_largest_products


_largest_products: Any = intrinsic(_type_largest_products)
