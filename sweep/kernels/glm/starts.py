"""Where a descent starts: at 0, where the earlier fits of its path point, or at given weights."""

import numpy as np

from sweep.arrays import Floats

from ..jit import helper, merged, subroutine
from ..products import clear
from ..simd import WIDTH, broadcast, if_less, load, magnitude, store, total
from . import hessian
from .active import DIFFERENCES, GRADIENT, L1, LENGTH, SIGN, Active, W, append
from .design import COLUMN, OUTPUT
from .families import OF_SLOPE, SQUARED
from .penalty import along_signs
from .state import State, drop, evaluate_loss

_LONGEST_REACH = 2.5  # The path is foreseen at most this many times as far as its last step went.
_LEAST_SHRINKING = 0.3  # A term that shrinks by less comes of a kink, or of noise.


@subroutine
def start_at_zero(state: State) -> None:
    """The entries with no L1 penalty are always active."""
    active, waiting, terms = state.active, state.waiting, state.penalty
    for row in range(len(active.table)):
        clear(active.table[row])
    active.size[0], waiting.travelled[0], state.hessian.is_full[0] = 0, 0.0, False
    for k in range(len(waiting.theta)):
        clear(waiting.theta[k])
        for j, length in enumerate(waiting.lengths):
            waiting.due[j, k] = 0.0 if terms.l1[j] > 0 and waiting.reach[j] > 0 else np.inf
            # Adding the same to all classes changes nothing, so a free column leaves one at 0.
            is_idle = terms.l2[j] == 0 and 0 < k == len(waiting.theta) - 1
            if terms.l1[j] == 0 and length > 0 and not is_idle:
                append(active, j, k, 0.0, terms.l2[j], length)
    evaluate_loss(state.design, active, state.points)
    state.first_slope[0] = state.points.lengths[OF_SLOPE]


@subroutine
def start_at(state: State, w: Floats) -> None:
    """Move to weights (output, column). What follows does not depend on where the state was."""
    active, waiting, terms, table = state.active, state.waiting, state.penalty, state.active.table
    state.wasted[0] = 0.0
    state.hessian.is_full[0] &= state.points.family == SQUARED  # Only that one never changes.
    for a in range(active.size[0] - 1, -1, -1):
        if table[L1, a] > 0 and w[active.entries[OUTPUT, a], active.entries[COLUMN, a]] == 0:
            drop(state, a)
    for k in range(len(w)):
        for j, length in enumerate(waiting.lengths):
            if w[k, j] != 0 and waiting.due[j, k] < np.inf:
                a = append(active, j, k, terms.l1[j], terms.l2[j], length)
                hessian.extend(state.hessian, state.design, terms, active, a)
                waiting.due[j, k] = np.inf
    for a in range(active.size[0]):
        j, k = active.entries[COLUMN, a], active.entries[OUTPUT, a]
        is_one_idle = len(w) > 1 and terms.l1[j] == terms.l2[j] == 0
        table[W, a] = w[k, j] - is_one_idle * w[-1, j]
        table[SIGN, a] = np.sign(table[W, a]) * (table[L1, a] > 0)


@helper
def update_differences(active: Active, along: Floats, known: int) -> None:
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


@merged
def foresee(state: State, along: Floats, known: int) -> None:
    """Extrapolate to the first λ by Newton's series, for as long as its terms shrink."""
    active, table, factor, last_size = state.active, state.active.table, 1.0, np.inf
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
    new_sizes = table[GRADIENT]
    along_signs(state.penalty, active, table[W], new_sizes)
    for a in range(0, active.size[0], WIDTH):
        store(if_less(load(new_sizes, a), 0.0, 0.0, load(table, W, a)), table, W, a)
