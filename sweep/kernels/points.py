"""Picking some points of each trial."""

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import kernel


def take(values: Floats, points: Ints) -> Floats:
    """From `values` (trial, row, point), the `points` (trial, place) of each trial."""
    out = np.empty((*values.shape[:2], points.shape[1]))
    _take(np.ascontiguousarray(values), points.astype(np.uint64, order="C"), out)
    return out


@kernel
def _take(values: Floats, points: Ints, out: Floats) -> None:
    for t in range(len(values)):
        for row in range(values.shape[1]):
            for place in range(points.shape[1]):
                out[t, row, place] = values[t, row, points[t, place]]
