"""Fits, together with what is known of them once they are made."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats

from .base import Predictors
from .weights import Weights, as_weights


class Path(NamedTuple):
    """The linear fits to one Z and y, with a first axis over λ or the budget."""

    weights: Floats
    loss: Floats
    omega: Floats
    d_eff: Floats


class Paths(NamedTuple):
    """Fits, shaped (trial, response, setting). A measure that a method does not know is NaN.

    A fit that *failed* has NaN for every measure. Its predictions are finite, and mean nothing.
    """

    predictors: Predictors
    loss: Floats  # summed over the training points
    omega: Floats
    d_eff: Floats

    @property
    def weights(self) -> Weights:
        return as_weights(self.predictors)

    @property
    def failed(self) -> Bools:
        return np.isnan(self.loss)

    @classmethod
    def joined(cls, parts: list["Paths"], axis: int) -> "Paths":
        """The fits of several calls, side by side along an axis."""
        if len(parts) == 1:
            return parts[0]
        predictors, *measures = zip(*parts, strict=True)
        joined = predictors[0].joined(predictors, axis)
        return cls(joined, *(np.concatenate(measure, axis) for measure in measures))

    def first(self) -> Path:
        """The fits to the first response of the first trial."""
        return Path(self.weights.of(0, 0), self.loss[0, 0], self.omega[0, 0], self.d_eff[0, 0])
