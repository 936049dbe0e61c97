"""The effective dimension of a fit: the trace of H·(H + the penalty's Hessian)⁻¹.

H is the Hessian of the summed loss over the entries that no L1 penalty holds at 0.
"""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.observations import Observations

from ..jit import helper, kernel, subroutine
from ..products import clear, copy_unpadded
from ..simd import WIDTH, broadcast, load, total
from .active import L2, SIGN, W, append
from .hessian import MOST_ROWS
from .loading import TrialArrays, in_parts, load_trial
from .penalty import Penalty, along_signs, is_grouped, set_sizes, stiffness
from .state import State, evaluate_loss, renew


def effective_dimension(
    family: int, data: Observations, w: Floats, lam: Floats, penalty: Penalty, wanted: Bools
) -> Floats:
    """For fits as `follow` gives them. NaN where not `wanted`, or past `MOST_ROWS` entries."""
    out, lam, wanted = np.full(wanted.shape, np.nan), np.full(wanted.shape, lam), wanted.copy()
    for design, loaded, at in in_parts(data):
        if wanted[at].any():
            state = State.empty(family, design, penalty, data.outputs, data.points)
            _measure(state, loaded, lam[at], wanted[at], w[at], out[at])
    return out


@kernel
def _measure(
    state: State, trials: TrialArrays, lam: Floats, wanted: Bools, w: Floats, out: Floats
) -> None:
    for trial in range(len(wanted)):
        if wanted[trial].any():
            load_trial(trials, trial, state.design, state.points)
        for response in range(wanted.shape[1]):
            copy_unpadded(trials.y[trial, response], state.points.y)
            for place in range(wanted.shape[2]):
                if wanted[trial, response, place]:
                    fit = w[trial, response, place], lam[trial, response, place]
                    out[trial, response, place] = _of_one_fit(state, fit[0], fit[1])


@subroutine
def _of_one_fit(state: State, w: Floats, lam: float) -> float:
    active, terms = state.active, state.penalty
    for row in range(len(active.table)):
        clear(active.table[row][: active.size[0]])
    active.size[0] = 0
    for j in range(w.shape[1]):
        for k in range(len(w)):
            if w[k, j] != 0 or terms.l1[j] == 0:
                a = append(active, j, k, terms.l1[j], terms.l2[j], 0.0)
                active.table[W, a] = w[k, j]
    if active.size[0] > MOST_ROWS:
        return np.nan
    evaluate_loss(state.design, active, state.points)
    set_sizes(terms, active)
    return renew(state, lam, active.size[0] <= MOST_ROWS) - lam * _share_of_the_penalty(state)


@helper
def _share_of_the_penalty(state: State) -> float:
    """The trace of TᵀT times the Hessian of Ω, as a sum over the rows of T."""
    active, hessian, trace = state.active, state.hessian, broadcast(0.0)
    row, along, across = state.by_entry[0], state.by_entry[1], state.by_entry[2]
    for each in row, along, across:
        clear(each)
    for a in range(active.size[0]):
        across[a] = stiffness(state.penalty, active, a)
    for a in range(active.size[0]):
        copy_unpadded(hessian.triangle[hessian.starts[a] : hessian.starts[a + 1]], row)
        if is_grouped(state.penalty):
            along_signs(state.penalty, active, row, along)
        for b in range(0, a + 1, WIDTH):
            part = load(row, b)
            turning = part - load(active.table, SIGN, b) * load(along, b)
            trace += part * (2.0 * load(active.table, L2, b) * part + load(across, b) * turning)
    return total(trace)
