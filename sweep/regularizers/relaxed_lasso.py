"""The lasso, blended with the unpenalized fit on the columns that it selects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.predictors import Blends, Paths, Weights
from sweep.schema import Axis, Numbers
from sweep.solvers import lasso
from sweep.solvers.unpenalized import refits

from .base import Shrinkage
from .from_lasso import FromLasso
from .method import Columns

GAMMA = Axis("gamma", "share of the lasso", "γ", r"\gamma", expand=Numbers(0, 1), optional=True)

_FITS_HELD = 3  # the lasso, its refit, and the blend halfway between, however many γ there are


@dataclass(frozen=True)
class RelaxedLasso(FromLasso):
    """γ·(the lasso) + (1 − γ)·(the unpenalized fit on its non-zero and its free columns).

    Ω(w) = Σ |w| of that blend, and d_eff is the lasso's.
    """

    gamma: float = 0.5

    why_no_budget = "is not convex"

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        return self._blends(data, lam, factors, np.array([self.gamma], float))

    def fit(self, tuning: Mapping[str, Any], data: Observations, columns: Columns) -> Paths:
        gamma = np.array(tuning.get("gamma", [self.gamma]), float)
        return self._blends(data, tuning["lam"], self.factors(columns), gamma)

    def _blends(self, data: Observations, lam: Floats, factors: Floats, gamma: Floats) -> Paths:
        """The fits at every γ and λ. All γ share one lasso path."""
        if self.loss == SQUARED and not data.is_sparse:
            return _along_the_homotopy(*data.least_squares(), lam, factors, gamma)
        path = self.lasso.paths(data, lam, factors)
        fit, factors = Weights(path.weights.dense()), np.tile(factors, data.outputs)
        refit, has_no_refit = refits(self.likelihood, data, (fit.values != 0) | (factors == 0))
        blends = Weights(Blends(Weights(refit), fit, gamma).values)
        omega, d_eff = abs(blends.values) @ factors, np.tile(path.d_eff, len(gamma))
        measures = np.array([blends.total_loss(self.loss, data), omega, d_eff])
        failed = [path.failed | has_no_refit & (share < 1) for share in gamma]
        measures[:, np.concatenate(failed, axis=2)] = np.nan
        return Paths(blends, *measures)

    def shrinkage(self, factors: Floats) -> Shrinkage:
        return Shrinkage(factors, np.zeros(len(factors)), selects=self.gamma < 1)

    def numbers_held(self, points: int, columns: int, paths: int) -> int:
        if self.loss != SQUARED:
            return (_FITS_HELD + paths) * columns
        return _FITS_HELD * self.lasso.numbers_held(points, columns, 1)


def _along_the_homotopy(
    design: Floats, y: Floats, lam: Floats, factors: Floats, gamma: Floats
) -> Paths:
    """The blends for squared error, where the lasso's solver has the refits at hand."""
    fit, refit, measures = _lasso_and_refit(design, y, lam, factors)
    paths = y.shape[0] * y.shape[1]
    by_path = (each.values.reshape(paths, len(lam), -1) for each in (fit, refit))
    by_place = np.append(factors, 0.0)[fit.column_at_each_place()].reshape(paths, -1)
    blended = np.empty((3, paths, len(gamma), len(lam)))
    kernels.relaxing.blend_measures(
        *by_path, by_place, measures.reshape(4, paths, -1), gamma, blended
    )
    weights: Weights = Blends(refit, fit, gamma)
    if len(gamma) < _FITS_HELD:
        weights = fit.with_values(weights.values)
    return Paths(weights, *blended.reshape(3, *y.shape[:2], -1))


def _lasso_and_refit(
    design: Floats, y: Floats, lam: Floats, factors: Floats
) -> tuple[Weights, Weights, Floats]:
    """The two ends of the blend, and their measures as in `lasso.Solved`."""
    fit, measures, refit = lasso.solve(design, y, lam, factors, refit=True)
    assert refit is not None
    rss, refit_rss = measures[0], measures[3]
    if lam[0] == 0:  # There the lasso is least squares already.
        refit[:, :, 0], refit_rss[:, :, 0] = fit.values[:, :, 0], rss[:, :, 0]
    if np.isnan(refit_rss).any():
        support = fit.column_at_each_place()
        kernels.relaxing.complete_refits(design, y, factors, support, fit.values, refit, refit_rss)
    return fit, fit.with_values(refit), measures


REGULARIZER = RelaxedLasso("relaxed_lasso", parameters=(GAMMA,))
