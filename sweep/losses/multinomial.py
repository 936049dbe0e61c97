"""The loss of several classes: log Σ e^η_k − η_y, with one weight vector for each class."""

import numpy as np

from sweep.arrays import Floats

from .base import ClassLoss, first_wrong

MOST_CLASSES = 1_000


class Multinomial(ClassLoss):
    family = 3

    def value(self, y: Floats, prediction: Floats) -> Floats:
        below_top = prediction - prediction.max(axis=-1, keepdims=True)
        of_own_class = np.vecdot(below_top, _one_hot(y, prediction))
        return np.log(np.exp(below_top).sum(axis=-1)) - of_own_class

    def slope(self, y: Floats, prediction: Floats) -> Floats:
        return self.mean(prediction) - _one_hot(y, prediction)

    def mean(self, prediction: Floats) -> Floats:
        odds = np.exp(prediction - prediction.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def probabilities(self, prediction: Floats) -> Floats:
        return self.mean(prediction)

    def from_probabilities(self, probabilities: Floats) -> Floats:
        return self.link(probabilities)

    def outputs(self, y: Floats) -> int:
        return max(int(y.max()) + 1, 2)

    def fault(self, y: Floats) -> str | None:
        is_class = (y >= 0) & (y < MOST_CLASSES) & (y % 1 == 0)
        needs = f"the multinomial loss needs a y of 0, 1, 2 and so on, up to {MOST_CLASSES - 1}"
        return first_wrong(y, is_class, needs)


def _one_hot(y: Floats, prediction: Floats) -> Floats:
    return (y[..., None] == np.arange(prediction.shape[-1])).astype(float)


LOSS = Multinomial("multinomial")
