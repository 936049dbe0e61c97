"""The loss of logistic regression: log(1 + e^η) − yη, for y of 0 or 1."""

import numpy as np

from sweep.arrays import Floats

from .base import ClassLoss, first_wrong


class Logistic(ClassLoss):
    family = 1

    def value(self, y: Floats, prediction: Floats) -> Floats:
        wrong_side = np.maximum((1 - 2 * y) * prediction, 0.0)
        return wrong_side + np.log1p(np.exp(-abs(prediction)))

    def slope(self, y: Floats, prediction: Floats) -> Floats:
        sign = 1 - 2 * y
        return sign * self.mean(sign * prediction)  # Unlike mean − y, this keeps its digits.

    def mean(self, prediction: Floats) -> Floats:
        from scipy.special import expit

        return expit(prediction)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def probabilities(self, prediction: Floats) -> Floats:
        return np.stack([self.mean(-prediction), self.mean(prediction)], axis=-1)

    def from_probabilities(self, probabilities: Floats) -> Floats:
        return np.log(probabilities[..., 1]) - np.log(probabilities[..., 0])

    def fault(self, y: Floats) -> str | None:
        return first_wrong(y, (y == 0) | (y == 1), "the logistic loss needs a y of 0 or 1")


LOSS = Logistic("logistic")
