"""A user's own metric."""

from functools import partial
from numbers import Real
from typing import Protocol

import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitFailed, InputError
from sweep.scores import Predicted
from sweep.trials import Fits, PathIndex, Trial
from sweep.user_code import UserCode

from .base import Metric


class UserMetric(Protocol):
    """What to list in a spec's `metrics`, to measure weights. See also `PredictionMetric`.

    Less of either is better, unless it has `greater_is_better = True`, or None for neither.
    """

    name: str
    version: str

    def __call__(self, trial: Trial, w: Floats) -> Floats:
        """One number for each λ, from the weights `w` of shape (len(lam), columns).

        NaN counts the trial out of this metric's mean at that λ. If the metric has
        `per_coefficient = True`, it gives an array shaped like `w`.
        """


class PredictionMetric(Protocol):
    """What to list in a spec's `metrics`, to measure any method by its predictions.

    Examples
    --------
    >>> class WorstMiss:
    ...     name, version = "worst_miss", "1"
    ...     def score(self, y, prediction):
    ...         return abs(y - prediction).max()
    >>> grid = dict(regularizer="ridge", n=30, qf=15, sigma2=0.25, lam=1)
    >>> spec = {"trials": 16, "metrics": [WorstMiss()], "grid": grid}
    >>> sweep.run(spec, "miss.zarr", progress=False).worst_miss.item() > 1
    True
    """

    name: str
    version: str

    def score(self, y: Floats, prediction: Floats) -> float:
        """One number for one fit, from rows that it has not seen. NaN counts the trial out.

        A prediction is the expected y, which with two classes is the probability of class 1. With
        several classes it is a row of probabilities. If the rows have weights, those are passed
        as `sample_weight`, as scikit-learn's metrics take them.
        """


def wrap(code: UserCode) -> Metric:
    """The metric that a user's object measures. A cube's record does not say of which kind."""
    direction = getattr(code.instance, "greater_is_better", False)
    if direction not in (True, False, None):
        raise InputError(f"{code}: greater_is_better is True, False or None, not {direction!r}")
    own = partial(Metric.mean_of, greater_is_better=direction, ideal=None, code=code)
    if callable(code.instance):
        is_vector = bool(getattr(code.instance, "per_coefficient", False))
        return own(code.name, code.name, partial(_measure, code, is_vector), is_vector)
    return own(code.name, code.name, partial(_measure_predictions, code), needs=())


def _measure_predictions(code: UserCode, fits: Fits) -> Floats:
    """Call the user's metric on each fit. Each call gets arrays of its own."""
    loss = fits.draws.cells.regularizer.loss

    def of_fit(rows: Predicted, prediction: Floats) -> float:
        weights = {} if rows.weight is None else {"sample_weight": rows.weight.copy()}
        try:
            result = code.call("score", rows.y.copy(), loss.mean(prediction.copy()), **weights)
        except FitFailed:
            return np.nan
        if not isinstance(result, Real) or np.isinf(float(result)):
            raise code.fault("score", f"gave {result!r:.80}, not one finite number")
        return float(result)

    return fits.scored_by(lambda rows: np.array([of_fit(rows, each) for each in rows.prediction]))


def _measure(code: UserCode, per_coefficient: bool, fits: Fits) -> Floats:
    """Call the user's metric on each path of weights. Each call gets arrays of its own."""
    lam = fits.draws.cells.path
    of_a_fit = [fits.paths.weights.columns] if per_coefficient else []

    def of_path(path: PathIndex, weights: Floats) -> Floats:
        result = code.call("__call__", fits.draws.trial(path.trial, path.response), weights)
        return code.for_each_lam("__call__", result, lam, *of_a_fit, allowed=(np.nan,))

    return fits.by_path(of_path, *of_a_fit)
