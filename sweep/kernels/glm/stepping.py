"""One Newton step, in which no size passes through 0.

The objective is never computed, since its rounding would hide the last steps. Its slopes at the
two ends of a step show that it fell.
"""

import numpy as np

from sweep.arrays import Floats

from ..jit import helper, merged
from ..products import copy_unpadded, dot
from ..simd import (
    WIDTH,
    broadcast,
    if_less,
    larger,
    largest,
    least,
    load,
    magnitude,
    smaller,
    store,
)
from . import families, secants
from .active import GRADIENT, L1, SIGN, SIZE, W
from .penalty import along_signs, is_grouped
from .state import State, drop, evaluate

_MOST_TRIES = 400  # for the length of one step. Most are cut to a tenth, so any scale is reached.

# The rows of `State.by_entry`. Newton's step is minus `back`, and `zero_at` is the share of it at
# which a size reaches 0.
_OLD_W, _OLD_SIGN, _OLD_GRADIENT, _BACK, _ZERO_AT, _STEP = range(6)


@merged
def step_down(state: State, lam: float) -> bool:
    """Returns False if the Hessian has proved to be far off."""
    table, rows = state.active.table, state.by_entry
    while True:
        width = -(-state.active.size[0] // WIDTH) * WIDTH
        back, zero_at = rows[_BACK][:width], rows[_ZERO_AT][:width]
        secants.newton_step(state.secants, state.hessian, state.active, back)
        first_zero = _find_zeros(state, back, zero_at)
        if first_zero != 0:
            break
        for a in range(state.active.size[0] - 1, -1, -1):
            if zero_at[a] == 0:
                drop(state, a)
    step, old_gradient = rows[_STEP][:width], rows[_OLD_GRADIENT][:width]
    for row, old in (W, _OLD_W), (SIGN, _OLD_SIGN), (GRADIENT, _OLD_GRADIENT):
        copy_unpadded(table[row][:width], rows[old])
    for k in range(len(state.by_point)):
        copy_unpadded(state.points.prediction[k], state.by_point[k])

    share, is_shortened = 1.0, False
    for _ in range(_MOST_TRIES):
        _move(table, rows, width, share)
        at_start, cut = dot(step, old_gradient), 0.5
        if at_start < 0 or share < first_zero:
            evaluate(state, lam)
            at_end = dot(step, table[GRADIENT])
            # While the curvature changes by at most e, the mean slope is near that of the ends.
            if at_end <= 0 or (at_end <= -at_start / 2 and _bend(state) <= 1):
                for a in range(0, width, WIDTH):
                    store(load(table, GRADIENT, a) - load(old_gradient, a), old_gradient, a)
                secants.remember(state.secants, step, old_gradient, at_end - at_start)
                break
            cut = min(0.5, max(0.1, at_start / (at_start - at_end)))
            is_shortened |= share <= first_zero
        share = max(share * cut, first_zero) if share > first_zero else share * cut
    return not (is_shortened and state.hessian.is_full[0] and share < 0.1)


@helper
def _find_zeros(state: State, back: Floats, zero_at: Floats) -> float:
    """Fill in `zero_at`, and return its least. A group that is 0 cannot move at all."""
    table, first_zero = state.active.table, broadcast(np.inf)
    along_signs(state.penalty, state.active, back, zero_at)
    for a in range(0, len(back), WIDTH):
        size, shrinking = load(table, SIZE, a), load(zero_at, a)
        share = if_less(0.0, shrinking, size / shrinking, np.inf)
        store(share, zero_at, a)
    if is_grouped(state.penalty):
        for a in range(state.active.size[0]):
            if table[SIZE, a] == 0 and table[L1, a] > 0:
                zero_at[a] = 0.0
    for a in range(0, len(back), WIDTH):
        first_zero = smaller(first_zero, load(zero_at, a))
    return least(first_zero)


@helper
def _move(table: Floats, rows: Floats, width: int, share: float) -> None:
    """Set the weights to a share of the way. Those whose size would pass 0 stop there."""
    for a in range(0, width, WIDTH):
        old = load(rows, _OLD_W, a)
        new = if_less(share, load(rows, _ZERO_AT, a), old - share * load(rows, _BACK, a), 0.0)
        store(new, table, W, a)
        store(load(rows, _OLD_SIGN, a), table, SIGN, a)
        store(new - old, rows, _STEP, a)


@helper
def _bend(state: State) -> float:
    """The log of the most that a point's curvature has changed by, in this step."""
    new, old, furthest = state.points.prediction, state.by_point, broadcast(0.0)
    for k in range(len(new)):
        for i in range(0, new.shape[1], WIDTH):
            furthest = larger(furthest, magnitude(load(new, k, i) - load(old, k, i)))
    return families.bending(state.points) * largest(furthest)
