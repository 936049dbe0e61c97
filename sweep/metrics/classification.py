"""How well a classifier does on new rows. `sweep.scores` defines each score."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

from sweep import scores
from sweep.arrays import Floats
from sweep.losses import ClassLoss
from sweep.regularizers import Need
from sweep.trials import Fits

from .base import Measure, Metric

Score = Callable[[ClassLoss, scores.Predicted], Floats]


def _measure(score: Score, fits: Fits) -> Floats:
    if fits.draws.scores_exactly:
        return fits.known.exact_score(fits.paths.predictors, score.__name__)
    loss = fits.draws.cells.regularizer.loss
    assert isinstance(loss, ClassLoss)
    return fits.scored_by(partial(score, loss))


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
