"""What a loss is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats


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

    def total(self, y: Floats, prediction: Floats) -> Floats:
        """The sum of the losses along the last axis."""
        residual = self.residual(y, prediction)
        return np.vecdot(residual, residual)
