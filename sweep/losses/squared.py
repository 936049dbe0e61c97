"""The squared error."""

import numpy as np

from sweep.arrays import Floats

from .base import Likelihood

_NO_RESIDUAL = 1e-14  # A residual under this share of the path's largest is rounding.


class Squared(Likelihood):
    family = 0

    def value(self, y: Floats, prediction: Floats) -> Floats:
        return (prediction - y) ** 2

    def slope(self, y: Floats, prediction: Floats) -> Floats:
        return 2 * (prediction - y)

    def residual(self, y: Floats, prediction: Floats) -> Floats:
        return prediction - y

    def deviance(self, total: Floats, points: float) -> Floats:
        """N·log(RSS/N), since the noise is not known. An exact fit has none, and gets ∞."""
        is_defined = total > _NO_RESIDUAL * np.fmax.reduce(total, axis=-1, keepdims=True)
        return points * np.log(total / points, out=np.full(total.shape, np.inf), where=is_defined)


LOSS = Squared("squared")
