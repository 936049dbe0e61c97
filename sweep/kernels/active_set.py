"""Lasso and elastic net by an active-set method on a QR factor: slower, but stable.

Each λ starts from the solution before it. A step solves the problem on the active columns with
their signs fixed, and walks toward that solution until a weight reaches zero. At the solution, the
column that violates optimality most comes in. The objective falls each time, and the method
only ends where the optimality conditions hold.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import RunError

from .jit import ZERO, helper, kernel
from .lanes import WIDTH, if_less, load, padded, splat, store, zeros
from .qr import (
    NEGLIGIBLE,
    back_substitute,
    column_squares,
    eliminate,
    forward_substitute,
    reduce,
    residual_square,
)

_TOLERANCE = 1e-10
_ROUNDING = 1e-6  # Rounding can make a column pass its bound by this much, and no more.
# λ = 0 is solved at the first of these fractions of the problem's own scale. Where exact ties leave
# rounding to choose the signs, the method can go in circles, and the next fraction breaks the ties.
_LIMITS_FROM_ABOVE = (1e-80, 1e-14, 1e-11)
# At those later fractions, a weight that adds this little to the fit is zero in the limit.
_VANISHED = 1e-8


class _Work(NamedTuple):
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
    spare: Floats


def finish(
    design: Floats,
    y: Floats,
    lam: Floats,
    l1: Floats,
    l2: Floats,
    unsolved: Ints,
    w: Floats,
    measures: Floats,
) -> Floats:
    """Minimize ‖Zw − y‖² + λ Σ (l1·|w| + l2·w²) at the `unsolved` smallest of the rising `lam`.

    The arrays are those of `homotopy.follow`, and are completed in place. Returns Zᵀ(y − Zw) over
    λ/2 at the last fit that it makes, even at λ = 0.
    """
    trials, p = np.flatnonzero(unsolved.any(axis=1)), len(l1)
    if not len(trials):
        return np.full(p, np.nan)
    reduced = reduce(design[trials], y[trials], l1 + l2 == 0)
    rows, width = int(reduced.rank.max() + np.count_nonzero(l2)), padded(p + 1)
    by_column = "w", "sign", "barred", "whole", "correlation", "at_optimum", "dual", "step"
    work = _Work(
        tableau=zeros(rows, width),
        l1=l1,
        l2=l2,
        quadratic=bool(l2.any()),
        order=np.zeros(p + 1, np.int64),
        spare=zeros(rows + 1),
        **{name: zeros(width) for name in by_column},
    )
    if not _finish(trials, *reduced, lam, work, unsolved, w, measures):
        raise RunError("the lasso did not reach its optimality conditions on these data")
    return work.at_optimum[:p]


@kernel
def _finish(
    trials: Ints,
    reduced: Floats,
    ranks: Ints,
    rest: Floats,
    lam: Floats,
    work: _Work,
    unsolved: Ints,
    w: Floats,
    measures: Floats,
) -> bool:
    p = len(work.l1)
    for i in range(len(trials)):
        trial = trials[i]
        for s in range(unsolved.shape[1]):
            first, k = unsolved[trial, s], ZERO - 1
            scale = _scale_of_lam(reduced[i], ranks[i], p + s, p)
            for j in range(p):
                work.w[j] = w[trial, s, first, j] if first < len(lam) else 0.0
            for m in range(first - 1, -1, -1):
                for fraction in _LIMITS_FROM_ABOVE:
                    at = max(lam[m], fraction * scale, 1e-200)
                    if work.quadratic or k < 0:
                        k = _factor(work, reduced[i], ranks[i], p + s, at)
                    k = _descend(work, k, at / 2)
                    if k >= 0:
                        break
                    for j in range(p):
                        work.w[j] = 0.0
                if k < 0:
                    return False
                _note_correlations(work, at / 2)
                nudged = at > lam[m] and fraction > _LIMITS_FROM_ABOVE[0]
                share, fit = _VANISHED if nudged else NEGLIGIBLE, w[trial, s, m]
                smallest = share**2 * (work.whole[p] + rest[i, s])
                if _copy_without_rounding(work, k, smallest, fit) and work.quadratic:
                    for j in range(p):  # The trace must not see the columns that were zeroed.
                        work.w[j] = fit[j]
                    k = _factor(work, reduced[i], ranks[i], p + s, at)
                omega = 0.0
                for j in range(p):
                    omega += work.l1[j] * abs(fit[j]) + work.l2[j] * fit[j] ** 2
                rss = residual_square(reduced[i], ranks[i], s, fit)
                measures[0, trial, s, m] = rest[i, s] + rss
                measures[1, trial, s, m] = omega
                measures[2, trial, s, m] = _effective_dimension(work, k, at, fit)
    return True


@helper
def _note_correlations(work: _Work, t: float) -> None:
    for j in range(len(work.l1)):
        if work.sign[j] == 0.0 and work.l1[j] > 0.0:
            work.at_optimum[j] = work.correlation[j] / t
        else:
            work.at_optimum[j] = work.sign[j] * work.l1[j] + 2.0 * work.l2[j] * work.w[j]


@helper
def _copy_without_rounding(work: _Work, k: int, smallest: float, fit: Floats) -> bool:
    """Copy the weights, but zero those under an L1 penalty that add only rounding error to the fit.

    Ties leave such weights. `smallest` is a squared length. Returns whether there were any.
    """
    found = False
    for j in range(len(fit)):
        fit[j] = work.w[j]
    for i in range(k):
        j = work.order[i]
        if work.l1[j] > 0.0 and fit[j] ** 2 * work.whole[j] <= smallest:
            fit[j], found = 0.0, True
    return found


@helper
def _scale_of_lam(reduced: Floats, rank: int, response: int, p: int) -> float:
    column, y = 0.0, 0.0
    for i in range(rank):
        y = max(y, abs(reduced[i, response]))
        for j in range(p):
            column = max(column, abs(reduced[i, j]))
    return column * min(column, y)


@helper
def _factor(work: _Work, reduced: Floats, rank: int, response: int, lam: float) -> int:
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
    k = ZERO
    column_squares(tableau, k, len(tableau), work.whole)
    for signed in range(2):
        for j in range(p):
            if (work.l1[j] > 0.0) == signed:
                wanted = work.w[j] != 0.0 or not signed
                if wanted and _independent(work, k, j):
                    k = _enter(work, k, j)
                else:
                    work.w[j] = 0.0
                work.sign[j] = signed * np.sign(work.w[j])
    return k


@helper
def _independent(work: _Work, k: int, j: int) -> bool:
    left = 0.0
    for i in range(k, len(work.tableau)):
        left += work.tableau[i, j] ** 2
    return work.l2[j] > 0.0 or left > NEGLIGIBLE**2 * work.whole[j]


@helper
def _drop_rounding(work: _Work, top: int, bottom: int) -> None:
    """Zero what is negligible in rows `top:bottom`.

    The rows of a quadratic penalty can be tiny and still decide the answer, so they are spared.
    """
    tableau, width = work.tableau, work.tableau.shape[1]
    for i in range(top, bottom):
        data, j = not work.quadratic, 0
        while not data and j < len(work.l1):
            data, j = tableau[i, j] ** 2 > NEGLIGIBLE * work.whole[j], j + 1
        for j in range(0, width if data else 0, WIDTH):
            value = load(tableau, i, j)
            store(
                if_less(NEGLIGIBLE**2 * load(work.whole, j), value * value, value, 0.0),
                tableau,
                i,
                j,
            )


@helper
def _enter(work: _Work, k: int, j: int) -> int:
    _drop_rounding(work, k, len(work.tableau))
    eliminate(work.tableau, k, len(work.tableau), j, work.tableau.shape[1], work.spare)
    work.order[k] = j
    return k + 1


@helper
def _walk(work: _Work, k: int, most: float) -> tuple[float, int]:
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
        eliminate(work.tableau, i, i + 2, order[i], work.tableau.shape[1], work.spare)
    return most, k - 1


@helper
def _descend(work: _Work, k: int, t: float) -> int:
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
def _worst_violation(work: _Work, k: int, t: float, tolerance: float) -> int:
    """The inactive column whose correlation is furthest past its bound, or -1 if none is.

    The least-squares residual and the pull of the penalty are kept apart. Where the first is
    rounding error it is dropped, so the second decides however small λ is.
    """
    tableau, p = work.tableau, len(work.l1)
    _drop_rounding(work, k, len(work.tableau))
    for j in range(0, p, WIDTH):
        correlation = splat(0.0)
        for i in range(len(tableau)):
            correlation += (t * work.dual[i] if i < k else tableau[i, p]) * load(tableau, i, j)
        store(correlation, work.correlation, j)
    worst, excess = -1, t * (1.0 + tolerance)
    for j in range(p):
        eligible = work.l1[j] > 0.0 and work.sign[j] == 0.0 and not work.barred[j]
        if eligible and abs(work.correlation[j]) > excess * work.l1[j]:
            worst, excess = j, abs(work.correlation[j]) / work.l1[j]
    return worst


@helper
def _effective_dimension(work: _Work, k: int, lam: float, fit: Floats) -> float:
    """The trace of the hat matrix of the non-zero weights."""
    trace = 0.0
    for i in range(k):
        j = work.order[i]
        if fit[j] == 0.0 and work.l1[j] > 0.0:
            continue
        trace += 1.0
        if work.l2[j] > 0.0:
            for other in range(k):
                work.step[other] = 1.0 if other == i else 0.0
            forward_substitute(work.tableau, work.order, k, work.step)
            for other in range(k):
                trace -= lam * work.l2[j] * work.step[other] ** 2
    return trace
