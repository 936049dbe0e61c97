"""The lasso's exact path, followed kink by kink on the Gram matrix.

The path is straight between `kinks`. The optimality conditions are checked afresh at every kink,
and so hold along the segment between. The path stops where they fail, and leaves the smaller λ to
`active_set`.

It is kept for tall designs: 7 times as quick as any other solver at 100 × 10, and 3 at 100 × 50.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel, subroutine
from .kinks import next_kink
from .products import add_scaled, copy_unpadded, set_scaled
from .qr import NEGLIGIBLE
from .simd import (
    WIDTH,
    Vector,
    broadcast,
    counting_from,
    if_less,
    least,
    load,
    magnitude,
    padded,
    store,
    total,
    zeros,
)

TOLERANCE = 1e-9
"""The largest violation of the optimality conditions that passes, as a fraction of λ."""

_SMALLEST_PIVOT = 1e-10
_HUGE = 1e300
_NARROW = 24  # Up to this width, a matrix is walked down its columns; beyond it, along its rows.


class _Work(NamedTuple):
    gram: Floats
    swept: Floats  # the Gram matrix, swept on the active columns
    cross: Floats  # Zᵀy
    penalty: Floats
    slack: Floats  # the tolerance of each column, over t
    bound: Floats  # the penalty, or ∞ for a free column
    active: Floats  # 1 or 0
    pull: Floats  # sign times penalty where active, else 0
    w: Floats
    start: Floats
    slope: Floats
    pivot_row: Floats
    scratch: Floats


class _Path(NamedTuple):
    """Where the fits of one path go. The first axis of each array is λ."""

    w: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats
    refit: Floats  # empty if it is not wanted
    refit_rss: Floats


def follow(
    design: Floats,
    y: Floats,
    lam: Floats,
    penalty: Floats,
    w: Floats,
    measures: Floats,
    refit: Floats | None = None,
) -> Ints:
    """Minimize ‖Zw − y‖² + λ Σ penalty·|w| from the largest of the rising `lam` down.

    Fills `w` (trial, response, λ, column) and `measures` (rss | Ω | d_eff, trial, response, λ).
    Returns, for each trial and response, how many of the smallest λ are left unsolved.

    `refit` gets least squares on the columns of each fit, and a fourth measure gets its rss. That
    measure starts as NaN, and stays so wherever the refit is in doubt.
    """
    p = len(penalty)
    work = _Work(*zeros(2, p, padded(p)), *zeros(len(_Work._fields) - 2, padded(p)))
    work.penalty[:p] = penalty
    work.slack[:] = TOLERANCE * np.maximum(work.penalty, min(penalty[penalty > 0], default=0.0))
    work.bound[:] = np.where(work.penalty > 0, work.penalty, np.inf)
    rows = design.swapaxes(1, 2)
    unsolved = np.empty(y.shape[:2], np.int64)
    energy = np.einsum("tsn,tsn->ts", y, y)
    refit = w[:, :, :0].copy() if refit is None else refit
    _follow(design @ rows, y @ rows, energy, lam / 2, work, w, refit, measures, unsolved)
    return unsolved


@kernel
def _follow(
    grams: Floats,
    crosses: Floats,
    energy: Floats,
    grid: Floats,
    work: _Work,
    w: Floats,
    refit: Floats,
    measures: Floats,
    unsolved: Ints,
) -> None:
    p = len(work.gram)
    for trial in range(len(grams)):
        for i in range(p):
            for j in range(p):
                work.gram[i, j] = grams[trial, i, j]
        shortest = _shortest_square(work)
        for s in range(crosses.shape[1]):
            for j in range(p):
                work.cross[j] = crosses[trial, s, j]
            rss, omega, d_eff = measures[0, trial, s], measures[1, trial, s], measures[2, trial, s]
            # No weight above this size is rounding error, whichever its column.
            small = NEGLIGIBLE * np.sqrt(energy[trial, s] / shortest)
            path = _Path(w[trial, s], rss, omega, d_eff, refit[trial, s], measures[-1, trial, s])
            unsolved[trial, s] = _follow_path(work, energy[trial, s], small, grid, path)


@helper
def _shortest_square(work: _Work) -> float:
    """The least squared length of a column that is not all zeros."""
    shortest = _HUGE
    for j in range(len(work.gram)):
        if 0.0 < work.gram[j, j] < shortest:
            shortest = work.gram[j, j]
    return shortest


@helper
def _follow_path(work: _Work, energy: float, small: float, grid: Floats, path: _Path) -> int:
    """Fill the fits for a response with ‖y‖² = `energy`. Returns how many λ are left unsolved."""
    p, left = len(work.gram), len(grid)
    zeros_in_grid = 1 if grid[0] == 0.0 else 0
    if left == zeros_in_grid or not _begin(work):
        return left
    t, end = _HUGE, grid[zeros_in_grid]
    all_large = broadcast(1.0)
    for _ in range(20 * p + 20):
        kink, column = next_kink(work, p, t)
        t = max(kink, end)
        if not _optimal(work, t, t):
            break
        if grid[left - 1] >= t:
            highest = grid[left - 1]
            left = _record(work, energy, t, grid, left, path)
            all_large = _all_larger(work, small, grid[left], highest, all_large)
        if t == end or not _toggle(work, column, t):
            break
    if least(all_large) == 0.0:
        _zero_rounding(work, energy, left, path)
    return left


@helper
def _record(work: _Work, energy: float, t: float, grid: Floats, left: int, path: _Path) -> int:
    """Write those of the first `left` fits that this segment, which ends at `t`, holds.

    Returns how many are left then.
    """
    p, start, slope = len(work.gram), work.start, work.slope
    fit_start, fit_slope, omega_start, omega_slope, count = _sums_along(work)
    # The refit is where the segment would be at t = 0. The check leaves it in `work.w`.
    is_refitted = len(path.refit) > 0 and _optimal(work, 0.0, grid[left - 1])
    while left > 0 and grid[left - 1] >= t:
        left -= 1
        at = grid[left]
        for j in range(0, p - WIDTH + 1, WIDTH):
            value = load(start, j) + at * load(slope, j)
            store(if_less(0.0, load(work.active, j), value, 0.0), path.w, left, j)
        for j in range(p - p % WIDTH, p):
            path.w[left, j] = start[j] + at * slope[j] if work.active[j] else 0.0
        omega = max(omega_start + at * omega_slope, 0.0)
        path.omega[left], path.d_eff[left] = omega, count
        path.rss[left] = max(energy - fit_start - at * (fit_slope + omega), 0.0)
        if is_refitted:
            copy_unpadded(work.w[:p], path.refit[left])
            path.refit_rss[left] = max(energy - fit_start, 0.0)
    return left


@helper
def _all_larger(work: _Work, small: float, low: float, high: float, so_far: Vector) -> Vector:
    """Clear the lanes of `so_far` whose penalized weight is under `small` at either end."""
    for j in range(0, len(work.w), WIDTH):
        pull, slope = load(work.pull, j), load(work.slope, j)
        nearest_zero = load(work.start, j) + if_less(0.0, pull * slope, low, high) * slope
        so_far = if_less(pull * nearest_zero, magnitude(pull) * small, 0.0, so_far)
    return so_far


@helper
def _zero_rounding(work: _Work, energy: float, first: int, path: _Path) -> None:
    """Zero the penalized weights that add only rounding error to the fit, and count the rest.

    Ties leave such weights: a column is active with nothing to add, or λ is exactly at its kink.
    """
    w, omega, d_eff = path.w, path.omega, path.d_eff
    for m in range(len(path.refit)):
        path.refit_rss[m] = np.nan
    for m in range(first, len(w)):
        omega[m] = d_eff[m] = 0.0
        for j in range(len(work.gram)):
            if work.penalty[j] > 0.0 and w[m, j] ** 2 * work.gram[j, j] <= NEGLIGIBLE**2 * energy:
                w[m, j] = 0.0
            omega[m] += work.penalty[j] * abs(w[m, j])
            d_eff[m] += w[m, j] != 0.0 or work.penalty[j] == 0.0


@helper
def _begin(work: _Work) -> bool:
    """Start at λ = ∞, with only the free columns fitted."""
    p, width = work.gram.shape
    for j in range(0, width, WIDTH):
        for i in range(p):
            store(load(work.gram, i, j), work.swept, i, j)
        store(broadcast(0.0), work.active, j)
        store(broadcast(0.0), work.pull, j)
        store(broadcast(0.0), work.slope, j)
        store(load(work.cross, j), work.start, j)
    for j in range(p):  # noqa: SIM110  Numba has no generator expressions.
        if work.penalty[j] == 0.0 and not _toggle(work, j, 0.0):
            return False
    return True


@helper
def _optimal(work: _Work, t: float, scale: float) -> bool:
    """Whether the weights at `t` meet the optimality conditions on the Gram matrix itself.

    The tolerance is that of t = `scale`. At t = 0, only the active columns have a condition.
    """
    p, width = work.gram.shape
    for j in range(0, width, WIDTH):
        store(load(work.active, j) * (load(work.start, j) + t * load(work.slope, j)), work.w, j)
    passed, correlations = broadcast(1.0), work.cross
    if width > _NARROW:
        correlations = work.scratch
        set_scaled(1.0, work.cross, correlations)
        _subtract_product(work.gram, work.w, correlations)
    for j in range(0, width, WIDTH):
        correlation = load(correlations, j)
        for i in range(p if width <= _NARROW else 0):
            correlation -= work.w[i] * load(work.gram, i, j)
        bound = t * load(work.penalty, j) if t else broadcast(_HUGE)
        allowed = (1.0 - load(work.active, j)) * bound + scale * load(work.slack, j)
        passed = if_less(magnitude(correlation - t * load(work.pull, j)), allowed, passed, 0.0)
    return least(passed) == 1.0


@subroutine
def _subtract_product(gram: Floats, w: Floats, out: Floats) -> None:
    """out −= gram·w, by the rows whose weight is not 0, two at a time."""
    waiting = -1
    for i in range(len(gram)):
        if w[i] != 0.0 and waiting < 0:
            waiting = i
        elif w[i] != 0.0:
            first, second = w[waiting], w[i]
            for j in range(0, len(out), WIDTH):
                rest = load(out, j) - first * load(gram, waiting, j)
                store(rest - second * load(gram, i, j), out, j)
            waiting = -1
    if waiting >= 0:
        add_scaled(-w[waiting], gram[waiting], len(out), out)


@helper
def _sums_along(work: _Work) -> tuple[float, float, float, float, float]:
    """w·Zᵀy and Ω along this segment, each as start and slope, and the active count."""
    fit_start = fit_slope = omega_start = omega_slope = count = broadcast(0.0)
    for j in range(0, len(work.w), WIDTH):
        active, start, slope = load(work.active, j), load(work.start, j), load(work.slope, j)
        cross, pull = active * load(work.cross, j), load(work.pull, j)
        fit_start, fit_slope = fit_start + cross * start, fit_slope + cross * slope
        omega_start, omega_slope = omega_start + pull * start, omega_slope + pull * slope
        count += active
    return total(fit_start), total(fit_slope), total(omega_start), total(omega_slope), total(count)


@helper
def _toggle(work: _Work, k: int, t: float) -> bool:
    """Sweep column `k` in or out at `t`. Fails if it nearly depends on the active ones."""
    swept, row = work.swept, work.pivot_row
    p, width = swept.shape
    entering = work.active[k] == 0.0
    if entering and not swept[k, k] > _SMALLEST_PIVOT * work.gram[k, k]:
        return False
    inverse, sign = 1.0 / swept[k, k], 1.0 if entering else -1.0
    pull = np.copysign(work.penalty[k], work.start[k]) if entering else 0.0
    was, turn = work.pull[k], work.slope[k] - pull
    shift = -t * turn if work.penalty[k] else work.start[k]  # keeps the path unbroken at t
    for j in range(0, width, WIDTH):
        store(load(swept, k, j), row, j)
    for j in range(0, width, WIDTH):
        away = magnitude(counting_from(j) - k)
        scaled = inverse * if_less(away, 0.5, -sign, load(row, j))
        store(if_less(away, 0.5, was, load(work.slope, j)) - turn * scaled, work.slope, j)
        store(if_less(away, 0.5, 0.0, load(work.start, j)) - shift * scaled, work.start, j)
        for i in range(p if width <= _NARROW else 0):
            store(if_less(away, 0.5, 0.0, load(swept, i, j)) - row[i] * scaled, swept, i, j)
        store(sign * scaled, swept, k, j)
        store(if_less(away, 0.5, 1.0 if entering else 0.0, load(work.active, j)), work.active, j)
        store(if_less(away, 0.5, pull, load(work.pull, j)), work.pull, j)
    if width > _NARROW:
        _sweep_other_rows(swept, k, row, sign)
    return True


@subroutine
def _sweep_other_rows(swept: Floats, k: int, old_row: Floats, sign: float) -> None:
    """Complete a sweep on column `k`, whose own row is done."""
    for i in range(len(swept)):
        if i != k:
            add_scaled(-sign * old_row[i], swept[k], len(old_row), swept[i])
            swept[i, k] = -sign * old_row[i] * swept[k, k]
