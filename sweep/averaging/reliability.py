"""Whether a mean's error bar can be trusted, judged from its batches and nothing else.

A sample cannot show a tail that it missed. A problem that knows where its tails lie masks those
cells as well.
"""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats

LARGEST_RELATIVE_ERROR = 0.05
"""Past this, a mean rests on a few trials, and so does its standard error."""

ROUNDING = 1e-14
"""A standard error this small is rounding noise, whatever the mean. Errors under 1e-12 count as
none, so this leaves room for a standard error that is a hundred times too small."""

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
