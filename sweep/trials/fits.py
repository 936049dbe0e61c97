"""Trials together with their fits: what rules choose among, and what metrics measure.

Every score has a plain way, from predictions and the loss. Where the target is known that way
takes fresh points, and a linear regression has an exact way in its place, from its weights.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.caching import cached_property
from sweep.errors import FitFailed, UserCodeError
from sweep.observations import Observations
from sweep.predictors import Paths, Predictors, as_weights
from sweep.scores import Predicted

from .draws import DesignDraws, Draws, KnownTargetDraws, SampleNoise, TargetDraws
from .streams import VALIDATION_SET

FRESH_POINTS = 512
"""A fit is scored on at least this many. Their noise averages out over the trials."""


class PathIndex(NamedTuple):
    """Where one path lies in an array (trial, response, setting)."""

    trial: int
    response: int
    settings: slice


@dataclass(frozen=True, eq=False)
class Fits:
    """Some trials, fitted at every setting. Each part is computed when it is first asked for."""

    draws: Draws

    redraw: Callable[[Draws, int], Draws]
    """Gives another data set, by its number, of the same targets as some trials."""

    def __getitem__(self, part: slice) -> "Fits":
        """Some of the trials, to be fitted by themselves."""
        return Fits(self.draws[part], self.redraw)

    @cached_property
    def paths(self) -> Paths:
        return self.draws.fit()

    @cached_property
    def failed(self) -> Bools:
        return self.paths.failed

    def where_fitted(self, values: Floats) -> Floats:
        """A value of each fit, with NaN for the fits that failed."""
        return np.where(self.failed, np.nan, values) if self.failed.any() else values

    @property
    def ein(self) -> Floats:
        return self.paths.loss / self.draws.points

    @cached_property
    def eout(self) -> Floats:
        return self.where_fitted(self.eout_of(self.paths.predictors, self.draws))

    def eout_of(self, fits: Predictors, scorer: Draws) -> Floats:
        """The out-of-sample error of some fits to these trials."""
        if self.draws.scores_exactly or not isinstance(scorer, KnownTargetDraws):
            return fits.quadratic(scorer.eout)
        return fits.total_loss(self.draws.cells.regularizer.loss, self.fresh) / self.fresh.points

    def eout_and_sample_noise(self) -> tuple[Floats, SampleNoise]:
        """For one round of trials of a problem that has a finite sample.

        The sample's error is found by setting a round's trials against each other, so it needs a
        fit from each. For that alone, a trial's nearest fit takes the place of one that failed.
        """
        fits = self.paths.predictors
        eout, noise = self.draws.eout_and_sample_noise(fits)
        failed = self.failed | np.isnan(eout)
        if len(incomplete := np.flatnonzero(failed.any(axis=(0, 1)))):
            nearest = fits.pick(_nearest_fitted(failed)[..., incomplete])
            _, noise_of_nearest = self.draws.eout_and_sample_noise(nearest)
            for part, better in zip(noise, noise_of_nearest, strict=True):
                part[:, incomplete] = better
        return self.where_fitted(eout), noise

    @property
    def known(self) -> KnownTargetDraws:
        """The trials, for a metric that needs their true weights."""
        assert isinstance(self.draws, KnownTargetDraws)
        return self.draws

    @property
    def with_target(self) -> TargetDraws:
        """The trials, for a metric that needs their target."""
        assert isinstance(self.draws, TargetDraws)
        return self.draws

    @cached_property
    def twin(self) -> "Fits":
        """The fits to a second, independent data set of each target."""
        return Fits(self.redraw(self.draws, 1).without_ein(), self.redraw)

    def excess(self, fits: Predictors) -> Floats:
        """E_x[(g − f)²] of each of some fits g, for the target f."""
        if self.draws.scores_exactly:
            return self.known.excess(as_weights(fits))
        return self.eout_of(fits, self.draws) - self.with_target.noise[..., None]

    def distance(self, first: Predictors, second: Predictors) -> Floats:
        """E_x[(g₁ − g₂)²] of each pair of fits."""
        if self.draws.scores_exactly:
            return self.known.mean_square(as_weights(first).minus(as_weights(second)))
        pairs = zip(self.predicted(first), self.predicted(second), strict=True)
        means = [np.mean((one.prediction - two.prediction) ** 2, axis=1) for one, two in pairs]
        return np.reshape(means, (*self.draws.weight.shape, -1))

    def scored_by(self, score: Callable[[Predicted], Floats]) -> Floats:
        """A score of each fit's predictions on unseen rows, or NaN if one of those is NaN."""

        def of_path(rows: Predicted) -> Floats:
            has_gap = np.isnan(rows.prediction).reshape(len(rows.prediction), -1).any(axis=1)
            values = np.full(len(rows.prediction), np.nan)
            if not has_gap.all():
                values[~has_gap] = score(rows._replace(prediction=rows.prediction[~has_gap]))
            return values

        def of_slab(slab: Predictors) -> Floats:
            by_path = [of_path(rows) for rows in self.predicted(slab)]
            return np.reshape(by_path, (*self.draws.weight.shape, -1))

        return self.paths.predictors.each(of_slab)

    def by_path(self, call: Callable[[PathIndex, Floats], Floats], *of_a_fit: int) -> Floats:
        """What a user's code gives for each fit, from one `call` with each path's weights.

        A path is NaN if it has no fit, or if the call raises `FitFailed`.
        """
        values = np.full((*self.failed.shape, *of_a_fit), np.nan)
        length = self.draws.cells.path_length
        for trial, response in np.ndindex(values.shape[:2]):
            weights = self.paths.weights.of(trial, response)
            for start in range(0, len(weights), length):
                path = PathIndex(trial, response, slice(start, start + length))
                if self.failed[path].all():
                    continue
                try:
                    values[path] = call(path, weights[path.settings].copy())
                except FitFailed:
                    continue
                except UserCodeError as error:
                    error.trial, error.response = self.draws.trials.numbers[trial], response
                    raise
        return values

    def predicted(self, fits: Predictors) -> Iterator[Predicted]:
        """The predictions of each (trial, response) on rows that its fits have not seen."""
        if not isinstance(self.draws, KnownTargetDraws):
            yield from (self.draws.predicted(fits, t) for t in range(len(self.draws.trials)))
            return
        design, y = self.fresh.design, self.fresh.y
        for trial, response in np.ndindex(y.shape[:2]):
            yield Predicted(y[trial, response], fits.predict(trial, response, design[trial].T))

    @cached_property
    def fresh(self) -> Observations:
        """Data sets of the same targets that nothing else has seen, joined into one."""
        designs, ys = [], []
        for number in range(math.ceil(FRESH_POINTS / self.draws.points)):
            fresh = self.redraw(self.draws, VALIDATION_SET + 1 + number)
            assert isinstance(fresh, DesignDraws)
            designs.append(fresh.design)
            ys.append(fresh.y)
        return Observations(np.concatenate(designs, axis=2), np.concatenate(ys, axis=2))


def _nearest_fitted(failed: Bools) -> Ints:
    """For each setting, the first from there on that has a fit, or else the last that has one."""
    settings = np.arange(failed.shape[2])
    last = np.where(failed, 0, settings).max(axis=2, keepdims=True)
    backwards = np.where(failed, last, settings)[..., ::-1]
    return np.minimum.accumulate(backwards, axis=2)[..., ::-1]
