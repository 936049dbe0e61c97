"""How well a fit finds which weights are non-zero."""

from functools import partial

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


def is_selected(fits: Fits) -> Floats:
    return (fits.paths.weights.dense() != 0).astype(float)


_count = partial(Metric.mean_of, is_bounded=True, needs_target=True)

METRIC = [
    _count("nonzeros", "non-zero weights", nonzeros, needs_target=False, greater_is_better=None),
    _count("true_positives", "true positives", true_positives, greater_is_better=True, ideal=None),
    _count("false_positives", "false positives", false_positives),
    _count("f1", "F1 score of the support", f1, greater_is_better=True, ideal=1.0),
    _count(
        "selection_rate",
        "selection rate",
        is_selected,
        per_coefficient=True,
        needs_target=False,
        greater_is_better=None,
    ),
]
