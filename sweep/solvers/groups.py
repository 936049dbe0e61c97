"""The group lasso with any built-in loss."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.losses import SQUARED, Likelihood
from sweep.observations import Observations
from sweep.penalties import GroupLengths
from sweep.predictors import Paths, Weights

from .descending import descend
from .likelihood import QuasiNewton

_WAY_TO_ZERO = np.geomspace(1e-8, 1, 17)  # shares of the largest λ


class GroupedNewton(QuasiNewton):
    penalty: GroupLengths  # type: ignore[assignment]

    def applies(self) -> bool:
        return isinstance(self.loss, Likelihood) and isinstance(self.penalty, GroupLengths)

    def _above_zero(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        groups = np.array(self.penalty.groups)
        order = np.argsort(groups, kind="stable")
        l1 = self.penalty.root_sizes * factors
        terms = kernels.glm.Penalty(l1[order], np.zeros(len(order)), groups[order])
        if (np.diff(groups) >= 0).all():
            return descend(self.loss, data, lam, terms)
        found = descend(self.loss, data.on_columns(order), lam, terms)
        w = found.weights.dense().reshape(*found.loss.shape, data.outputs, -1)
        w = w[..., np.argsort(order)].reshape(*found.loss.shape, -1)
        return found._replace(predictors=Weights(w))

    def _least_omega(self, data: Observations, factors: Floats) -> Floats:
        """A path to a tiny λ finds eight digits, and least squares on its groups the rest."""
        design, y = data.least_squares()
        w, solver = np.zeros((y.shape[1], data.columns)), GroupedNewton(SQUARED, self.penalty)
        for response, target in enumerate(y[0]):
            if largest := 2 * np.linalg.norm(design[0] @ target):
                near = solver._above_zero(data.one(0, response), largest * _WAY_TO_ZERO, factors)
                w[response] = near.weights.of(0, 0)[0]
                used = design[0] * (w[response] != 0)[:, None]
                w[response] += np.linalg.lstsq(used.T, target - w[response] @ used)[0]
        return w
