"""Jacobi's rotations, which make a small matrix's rows orthogonal, one matrix in each SIMD lane.

On such sizes LAPACK's SVD spends most of its time in calls.
"""

from sweep.arrays import Floats

from .jit import helper
from .simd import broadcast, if_less, least, load, magnitude, sqrt, store

_TINY = 1e-300
_ORTHOGONAL = 1e-15
_MOST_SWEEPS = 60


@helper
def rotate_rows(rows: Floats, first: int, last: int, strength: Floats, turns: Floats) -> None:
    """Rotate whole rows until their columns `first:last` are orthogonal (one-sided Jacobi).

    Pairs are taken an anti-diagonal at a time. Those share no row, so the processor can overlap
    the divisions and square roots of their angles.
    """
    count = len(rows)
    for _ in range(_MOST_SWEEPS):
        settled = broadcast(1.0)
        for diagonal in range(1, 2 * count - 2):
            pairs = range(max(0, diagonal - count + 1), (diagonal + 1) // 2)
            for i in pairs:
                aa, bb, ab = broadcast(0.0), broadcast(0.0), broadcast(0.0)
                for j in range(first, last):
                    a, b = load(rows, i, j), load(rows, diagonal - i, j)
                    aa, bb, ab = aa + a * a, bb + b * b, ab + a * b
                half = 0.5 * (bb - aa)
                root = magnitude(half) + sqrt(half * half + ab * ab)
                tan = ab / if_less(half, 0.0, 0.0 - root, root)
                tan = if_less(_ORTHOGONAL**2 * aa * bb, ab * ab, tan, 0.0)
                cos = 1.0 / sqrt(1.0 + tan * tan)
                store(cos, turns, 0, i)
                store(cos * tan, turns, 1, i)
                # Convergence is quadratic, so after a sweep of such small turns none is left.
                settled = if_less(_ORTHOGONAL * aa * bb, ab * ab, 0.0, settled)
                settled = if_less(_ORTHOGONAL, tan * tan, 0.0, settled)
            for i in pairs:
                cos, sin = load(turns, 0, i), load(turns, 1, i)
                for j in range(rows.shape[1] if least(0.0 - magnitude(sin)) < 0.0 else 0):
                    a, b = load(rows, i, j), load(rows, diagonal - i, j)
                    store(cos * a - sin * b, rows, i, j)
                    store(cos * b + sin * a, rows, diagonal - i, j)
        if least(settled) == 1.0:
            break
    for i in range(count):
        square = broadcast(_TINY)
        for j in range(first, last):
            square += load(rows, i, j) * load(rows, i, j)
        store(square, strength, i)
