"""A user's own metric."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitFailed, UserCodeError
from sweep.trials import Fits, Trial
from sweep.user_code import UserCode

from .base import Metric


class UserMetric(Protocol):
    """What to list in a spec's `metrics`."""

    name: str
    version: str

    def __call__(self, trial: Trial, w: Floats) -> Floats:
        """One number for each λ, from the weights `w` of shape (len(lam), columns).

        NaN counts the trial out of this metric's mean at that λ.
        """


def wrap(code: UserCode) -> Metric:
    """The metric that a user's object measures."""
    return replace(Metric.of_weights(code.name, code.name, partial(_measure, code)), code=code)


def _measure(code: UserCode, fits: Fits) -> Floats:
    """Call the user's metric on each path of weights along λ."""
    weights, lam = fits.paths.weights, fits.draws.cells.lam
    values = np.full((*fits.failed.shape[:2], fits.draws.cells.paths, len(lam)), np.nan)
    has_failed = fits.failed.reshape(values.shape)
    for trial, response in np.ndindex(values.shape[:2]):
        paths = weights.of(trial, response).reshape(*values.shape[2:], -1)
        try:
            for i in np.flatnonzero(~has_failed[trial, response].all(axis=1)):
                with suppress(FitFailed):
                    # Each call gets arrays of its own, which it is free to edit.
                    result = code.call(
                        "__call__", fits.draws.trial(trial, response), paths[i].copy()
                    )
                    values[trial, response, i] = code.for_each_lam(
                        "__call__", result, lam, allowed=(np.nan,)
                    )
        except UserCodeError as error:
            error.trial, error.response = fits.draws.trials.numbers[trial], response
            raise
    return values.reshape(fits.paths.loss.shape)
