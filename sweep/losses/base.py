"""What a loss is.

A *prediction* is η = zᵀw, such as the log-odds. With several classes it has a last axis over them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sweep.arrays import Bools, Floats


@dataclass(frozen=True)
class Loss(ABC):
    """The cost of one prediction. It is never negative, and is convex in the prediction."""

    name: str

    @abstractmethod
    def value(self, y: Floats, prediction: Floats) -> Floats:
        """The loss at each point."""

    @abstractmethod
    def slope(self, y: Floats, prediction: Floats) -> Floats:
        """The derivative of `value` by the prediction."""

    def residual(self, y: Floats, prediction: Floats) -> Floats:
        """A number whose square is the loss, as a deviance residual's is."""
        return np.sqrt(self.value(y, prediction))

    def total(self, y: Floats, prediction: Floats, weight: Floats | None = None) -> Floats:
        """The sum of the losses over the points."""
        residual = self.residual(y, prediction)
        return np.vecdot(residual, residual if weight is None else residual * weight)

    def mean(self, prediction: Floats) -> Floats:
        """The y that a prediction expects, such as a count or a probability."""
        return prediction

    def link(self, mean: Floats) -> Floats:
        """The inverse of `mean`."""
        return mean

    def deviance(self, total: Floats, points: float) -> Floats:
        """Minus twice the log-likelihood of a fit with this summed loss, but for a constant."""
        return 2 * total

    def outputs(self, y: Floats) -> int:
        """How many numbers one prediction of such y has."""
        return 1

    @property
    def takes_any_y(self) -> bool:
        """Whether y is a quantity, and not a class or a count."""
        return self.fault(np.array([-0.5])) is None

    def fault(self, y: Floats) -> str | None:
        """What is wrong with these y, if the loss has no meaning for one of them."""
        return None


class Likelihood(Loss):
    """The loss of a generalized linear model. Newton's method is compiled for these."""

    family: ClassVar[int]
    """Its number in `kernels.glm.families`."""


class ClassLoss(Likelihood):
    """Minus the log of the probability that is given to the right class."""

    @abstractmethod
    def probabilities(self, prediction: Floats) -> Floats:
        """Those of the classes, along a last axis."""

    @abstractmethod
    def from_probabilities(self, probabilities: Floats) -> Floats:
        """The inverse of `probabilities`."""


def first_wrong(y: Floats, is_right: Bools, needs: str) -> str | None:
    """Say what a loss needs, and name the first y that it cannot take."""
    return None if is_right.all() else f"{needs}, not {y[~is_right][0]:g}"
