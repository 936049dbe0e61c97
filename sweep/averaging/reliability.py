"""Whether a mean's error bar can be trusted.

A sample cannot show a tail that it missed. So beside its batches, it is judged by what the problem
knows of its tails.
"""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats

LARGEST_RELATIVE_ERROR = 0.05
"""Past this, a mean rests on a few trials, and so does its standard error."""

ROUNDING = 1e-14
"""A standard error this small is rounding noise, whatever the mean. Errors under 1e-12 count as
none, so this leaves room for a standard error that is a hundred times too small."""

_NO_ERROR = 1e-12

_FAILURES_UNSEEN = 1 / 3
"""A failure that is expected in this share of runs is missed by most, and must not matter."""

FEWEST_TRIALS = 64
"""Student's t needs batch means that are nearly normal. With fewer than four trials in each, they
are so skewed that a 95% interval holds the truth only about 85% of the time."""


def mean_and_error(batches: Floats) -> tuple[Floats, Floats]:
    """The mean of independent batches, which lie along the last axis, and its standard error."""
    mean, error = np.empty((2, *batches.shape[:-1]))
    rows = np.ascontiguousarray(batches).reshape(-1, batches.shape[-1])
    kernels.batches.mean_and_error(rows, mean.reshape(-1), error.reshape(-1))
    return mean, error


def reliable(mean: Floats, error: Floats, trials: int) -> Bools:
    """Whether each mean is finite, and known well enough for its 95% interval to hold."""
    allowed = np.maximum(LARGEST_RELATIVE_ERROR * abs(mean), ROUNDING)
    return np.isfinite(error) & (error <= allowed) & (trials >= FEWEST_TRIALS)


def may_hide_failures(
    mean: Floats, error: Floats, trials: int, cost: Floats, chance: Floats
) -> Bools:
    """Whether a nearly exact fit may fail too seldom to be seen, and yet move its mean.

    A failure adds `cost`, and has at most this `chance`. Failures that a run does see widen its
    error so much that they clear the mark.
    """
    unseen = cost * np.minimum(chance, _FAILURES_UNSEEN / trials)
    return (mean < cost) & (unseen > np.maximum(error, _NO_ERROR))
