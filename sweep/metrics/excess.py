"""Eout − σ², which papers call the model error: as it is, and as a share of another fit's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Need, ridge
from sweep.trials import Fits

from .base import NOISE, SIGNAL, Metric, one_for_one


def _excess(means: Mapping[str, Floats]) -> Floats:
    return means["eout"] - means[NOISE.name]


def _relative_risk(means: Mapping[str, Floats]) -> Floats:
    """The other fit predicts zero."""
    return _excess(means) / means[SIGNAL.name]


def _over_signal(means: Mapping[str, Floats]) -> Floats:
    return 1 / means[SIGNAL.name]


def _relative_to_least_squares(fits: Fits) -> Floats:
    """Each trial's own ratio. With no noise it has none, since least squares may be exact."""
    cells = replace(fits.draws.cells, regularizer=ridge.REGULARIZER, tuning={"lam": np.zeros(1)})
    least_squares = Fits(replace(fits.draws, cells=cells), fits.redraw)
    baseline = least_squares.excess(least_squares.paths.predictors)
    noise = fits.known.noise[..., None]
    return (fits.eout - noise) / np.where(noise > 0, baseline, np.nan)


_of_means = partial(Metric, needs_target=True, needs=(Need.SQUARED_LOSS,))

METRIC = [
    _of_means("excess_error", "excess error (Eout − σ²)", (NOISE,), _excess, per_eout=one_for_one),
    _of_means(
        "relative_risk",
        "relative risk",
        (NOISE, SIGNAL),
        _relative_risk,
        per_eout=_over_signal,
    ),
    Metric.mean_of(
        "relative_error",
        "excess error relative to least squares",
        _relative_to_least_squares,
        needs_target=True,
        needs=(Need.SQUARED_LOSS, Need.WEIGHTS),
    ),
]
