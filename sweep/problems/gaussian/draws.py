"""Trials of the Gaussian problem, and the exact scores of linear fits to them."""

from dataclasses import dataclass, replace

import numpy as np

from sweep.arrays import Floats
from sweep.caching import cached_property
from sweep.errors import InputError
from sweep.losses import LOGISTIC, POISSON, SQUARED
from sweep.predictors import Predictors, Weights, as_weights
from sweep.trials import KnownTargetDraws, Trial

from .correlations import Correlation
from .integrals import Joint, Normal

MOST_COLUMNS_OF_A_MATRIX = 5_000  # A user's metric is given Σ only up to this size.


@dataclass(frozen=True, eq=False)
class GaussianDraws(KnownTargetDraws):
    """If the model has an intercept, column 0 is constant, and `truth` starts with the true one."""

    correlation: Correlation
    intercept: Floats  # (trial, response): the true one
    standardizes: bool

    scores_on_support = True

    @property
    def scales(self) -> Floats | None:
        """Each column's standard deviation. An intercept does the centring, if there is one."""
        if not self.standardizes:
            return None
        spread = self.design.std(axis=2)
        return np.where(spread > 0, spread, 1.0)

    @property
    def scores_exactly(self) -> bool:
        loss = self.cells.regularizer.loss
        return self.cells.have_weights and loss in (SQUARED, LOGISTIC, POISSON)

    def eout(self, fits: Predictors) -> Floats:
        loss = self.cells.regularizer.loss
        if loss == SQUARED:
            return super().eout(fits)
        return self.exact_score(fits, f"{loss.name}_loss")

    def exact_score(self, fits: Predictors, name: str) -> Floats:
        return as_weights(fits).each(lambda slab: getattr(self._joint(slab), name)())

    def excess(self, w: Weights) -> Floats:
        return w.each(lambda slab: self._distance(slab, self._slopes, self.intercept))

    def mean_square(self, w: Weights) -> Floats:
        zeros = np.zeros(self.truth.shape), np.zeros(self.intercept.shape)
        return w.each(lambda slab: self._distance(slab, *zeros))

    def _distance(self, w: Weights, slopes: Floats, intercept: Floats) -> Floats:
        fitted_intercept, fitted_slopes = self._parts(w)
        distance = self.correlation.distance(fitted_slopes, slopes)
        if self.columns.free_intercept or intercept.any():
            distance += (fitted_intercept - intercept[..., None]) ** 2
        return distance

    def _joint(self, w: Weights) -> Joint:
        intercept, slopes = self._parts(w)
        variance = self.correlation.distance(slopes, np.zeros(self.truth.shape))
        true = Normal(self.intercept[..., None], np.vecdot(self._pull, self._slopes)[..., None])
        fitted = Normal(np.broadcast_to(intercept, variance.shape), variance)
        return Joint(true, fitted, slopes.dot(self._pull))

    def _parts(self, w: Weights) -> tuple[Floats, Weights]:
        """The intercepts, and the weights with 0 in their place.

        Σ of one more column then serves, since it is the same wherever the columns start.
        """
        if not self.columns.free_intercept:
            return np.zeros(1), w
        intercept = w.values[..., 0] * (w.column_at_each_place()[..., :1] == 0)
        slopes = w.values.copy()
        slopes[..., 0] -= intercept
        return intercept, w.with_values(slopes)

    @cached_property
    def _slopes(self) -> Floats:
        return self.truth * self.columns.is_input if self.columns.free_intercept else self.truth

    @cached_property
    def _pull(self) -> Floats:
        """Σβ, which is each column's covariance with the true η."""
        return self.correlation.times(self._slopes)

    def covariance(self, trial: int) -> Floats | None:
        if not self.correlation.rho:
            return None
        is_input = self.columns.is_input
        if is_input.sum() > MOST_COLUMNS_OF_A_MATRIX:
            raise InputError(
                f"a metric of your own is given Σ, so p may be at most "
                f"{MOST_COLUMNS_OF_A_MATRIX:,} unless rho is 0"
            )
        matrix = self.correlation.matrix(self.columns.size)
        if self.columns.free_intercept:
            matrix[0, 1:] = matrix[1:, 0] = 0.0
        return matrix

    def trial(self, trial: int, response: int) -> Trial:
        found = super().trial(trial, response)
        return found if self.cells.regularizer.loss.takes_any_y else replace(found, sigma2=None)
