"""Ridge, the lasso and the elastic net with any built-in loss, on dense or sparse designs."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.losses import SQUARED, Likelihood
from sweep.notes import note
from sweep.observations import Observations
from sweep.penalties import ElasticNet
from sweep.predictors import Paths, Weights

from .base import Solver
from .elastic_net import Newton
from .lasso import Homotopy
from .quadratic import Spectral
from .unpenalized import Unpenalized, unpenalized

_FEW_ENTRIES = 64  # Up to here, weights are quicker to keep whole than on their support.


class QuasiNewton(Solver):
    """Newton's method on an active set, from λ to λ. `kernels.glm` describes it.

    A penalty bounds every weight that it applies to. So a fit exists if the free columns alone
    have one, and at λ = 0 all columns are free.
    """

    loss: Likelihood
    penalty: ElasticNet

    suits_sparse = True

    def applies(self) -> bool:
        return isinstance(self.loss, Likelihood) and isinstance(self.penalty, ElasticNet)

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        parts = [self._at_zero(data, factors)] if lam[0] == 0 else []
        if lam[-1] > 0:
            is_free = factors == 0
            free = unpenalized(self.loss, data.on_columns(is_free)) if is_free.any() else None
            solve = self._in_the_row_space if self._is_wide_ridge(data, factors) else self._follow
            parts.append(solve(data, lam[lam > 0], factors, free))
        return Paths.joined(parts, axis=2)

    def _follow(
        self, data: Observations, lam: Floats, factors: Floats, free: Unpenalized | None
    ) -> Paths:
        family, (l1, l2) = self.loss.family, self.penalty.parts(factors)
        exists = ~np.isnan(free.loss) if free else np.ones(data.y.shape[:2], bool)
        w, loss, omega, is_used = kernels.glm.follow(family, data, lam, l1, l2, exists)
        for _ in range(np.isnan(loss[exists]).sum()):
            note(f"a {self.loss.name} fit failed", "its minimum was not reached; use a larger λ")
        if free and data.outputs > 1:  # Only their differences count, so they are made to sum to 0.
            by_class = w.reshape(*loss.shape, data.outputs, -1)
            by_class[..., factors == 0] -= by_class[..., factors == 0].mean(axis=3, keepdims=True)
            is_used |= np.tile(factors == 0, data.outputs)
        weights = _on_their_support(w, is_used) if l1.any() else Weights(w)
        if l2.any():
            wanted = ~np.isnan(loss)
            if data.wants_d_eff is not None:
                wanted &= data.wants_d_eff[:, None, None]
            d_eff = kernels.glm.effective_dimension(family, data, w, lam, l1, l2, wanted)
        else:  # The lasso's columns are independent of each other and of the free ones.
            d_eff = weights.count(is_used & np.tile(factors > 0, data.outputs))
            d_eff += free.dimension[:, None, None] if free else 0
        return Paths(weights, loss, omega, np.where(np.isnan(loss), np.nan, d_eff))

    def _is_wide_ridge(self, data: Observations, factors: Floats) -> bool:
        penalized = factors[factors > 0]
        is_wide = not data.is_sparse and len(penalized) > 1.5 * data.points
        return is_wide and self.penalty.l1_ratio == 0 and np.ptp(penalized) == 0

    def _in_the_row_space(
        self, data: Observations, lam: Floats, factors: Floats, free: Unpenalized | None
    ) -> Paths:
        """Ridge's weights are a combination of the rows of Z, so N numbers describe them."""
        is_free, n = factors == 0, data.points
        basis, triangle = np.linalg.qr(data.design[:, ~is_free])
        design = np.concatenate([triangle, data.design[:, is_free]], axis=1)
        reduced = np.r_[np.full(n, factors.max()), factors[is_free]]
        found = self._follow(data._replace(design=design), lam, reduced, free)
        small = found.weights.values.reshape(len(design), -1, len(reduced))
        w = small[..., :n] @ basis.mT
        places = np.flatnonzero(is_free)
        if len(places):
            w = np.insert(w, places - np.arange(len(places)), small[..., n:], axis=2)
        return found._replace(predictors=Weights(w.reshape(*found.loss.shape, -1)))

    def _at_zero(self, data: Observations, factors: Floats) -> Paths:
        """The limit from above: of all weights with the best predictions, those of least Ω."""
        found, zero = unpenalized(self.loss, data), np.zeros(1)
        for trial in np.flatnonzero(found.rank < data.columns).tolist():
            one = data.one(trial, 0)._replace(offset=None, outputs=1)
            best = found.w[trial].reshape(1, -1, data.columns) @ one.dense()
            solvers = (kind(SQUARED, self.penalty) for kind in (Spectral, Homotopy, Newton))
            exact = next(solver for solver in solvers if solver.applies())
            least = exact.paths(one._replace(y=best), zero, factors).weights.dense()
            found.w[trial] = least.reshape(found.w.shape[1:])
        loss = found.loss[..., None]
        d_eff = np.full(loss.shape, found.dimension[:, None, None], float)
        w = found.w.reshape(*loss.shape, -1)
        omega = self.penalty.omega(w, np.tile(factors, data.outputs))
        return Paths(Weights(w), loss, *np.where(np.isnan(loss), np.nan, [omega, d_eff]))


def _on_their_support(w: Floats, is_used: Bools) -> Weights:
    entries = w.shape[3]
    if entries <= _FEW_ENTRIES:
        return Weights(w)
    places = max(is_used.sum(axis=2).max(), 1)
    support = np.argsort(~is_used, axis=2, kind="stable")[..., :places]
    values = np.take_along_axis(w, support[:, :, None], axis=3)
    is_needed = np.take_along_axis(is_used, support, axis=2)
    return Weights(values, np.where(is_needed, support, entries), entries)
