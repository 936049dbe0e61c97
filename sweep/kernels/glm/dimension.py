"""The effective dimension of a fit: the trace of H·(H + 2λ·diag(l2))⁻¹.

H is the Hessian of the summed loss over the entries that no L1 penalty holds at 0.
"""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.observations import Observations

from ..jit import helper, kernel, subroutine
from ..products import clear, copy_unpadded
from ..simd import padded
from .active import L2, Active, W, append
from .descent import evaluate_loss
from .design import Design
from .families import Points
from .hessian import MOST_ROWS, Hessian, renew, weighted_trace
from .loading import TrialArrays, in_parts, load_trial


def effective_dimension(
    family: int, data: Observations, w: Floats, lam: Floats, l1: Floats, l2: Floats, wanted: Bools
) -> Floats:
    """For fits (trial, response, λ, entry). NaN where not `wanted`, or past `MOST_ROWS` entries."""
    outputs, points, entries = data.outputs, padded(data.points), w.shape[3]
    out = np.full(wanted.shape, np.nan)
    lam, wanted = np.full(wanted.shape, lam), wanted.copy()
    for design, loaded, at in in_parts(data):
        if wanted[at].any():
            room = Points.empty(family, outputs, points), Active.empty(entries)
            hessian = Hessian.empty(entries, outputs, points)
            _measure(design, *room, hessian, loaded, l1, l2, lam[at], wanted[at], w[at], out[at])
    return out


@kernel
def _measure(
    design: Design,
    points: Points,
    active: Active,
    hessian: Hessian,
    trials: TrialArrays,
    l1: Floats,
    l2: Floats,
    lam: Floats,
    wanted: Bools,
    w: Floats,
    out: Floats,
) -> None:
    for trial in range(len(wanted)):
        if wanted[trial].any():
            load_trial(trials, trial, design, points)
        for response in range(wanted.shape[1]):
            copy_unpadded(trials.y[trial, response], points.y)
            for place in range(wanted.shape[2]):
                fit = trial, response, place
                if wanted[fit]:
                    _activate(active, w[trial, response, place], l1, l2)
                    out[fit] = _trace(design, points, active, hessian, lam[trial, response, place])


@helper
def _activate(active: Active, w: Floats, l1: Floats, l2: Floats) -> None:
    active.size[0] = 0
    clear(active.table[L2])
    for entry in range(len(w)):
        output, column = entry // len(l1), entry % len(l1)
        if w[entry] != 0 or l1[column] == 0:
            place = append(active, column, output, 0.0, l2[column], 0.0)
            active.table[W, place] = w[entry]


@subroutine
def _trace(design: Design, points: Points, active: Active, hessian: Hessian, lam: float) -> float:
    size = active.size[0]
    if size > MOST_ROWS:
        return np.nan
    evaluate_loss(design, active, points)
    rank = renew(hessian, design, points, active, lam, size <= MOST_ROWS)
    return rank - 2 * lam * weighted_trace(hessian, size, active.table[L2])
