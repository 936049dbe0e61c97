"""Ridge, the lasso and the elastic net with any built-in loss, on dense or sparse designs."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.losses import SQUARED, Likelihood
from sweep.observations import Observations
from sweep.penalties import ElasticNet
from sweep.predictors import Paths, Weights

from .base import Solver
from .descending import descend
from .elastic_net import Newton
from .lasso import Homotopy
from .quadratic import Spectral
from .unpenalized import unpenalized


class QuasiNewton(Solver):
    """Newton's method on an active set, from λ to λ. `kernels.glm` describes it."""

    loss: Likelihood
    penalty: ElasticNet

    suits_sparse = True

    def applies(self) -> bool:
        return isinstance(self.loss, Likelihood) and isinstance(self.penalty, ElasticNet)

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        parts = [self._at_zero(data, factors)] if lam[0] == 0 else []
        if lam[-1] > 0:
            parts.append(self._above_zero(data, lam[lam > 0], factors))
        return Paths.joined(parts, axis=2)

    def _above_zero(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        if self.penalty.l1_ratio == 0 and is_wide_and_even(data, factors):
            return self._in_the_row_space(data, lam, factors)
        return descend(self.loss, data, lam, kernels.glm.Penalty(*self.penalty.parts(factors)))

    def _in_the_row_space(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        is_free, n = factors == 0, data.points
        narrow, narrow_factors, basis = in_row_space(data, factors)
        found = self._above_zero(narrow, lam, narrow_factors)
        small = found.weights.values.reshape(len(basis), -1, narrow.columns)
        w = small[..., :n] @ basis.mT
        places = np.flatnonzero(is_free)
        if len(places):
            w = np.insert(w, places - np.arange(len(places)), small[..., n:], axis=2)
        return found._replace(predictors=Weights(w.reshape(*found.loss.shape, -1)))

    def _at_zero(self, data: Observations, factors: Floats) -> Paths:
        """The limit from above: of all weights with the best predictions, those of least Ω."""
        found = unpenalized(self.loss, data)
        for trial in np.flatnonzero(found.rank < data.columns).tolist():
            rows = found.rows[trial, None, :, : max(found.rank[trial], 1)]
            best = found.w[trial].reshape(1, -1, data.columns) @ rows
            least = self._least_omega(Observations(rows, best), factors)
            found.w[trial] = least.reshape(found.w.shape[1:])
        loss = found.loss[..., None]
        d_eff = np.full(loss.shape, found.dimension[:, None, None], float)
        w = found.w.reshape(*loss.shape, -1)
        omega = self.penalty.omega(w, np.tile(factors, data.outputs))
        return Paths(Weights(w), loss, *np.where(np.isnan(loss), np.nan, [omega, d_eff]))

    def _least_omega(self, data: Observations, factors: Floats) -> Floats:
        """The weights of least Ω that give each response of one trial exactly."""
        solvers = (kind(SQUARED, self.penalty) for kind in (Spectral, Homotopy, Newton))
        exact = next(solver for solver in solvers if solver.applies())
        return exact.paths(data, np.zeros(1), factors).weights.dense()


def is_wide_and_even(data: Observations, factors: Floats) -> bool:
    """Whether `in_row_space` applies, and saves time."""
    penalized = factors[factors > 0]
    return not data.is_sparse and len(penalized) > 1.5 * data.points and np.ptp(penalized) == 0


def in_row_space(data: Observations, factors: Floats) -> tuple[Observations, Floats, Floats]:
    """Ridge's weights are a combination of the rows of Z, so N columns predict as all of them do.

    Returns those and then the free columns, their factors, and the basis (trial, column, N).
    """
    is_free = factors == 0
    basis, triangle = np.linalg.qr(data.design[:, ~is_free])
    design = np.concatenate([triangle, data.design[:, is_free]], axis=1)
    narrow_factors = np.r_[np.full(data.points, factors.max()), factors[is_free]]
    return data._replace(design=design), narrow_factors, basis
