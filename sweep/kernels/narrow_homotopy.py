"""The lasso's exact path on a few columns, with no `stages`.

One path then keeps the processor waiting for its next kink. So each kink is swept into the
`tableau` at once, and the optimality conditions are checked while it waits. They then hold along
the segment between two kinks. That makes the lecture's sweeps a quarter quicker than `homotopy`.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .products import copy_unpadded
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
from .stages import HUGE
from .tableau import (
    ACTIVE,
    BOUND,
    PENALTY,
    PULL,
    SLACK,
    SLOPE,
    SMALLEST_PIVOT,
    START,
    next_kink,
    slack,
)

MOST_COLUMNS = 40


class _Work(NamedTuple):
    lines: Floats  # as in a tableau
    gram: Floats
    swept: Floats
    cross: Floats  # Zᵀy
    w: Floats
    pivot_row: Floats


class _Path(NamedTuple):
    """Where the fits of one path go. The first axis of each array is λ."""

    w: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats
    refit: Floats  # empty if it is not wanted
    refit_rss: Floats


def follow(
    grams: Floats,
    crosses: Floats,
    energy: Floats,
    grid: Floats,
    penalty: Floats,
    w: Floats,
    refit: Floats,
    measures: Floats,
) -> Ints:
    """As `homotopy.follow`, from ZᵀZ, Zᵀy, ‖y‖² and t = λ/2."""
    p, unsolved = len(penalty), np.empty(energy.shape, np.int64)
    lines = zeros(SLACK + 1, padded(p))
    lines[SLACK] = lines[BOUND] = np.inf
    lines[PENALTY, :p], lines[SLACK, :p] = penalty, slack(penalty)
    lines[BOUND, :p] = np.where(penalty > 0, penalty, np.inf)
    work = _Work(lines, *zeros(2, p, padded(p)), *zeros(3, padded(p)))
    _follow(grams, crosses, energy, grid, work, w, refit, measures, unsolved)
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
    shortest = HUGE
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
    t, end = HUGE, grid[zeros_in_grid]
    all_large = broadcast(1.0)
    for _ in range(20 * p + 20):
        kink, column = next_kink(work.lines, p, t)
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
    p, lines = len(work.gram), work.lines
    fit_start, fit_slope, omega_start, omega_slope, count = _sums_along(work)
    # The refit is where the segment would be at t = 0. The check leaves it in `work.w`.
    is_refitted = len(path.refit) > 0 and _optimal(work, 0.0, grid[left - 1])
    while left > 0 and grid[left - 1] >= t:
        left -= 1
        at = grid[left]
        for j in range(0, p - WIDTH + 1, WIDTH):
            value = load(lines, START, j) + at * load(lines, SLOPE, j)
            store(if_less(0.0, load(lines, ACTIVE, j), value, 0.0), path.w, left, j)
        for j in range(p - p % WIDTH, p):
            path.w[left, j] = lines[START, j] + at * lines[SLOPE, j] if lines[ACTIVE, j] else 0.0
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
    lines = work.lines
    for j in range(0, len(work.w), WIDTH):
        pull, slope = load(lines, PULL, j), load(lines, SLOPE, j)
        nearest_zero = load(lines, START, j) + if_less(0.0, pull * slope, low, high) * slope
        so_far = if_less(pull * nearest_zero, magnitude(pull) * small, 0.0, so_far)
    return so_far


@helper
def _zero_rounding(work: _Work, energy: float, first: int, path: _Path) -> None:
    """Zero the penalized weights that add only rounding error to the fit, and count the rest.

    Ties leave such weights: a column is active with nothing to add, or λ is exactly at its kink.
    """
    lines = work.lines
    w, omega, d_eff = path.w, path.omega, path.d_eff
    for m in range(len(path.refit)):
        path.refit_rss[m] = np.nan
    for m in range(first, len(w)):
        omega[m] = d_eff[m] = 0.0
        for j in range(len(work.gram)):
            if lines[PENALTY, j] > 0.0 and w[m, j] ** 2 * work.gram[j, j] <= NEGLIGIBLE**2 * energy:
                w[m, j] = 0.0
            omega[m] += lines[PENALTY, j] * abs(w[m, j])
            d_eff[m] += w[m, j] != 0.0 or lines[PENALTY, j] == 0.0


@helper
def _begin(work: _Work) -> bool:
    """Start at λ = ∞, with only the free columns fitted."""
    lines = work.lines
    p, width = work.gram.shape
    for j in range(0, width, WIDTH):
        for i in range(p):
            store(load(work.gram, i, j), work.swept, i, j)
        store(broadcast(0.0), lines, ACTIVE, j)
        store(broadcast(0.0), lines, PULL, j)
        store(broadcast(0.0), lines, SLOPE, j)
        store(load(work.cross, j), lines, START, j)
    for j in range(p):  # noqa: SIM110  Numba has no generator expressions.
        if lines[PENALTY, j] == 0.0 and not _toggle(work, j, 0.0):
            return False
    return True


@helper
def _optimal(work: _Work, t: float, scale: float) -> bool:
    """Whether the weights at `t` meet the optimality conditions on the Gram matrix itself.

    The tolerance is that of t = `scale`. At t = 0, only the active columns have a condition.
    """
    lines = work.lines
    p, width = work.gram.shape
    for j in range(0, width, WIDTH):
        w = load(lines, START, j) + t * load(lines, SLOPE, j)
        store(load(lines, ACTIVE, j) * w, work.w, j)
    passed = broadcast(1.0)
    for j in range(0, width, WIDTH):
        correlation = load(work.cross, j)
        for i in range(p):
            correlation -= work.w[i] * load(work.gram, i, j)
        bound = t * load(lines, PENALTY, j) if t else broadcast(HUGE)
        allowed = (1.0 - load(lines, ACTIVE, j)) * bound + scale * load(lines, SLACK, j)
        passed = if_less(magnitude(correlation - t * load(lines, PULL, j)), allowed, passed, 0.0)
    return least(passed) == 1.0


@helper
def _sums_along(work: _Work) -> tuple[float, float, float, float, float]:
    """w·Zᵀy and Ω along this segment, each as start and slope, and the active count."""
    lines = work.lines
    fit_start = fit_slope = omega_start = omega_slope = count = broadcast(0.0)
    for j in range(0, len(work.w), WIDTH):
        active, start, slope = load(lines, ACTIVE, j), load(lines, START, j), load(lines, SLOPE, j)
        cross, pull = active * load(work.cross, j), load(lines, PULL, j)
        fit_start, fit_slope = fit_start + cross * start, fit_slope + cross * slope
        omega_start, omega_slope = omega_start + pull * start, omega_slope + pull * slope
        count += active
    return total(fit_start), total(fit_slope), total(omega_start), total(omega_slope), total(count)


@helper
def _toggle(work: _Work, k: int, t: float) -> bool:
    """Sweep column `k` in or out at `t`. Fails if it nearly depends on the active ones."""
    lines = work.lines
    swept, row = work.swept, work.pivot_row
    p, width = swept.shape
    entering = lines[ACTIVE, k] == 0.0
    if entering and not swept[k, k] > SMALLEST_PIVOT * work.gram[k, k]:
        return False
    inverse, sign = 1.0 / swept[k, k], 1.0 if entering else -1.0
    pull = np.copysign(lines[PENALTY, k], lines[START, k]) if entering else 0.0
    was, turn = lines[PULL, k], lines[SLOPE, k] - pull
    shift = -t * turn if lines[PENALTY, k] else lines[START, k]  # keeps the path unbroken at t
    for j in range(0, width, WIDTH):
        store(load(swept, k, j), row, j)
    for j in range(0, width, WIDTH):
        away = magnitude(counting_from(j) - k)
        scaled = inverse * if_less(away, 0.5, -sign, load(row, j))
        store(if_less(away, 0.5, was, load(lines, SLOPE, j)) - turn * scaled, lines, SLOPE, j)
        store(if_less(away, 0.5, 0.0, load(lines, START, j)) - shift * scaled, lines, START, j)
        for i in range(p):
            store(if_less(away, 0.5, 0.0, load(swept, i, j)) - row[i] * scaled, swept, i, j)
        store(sign * scaled, swept, k, j)
        store(if_less(away, 0.5, 1.0 * entering, load(lines, ACTIVE, j)), lines, ACTIVE, j)
        store(if_less(away, 0.5, pull, load(lines, PULL, j)), lines, PULL, j)
    return True
