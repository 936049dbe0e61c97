"""How well a classifier does on new rows. `sweep.scores` defines each score."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from sweep import scores
from sweep.arrays import Floats
from sweep.losses import ClassLoss
from sweep.predictors import Predictors
from sweep.regularizers import Need
from sweep.trials import Fits

from .base import Measure, Metric

Score = Callable[[ClassLoss, scores.Predicted], Floats]


def _measure(score: Score, fits: Fits) -> Floats:
    if fits.draws.scores_exactly:
        return fits.known.exact_score(fits.paths.predictors, score.__name__)
    loss = fits.draws.cells.regularizer.loss
    assert isinstance(loss, ClassLoss)

    def from_predictions(slab: Predictors) -> Floats:
        by_path = [score(loss, rows) for rows in fits.predicted(slab)]
        return np.reshape(by_path, (*fits.draws.weight.shape, -1))

    return fits.paths.predictors.each(from_predictions)


def _metric(score: Score, title: str, need: Need = Need.CLASSES) -> Metric:
    name = score.__name__
    return Metric(
        name, title, (Measure(name, partial(_measure, score)),), itemgetter(name), needs=(need,)
    )


METRIC = [
    _metric(scores.error_rate, "error rate"),
    _metric(scores.brier, "Brier score"),
    _metric(scores.auc, "area under the ROC curve"),
    _metric(scores.calibration_slope, "calibration slope", Need.TWO_CLASSES),
]
