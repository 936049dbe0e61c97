"""The lasso with squared error."""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .base import Solver

_MOST_COLUMNS_OF_ANY_GRAM = 64  # Up to this size the Gram matrix is quicker, however few the rows.
_MOST_DENSE_NUMBERS = 2**22  # The stable method's weights are dense, so it gets few paths at once.
_NUMBERS_A_POINT = 3  # A wide fit lists up to N weights, and its path uses about 1.5 N columns.


class Homotopy(Solver):
    """The quick homotopy goes first, and a stable method does what it cannot."""

    def applies(self) -> bool:
        return self.l1_ratio == 1

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        weights, measures, _ = solve(*data.least_squares(), lam, factors)
        return Paths(weights, *measures)

    def weights_held(self, points: int, columns: int, paths: int) -> int:
        return _NUMBERS_A_POINT * points if is_wide(points, columns) else columns


class Solved(NamedTuple):
    """Lasso paths, and if asked, the *refit*: least squares on the columns of each fit."""

    weights: Weights
    measures: Floats  # rss | Ω | d_eff, and then the refit's rss, which is NaN if it is not known
    refit: Floats | None  # laid out as `weights.values`


def is_wide(points: int, columns: int) -> bool:
    """Whether a path is followed without the p × p Gram matrix."""
    return columns > max(1.5 * points, _MOST_COLUMNS_OF_ANY_GRAM)


def solve(design: Floats, y: Floats, lam: Floats, factors: Floats, refit: bool = False) -> Solved:
    """Solve by the route for this shape. The refit is given wherever the homotopy yields it."""
    route = _solve_wide if is_wide(y.shape[2], len(factors)) else _solve_on_gram
    return route(design, y, lam, factors, refit)


def _solve_on_gram(
    design: Floats, y: Floats, lam: Floats, factors: Floats, with_refit: bool
) -> Solved:
    w = np.empty((*y.shape[:2], len(lam), len(factors)))
    refit = np.empty(w.shape) if with_refit else None
    measures = np.empty((3 + with_refit, *w.shape[:3]))
    measures[3:] = np.nan
    kernels.compilers.rehearse(kernels.active_set.rehearse)
    unsolved = kernels.homotopy.follow(design, y, lam, factors, w, measures, refit)
    kernels.active_set.finish(design, y, lam, factors, 0 * factors, unsolved, w, measures[:3])
    return Solved(Weights(w), measures, refit)


def _solve_wide(
    design: Floats, y: Floats, lam: Floats, factors: Floats, with_refit: bool
) -> Solved:
    p = len(factors)
    listed = kernels.wide_homotopy.follow(design, y, lam, factors, with_refit)
    for trial in np.flatnonzero(listed.unsolved.any(axis=1)).tolist():
        responses = np.flatnonzero(listed.unsolved[trial])
        at_once = max(_MOST_DENSE_NUMBERS // (p * (listed.unsolved[trial].max() + 1)), 1)
        for some in np.split(responses, range(at_once, len(responses), at_once)):
            _finish_wide(design, y, lam, factors, listed, trial, some)
    support = listed.support(factors == 0)
    weights = Weights(listed.laid_out(listed.values, support, p), support, p)
    refit = listed.laid_out(listed.refit, support, p) if with_refit else None
    return Solved(weights, listed.measures, refit)


def _finish_wide(
    design: Floats,
    y: Floats,
    lam: Floats,
    factors: Floats,
    listed: "kernels.sparse.Listed",
    trial: int,
    responses: Ints,
) -> None:
    """Complete some paths of one trial by the stable method."""
    unsolved, p = listed.unsolved[trial, responses], len(factors)
    lam = lam[: unsolved.max() + 1]
    w = np.zeros((1, len(responses), len(lam), p))
    measures = np.empty((3, *w.shape[:3]))
    for i, left in enumerate(unsolved):
        if left < len(lam):  # It starts from the last fit that the homotopy made.
            w[0, i, left] = listed.last_solved((trial, responses[i]), p)
    problems = design[trial, None], y[trial, responses][None], lam, factors, 0 * factors
    kernels.active_set.finish(*problems, unsolved[None], w, measures)
    for i, left in enumerate(unsolved):
        listed.write((trial, responses[i]), 0, w[0, i, :left], measures[:, 0, i, :left])
