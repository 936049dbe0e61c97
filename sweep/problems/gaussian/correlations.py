"""How the columns are correlated. Neither kind of Σ is ever formed, since p can be large."""

from dataclasses import dataclass

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.predictors import Weights
from sweep.trials import Stream, Trials

INPUTS = Stream(0)
COMMON_FACTOR = Stream(1)


@dataclass(frozen=True)
class Correlation:
    """A covariance Σ with ones on its diagonal.

    In a chain, Σ_ij = ρ^|i − j|. Otherwise all columns share one factor, and Σ_ij = ρ.
    """

    rho: float
    is_chain: bool

    def draw(self, trials: Trials, columns: int, points: int) -> Floats:
        """Designs (trial, column, point) with rows N(0, Σ). A larger one extends a smaller."""
        design = trials.normal_matrices(INPUTS, columns, points)
        if self.is_chain:
            kernels.correlation.chain_columns(design, self.rho)
        else:
            design *= np.sqrt(1 - self.rho)
            design += np.sqrt(self.rho) * trials.normal_matrices(COMMON_FACTOR, 1, points)
        return design

    def distance(self, w: Weights, truth: Floats) -> Floats:
        """(w − truth)ᵀΣ(w − truth) for each fit, with `truth` as (trial, response, column)."""
        return kernels.correlation.distance(w.values, w.support, truth, self.rho, self.is_chain)

    def times(self, vectors: Floats) -> Floats:
        """Σv for each vector along the last axis."""
        rows = np.array(vectors).reshape(-1, vectors.shape[-1])
        out = np.empty(rows.shape)
        kernels.correlation.times_covariance(rows, float(self.rho), self.is_chain, out)
        return out.reshape(vectors.shape)

    def matrix(self, columns: int) -> Floats:
        """Σ itself."""
        places = np.arange(columns)
        steps_apart = abs(places[:, None] - places)
        return self.rho ** (steps_apart if self.is_chain else np.minimum(steps_apart, 1))
