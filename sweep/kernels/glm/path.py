"""Following a path from the largest λ down. Each fit starts where the earlier ones point."""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.observations import Observations

from ..jit import helper, kernel, merged, subroutine
from ..products import clear, copy_unpadded
from ..simd import WIDTH, broadcast, if_less, load, magnitude, padded, store, total, zeros
from .active import DIFFERENCES, GRADIENT, L1, L2, LENGTH, ORDERS, SIGN, Active, W, append
from .admission import Waiting
from .descent import Descent, evaluate, minimize
from .design import COLUMN, OUTPUT, weighted_square
from .families import OF_SLOPE, Points, total_loss
from .hessian import Hessian
from .loading import TrialArrays, in_parts, load_trial
from .secants import Secants

_LONGEST_REACH = 2.5  # The path is foreseen at most this many times as far as its last step went.
_MOST_WORSENING = 1.05  # of the points' slopes, in a fit that is foreseen
_LEAST_SHRINKING = (
    0.7  # A term that is a larger share of the last one comes of a kink, or of noise.
)


class Followed(NamedTuple):
    w: Floats  # (trial, response, λ, entry), with all of one output's entries together
    loss: Floats  # (trial, response, λ); NaN where no minimum was reached, and there w is 0
    omega: Floats
    is_used: Bools  # (trial, response, entry)


def follow(
    family: int, data: Observations, lam: Floats, l1: Floats, l2: Floats, wanted: Bools
) -> Followed:
    """Minimize the summed loss + λ·Σ l1·|w| + l2·w² at each λ above 0, on the `wanted` paths."""
    columns, outputs, points = data.columns, data.outputs, padded(data.points)
    entries, shape = columns * outputs, (*wanted.shape, len(lam))
    loss, omega = np.full((2, *shape), np.nan)
    out = Followed(np.zeros((*shape, entries)), loss, omega, np.zeros((*shape[:2], entries), bool))
    # The lasso's path is straightest against λ, and one with an L2 penalty against log λ.
    along = np.log(lam) if l2.any() else np.array(lam)
    for design, loaded, at in in_parts(data):
        descent = Descent(
            design=design,
            points=Points.empty(family, outputs, points),
            active=Active.empty(entries),
            waiting=Waiting.empty(columns, outputs, points),
            hessian=Hessian.empty(entries, outputs, points),
            secants=Secants.empty(entries),
            l1=l1,
            l2=l2,
            before=zeros(4, padded(entries + 1)),
            old_prediction=zeros(outputs, points),
            wasted=zeros(1),
            first_slope=zeros(1),
        )
        part = Followed._make(each[at] for each in out)
        _follow(descent, loaded, np.array(lam), along, wanted[at].copy(), part)
    return out


@kernel
def _follow(
    descent: Descent,
    trials: TrialArrays,
    lam: Floats,
    along: Floats,
    wanted: Bools,
    out: Followed,
) -> None:
    design, points, counts = descent.design, descent.points, descent.old_prediction[0]
    for trial in range(len(wanted)):
        load_trial(trials, trial, design, points)
        for i in range(len(counts)):
            counts[i] = points.weight[i] > 0
        for j in range(len(descent.l1)):
            descent.waiting.lengths[j] = math.sqrt(weighted_square(design, j, counts))
        for response in range(wanted.shape[1]):
            if wanted[trial, response]:
                copy_unpadded(trials.y[trial, response], points.y)
                at = trial, response
                _one_path(
                    descent, lam, along, out.w[at], out.loss[at], out.omega[at], out.is_used[at]
                )


