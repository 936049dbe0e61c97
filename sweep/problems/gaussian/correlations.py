"""How the columns are correlated. Neither kind of Σ is ever formed, since p can be large."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.predictors import Weights
from sweep.trials import Stream, Trials

INPUTS = Stream(0)
COMMON_FACTOR = Stream(1)


@dataclass(frozen=True)
class Correlation(ABC):
    """A covariance Σ with ones on its diagonal."""

    rho: float

    @abstractmethod
    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        """Designs (trial, column, point) with rows N(0, Σ). A larger one extends a smaller."""

    @abstractmethod
    def distance(self, w: Weights, truth: Floats) -> Floats:
        """(w − truth)ᵀΣ(w − truth) for each fit, with `truth` as (trial, response, column)."""

    @abstractmethod
    def matrix(self, columns: int) -> Floats:
        """Σ itself."""


class Autoregressive(Correlation):
    """Σ_ij = ρ^|i − j|."""

    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        design = trials.normal_matrices(INPUTS, columns, points)
        kernels.correlation.chain_columns(design, self.rho)
        return design

    def distance(self, w: Weights, truth: Floats) -> Floats:
        return kernels.correlation.distance(w.values, w.support, truth, self.rho, is_chain=True)

    def matrix(self, columns: int) -> Floats:
        places = np.arange(columns)
        return self.rho ** abs(places[:, None] - places)


class Equal(Correlation):
    """Σ_ij = ρ off the diagonal: all columns share one factor."""

    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        design = trials.normal_matrices(INPUTS, columns, points)
        design *= np.sqrt(1 - self.rho)
        design += np.sqrt(self.rho) * trials.normal_matrices(COMMON_FACTOR, 1, points)
        return design

    def distance(self, w: Weights, truth: Floats) -> Floats:
        return kernels.correlation.distance(w.values, w.support, truth, self.rho, is_chain=False)

    def matrix(self, columns: int) -> Floats:
        return np.where(np.eye(columns), 1.0, self.rho)


CORRELATIONS: dict[str, type[Correlation]] = {"ar1": Autoregressive, "equal": Equal}
