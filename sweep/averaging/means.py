"""From sums over trials to the cube's values, and back.

With importance weights, a mean is the ratio ΣS/ΣW of two sums over all batches. The batches' own
ratios r = S/W are biased, and do not average to it. So a batch's value is c + (r − c)·W/mean(W),
where c is the median ratio. These values do average to the mean, and to first order their spread
gives its standard error. With the mean in place of c, one wild batch would spoil all the others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.metrics import Metric
from sweep.spec import Spec
from sweep.tails import Tails, unseen_cost
from sweep.tails.error_bars import Spread, reliable, standard_error
from sweep.trials import BATCHES, Cells, Sums

from .variables import COSTLIEST, LOG_LAM, POSITIVE_LAM, RULE, TRAINING_NOISE, Tally, tallies


def finish(spec: Spec, cells: Cells, sums: Sums, trials: int) -> dict[str, Any]:
    """Every variable of some cells, as (response, setting), and then any batch or component."""
    tails = spec.problem.tails(cells, trials)
    with np.errstate(all="ignore"):
        values: dict[str, Any] = {
            tally.stored_as: _mean(tally, sums, trials) for tally in tallies(spec)
        }
        batches = values["eout_batch"]
        for known, value in (tails.infinite, np.inf), (tails.zero, 0.0):
            batches[np.broadcast_to(known, batches.shape[:2])] = value
        values |= _eout("", values, trials, tails.unseen, tails.undersampled)
        for name, metric in spec.metrics.items():
            values[name], values[f"{name}_se"] = _metric(metric, values)
        if spec.rules:
            values |= _of_rules(spec, values, tails, trials)
    return values | {"trials": trials}


def _eout(
    prefix: str, values: Mapping[str, Any], trials: int, unseen: Floats, undersampled: Bools
) -> dict[str, Any]:
    """Eout, its standard error, and whether that can be trusted."""
    spread = Spread.of(values[f"{prefix}eout_batch"])
    error = standard_error(spread, trials, unseen, values.get(prefix + COSTLIEST, np.nan))
    return {
        f"{prefix}eout": spread.mean,
        f"{prefix}eout_se": error,
        f"{prefix}reliable": reliable(spread.mean, error, trials) & ~undersampled,
    }


def _of_rules(spec: Spec, values: Mapping[str, Any], tails: Tails, trials: int) -> dict[str, Any]:
    """The variables of the rules' choices, as (response, rule).

    A rule may seldom choose a fit that looks good on the points it sees, and is wild elsewhere.
    """
    sees_wild_fits = np.array([rule.sees_fresh_points for rule in spec.rules.values()])
    sees_wild_fits &= spec.problem.tail_traits.show_on_fresh_points
    usual = values[f"{RULE}eout_batch"].mean(axis=-1)[:, None]  # (response, setting, rule)
    may_mislead = (values["ein"][..., None] <= usual) & ~sees_wild_fits
    has_no_bound = (tails.undersampled | np.isinf(values["eout"]))[..., None]
    extra_cost = np.where(may_mislead & ~has_no_bound, values["eout"][..., None] - usual, 0.0)
    of_a_rare_choice = unseen_cost(extra_cost.max(axis=1), 1.0, trials)
    # Even a rule that always chose the safest setting could fail.
    of_a_failure = np.broadcast_to(tails.unseen, values["eout"].shape).min(axis=1, keepdims=True)
    undersampled = (may_mislead & has_no_bound).any(axis=1)

    found = _eout(RULE, values, trials, np.maximum(of_a_rare_choice, of_a_failure), undersampled)
    found[f"{RULE}lam"] = np.exp(values[LOG_LAM] / values[POSITIVE_LAM])
    for name, metric in spec.metrics.items():
        if metric.of_one_fit:
            found[RULE + name], found[f"{RULE}{name}_se"] = _metric(metric, values, RULE)
    return found


def sums_behind(spec: Spec, values: Mapping[str, Any], trials: int) -> Sums:
    """The inverse of `finish`, to within rounding."""
    sums = Sums.empty()
    for tally in tallies(spec):
        if tally.is_largest:
            sums.largest[tally.name] = values.get(tally.name, np.array(np.nan))
            continue
        mean = values[tally.stored_as]
        if tally.weight is None:
            total = mean * _divisor(tally, trials)
        elif tally.by_batch:
            weight = _batches_last(sums.by_batch[tally.weight])
            finite = np.where(np.isfinite(mean), mean, 0.0)  # `finish` marks infinite means again.
            centre = _lower_median(finite)  # The batch at the median keeps its ratio as its value.
            total = (finite - centre) * weight.mean(axis=-1, keepdims=True) + centre * weight
        else:
            total = mean * sums.by_batch[tally.weight].sum(axis=0)
        if tally.by_batch:
            sums.by_batch[tally.name] = np.moveaxis(total, -1, 0)
        else:
            sums.pooled[tally.name] = total
    return sums


def _divisor(tally: Tally, trials: int) -> float:
    """What turns a sum that has no weight into the value that is stored."""
    if tally.name.endswith(TRAINING_NOISE):  # Its terms have mean 0, so their variance counts.
        return trials**0.5
    return trials / BATCHES if tally.by_batch else trials


def _mean(tally: Tally, sums: Sums, trials: int) -> Floats:
    if tally.is_largest:
        return sums.largest.get(tally.name, np.array(np.nan))
    total = sums.by_batch[tally.name] if tally.by_batch else sums.pooled[tally.name]
    if tally.weight is None:
        return (_batches_last(total) if tally.by_batch else total) / _divisor(tally, trials)
    if not tally.by_batch:
        return total / sums.by_batch[tally.weight].sum(axis=0)
    weight = np.ascontiguousarray(sums.by_batch[tally.weight][..., 0])
    values, work = np.empty((*total.shape[1:], BATCHES)), np.empty((BATCHES + 2, total.shape[2]))
    kernels.batches.centred_values(np.ascontiguousarray(total), weight, work, values)
    return values


def _batches_last(sums: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(sums, 0, -1))


def _lower_median(batches: Floats) -> Floats:
    return np.sort(batches)[..., [BATCHES // 2 - 1]]


def _metric(
    metric: Metric, values: Mapping[str, Floats], prefix: str = ""
) -> tuple[Floats, Floats]:
    """A metric, and its standard error by the jackknife, which leaves out each batch in turn."""
    batches = {"eout": values[f"{prefix}eout_batch"]}
    for measure in metric.measures:
        # A measure of the trial, such as its noise, is the same whichever fit a rule chooses.
        owner = prefix if measure.of_each_fit else ""
        batches[measure.name] = values[f"{owner}measure_{measure.name}_batch"]
    means = {name: each.mean(axis=-1, keepdims=True) for name, each in batches.items()}
    without_one = {name: _mean_of_the_others(each, means[name]) for name, each in batches.items()}
    # Leaving out a batch moves a mean by 1/15 of that batch's deviation, so this undoes the 15.
    as_batches = Spread.of((BATCHES - 1) * metric.finish(without_one))
    error = np.hypot(as_batches.plain_error, as_batches.margin_for_skew)
    return metric.finish(means)[..., 0], error


def _mean_of_the_others(batches: Floats, mean: Floats) -> Floats:
    """For each batch, the mean without it. An infinite mean stays so."""
    return np.where(np.isinf(mean), mean, mean + (mean - batches) / (BATCHES - 1))
