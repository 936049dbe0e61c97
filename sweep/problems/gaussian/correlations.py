"""How the columns are correlated. Neither kind of Σ is ever formed, since p can be large."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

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

    is_chain: ClassVar[bool]

    @abstractmethod
    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        """Designs (trial, column, point) with rows N(0, Σ). A larger one extends a smaller."""

    def distance(self, w: Weights, truth: Floats) -> Floats:
        """(w − truth)ᵀΣ(w − truth) for each fit, with `truth` as (trial, response, column)."""
        return kernels.correlation.distance(w.values, w.support, truth, self.rho, self.is_chain)

    def times(self, vectors: Floats) -> Floats:
        """Σv for each vector along the last axis."""
        rows = np.array(vectors).reshape(-1, vectors.shape[-1])
        out = np.empty(rows.shape)
        kernels.correlation.times_covariance(rows, float(self.rho), self.is_chain, out)
        return out.reshape(vectors.shape)

    @abstractmethod
    def matrix(self, columns: int) -> Floats:
        """Σ itself."""


class Autoregressive(Correlation):
    """Σ_ij = ρ^|i − j|."""

    is_chain = True

    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        design = trials.normal_matrices(INPUTS, columns, points)
        kernels.correlation.chain_columns(design, self.rho)
        return design

    def matrix(self, columns: int) -> Floats:
        places = np.arange(columns)
        return self.rho ** abs(places[:, None] - places)


class Equal(Correlation):
    """Σ_ij = ρ off the diagonal: all columns share one factor."""

    is_chain = False

    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        design = trials.normal_matrices(INPUTS, columns, points)
        design *= np.sqrt(1 - self.rho)
        design += np.sqrt(self.rho) * trials.normal_matrices(COMMON_FACTOR, 1, points)
        return design

    def matrix(self, columns: int) -> Floats:
        return np.where(np.eye(columns), 1.0, self.rho)


CORRELATIONS: dict[str, type[Correlation]] = {"ar1": Autoregressive, "equal": Equal}
