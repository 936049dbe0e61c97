"""How well a classifier does on new rows. `sweep.scores` defines each score."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sweep import scores
from sweep.arrays import Floats
from sweep.losses import ClassLoss
from sweep.regularizers import Need
from sweep.trials import Fits

from .base import Metric

Score = Callable[[ClassLoss, scores.Predicted], Floats]


def _measure(score: Score, fits: Fits) -> Floats:
    if fits.draws.scores_exactly:
        return fits.known.exact_score(fits.paths.predictors, score.__name__)
    loss = fits.draws.cells.regularizer.loss
    assert isinstance(loss, ClassLoss)
    return fits.scored_by(partial(score, loss))


def _metric(score: Score, title: str, need: Need = Need.CLASSES, **traits: Any) -> Metric:
    return Metric.mean_of(score.__name__, title, partial(_measure, score), needs=(need,), **traits)


METRIC = [
    _metric(scores.error_rate, "error rate", is_bounded=True),
    _metric(scores.brier, "Brier score", is_bounded=True),
    _metric(
        scores.auc, "area under the ROC curve", is_bounded=True, greater_is_better=True, ideal=1.0
    ),
    _metric(
        scores.calibration_slope, "calibration slope", Need.TWO_CLASSES, greater_is_better=None
    ),
]
