"""Letting the active set grow, by the entries that most pass their penalty."""

import numpy as np

from sweep.arrays import Floats

from ..jit import helper, merged
from ..simd import broadcast, least
from . import hessian, screening
from .active import GRADIENT, SIGN, SIZE, W, append, remove
from .design import COLUMN, OUTPUT, weighted_square
from .families import bending
from .penalty import group_end, is_grouped
from .state import State, tolerance

_FEWEST_ADMITTED = 8  # At once, as many entries come in as half of those that are active.


@merged
def admit(state: State, lam: float, rounding: float) -> float:
    """Returns the largest excess of those that came in, in tolerances."""
    waiting, active, terms = state.waiting, state.active, state.penalty
    if active.size[0] == waiting.due.size:
        return 0.0
    count = screening.look(waiting, state.design, terms, state.points.slope, lam)
    for c in range(count):
        j = waiting.found[COLUMN, c]
        factor, length = broadcast(terms.l1[j] + terms.l2[j]), broadcast(waiting.reach[j])
        allowed = least(tolerance(state, lam, rounding, factor, length))
        waiting.excess[c] = (waiting.pull[c] - lam * terms.l1[j]) / allowed
    room = max(active.size[0] // 2, _FEWEST_ADMITTED)
    threshold, most, start = _least_excess(waiting.excess[:count], room), 0.0, 0
    while start < count and room > 0:
        end = group_end(terms.groups, waiting.found, start, count)
        if waiting.excess[start] > threshold:
            is_independent = _let_in(state, lam, start, end)
            if is_independent or not most or is_grouped(terms):
                room, most = room - (end - start), max(most, waiting.excess[start])
            else:  # Those that have just come in may do its work.
                remove(active, active.size[0] - 1)
                waiting.due[waiting.found[COLUMN, start], waiting.found[OUTPUT, start]] = 0.0
        start = end
    return most


@merged
def _let_in(state: State, lam: float, start: int, end: int) -> bool:
    """Activate one of the entries that were found, or a group. Returns if it is independent.

    A group starts a little way down its gradient, since at 0 it could not turn.
    """
    waiting, active, terms, size = state.waiting, state.active, state.penalty, 0.0
    if is_grouped(terms):
        curvature = 1e-280
        for c in range(start, end):
            j, k = waiting.found[COLUMN, c], waiting.found[OUTPUT, c]
            curvature += weighted_square(state.design, j, state.points.curvature[k])
        size = (waiting.pull[start] - lam * terms.l1[waiting.found[COLUMN, start]]) / curvature
    # The curvature holds only while no prediction moves by much.
    safe = min(size, 1 / (bending(state.points) * waiting.reach[waiting.found[COLUMN, start]]))
    is_independent, state.secants.made[0] = True, 0
    for c in range(start, end):
        j, k, gradient = waiting.found[COLUMN, c], waiting.found[OUTPUT, c], waiting.gradient[c]
        a = append(active, j, k, terms.l1[j], terms.l2[j], waiting.lengths[j])
        sign = -gradient / waiting.pull[c]
        active.table[W, a], active.table[SIGN, a], active.table[SIZE, a] = safe * sign, sign, size
        active.table[GRADIENT, a], waiting.due[j, k] = gradient + lam * terms.l1[j] * sign, np.inf
        is_independent &= hessian.extend(state.hessian, state.design, terms, active, a)
    return is_independent


@helper
def _least_excess(excess: Floats, most: int) -> float:
    """An excess above 1 that about `most` entries pass. More may, if they are nearly tied."""
    threshold, top = 1.0, 1.0
    for each in excess:
        top = max(top, each)
    for _ in range(8):
        passing = 0
        for each in excess:
            passing += each > threshold
        if passing <= most:
            break
        threshold += (top - threshold) / 3
    return threshold
