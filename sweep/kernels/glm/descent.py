"""Minimizing at one λ, by Newton steps that keep the sign of each active weight."""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats

from ..jit import helper, merged, subroutine
from ..products import clear, copy_unpadded, dot
from ..simd import (
    WIDTH,
    Vector,
    broadcast,
    if_less,
    larger,
    largest,
    least,
    load,
    magnitude,
    smaller,
    store,
    total,
)
from . import admission, families, hessian, secants
from .active import GRADIENT, L1, L2, LENGTH, SIGN, Active, W, append, remove
from .design import COLUMN, OUTPUT, Design, combine, correlate, cost_of_a_column, points_at_once
from .families import OF_CURVATURE, OF_OFFSET, OF_SLOPE

TOLERANCE = 5e-9
"""Each gradient ends within this share of λ of what optimality asks, unless rounding is larger."""

_LOOSEST = 1e-9  # However large λ is, a gradient ends under this share of the most it could be.
_ROUNDING = 4e-16
_MOST_STEPS = 20_000
_PATIENCE = 20  # After so many steps with no gain, twice the rounding is allowed, up to 64 times.
_CAUTION = 0.01  # It keeps a prediction's step within about one over this.
_MOST_TRIES = 400  # for the length of one step. Most are cut to a tenth, so any scale is reached.
_FEWEST_ADMITTED = 8  # At once, as many entries come in as half of those that are active.
_STEPS_WHEN_NEW = 2  # what a λ takes, even with a Hessian that has just been renewed
_PASSES_A_TRIANGLE = 8  # The full Hessian is kept up while it costs at most so many gradients.

# The rows of `Descent.before`. Newton's step is minus `back`.
_OLD_W, _OLD_GRADIENT, _BACK, _STEP = range(4)


class Descent(NamedTuple):
    design: Design
    points: families.Points
    active: Active
    waiting: admission.Waiting
    hessian: hessian.Hessian
    secants: secants.Secants
    l1: Floats  # (column)
    l2: Floats
    before: Floats  # (4, entry): of the step that is being tried
    old_prediction: Floats
    wasted: Floats  # (1,): the work that a newer Hessian would have saved
    first_slope: Floats  # (1,): the length of the points' slopes at w = 0


@subroutine
def evaluate_loss(design: Design, active: Active, points: families.Points) -> None:
    """Bring the predictions, their derivatives and the loss's gradient up to date."""
    size, gradient, end = active.size[0], active.table[GRADIENT], len(points.y)
    clear(gradient[:size])
    at_once, slopes, curvatures = points_at_once(design, size, end), 0.0, 0.0
    for start in range(0, end, at_once):
        span = start, min(start + at_once, end)
        for k in range(len(points.prediction)):
            copy_unpadded(points.offset[start : span[1]], points.prediction[k][start:])
        combine(design, active.entries, size, active.table[W], points.prediction, span)
        squares = families.differentiate(points, span)
        slopes, curvatures = slopes + squares[0], curvatures + squares[1]
        correlate(design, active.entries, size, points.slope, gradient, span)
    points.lengths[OF_SLOPE], points.lengths[OF_CURVATURE] = (
        math.sqrt(slopes),
        math.sqrt(curvatures),
    )


@helper
def evaluate(descent: Descent, lam: float) -> None:
    """The same, with the gradient of the penalty added."""
    active, table = descent.active, descent.active.table
    evaluate_loss(descent.design, active, descent.points)
    for a in range(0, active.size[0], WIDTH):
        pull = load(table, L1, a) * load(table, SIGN, a)
        pull += 2.0 * load(table, L2, a) * load(table, W, a)
        store(load(table, GRADIENT, a) + lam * pull, table, GRADIENT, a)


