"""Fitted predictors of any kind. All that scoring needs of them is that they predict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.losses import Loss
from sweep.observations import Observations

Predictor = Callable[[Floats], Floats]
"""One fit. It gives a prediction for each row of a Z (point, column)."""


class Predictors(ABC):
    """A fit for each (trial, response, setting)."""

    @abstractmethod
    def predict(self, trial: int, response: int, z: Floats) -> Floats:
        """The predictions (setting, point, any classes) of one path, for a Z (point, column)."""

    @abstractmethod
    def pick(self, settings: Ints) -> "Predictors":
        """The fits at some settings of each path, which are given as (trial, response, k)."""

    @abstractmethod
    def unscaled(self, scales: Floats) -> "Predictors":
        """Fits that were made to columns over `scales` (trial, column), for the plain columns."""

    @staticmethod
    @abstractmethod
    def joined(parts: Sequence[Any], axis: int) -> "Predictors":
        """The fits of several calls, side by side along the trials or the settings."""

    def total_loss(self, loss: Loss, data: Observations) -> Floats:
        """Each fit's summed loss on some points of its own trial."""
        totals = []
        for trial, response in np.ndindex(data.y.shape[:2]):
            prediction = data.with_offset(
                trial, self.predict(trial, response, data.design[trial].T)
            )
            weight = None if data.weight is None else data.weight[trial]
            totals.append(loss.total(data.y[trial, response], prediction, weight))
        return np.reshape(totals, (*data.y.shape[:2], -1))

    def slabs(self) -> Iterator[Any]:
        """The fits in parts that are small enough to hold. Most are one part."""
        yield self

    def in_order(self, parts: list[Floats], axis: int = 2) -> Floats:
        """Join an array for each of the slabs along their axis of settings."""
        return parts[0]

    def each(self, score: Callable[[Any], Floats]) -> Floats:
        """`score(self)`, for a score (trial, response, setting) of each fit."""
        return self.in_order([*map(score, self.slabs())])

    def quadratic(self, score: Callable[[Any], Floats]) -> Floats:
        """`score(self)`, for a score that is a sum of squares of affine functions of the fit.

        Some kinds of weights have a quicker way to such a score.
        """
        return score(self)

    @property
    @abstractmethod
    def settings(self) -> int:
        """How many fits each path has."""


class Functions(Predictors):
    """Fits that have no weights. `functions` has a `Predictor` at each of its places."""

    def __init__(self, functions: NDArray[np.object_]) -> None:
        self.functions = functions

    @property
    def settings(self) -> int:
        return self.functions.shape[2]

    def predict(self, trial: int, response: int, z: Floats) -> Floats:
        return np.array([predictor(z) for predictor in self.functions[trial, response]], float)

    def pick(self, settings: Ints) -> "Functions":
        return Functions(np.take_along_axis(self.functions, settings, axis=2))

    def unscaled(self, scales: Floats) -> "Functions":
        def predict(predictor: Predictor, scale: Floats, z: Floats) -> Floats:
            return predictor(z / scale)

        functions = np.empty_like(self.functions)
        for place, predictor in np.ndenumerate(self.functions):
            functions[place] = partial(predict, predictor, scales[place[0]])
        return Functions(functions)

    @staticmethod
    def joined(parts: Sequence["Functions"], axis: int) -> "Functions":
        return Functions(np.concatenate([part.functions for part in parts], axis))
