"""Penalties that start as the lasso's and then level off, so that large weights are not shrunk."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sweep import kernels, notes
from sweep.arrays import Floats
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.predictors import Paths, Weights
from sweep.schema import Axis, Numbers
from sweep.solvers.descending import descend
from sweep.solvers.unpenalized import refits

from .base import Shrinkage
from .from_lasso import FromLasso

CONCAVITY = Axis("concavity", "concavity", "a", "a", expand=Numbers(1.001, 1e9), optional=True)


@dataclass(frozen=True)
class Concave(FromLasso):
    """λΩ(w) = c·N·Σ P(w; t), where t = λ/(c·N), and c is 2 for squared error and otherwise 1.

    The slope of P is t up to |w| = `straight_until`·t, and falls evenly to 0 at `concavity`·t. Each
    fit is the local minimum that a descent reaches from the lasso at its own λ, so no other λ of
    the grid bears on it. d_eff counts the weights that are not 0.
    """

    concavity: float = 3.0

    straight_until: ClassVar[float]
    why_no_budget = "is not convex"

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        parts = []
        if lam[0] == 0:  # There every weight is past the taper, and costs nothing.
            limit = self.lasso.paths(data, lam[:1], factors)
            parts.append(limit._replace(omega=0 * limit.omega))
        if lam[-1] > 0:
            parts.append(self._above_zero(data, lam[lam > 0], factors))
        return Paths.joined(parts, axis=2)

    def _above_zero(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        starts = self.lasso.paths(data, lam, factors).weights.dense()
        scale = 2.0 if self.loss == SQUARED else 1.0
        taper = kernels.glm.Taper(self.straight_until, float(self.concavity), scale)
        terms = kernels.glm.Penalty(factors, np.zeros(len(factors)), taper=taper)
        found = descend(self.likelihood, data, lam, terms, starts)
        if self.loss == SQUARED:
            return found
        # Weights past the taper cost no more as they grow, so they may separate the classes.
        threshold = lam[:, None] / (scale * data.total_weight[:, None, None, None])
        w = found.weights.dense()
        is_free = abs(w) >= self.concavity * threshold * np.tile(factors, data.outputs)
        with notes.collected():  # If all of a path's have a fit together, any of them have.
            _, may_have_none = refits(self.likelihood, data, is_free.max(axis=2, keepdims=True))
        _, has_none = refits(self.likelihood, data, is_free & may_have_none[..., None])
        measures = np.where(has_none, np.nan, [found.loss, found.omega, found.d_eff])
        return Paths(Weights(w * ~has_none[..., None]), *measures)

    @property
    def may_fail(self) -> bool:
        return True  # A descent may not reach its minimum.

    def shrinkage(self, factors: Floats) -> Shrinkage:
        return Shrinkage(factors, np.zeros(len(factors)), selects=True)