@merged
def minimize(descent: Descent, lam: float) -> bool:
    """Go from the evaluated weights to the minimum. Returns whether it was reached."""
    active = descent.active
    descent.secants.made[0] = 0
    column_cost = cost_of_a_column(descent.design)
    is_cheap = active.size[0] <= _PASSES_A_TRIANGLE * column_cost
    if not (is_cheap and descent.hessian.is_full[0]):
        _renew(descent, lam, is_cheap)
    next_look, best, best_step, roundings = np.inf, np.inf, 0, 1.0
    for steps in range(_MOST_STEPS):
        rounding = roundings * _rounding(descent)
        worst = _worst_gradient(descent, lam, rounding)
        if worst < best or worst > 64:
            best, best_step = worst, steps
        elif steps > best_step + _PATIENCE:
            roundings, best_step = min(2 * roundings, 64.0), steps
        if worst <= next_look:
            excess = _admit(descent, lam, rounding)
            if worst <= 1 and excess <= 1:
                return True
            next_look = max(excess / 10, 1.0)
        if steps >= _STEPS_WHEN_NEW:
            size = active.size[0]
            descent.wasted[0] += 2 * column_cost + size * descent.hessian.is_full[0]
            # A renewal is worth it once as much work as it takes has been wasted.
            if descent.wasted[0] > size * (column_cost + size):
                _renew(descent, lam, size <= hessian.MOST_ROWS)
        if not _step(descent, lam):
            _add_caution(descent.points)
            _renew(descent, lam, descent.hessian.is_full[0])
    return False


@helper
def _add_caution(points: families.Points) -> None:
    """A very badly fitted point has a slope but no curvature, and so asks for a wild step."""
    share = _CAUTION * families.bending(points)
    for k in range(len(points.slope)):
        for i in range(0, len(points.y), WIDTH):
            added = share * magnitude(load(points.slope, k, i))
            store(load(points.curvature, k, i) + added, points.curvature, k, i)


@helper
def _renew(descent: Descent, lam: float, is_full: bool) -> None:
    hessian.renew(descent.hessian, descent.design, descent.points, descent.active, lam, is_full)
    descent.secants.made[0], descent.wasted[0] = 0, 0.0


@helper
def _rounding(descent: Descent) -> float:
    """That of the gradient of a column of length 1: from the slopes, and from the predictions."""
    points, table, terms = descent.points, descent.active.table, broadcast(0.0)
    for a in range(0, descent.active.size[0], WIDTH):
        terms += magnitude(load(table, W, a)) * load(table, LENGTH, a)
    size = (total(terms) + points.lengths[OF_OFFSET]) / math.sqrt(len(points.y))
    size += families.bending(points)  # Unless the loss is squared, even η = 0 has a rounding.
    return _ROUNDING * (points.lengths[OF_SLOPE] + size * points.lengths[OF_CURVATURE])


@helper
def _tolerance(
    descent: Descent, lam: float, rounding: float, factor: Vector, length: Vector
) -> Vector:
    asked = TOLERANCE * lam * if_less(0.0, factor, smaller(factor, 1.0), 1.0)
    asked = smaller(asked, _LOOSEST * descent.first_slope[0] * length)
    return larger(larger(asked, rounding * length), 1e-300)


@helper
def _worst_gradient(descent: Descent, lam: float, rounding: float) -> float:
    """The largest gradient of an active entry, in tolerances."""
    table, worst = descent.active.table, broadcast(0.0)
    for a in range(0, descent.active.size[0], WIDTH):
        factor, length = load(table, L1, a) + load(table, L2, a), load(table, LENGTH, a)
        tolerance = _tolerance(descent, lam, rounding, factor, length)
        worst = larger(worst, magnitude(load(table, GRADIENT, a)) / tolerance)
    return largest(worst)


