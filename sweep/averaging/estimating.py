"""Eout and the metrics of some cells, each with its standard error, from the batches' values."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from sweep.arrays import Bools, Floats
from sweep.metrics import Metric
from sweep.tails import unseen_cost
from sweep.tails.error_bars import Spread, mostly_tie, reliable, standard_error, unseen_in_eout
from sweep.trials import BATCHES, T_95

from .variables import COSTLIEST, FAILED, LOST, METRIC_WEIGHT, WEIGHT

_ROUNDING = 1e-12  # No more than this share of a weight is left if all of it was lost.


class _Margins(NamedTuple):
    """How Eout's error is widened. The first two add to its plain error, in quadrature."""

    unseen: Floats  # for trials of a kind that the run may have missed
    seen: Floats  # for more of the costly kinds that it met
    few_differ: Bools  # `unseen` outweighs the plain error
    allowance: Floats  # the factor for batches that have lost trials


def estimate(
    prefix: str,
    metrics: Iterable[Metric],
    values: Mapping[str, Any],
    trials: int,
    unseen: Floats,
    undersampled: Bools,
) -> dict[str, Any]:
    """Eout and some metrics, their standard errors, and whether those can be trusted."""
    spread = Spread.of(values[f"{prefix}eout_batch"])
    weight = values[f"{METRIC_WEIGHT if prefix else WEIGHT}_batch"]
    lost = values[f"{LOST}{prefix}eout_batch"]
    failed = np.zeros(())
    if lost.any():
        failed = np.where(np.isnan(spread.mean), 1.0, _share_lost(weight, lost))
    costliest = values.get(prefix + COSTLIEST, np.nan)
    trials_left = trials * (1 - failed)
    unseen = unseen_in_eout(spread, trials_left, unseen)
    error = standard_error(spread, trials_left, unseen, costliest)
    seen = np.sqrt(np.fmax(error**2 - spread.plain_error**2 - unseen**2, 0.0))
    margins = _Margins(unseen, seen, unseen > spread.plain_error, _allowance_for_lost(weight, lost))
    error *= margins.allowance
    found = {
        f"{prefix}eout": spread.mean,
        f"{prefix}eout_se": error,
        f"{prefix}reliable": reliable(spread.mean, error, trials) & ~undersampled & (failed == 0),
        prefix + FAILED: failed,
    }
    for metric in metrics:
        name = prefix + metric.name
        found[name], found[f"{name}_se"] = _metric(prefix, metric, values, trials, margins)
    return found


def _metric(
    prefix: str, metric: Metric, values: Mapping[str, Floats], trials: int, margins: _Margins
) -> tuple[Floats, Floats]:
    """A metric, and its standard error: the jackknife's, with margins for rare trials."""
    batches = {"eout": values[f"{prefix}eout_batch"]}
    allowance, share_lost = margins.allowance, np.zeros(())
    for measure in metric.measures:
        name = f"{measure.tally(prefix)}_batch"
        batches[measure.name] = values[name]
        weight, lost = values[f"{METRIC_WEIGHT}_batch"], values[LOST + name]
        of_measure = _allowance_for_lost(weight, lost)
        # That of a coefficient has a shape of its own, and counts the failed trials too.
        allowance = of_measure if measure.per_coefficient else np.maximum(allowance, of_measure)
        share_lost = np.maximum(share_lost, _share_lost(weight, lost))
    value, deviations = metric.by_batch(batches)
    spread = Spread.of(deviations)

    if metric.per_eout:
        means = {name: each.mean(axis=-1) for name, each in batches.items()}
        moved = metric.finish(means | {"eout": means["eout"] + margins.seen}) - value
        seen = np.fmax(spread.margin_for_skew, abs(moved))  # Eout's margin holds one for skew.
        unseen = metric.per_eout(means) * margins.unseen
    else:
        trials_left = trials * (1 - share_lost)
        difference = _unseen_difference(metric, value, trials_left)
        if prefix and metric.is_bounded:  # A rule may choose the fit with the largest count.
            difference = np.fmax(difference, np.fmax.reduce(values[metric.name], 1, keepdims=True))
        few_differ = _few_differ(value[..., None] + deviations, margins)
        seen = spread.margin_for_skew
        unseen = np.where(few_differ, unseen_cost(difference, 1.0, trials_left), 0.0)
    return value, np.hypot(spread.plain_error, np.hypot(seen, unseen)) * allowance


def _few_differ(batches: Floats, margins: _Margins) -> Bools:
    """Whether nearly all trials have one value of a metric.

    Its batches then tie. Importance weights can hide that, so Eout's margin has a say too.
    """
    numbers_a_fit = batches.shape[1] // margins.few_differ.shape[1]  # one, or one a coefficient
    return mostly_tie(batches) | margins.few_differ.repeat(numbers_a_fit, axis=1)


def _unseen_difference(metric: Metric, value: Floats, trials: Floats) -> Floats:
    """How far a trial may differ from the rest: by 1 in a share or a count, else by the value."""
    total = value * trials
    is_count = metric.is_bounded | np.isclose(total, total.round(), rtol=1e-12, atol=0)
    return np.where(is_count, 1.0, abs(value))


def _share_lost(weight: Floats, lost: Floats) -> Floats:
    return lost.sum(axis=-1) / weight.sum(axis=-1)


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
