"""The active-set method at one λ, on a QR factor.

A step solves the problem on the active columns with their signs fixed, and walks toward that
solution until a weight reaches zero. At the solution, the column that violates optimality most
comes in. The objective falls each time, and the method only ends where the optimality conditions
hold.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, subroutine
from .qr import (
    NEGLIGIBLE,
    back_substitute,
    column_squares,
    eliminate,
    forward_substitute,
    is_independent,
)
from .simd import WIDTH, broadcast, if_less, load, row_length, store, zeros

_TOLERANCE = 1e-10
_ROUNDING = 1e-6  # Rounding can make a column pass its bound by this much, and no more.


class Work(NamedTuple):
    tableau: Floats  # R beside c, above the rows of the quadratic penalty
    l1: Floats
    l2: Floats
    quadratic: bool
    order: Ints  # the active columns, in the order of their triangle
    w: Floats
    sign: Floats  # of each active weight with an L1 penalty, else 0
    barred: Floats  # 1 for a column that may not come in now
    whole: Floats  # the squared length of each column
    correlation: Floats
    at_optimum: Floats  # Zᵀ(y − Zw) over λ/2, at the last optimum
    dual: Floats
    step: Floats
    scratch: Floats


def new_work(rank: int, l1: Floats, l2: Floats) -> Work:
    """Room for designs of up to this rank."""
    rows, width = rank + int(np.count_nonzero(l2)), row_length(len(l1) + 1)
    by_column = "w", "sign", "barred", "whole", "correlation", "at_optimum", "dual", "step"
    return Work(
        tableau=zeros(rows, width),
        l1=l1,
        l2=l2,
        quadratic=bool(l2.any()),
        order=np.zeros(len(l1) + 1, np.int64),
        scratch=zeros(rows + 1),
        **{name: zeros(width) for name in by_column},
    )


@subroutine
def factor(work: Work, reduced: Floats, rank: int, response: int, lam: float) -> int:
    """Lay out the tableau, and make the free and the non-zero weights active."""
    tableau, p = work.tableau, len(work.l1)
    for i in range(len(tableau)):
        for j in range(p):
            tableau[i, j] = reduced[i, j] if i < rank else 0.0
        tableau[i, p] = reduced[i, response] if i < rank else 0.0
    row = rank
    for j in range(p):
        if work.l2[j] > 0.0:
            tableau[row, j] = np.sqrt(lam * work.l2[j])
            row += 1
    k = 0
    column_squares(tableau, k, len(tableau), work.whole)
    for signed in range(2):
        for j in range(p):
            if (work.l1[j] > 0.0) == signed:
                wanted = work.w[j] != 0.0 or not signed
                if wanted:
                    _drop_if_dependent(work, k, j)
                if wanted and _independent(work, k, j):
                    k = _enter(work, k, j)
                else:
                    work.w[j] = 0.0
                work.sign[j] = signed * np.sign(work.w[j])
    return k


@helper
def _independent(work: Work, k: int, j: int) -> bool:
    left = 0.0
    for i in range(k, len(work.tableau)):
        left += work.tableau[i, j] ** 2
    return work.l2[j] > 0.0 or left > NEGLIGIBLE**2 * work.whole[j]


@helper
def _holds_data(work: Work, row: int) -> bool:
    """False for a row of a quadratic penalty, which can be tiny and still decide the answer."""
    is_data, j = not work.quadratic, 0
    while not is_data and j < len(work.l1):
        is_data, j = work.tableau[row, j] ** 2 > NEGLIGIBLE * work.whole[j], j + 1
    return is_data


@helper
def _drop_if_dependent(work: Work, k: int, j: int) -> bool:
    """Zero a column's remainder in the data, if it is rounding error. Returns whether it was."""
    tableau, left = work.tableau, 0.0
    for i in range(k, len(tableau)):
        if tableau[i, j] != 0.0 and _holds_data(work, i):
            left += tableau[i, j] ** 2
    if left == 0.0 or is_independent(tableau, work.order, k, j, left, work.whole[j], work.scratch):
        return False
    for i in range(k, len(tableau)):
        if _holds_data(work, i):
            tableau[i, j] = 0.0
    return True


@helper
def _drop_rounding(work: Work, top: int, bottom: int) -> None:
    """Zero the negligible entries of those rows `top:bottom` that hold data."""
    tableau, width = work.tableau, work.tableau.shape[1]
    for i in range(top, bottom):
        for j in range(0, width if _holds_data(work, i) else 0, WIDTH):
            value = load(tableau, i, j)
            store(
                if_less(NEGLIGIBLE**2 * load(work.whole, j), value * value, value, 0.0),
                tableau,
                i,
                j,
            )


@subroutine
def _enter(work: Work, k: int, j: int) -> int:
    _drop_rounding(work, k, len(work.tableau))
    eliminate(work.tableau, k, len(work.tableau), j, work.tableau.shape[1], work.scratch)
    work.order[k] = j
    return k + 1