@merged
def _admit(descent: Descent, lam: float, rounding: float) -> float:
    """Let in the entries that most pass their penalty. Returns the largest excess."""
    waiting, active, l1, l2 = descent.waiting, descent.active, descent.l1, descent.l2
    if active.size[0] == waiting.due.size:
        return 0.0
    count = admission.look(waiting, descent.design, descent.points.slope, lam, l1)
    for c in range(count):
        j = waiting.found[COLUMN, c]
        factor, length = broadcast(l1[j] + l2[j]), broadcast(waiting.lengths[j])
        tolerance = least(_tolerance(descent, lam, rounding, factor, length))
        waiting.excess[c] = (abs(waiting.gradient[c]) - lam * l1[j]) / tolerance
    room = max(active.size[0] // 2, _FEWEST_ADMITTED)
    threshold, most = admission.least_excess(waiting.excess[:count], room), 0.0
    for c in range(count):
        if waiting.excess[c] > threshold and room:
            j, k, gradient = waiting.found[COLUMN, c], waiting.found[OUTPUT, c], waiting.gradient[c]
            a, sign = append(active, j, k, l1[j], l2[j], waiting.lengths[j]), -np.sign(gradient)
            active.table[SIGN, a], active.table[GRADIENT, a] = sign, gradient + lam * l1[j] * sign
            if not hessian.extend(descent.hessian, descent.design, active, a) and most:
                remove(active, a)  # Those that have just come in may do its work.
                continue
            waiting.due[k, j], descent.secants.made[0] = np.inf, 0
            room, most = room - 1, max(most, waiting.excess[c])
    return most


@helper
def _drop_blocked(descent: Descent, back: Floats) -> bool:
    """Take out the entries at 0 that a step against `back` would give the wrong sign."""
    active, table, lowest = descent.active, descent.active.table, broadcast(0.0)
    for a in range(0, active.size[0], WIDTH):
        outward = load(table, SIGN, a) * load(back, a)
        lowest = smaller(lowest, if_less(0.0, magnitude(load(table, W, a)), 0.0, 0.0 - outward))
    if not least(lowest) < 0:
        return False
    for a in range(active.size[0] - 1, -1, -1):
        if table[W, a] == 0 and table[SIGN, a] * back[a] > 0:
            descent.waiting.due[active.entries[OUTPUT, a], active.entries[COLUMN, a]] = 0.0
            hessian.forget(descent.hessian, active.size[0], a)
            remove(active, a)
    descent.secants.made[0] = 0
    return True


@merged
def _step(descent: Descent, lam: float) -> bool:
    """Take one step down. Returns False if the Hessian has proved to be far off.

    A weight that would change its sign stops at 0. The objective is never computed, since its
    rounding would hide the last steps. Its slopes at the two ends of a step show that it fell.
    """
    active, table, before = descent.active, descent.active.table, descent.before
    while True:
        width = -(-active.size[0] // WIDTH) * WIDTH
        back, step = before[_BACK][:width], before[_STEP][:width]
        secants.newton_step(descent.secants, descent.hessian, active, back)
        if not _drop_blocked(descent, back):
            break
    old_w, old_gradient = before[_OLD_W][:width], before[_OLD_GRADIENT][:width]
    copy_unpadded(table[W][:width], old_w)
    copy_unpadded(table[GRADIENT][:width], old_gradient)
    for k in range(len(descent.old_prediction)):
        copy_unpadded(descent.points.prediction[k], descent.old_prediction[k])

    share, is_shortened = 1.0, False
    for _ in range(_MOST_TRIES):
        first_zero = _move(table, old_w, back, share, step)
        at_start, cut = dot(step, old_gradient), 0.5
        if at_start < 0 or share < first_zero:
            evaluate(descent, lam)
            at_end = dot(step, table[GRADIENT])
            # While the curvature changes by at most e, the mean slope is near that of the ends.
            if at_end <= 0 or (at_end <= -at_start / 2 and _bend(descent) <= 1):
                for a in range(0, width, WIDTH):
                    store(load(table, GRADIENT, a) - load(old_gradient, a), old_gradient, a)
                secants.remember(descent.secants, step, old_gradient, at_end - at_start)
                break
            cut = min(0.5, max(0.1, at_start / (at_start - at_end)))
            is_shortened |= share <= first_zero
        share = max(share * cut, first_zero) if share > first_zero else share * cut
    return not (is_shortened and descent.hessian.is_full[0] and share < 0.1)


@helper
def _move(table: Floats, old_w: Floats, back: Floats, share: float, step: Floats) -> float:
    """Set the weights to a share of the way. Returns the share at which the first reaches 0."""
    first_zero = broadcast(np.inf)
    for a in range(0, len(step), WIDTH):
        old, away = load(old_w, a), load(back, a)
        zero_at = if_less(0.0, load(table, SIGN, a) * away, old / away, np.inf)
        new = if_less(share, zero_at, old - share * away, 0.0)
        store(new, table, W, a)
        store(new - old, step, a)
        first_zero = smaller(first_zero, zero_at)
    return least(first_zero)


@helper
def _bend(descent: Descent) -> float:
    """The log of the most that a point's curvature has changed by, in this step."""
    new, old, furthest = descent.points.prediction, descent.old_prediction, broadcast(0.0)
    for k in range(len(new)):
        for i in range(0, new.shape[1], WIDTH):
            furthest = larger(furthest, magnitude(load(new, k, i) - load(old, k, i)))
    return families.bending(descent.points) * largest(furthest)
