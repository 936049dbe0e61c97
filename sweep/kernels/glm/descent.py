"""Minimizing at one λ: steps on the active set take turns with letting it grow."""

import numpy as np

from ..jit import helper, merged
from ..simd import WIDTH, broadcast, larger, largest, load, magnitude, store
from . import families
from .active import GRADIENT, L1, L2, LENGTH
from .admission import admit
from .design import cost_of_a_column
from .hessian import MOST_ROWS
from .penalty import is_grouped
from .state import State, evaluate, renew, rounding_now, tolerance
from .stepping import step_down

_MOST_STEPS = 20_000
_PATIENCE = 20  # After so many steps with no gain, twice the rounding is allowed,
_MOST_ROUNDINGS = 64.0  # up to this.
_CAUTION = 0.01  # It keeps a prediction's step within about one over this.
_STEPS_WHEN_NEW = 2  # what a λ takes, even with a Hessian that has just been renewed
_PASSES_A_TRIANGLE = 8  # The full Hessian is kept up while it costs at most so many gradients.


@merged
def minimize(state: State, lam: float) -> bool:
    """Go from the evaluated weights to a minimum. Returns whether it was reached."""
    active, column_cost = state.active, cost_of_a_column(state.design)
    state.secants.made[0] = 0
    is_cheap = active.size[0] <= min(_PASSES_A_TRIANGLE * column_cost, MOST_ROWS)
    if not (is_cheap and state.hessian.is_full[0]):
        renew(state, lam, is_cheap)
    next_look, best, best_step, roundings = np.inf, np.inf, 0, 1.0
    separated = _slope_that_shows_separation(state)
    for steps in range(_MOST_STEPS):
        if state.points.lengths[families.OF_SLOPE] < separated:
            return False
        rounding = roundings * rounding_now(state)
        worst = _worst_gradient(state, lam, rounding)
        if worst < best or worst > _MOST_ROUNDINGS:
            best, best_step = worst, steps
        elif steps > best_step + _PATIENCE:
            roundings, best_step = min(2 * roundings, _MOST_ROUNDINGS), steps
        if worst <= next_look:
            excess = admit(state, lam, rounding)
            if worst <= 1 and excess <= 1:
                return True
            next_look = max(excess / 10, 1.0)
            if excess and is_grouped(state.penalty):
                evaluate(state, lam)
        if steps >= _STEPS_WHEN_NEW:
            size = active.size[0]
            state.wasted[0] += 2 * column_cost + size * state.hessian.is_full[0]
            # A renewal is worth it once as much work as it takes has been wasted.
            if state.wasted[0] > size * (column_cost + size):
                renew(state, lam, size <= MOST_ROWS)
        if not step_down(state, lam):
            _add_caution(state.points)
            renew(state, lam, state.hessian.is_full[0])
    return False


@helper
def _slope_that_shows_separation(state: State) -> float:
    """Below this length of the slopes, the weights alone put every point in its own class.

    If nothing is penalized, a larger multiple of them is always better, so there is no minimum.
    """
    points, lightest = state.points, np.inf
    has_classes = points.family in (families.LOGISTIC, families.MULTINOMIAL)
    if not has_classes or points.lengths[families.OF_OFFSET]:
        return 0.0
    for j in range(len(state.penalty.l1)):
        if state.penalty.l1[j] or state.penalty.l2[j]:
            return 0.0
    for weight in points.weight:
        if 0.0 < weight < lightest:
            lightest = weight
    return 0.4 * lightest  # Each point's own class has a chance of over 0.6.


@helper
def _worst_gradient(state: State, lam: float, rounding: float) -> float:
    """The largest gradient of an active entry, in tolerances."""
    table, worst = state.active.table, broadcast(0.0)
    for a in range(0, state.active.size[0], WIDTH):
        factor, length = load(table, L1, a) + load(table, L2, a), load(table, LENGTH, a)
        allowed = tolerance(state, lam, rounding, factor, length)
        worst = larger(worst, magnitude(load(table, GRADIENT, a)) / allowed)
    return largest(worst)


@helper
def _add_caution(points: families.Points) -> None:
    """A very badly fitted point has a slope but no curvature, and so asks for a wild step."""
    share = _CAUTION * families.bending(points)
    for k in range(len(points.slope)):
        for i in range(0, len(points.y), WIDTH):
            added = share * magnitude(load(points.slope, k, i))
            store(load(points.curvature, k, i) + added, points.curvature, k, i)
