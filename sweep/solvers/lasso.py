"""The lasso with squared error."""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.predictors import Paths, Weights

from .base import Solver

_MOST_COLUMNS_OF_ANY_GRAM = 64  # Up to this size the Gram matrix is quicker, however few the rows.
_MOST_DENSE_NUMBERS = 2**22  # The stable method's weights are dense, so it gets few paths at once.
_NUMBERS_A_POINT = 3  # A wide fit lists up to N weights, and its path uses about 1.5 N columns.


class Homotopy(Solver):
    """The quick homotopy goes first, and a stable method does what it cannot."""

    def applies(self) -> bool:
        return self.l1_ratio == 1

    def paths(self, design: Floats, y: Floats, lam: Floats, factors: Floats) -> Paths:
        weights, measures, _ = solve(design, y, lam, factors)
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
    measures = np.empty((3 + refit, *y.shape[:2], len(lam)))
    measures[3:] = np.nan
    route = _solve_wide if is_wide(y.shape[2], len(factors)) else _solve_on_gram
    return route(design, y, lam, factors, measures, refit)


def _solve_on_gram(
    design: Floats, y: Floats, lam: Floats, factors: Floats, measures: Floats, with_refit: bool
) -> Solved:
    w = np.empty((*measures.shape[1:], len(factors)))
    refit = np.empty(w.shape) if with_refit else None
    unsolved = kernels.homotopy.follow(design, y, lam, factors, w, measures, refit)
    kernels.active_set.finish(design, y, lam, factors, 0 * factors, unsolved, w, measures[:3])
    return Solved(Weights(w), measures, refit)


def _solve_wide(
    design: Floats, y: Floats, lam: Floats, factors: Floats, measures: Floats, with_refit: bool
) -> Solved:
    p, n = design.shape[1:]
    fits = kernels.sparse.Listed.empty(measures[0].size, n, with_refit)
    unsolved = kernels.wide_homotopy.follow(design, y, lam, factors, fits, measures)
    rows = np.arange(measures[0].size).reshape(measures.shape[1:])
    for trial in np.flatnonzero(unsolved.any(axis=1)):
        responses = np.flatnonzero(unsolved[trial])
        at_once = max(_MOST_DENSE_NUMBERS // (p * (unsolved[trial].max() + 1)), 1)
        for some in np.split(responses, range(at_once, len(responses), at_once)):
            paths = y[trial, some], unsolved[trial, some], rows[trial, some]
            _finish_wide(design[trial], lam, factors, *paths, fits, measures)
    support, (values, *refit) = kernels.sparse.lay_out(fits, rows.shape, factors == 0)
    return Solved(Weights(values, support, p), measures, refit[0] if refit else None)


def _finish_wide(
    design: Floats,
    lam: Floats,
    factors: Floats,
    y: Floats,
    unsolved: Ints,
    rows: Ints,
    fits: "kernels.sparse.Listed",
    measures: Floats,
) -> None:
    """Complete some paths of one design by the stable method. `rows` is (path, λ), into `fits`."""
    lam = lam[: unsolved.max() + 1]
    w, found = np.zeros((1, len(y), len(lam), len(factors))), np.empty((3, 1, len(y), len(lam)))
    for path, left in enumerate(unsolved):
        if left < len(lam):  # It starts from the last fit that the homotopy made.
            fits.read(rows[path, left], w[0, path, left])
    problems = design[None], y[None], lam, factors, 0 * factors
    kernels.active_set.finish(*problems, unsolved[None], w, found)
    by_row = measures.reshape(len(measures), -1)
    for path, left in enumerate(unsolved):
        fits.write(rows[path, :left], w[0, path, :left])
        by_row[:3, rows[path, :left]] = found[:, 0, path, :left]
        by_row[3:, rows[path, :left]] = np.nan
