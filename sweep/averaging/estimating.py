"""Eout and the metrics of some cells, each with its standard error, from the batches' values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from sweep.arrays import Bools, Floats
from sweep.metrics import Metric
from sweep.tails.error_bars import Spread, reliable, standard_error
from sweep.trials import BATCHES, T_95

from .variables import COSTLIEST, FAILED, LOST, METRIC_WEIGHT, WEIGHT

_ROUNDING = 1e-12  # No more than this share of a weight is left if all of it was lost.


def estimate_eout(
    prefix: str, values: Mapping[str, Any], trials: int, unseen: Floats, undersampled: Bools
) -> dict[str, Any]:
    """Eout, its standard error, and whether that can be trusted."""
    spread = Spread.of(values[f"{prefix}eout_batch"])
    weight, lost = _weights_of_eout(prefix, values)
    failed = np.zeros(())
    if lost.any():
        failed = np.where(np.isnan(spread.mean), 1.0, lost.sum(axis=-1) / weight.sum(axis=-1))
    costliest = values.get(prefix + COSTLIEST, np.nan)
    error = standard_error(spread, trials * (1 - failed), unseen, costliest)
    error *= _allowance_for_lost(weight, lost)
    return {
        f"{prefix}eout": spread.mean,
        f"{prefix}eout_se": error,
        f"{prefix}reliable": reliable(spread.mean, error, trials) & ~undersampled & (failed == 0),
        prefix + FAILED: failed,
    }


def estimate_metric(
    metric: Metric, values: Mapping[str, Floats], prefix: str = ""
) -> tuple[Floats, Floats]:
    """A metric, and its standard error by the jackknife, which leaves out each batch in turn."""
    batches = {"eout": values[f"{prefix}eout_batch"]}
    allowance = _allowance_for_lost(*_weights_of_eout(prefix, values))
    for measure in metric.measures:
        name = f"{measure.tally(prefix)}_batch"
        batches[measure.name] = values[name]
        of_measure = _allowance_for_lost(values[f"{METRIC_WEIGHT}_batch"], values[LOST + name])
        # That of a coefficient has a shape of its own, and counts the failed trials too.
        allowance = of_measure if measure.per_coefficient else np.maximum(allowance, of_measure)
    value, deviations = metric.by_batch(batches)
    spread = Spread.of(deviations)
    return value, np.hypot(spread.plain_error, spread.margin_for_skew) * allowance


def _weights_of_eout(prefix: str, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    """The weight of each batch, and how much of it has no Eout."""
    weight = METRIC_WEIGHT if prefix else WEIGHT
    return values[f"{weight}_batch"], values[f"{LOST}{prefix}eout_batch"]


def _allowance_for_lost(weight: Floats, lost: Floats) -> Floats:
    """How much to widen an error, so that its 95% interval holds though some batches are thin.

    Uneven batches count as fewer even ones. A single one shows no spread, so its error is NaN.
    """
    if not lost.any():
        return np.ones(())
    left = weight_left(weight, lost)
    batches = left.sum(axis=-1) ** 2 / np.square(left).sum(axis=-1)
    freedom = np.where(np.count_nonzero(left, axis=-1) > 1, np.maximum(batches - 1, 1), np.nan)
    unbias = np.sqrt(batches / (batches - 1) * (BATCHES - 1) / BATCHES)
    return np.where(lost.any(axis=-1), unbias * scipy.special.stdtrit(freedom, 0.975) / T_95, 1.0)


def weight_left(weight: Floats, lost: Floats) -> Floats:
    """The weight of the trials that have a value."""
    left = weight - lost
    return np.where(left > _ROUNDING * weight, left, 0.0)
