"""How well a fit finds which weights are non-zero."""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.trials import Fits

from .base import Metric


def nonzeros(fits: Fits) -> Floats:
    is_input = fits.draws.columns.is_input
    if is_input.all():
        return fits.paths.weights.count()
    return fits.paths.weights.count(np.broadcast_to(is_input, fits.known.truth.shape))


def _is_true(fits: Fits) -> Bools:
    return (fits.known.truth != 0) & fits.draws.columns.is_input


def true_positives(fits: Fits) -> Floats:
    return fits.paths.weights.count(among=_is_true(fits))


def false_positives(fits: Fits) -> Floats:
    return nonzeros(fits) - true_positives(fits)


def f1(fits: Fits) -> Floats:
    """The harmonic mean of precision and recall. Finding nothing where there is nothing is 1."""
    sizes = nonzeros(fits) + np.count_nonzero(_is_true(fits), axis=2)[..., None]
    return np.divide(2 * true_positives(fits), sizes, out=np.ones(sizes.shape), where=sizes > 0)


METRIC = [
    Metric.of_weights("nonzeros", "non-zero weights", nonzeros),
    Metric.of_weights("true_positives", "true positives", true_positives, needs_target=True),
    Metric.of_weights("false_positives", "false positives", false_positives, needs_target=True),
    Metric.of_weights("f1", "F1 score of the support", f1, needs_target=True),
]
