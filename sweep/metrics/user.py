"""A user's own metric."""

from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from sweep.arrays import Floats
from sweep.errors import UserCodeError
from sweep.trials import Fits, Trial
from sweep.user_code import UserCode

from .base import Metric


class UserMetric(Protocol):
    """What to list in a spec's `metrics`."""

    name: str
    version: str

    def __call__(self, trial: Trial, w: Floats) -> Floats:
        """One number for each λ, from the weights `w` of shape (len(lam), columns)."""


def wrap(code: UserCode) -> Metric:
    """The metric that a user's object measures."""
    return replace(Metric.of_weights(code.name, code.name, partial(_measure, code)), code=code)


def _measure(code: UserCode, fits: Fits) -> Floats:
    """Call the user's metric on each path of weights along λ."""
    weights, lam = fits.paths.weights, fits.draws.cells.lam
    values = np.empty((*fits.paths.loss.shape[:2], fits.draws.cells.paths, len(lam)))
    for trial, response in np.ndindex(values.shape[:2]):
        paths = weights.of(trial, response).reshape(*values.shape[2:], -1)
        try:
            for i, path in enumerate(paths):
                # Each call gets arrays of its own, which it is free to edit.
                result = code.call("__call__", fits.draws.trial(trial, response), path.copy())
                values[trial, response, i] = code.for_each_lam("__call__", result, lam)
        except UserCodeError as error:
            error.trial, error.response = fits.draws.trials.numbers[trial], response
            raise
    return values.reshape(fits.paths.loss.shape)