@subroutine
def _one_path(
    descent: Descent,
    lam: Floats,
    along: Floats,
    w: Floats,
    loss: Floats,
    omega: Floats,
    is_used: Bools,
) -> None:
    active, columns = descent.active, len(descent.l1)
    known = 0  # fits that the differences are made of
    for place in range(len(lam) - 1, -1, -1):
        if not known:
            _start(descent)
        _foresee(active, along[place:], known)
        lengths = descent.points.lengths
        slope_before = lengths[OF_SLOPE] if known > 1 else np.inf
        for _ in range(2):
            evaluate(descent, lam[place])
            if lengths[OF_SLOPE] <= _MOST_WORSENING * slope_before:
                break
            # As λ falls the fit gets better, so the series has gone astray.
            copy_unpadded(active.table[DIFFERENCES], active.table[W])
        if not known:
            descent.first_slope[0] = lengths[OF_SLOPE]
        if not minimize(descent, lam[place]):
            known = 0
            continue
        loss[place], known = total_loss(descent.points), min(known + 1, ORDERS)
        omega[place] = _omega(active)
        _update_differences(active, along[place:], known)
        for a in range(active.size[0]):
            entry = active.entries[OUTPUT, a] * np.uint64(columns) + active.entries[COLUMN, a]
            w[place, entry], is_used[entry] = active.table[W, a], True


@merged
def _start(descent: Descent) -> None:
    """Start from w = 0. The entries with no L1 penalty are always active."""
    active, waiting = descent.active, descent.waiting
    for row in range(len(active.table)):
        clear(active.table[row])
    active.size[0], waiting.travelled[0], descent.hessian.is_full[0] = 0, 0.0, False
    for k in range(len(waiting.due)):
        clear(waiting.theta[k])
        for j, length in enumerate(waiting.lengths):
            waiting.due[k, j] = 0.0 if descent.l1[j] > 0 and length > 0 else np.inf
            # Adding the same to all classes changes nothing, so a free column leaves one at 0.
            is_idle = descent.l2[j] == 0 and 0 < k == len(waiting.due) - 1
            if descent.l1[j] == 0 and length > 0 and not is_idle:
                append(active, j, k, 0.0, descent.l2[j], length)


@helper
def _omega(active: Active) -> float:
    table, sums = active.table, broadcast(0.0)
    for a in range(0, active.size[0], WIDTH):
        size = magnitude(load(table, W, a))
        sums += size * (load(table, L1, a) + size * load(table, L2, a))
    return total(sums)


@helper
def _update_differences(active: Active, along: Floats, known: int) -> None:
    """Add the fit at the first λ to the divided differences of the fits at those after it."""
    table = active.table
    carried = table[GRADIENT]  # It is not needed before it is computed again.
    for a in range(0, active.size[0], WIDTH):
        store(load(table, W, a), carried, a)
    for order in range(known):
        scale = 1 / (along[0] - along[order + 1]) if order + 1 < known else 0.0
        for a in range(0, active.size[0], WIDTH):
            new, old = load(carried, a), load(table, DIFFERENCES + order, a)
            store(new, table, DIFFERENCES + order, a)
            store((new - old) * scale, carried, a)


@helper
def _foresee(active: Active, along: Floats, known: int) -> None:
    """Extrapolate to the first λ by Newton's series, for as long as its terms shrink."""
    table, factor, last_size = active.table, 1.0, np.inf
    if known < 2 or abs(along[0] - along[1]) > _LONGEST_REACH * abs(along[1] - along[2]):
        return
    for order in range(1, known):
        factor *= along[0] - along[order]
        sizes = broadcast(0.0)
        for a in range(0, active.size[0], WIDTH):
            sizes += magnitude(load(table, DIFFERENCES + order, a)) * load(table, LENGTH, a)
        size = abs(factor) * total(sizes)
        if not size < last_size * _LEAST_SHRINKING:
            break
        last_size = size
        for a in range(0, active.size[0], WIDTH):
            store(load(table, W, a) + factor * load(table, DIFFERENCES + order, a), table, W, a)
    for a in range(0, active.size[0], WIDTH):
        w = load(table, W, a)
        store(if_less(w * load(table, SIGN, a), 0.0, 0.0, w), table, W, a)
