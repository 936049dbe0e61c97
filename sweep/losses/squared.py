"""The squared error."""

from sweep.arrays import Floats

from .base import Loss


class Squared(Loss):
    def value(self, y: Floats, prediction: Floats) -> Floats:
        return (prediction - y) ** 2

    def slope(self, y: Floats, prediction: Floats) -> Floats:
        return 2 * (prediction - y)

    def residual(self, y: Floats, prediction: Floats) -> Floats:
        return prediction - y


LOSS = Squared("squared")
