"""The lasso's exact path, in `stages` on the Gram matrix of all columns.

The path ends where a check fails, and leaves the smaller λ to `active_set`. It is 6 times as quick
as any other solver at 100 × 50.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from . import narrow_homotopy
from .jit import helper, kernel, merged
from .products import add_product, clear, copy_unpadded
from .simd import padded, zeros
from .stages import (
    HUGE,
    Fits,
    Progress,
    Stops,
    count_optimal,
    disown_wrong_refits,
    most_kinks,
    stage,
)
from .tableau import (
    ACTIVE,
    LENGTH,
    PENALTY,
    PULL,
    SLACK,
    SLOPE,
    START,
    Tableau,
    fit_freely,
    flush,
    slack,
)

_STOPS = 48  # of one stage


class _Problem(NamedTuple):
    gram: Floats  # padded, as is the next
    cross: Floats  # Zᵀy
    points: int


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
    p, rows = len(penalty), design.swapaxes(1, 2)
    refit = w[:, :, :0].copy() if refit is None else refit
    products = design @ rows, y @ rows, np.einsum("tsn,tsn->ts", y, y)
    if p <= narrow_homotopy.MOST_COLUMNS:
        return narrow_homotopy.follow(*products, lam / 2, penalty, w, refit, measures)
    tableau, stops = Tableau.empty(p, most_kinks(p)), Stops.empty(_STOPS, p)
    tableau.lines[PENALTY, :p], tableau.lines[SLACK, :p] = penalty, slack(penalty)
    problem = _Problem(zeros(p, padded(p)), zeros(padded(p)), y.shape[2])
    unsolved = np.empty(y.shape[:2], np.int64)
    _follow(*products, lam / 2, problem, tableau, stops, w, refit, measures, unsolved)
    return unsolved


@kernel
def _follow(
    grams: Floats,
    crosses: Floats,
    energy: Floats,
    grid: Floats,
    problem: _Problem,
    tableau: Tableau,
    stops: Stops,
    w: Floats,
    refit: Floats,
    measures: Floats,
    unsolved: Ints,
) -> None:
    for trial in range(len(grams)):
        for j in range(len(problem.gram)):
            copy_unpadded(grams[trial, j], problem.gram[j])
            tableau.lines[LENGTH, j] = np.sqrt(grams[trial, j, j])
        for response in range(crosses.shape[1]):
            at = trial, response
            copy_unpadded(crosses[at], problem.cross)
            rss, omega, d_eff = measures[0][at], measures[1][at], measures[2][at]
            length = np.sqrt(energy[at])
            fits = Fits(grid, length, w[at], refit[at], rss, omega, d_eff, measures[-1][at])
            unsolved[at] = _follow_path(problem, tableau, stops, fits)
            for m in range(unsolved[at] if refit.shape[2] else 0):
                fits.refit_rss[m] = np.nan


@merged
def _follow_path(problem: _Problem, tableau: Tableau, stops: Stops, fits: Fits) -> int:
    """Returns how many λ are left unsolved."""
    (p, width), lines = problem.gram.shape, tableau.lines
    reached = _begin(problem, tableau, fits)
    if np.isnan(reached.least_rss):
        return reached.unsolved
    for _ in range(len(fits.grid) + p):  # Only a path that goes in circles takes more stages.
        kinks = len(tableau.pivots)
        reached, made, kinks = stage(tableau, width, reached, kinks, _STOPS, stops, fits)
        _correlate(problem, stops.w[:made], stops.correlations)
        passed = count_optimal(lines, width, stops, made)
        if len(fits.refit):
            _correlate(problem, stops.refit[:passed], stops.correlations)
            disown_wrong_refits(lines, width, stops, passed, fits)
        if passed < made or made == 0 or reached.unsolved == 0:
            return stops.unsolved[passed]
        flush(tableau, width, kinks)
    return reached.unsolved


@merged
def _begin(problem: _Problem, tableau: Tableau, fits: Fits) -> Progress:
    """Start at λ = ∞, with only the free columns fitted. The rss is NaN if they are dependent."""
    (p, width), lines = problem.gram.shape, tableau.lines
    for j in range(p):
        copy_unpadded(problem.gram[j], tableau.swept[j])
    copy_unpadded(problem.cross, lines[START])
    for row in SLOPE, PULL, ACTIVE:
        clear(lines[row])
    room, rss = problem.points, fits.y_length**2
    for j in range(p):
        if lines[PENALTY, j] == 0.0:
            room, rss = room - 1, rss - (fit_freely(tableau, width, j) if room > 0 else np.nan)
    return Progress(HUGE, len(fits.grid), room, 0.0 if rss < 0.0 else rss)


@helper
def _correlate(problem: _Problem, w: Floats, out: Floats) -> None:
    """Zᵀ(y − Zw) for each row of `w`."""
    for row in range(len(w)):
        copy_unpadded(problem.cross, out[row])
    add_product(-1.0, w, problem.gram, out, len(problem.cross))
