"""The elastic net with squared error."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.penalties import ElasticNet
from sweep.predictors import Paths, Weights

from .base import Solver

_FEW_COLUMNS = 4  # With no more, the stable method is as quick as Newton's.
_PLACES_PER_POINT = 8  # Few paths use more columns than this, and one that does is given more room.


class Newton(Solver):
    """Quick Newton steps go first, and a stable method does what they cannot."""

    penalty: ElasticNet

    def applies(self) -> bool:
        return 0 < self.l1_ratio < 1

    def paths(self, design: Floats, y: Floats, lam: Floats, factors: Floats) -> Paths:
        solve = _wide_paths if is_wide(*design.shape[1:]) else _dense_paths
        return solve(design, y, lam, *self.penalty.parts(factors))


def is_wide(columns: int, points: int) -> bool:
    """Whether a path is likely to use few of the columns, and a p × p matrix would be a burden."""
    return columns > max(2 * points, 64)


def _dense_paths(design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats) -> Paths:
    p = len(l1)
    if p > _FEW_COLUMNS and lam[-1] > 0:
        w, _, measures, unsolved = kernels.newton.follow(design, y, lam, l1, l2, places=p)
    else:
        w, measures = np.empty((*y.shape[:2], len(lam), p)), np.empty((3, *y.shape[:2], len(lam)))
        unsolved = np.full(y.shape[:2], len(lam))
    kernels.active_set.finish(design, y, lam, l1, l2, unsolved, w, measures)
    return Paths(Weights(w), *measures)


def _wide_paths(design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats) -> Paths:
    p, n = design.shape[1:]
    places = min(_PLACES_PER_POINT * n, p)
    quick = kernels.newton.follow(design, y, lam, l1, l2, places)
    paths, measures = {}, np.empty(quick.measures.shape)
    for trial in range(len(design)):
        fits, row = quick, trial
        if quick.unsolved[trial].any():
            stable = kernels.working_set.Solver(design[trial], y[trial], l1, l2)
            if stable.rank < n:
                fits, row = stable.follow_without_dependent_rows(lam, places), 0
        measures[:, trial] = fits.measures[:, row]
        for response, left in enumerate(fits.unsolved[row]):
            columns, w = _used_columns(fits.support[row, response], fits.values[row, response])
            if left:
                start = np.zeros(p)
                start[columns] = w[left] if left < len(lam) else 0.0
                first = [*stable.fits(response, lam[:left][::-1], start)][::-1]
                measures[:, trial, response, :left] = np.transpose([fit.measures for fit in first])
                columns, w = _with_first_fits(columns, w, [(fit.columns, fit.w) for fit in first])
            paths[trial, response] = columns, w
    return Paths(_packed(paths, measures.shape[1:], p), *measures)


def _packed(
    paths: dict[tuple[int, int], tuple[Ints, Floats]], shape: tuple[int, ...], p: int
) -> Weights:
    """The columns and weights of each trial and response, in arrays that fit the longest."""
    places = max(1, *(len(columns) for columns, _ in paths.values()))
    values, support = np.zeros((*shape, places)), np.full((*shape[:2], places), p)
    for at, (columns, w) in paths.items():
        support[at][: len(columns)], values[at][:, : len(columns)] = columns, w
    return Weights(values, support, p)


def _used_columns(support: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The columns that a path uses, in rising order, and their weights as (λ, place)."""
    places = np.flatnonzero(values.any(axis=0))
    places = places[np.argsort(support[places])]
    return support[places], values[:, places]


def _with_first_fits(
    columns: Ints, w: Floats, fits: list[tuple[Ints, Floats]]
) -> tuple[Ints, Floats]:
    """Fill in a path's first fits, each of which has columns of its own."""
    merged = np.unique(np.concatenate([columns, *(own for own, _ in fits)]))
    filled = np.zeros((len(w), len(merged)))
    filled[:, np.searchsorted(merged, columns)] = w
    for row, (own, weights) in zip(filled, fits, strict=False):
        row[np.searchsorted(merged, own)] = weights
    return merged, filled
