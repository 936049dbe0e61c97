"""Passes over chosen rows of a table (row, column), without copying them first."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .simd import WIDTH

_ROWS_AHEAD, _NUMBERS_AHEAD = 8, 128


@kernel
def extremes(x: Floats, rows: Ints, low: Floats, high: Floats) -> None:
    """Widen `low` and `high` to hold each column's values."""
    for k, i in enumerate(rows):
        _prefetch_ahead(x, rows, k)
        for j in range(len(low)):
            low[j] = x[i, j] if x[i, j] < low[j] else low[j]
            high[j] = x[i, j] if x[i, j] > high[j] else high[j]


@kernel
def known_sums(x: Floats, rows: Ints, weight: Floats, sums: Floats, known: Floats) -> None:
    """Add each column's weighted values to `sums`, and their weights to `known`, but for NaN."""
    for i in rows:
        row, times = x[i], weight[i]
        for j in range(len(sums)):
            is_known = row[j] == row[j]
            sums[j] += times * row[j] if is_known else 0.0
            known[j] += times if is_known else 0.0


@kernel
def polynomials(
    x: Floats,
    rows: Ints,
    fill: Floats,
    middle: Floats,
    stretch: Floats,
    recurrence: Floats,
    places: Ints,
    values: Floats,
    out: Floats,
) -> None:
    """Set `out[row]` to 1, and then to polynomials of u = (x − middle)·stretch, with NaN filled.

    Row q of `recurrence` gives P[q+1] = a·u·P[q] − b·P[q−1]. `values` is scratch space for
    (P[−1], P[0], P[1], ...) of every column, and `places` picks the features from it, flattened.
    """
    flat, width = values.reshape(-1), len(middle)
    is_straight = len(recurrence) == 1 and len(places) == width  # Each column is one feature.
    for k in range(len(rows)):
        row, features = x[rows[k]], out[k, 1:]
        _prefetch_ahead(x, rows, k)
        out[k, 0] = 1.0
        if is_straight:
            a = recurrence[0, 0]
            for j in range(width):
                features[j] = a * (_filled(row[j], fill[j]) - middle[j]) * stretch[j]
            continue
        for q in range(len(recurrence)):
            before, current, following = values[q], values[q + 1], values[q + 2]
            a, b = recurrence[q, 0], recurrence[q, 1]
            for j in range(width):
                centred = _filled(row[j], fill[j]) - middle[j]
                following[j] = a * centred * stretch[j] * current[j] - b * before[j]
        for feature in range(len(places)):
            features[feature] = flat[places[feature]]


@kernel
def transpose(z: Floats, scale: Floats, out: Floats) -> None:
    """Set `out` (column, row) to z times each column's scale, a cache line at a time."""
    whole_lines = len(z) - len(z) % WIDTH
    for top in range(0, whole_lines, WIDTH):
        lines = z[top : top + WIDTH]
        for j in range(len(scale)):
            line, times = out[j, top:], scale[j]
            for i in range(WIDTH):
                line[i] = lines[i, j] * times
    for j in range(len(scale)):
        for i in range(whole_lines, len(z)):
            out[j, i] = z[i, j] * scale[j]


@helper
def _prefetch_ahead(x: Floats, rows: Ints, k: int) -> None:
    """Ask for the start of a row that comes soon. The processor cannot guess scattered ones."""
    if k + _ROWS_AHEAD < len(rows):
        row = x[rows[k + _ROWS_AHEAD]]
        for j in range(0, min(len(row), _NUMBERS_AHEAD), WIDTH):
            _prefetch(row.ctypes.data + j * row.strides[0])


def _prefetch_code(context: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, flag = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        to_read, every_cache, data = flag(0), flag(3), flag(1)
        builder.call(function, [builder.inttoptr(args[0], pointer), to_read, every_cache, data])

    return types.none(types.uintp), codegen


_prefetch: Any = intrinsic(_prefetch_code)


@helper
def _filled(value: float, fill: float) -> float:
    return value if value == value else fill