@helper
def _walk(work: Work, k: int, most: float) -> tuple[float, int]:
    """Move the active weights by up to `most` times `step`. The first to reach zero leaves.

    Returns the distance gone, and the new number of active columns.
    """
    order, blocking = work.order, -1
    for i in range(k):
        if work.sign[order[i]] * work.step[i] < 0.0:
            distance = max(-work.w[order[i]] / work.step[i], 0.0)
            if distance <= most:
                most, blocking = distance, i
    if most == np.inf:
        return most, k
    for i in range(k):
        work.w[order[i]] += most * work.step[i]
    if blocking < 0:
        return most, k
    work.w[order[blocking]] = work.sign[order[blocking]] = 0.0
    for i in range(blocking, k - 1):
        order[i] = order[i + 1]
        _drop_rounding(work, i, i + 1)
        eliminate(work.tableau, i, i + 2, order[i], work.tableau.shape[1], work.scratch)
    return most, k - 1


@helper
def descend(work: Work, k: int, t: float) -> int:
    """Reach the optimum at t = λ/2. Returns the number of active columns, or -1 on failure."""
    tableau, order, step, p = work.tableau, work.order, work.step, len(work.l1)
    entered = -1
    for j in range(p):
        work.barred[j] = 0.0
    for steps in range(100 * (p + 1)):
        for i in range(k):
            work.dual[i] = work.sign[order[i]] * work.l1[order[i]]
        forward_substitute(tableau, order, k, work.dual)
        for i in range(k):
            step[i] = tableau[i, p] - t * work.dual[i]
        back_substitute(tableau, order, k, step)
        feasible = True
        for i in range(k):
            feasible &= work.sign[order[i]] * step[i] >= 0.0
        if not feasible:
            for i in range(k):
                step[i] -= work.w[order[i]]
            _, k = _walk(work, k, 1.0)
            if entered >= 0:  # A column that cannot stay was let in by rounding alone.
                work.barred[entered] = work.sign[entered] == 0.0
            continue
        for i in range(k):
            work.w[order[i]] = step[i]
        if entered >= 0 and work.sign[entered] != 0.0:
            for j in range(p):
                work.barred[j] = 0.0
        entered = _worst_violation(work, k, t, _tolerance(steps / (p + 1)))
        if entered < 0:
            for j in range(p):
                if work.barred[j] and abs(work.correlation[j]) > t * work.l1[j] * (1 + _ROUNDING):
                    return -1
            return k
        sign = np.sign(work.correlation[entered])
        if not _independent(work, k, entered):  # Trade it for an active column, at the same fit.
            for i in range(k):
                step[i] = -sign * tableau[i, entered]
            back_substitute(tableau, order, k, step)
            for i in range(k):
                if step[i] ** 2 * work.whole[order[i]] <= _TOLERANCE**2 * work.whole[entered]:
                    step[i] = 0.0
            distance, k = _walk(work, k, np.inf)
            if distance == np.inf or not _independent(work, k, entered):
                work.barred[entered] = 1.0
                continue
            work.w[entered] = sign * distance
        work.sign[entered] = sign
        k = _enter(work, k, entered)
    return -1


@helper
def _tolerance(steps_a_column: float) -> float:
    """The share by which a column may pass its bound.

    Two nearly equal columns can take each other's place for ever, on rounding error alone. So
    once the steps are far more than any descent needs, it rises slowly to the level of rounding.
    """
    decades = max(steps_a_column - 50.0, 0.0) / 10.0
    return min(_TOLERANCE * 10.0**decades, _ROUNDING)


@helper
def _worst_violation(work: Work, k: int, t: float, tolerance: float) -> int:
    """The inactive column whose correlation is furthest past its bound, or -1 if none is.

    The least-squares residual and the pull of the penalty are kept apart. Where the first is
    rounding error it is dropped, so the second decides however small λ is.
    """
    _drop_rounding(work, k, len(work.tableau))
    while True:
        worst = _furthest_past_its_bound(work, k, t, tolerance)
        if worst < 0 or not _drop_if_dependent(work, k, worst):
            return worst


@helper
def _furthest_past_its_bound(work: Work, k: int, t: float, tolerance: float) -> int:
    tableau, p = work.tableau, len(work.l1)
    for j in range(0, p, WIDTH):
        correlation = broadcast(0.0)
        for i in range(len(tableau)):
            correlation += (t * work.dual[i] if i < k else tableau[i, p]) * load(tableau, i, j)
        store(correlation, work.correlation, j)
    worst, excess = -1, t * (1.0 + tolerance)
    for j in range(p):
        eligible = work.l1[j] > 0.0 and work.sign[j] == 0.0 and not work.barred[j]
        if eligible and abs(work.correlation[j]) > excess * work.l1[j]:
            worst, excess = j, abs(work.correlation[j]) / work.l1[j]
    return worst
