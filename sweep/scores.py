"""What a classifier's user looks for, from predictions on rows that the fits have not seen.

Each function gives one number for each of several fits, or NaN where it has no meaning.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.losses import LOGISTIC, ClassLoss

_MOST_NEWTON_STEPS = 50  # Ten are usual. A slope that has not settled by then is infinite.
_SETTLED = 1e-10


class Predicted(NamedTuple):
    """Some fits' predictions on the same rows."""

    y: Floats  # (row)
    prediction: Floats  # (fit, row), and then any classes
    weight: Floats | None = None  # (row)


def error_rate(loss: ClassLoss, rows: Predicted) -> Floats:
    """How often the likeliest class is wrong. A tie goes to the first class."""
    guess = loss.probabilities(rows.prediction).argmax(axis=-1)
    return np.average(guess != rows.y, axis=-1, weights=rows.weight)


def brier(loss: ClassLoss, rows: Predicted) -> Floats:
    """The mean of (probability − y)². With more than two classes, it is summed over them."""
    chances = loss.probabilities(rows.prediction)
    errors = chances - (rows.y[:, None] == np.arange(chances.shape[-1]))
    squares = errors[..., 1] ** 2 if chances.shape[-1] == 2 else np.vecdot(errors, errors)
    return np.average(squares, axis=-1, weights=rows.weight)


def auc(loss: ClassLoss, rows: Predicted) -> Floats:
    """The chance that a row of a class is ranked above a row of another. A tie counts half.

    With more than two classes, it is the mean over those that occur, each against the rest.
    """
    weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight
    present = np.unique(rows.y[weight > 0]).astype(int)
    if len(present) < 2:
        return np.full(len(rows.prediction), np.nan)
    if rows.prediction.ndim == 2:  # Log-odds tell rows apart whose probabilities round to 1.
        return np.array([_area(fit, rows.y == 1, weight) for fit in rows.prediction])
    chances = loss.probabilities(rows.prediction)
    return np.mean([[_area(fit[:, k], rows.y == k, weight) for k in present] for fit in chances], 1)


def _area(score: Floats, is_positive: np.ndarray, weight: Floats) -> float:
    _, rank = np.unique(score, return_inverse=True)
    positives, negatives = (
        np.bincount(rank, weight * each) for each in (is_positive, ~is_positive)
    )
    beaten = negatives.cumsum() - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))


def calibration_slope(loss: ClassLoss, rows: Predicted) -> Floats:
    """The slope of a logistic regression of y on the predicted log-odds, of two classes.

    It is 1 where the probabilities are right, and under 1 where they are too sure.
    """
    weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight
    x = rows.prediction - np.average(rows.prediction, axis=1, weights=weight)[:, None]
    x[np.ptp(rows.prediction, axis=1) == 0] = np.nan
    level, slope = np.zeros((2, len(x), 1))
    with np.errstate(all="ignore"):
        for _ in range(_MOST_NEWTON_STEPS):
            log_odds = level + slope * x
            residual = weight * LOGISTIC.slope(rows.y, log_odds)
            curvature = weight * LOGISTIC.mean(log_odds) * LOGISTIC.mean(-log_odds)
            # About this centre, the steps of the level and of the slope are independent.
            centre = _total(curvature * x) / _total(curvature)
            step = _total(residual * (x - centre)) / _total(curvature * (x - centre) ** 2)
            level -= _total(residual) / _total(curvature) - step * centre
            slope -= step
            is_moving = abs(step) * abs(x).max(axis=1, keepdims=True) > _SETTLED
            if not is_moving.any():
                break
    return np.where(is_moving, np.nan, slope)[:, 0]


def _total(values: Floats) -> Floats:
    return values.sum(axis=1, keepdims=True)
