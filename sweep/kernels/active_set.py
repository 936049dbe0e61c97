"""Lasso and elastic net paths by an active-set method: slower, but stable.

Each λ starts from the solution before it, and `active_set_steps` takes it from there. This module
goes down the path, and turns each optimum into weights and measures.

It is the one L1 solver that takes ties and dependent columns, so it finishes whatever the quick
ones (`homotopy`, `wide_homotopy` and `newton`) leave unsolved.
"""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import RunError

from .active_set_steps import Work, descend, factor, new_work
from .jit import helper, kernel
from .qr import NEGLIGIBLE, forward_substitute, reduce, residual_square

# λ = 0 is solved at the first of these fractions of the problem's own scale. Where exact ties leave
# rounding to choose the signs, the method can go in circles, and the next fraction breaks the ties.
_LIMITS_FROM_ABOVE = (1e-80, 1e-14, 1e-11)
# At those later fractions, a weight that adds this little to the fit is zero in the limit.
_VANISHED = 1e-8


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
    work = new_work(int(reduced.rank.max()), l1, l2)
    if not _finish(trials, *reduced, lam, work, unsolved, w, measures):
        raise RunError("the lasso did not reach its optimality conditions on these data")
    return work.at_optimum[:p]


def rehearse() -> None:
    """Finish no trials, so that this is compiled at the same time as the quick solver before it."""
    none, lam, w = np.zeros(0, np.int64), np.ones(1), np.zeros((0, 1, 1, 1))
    reduced = np.zeros((0, 1, 1)), none, np.zeros((0, 1))
    _finish(none, *reduced, lam, new_work(1, lam, lam), none[:, None].copy(), w, w)


@kernel
def _finish(
    trials: Ints,
    reduced: Floats,
    ranks: Ints,
    rest: Floats,
    lam: Floats,
    work: Work,
    unsolved: Ints,
    w: Floats,
    measures: Floats,
) -> bool:
    p = len(work.l1)
    for i in range(len(trials)):
        trial = trials[i]
        for s in range(unsolved.shape[1]):
            first, k = unsolved[trial, s], -1
            scale = _scale_of_lam(reduced[i], ranks[i], p + s, p)
            for j in range(p):
                work.w[j] = w[trial, s, first, j] if first < len(lam) else 0.0
            for m in range(first - 1, -1, -1):
                for fraction in _LIMITS_FROM_ABOVE:
                    at = max(lam[m], fraction * scale, 1e-200)
                    if work.quadratic or k < 0:
                        k = factor(work, reduced[i], ranks[i], p + s, at)
                    k = descend(work, k, at / 2)
                    if k >= 0:
                        break
                    for j in range(p):
                        work.w[j] = 0.0
                if k < 0:
                    return False
                _note_correlations(work, at / 2)
                broke_ties = at > lam[m] and fraction > _LIMITS_FROM_ABOVE[0]
                share, fit = _VANISHED if broke_ties else NEGLIGIBLE, w[trial, s, m]
                smallest = share**2 * (work.whole[p] + rest[i, s])
                if _copy_without_rounding(work, k, smallest, fit) and work.quadratic:
                    for j in range(p):  # The trace must not see the columns that were zeroed.
                        work.w[j] = fit[j]
                    k = factor(work, reduced[i], ranks[i], p + s, at)
                omega = 0.0
                for j in range(p):
                    omega += work.l1[j] * abs(fit[j]) + work.l2[j] * fit[j] ** 2
                rss = residual_square(reduced[i], ranks[i], s, fit)
                measures[0, trial, s, m] = rest[i, s] + rss
                measures[1, trial, s, m] = omega
                measures[2, trial, s, m] = _effective_dimension(work, k, at, fit)
    return True


@helper
def _note_correlations(work: Work, t: float) -> None:
    for j in range(len(work.l1)):
        if work.sign[j] == 0.0 and work.l1[j] > 0.0:
            work.at_optimum[j] = work.correlation[j] / t
        else:
            work.at_optimum[j] = work.sign[j] * work.l1[j] + 2.0 * work.l2[j] * work.w[j]


@helper
def _copy_without_rounding(work: Work, k: int, smallest: float, fit: Floats) -> bool:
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
def _effective_dimension(work: Work, k: int, lam: float, fit: Floats) -> float:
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
