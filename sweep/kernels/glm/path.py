"""Following a path from the largest λ down."""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.observations import Observations

from ..jit import helper, kernel, subroutine
from ..products import copy_unpadded
from .active import DIFFERENCES, ORDERS, W
from .descent import minimize
from .design import COLUMN, OUTPUT, weighted_square
from .families import OF_SLOPE, total_loss
from .loading import TrialArrays, in_parts, load_trial
from .penalty import Penalty, is_grouped, omega, sum_over_groups
from .starts import foresee, start_at, start_at_zero, update_differences
from .state import State, evaluate

_MOST_WORSENING = 1.05  # of the points' slopes, in a fit that is foreseen


class Followed(NamedTuple):
    w: Floats  # (trial, response, λ, output, column)
    loss: Floats  # (trial, response, λ); NaN where no minimum was reached, and there w is 0
    omega: Floats
    is_used: Bools  # (trial, response, output, column)


def follow(
    family: int,
    data: Observations,
    lam: Floats,
    penalty: Penalty,
    wanted: Bools,
    starts: Floats | None = None,
) -> Followed:
    """Minimize the summed loss + the penalty at each λ above 0, on the `wanted` paths.

    A tapered penalty has many minima, so each fit needs a start of its own. They are overwritten.
    """
    shape, entries = (*wanted.shape, len(lam)), (data.outputs, data.columns)
    w = np.zeros(shape + entries) if starts is None else starts.reshape(shape + entries)
    out = Followed(
        w, np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape[:2] + entries, bool)
    )
    # The lasso's path is straightest against λ, and one with an L2 penalty against log λ.
    along = np.log(lam) if penalty.l2.any() else np.array(lam)
    for design, loaded, at in in_parts(data):
        state = State.empty(family, design, penalty, data.outputs, data.points)
        part = Followed._make(each[at] for each in out)
        _follow(state, loaded, np.array(lam), along, wanted[at].copy(), part)
    return out


@kernel
def _follow(
    state: State, trials: TrialArrays, lam: Floats, along: Floats, wanted: Bools, out: Followed
) -> None:
    for trial in range(len(wanted)):
        load_trial(trials, trial, state.design, state.points)
        _measure_columns(state)
        for response in range(wanted.shape[1]):
            if wanted[trial, response]:
                copy_unpadded(trials.y[trial, response], state.points.y)
                at = trial, response
                _one_path(
                    state, lam, along, out.w[at], out.loss[at], out.omega[at], out.is_used[at]
                )


@helper
def _measure_columns(state: State) -> None:
    waiting, counts = state.waiting, state.by_point[0]
    for i in range(len(counts)):
        counts[i] = state.points.weight[i] > 0
    for j in range(len(waiting.reach)):
        waiting.reach[j], waiting.found[COLUMN, j] = weighted_square(state.design, j, counts), j
        waiting.lengths[j] = math.sqrt(waiting.reach[j])
    entries_a_column = 1
    if is_grouped(state.penalty):
        sum_over_groups(state.penalty.groups, waiting.found, len(waiting.reach), waiting.reach)
        entries_a_column = len(state.by_point)
    for j in range(len(waiting.reach)):
        waiting.reach[j] = math.sqrt(entries_a_column * waiting.reach[j])


@subroutine
def _one_path(
    state: State,
    lam: Floats,
    along: Floats,
    w: Floats,
    loss: Floats,
    penalty: Floats,
    is_used: Bools,
) -> None:
    active, points, taper = state.active, state.points, state.penalty.taper
    known = 0  # fits that the differences are made of
    for place in range(len(lam) - 1, -1, -1):
        slope_before = np.inf
        if not known:
            start_at_zero(state)
        if taper.scale > 0:
            start_at(state, w[place])
            w[place] = 0.0
        elif known > 1:
            slope_before = points.lengths[OF_SLOPE]
            foresee(state, along[place:], known)
        for _ in range(2):
            evaluate(state, lam[place])
            if points.lengths[OF_SLOPE] <= _MOST_WORSENING * slope_before:
                break
            # As λ falls the fit gets better, so the series has gone astray.
            copy_unpadded(active.table[DIFFERENCES], active.table[W])
        if not minimize(state, lam[place]):
            known = 0
            continue
        loss[place], known = total_loss(points), min(known + 1, ORDERS)
        penalty[place] = omega(taper, active, lam[place], points.total_weight[0])
        update_differences(active, along[place:], known)
        for a in range(active.size[0]):
            k, j = active.entries[OUTPUT, a], active.entries[COLUMN, a]
            w[place, k, j], is_used[k, j] = active.table[W, a], True
