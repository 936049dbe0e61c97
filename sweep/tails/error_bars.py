"""A mean's error bar, and whether it can be trusted.

The spread of the batches gives the plain standard error. It is too small in just the runs whose
mean is furthest off: those that missed some rare, costly trials. So margins are added to it, in
quadrature. They fade as trials are added, and the coverage studies in the tests vouch for them.
"""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats

from .record import unseen_cost

LARGEST_RELATIVE_ERROR = 0.05
"""Past this, a mean rests on a few trials, and so does its standard error."""

ROUNDING = 1e-14
"""A standard error this small is rounding noise, whatever the mean. Errors under 1e-12 count as
none, so this leaves room for a standard error that is a hundred times too small."""

FEWEST_TRIALS = 64
"""Student's t needs batch means that are nearly normal. With fewer than four trials in each, they
are so skewed that a 95% interval holds the truth only about 85% of the time."""

_WIDENING_AT_THE_LIMIT = 1.5
"""Where the true error is just over the limit, the runs that pass are those that underestimate
it. The spread of 16 batches is low by this factor in one run of 30, so it must pass by as much."""

_FAR_FROM_THE_LIMIT = 1 / 3
"""The spread of 16 batches is never this share of the truth, so such an error passed on merit."""

_SKEW_BY_CHANCE = 1.0
"""The skewness of 16 normal batches is within this in 19 runs of 20. A wild batch makes it 3.6."""

_WORSE_TRIALS = 3.0
"""A tail as heavy as that of squared Student's t with 3 degrees of freedom holds, beyond the
costliest trial of a run, about this many times that trial's cost."""


class Spread(NamedTuple):
    """What independent batches show of their mean."""

    mean: Floats
    plain_error: Floats
    skewness: Floats
    has_ties: Bools  # two batches agree to rounding, so nearly all trials have one value

    @classmethod
    def of(cls, batches: Floats) -> "Spread":
        """The batches lie along the last axis."""
        shape = batches.shape[:-1]
        rows = np.ascontiguousarray(batches).reshape(-1, batches.shape[-1])
        found = cls(np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape, bool))
        kernels.batches.spread(rows, *(part.reshape(-1) for part in found))
        return found

    @property
    def margin_for_skew(self) -> Floats:
        return np.maximum(abs(self.skewness) - _SKEW_BY_CHANCE, 0.0) * self.plain_error


def unseen_in_eout(spread: Spread, trials: Floats | int, known: Floats) -> Floats:
    """What rare trials could add to a mean of Eout. `known` is what the problem knows of them.

    Where all trials look alike, a rare one may differ by as much as the whole Eout.
    """
    is_flat = spread.has_ties & np.isfinite(spread.mean)
    return np.maximum(known, np.where(is_flat, unseen_cost(spread.mean, 1.0, trials), 0.0))


def standard_error(
    spread: Spread, trials: Floats | int, unseen: Floats, costliest: Floats
) -> Floats:
    """The error of a mean of Eout.

    `unseen` is from `unseen_in_eout`. `costliest` is the largest Eout of any trial, or NaN if that
    is not kept.
    """
    mean, plain = spread.mean, spread.plain_error
    allowed, least = allowed_error(mean), np.hypot(plain, unseen)

    far = _FAR_FROM_THE_LIMIT * allowed / _WIDENING_AT_THE_LIMIT
    margin_near_the_limit = plain * np.maximum(plain / far - 1, 0.0)
    margin_for_worse = _WORSE_TRIALS * np.fmax(costliest - mean, 0.0) / trials
    margins = np.hypot(margin_near_the_limit, np.hypot(spread.margin_for_skew, margin_for_worse))

    # These margins never make a cell unreliable. They are largest in the runs that saw the tail,
    # so the runs that stayed reliable would be those that missed it.
    most = np.maximum(allowed, np.maximum(least, _WIDENING_AT_THE_LIMIT * plain))
    return np.minimum(np.hypot(least, margins), most)


def mostly_tie(batches: Floats) -> Bools:
    """Whether half of the batches agree to rounding. Of counts, any two may agree by chance."""
    rising, half = np.sort(batches), batches.shape[-1] // 2
    lowest, highest = rising[..., : half + 1], rising[..., half - 1 :]
    return np.asarray((highest - lowest <= ROUNDING * abs(highest)).any(axis=-1))


def reliable(mean: Floats, error: Floats, trials: int) -> Bools:
    """Whether each mean is finite, and known well enough for its 95% interval to hold."""
    return np.isfinite(error) & (error <= allowed_error(mean)) & (trials >= FEWEST_TRIALS)


def allowed_error(mean: Floats) -> Floats:
    """The largest standard error that a reliable mean may have."""
    return np.maximum(LARGEST_RELATIVE_ERROR * abs(mean), ROUNDING)
