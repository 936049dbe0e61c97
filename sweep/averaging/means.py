"""From sums over trials to the cube's values, and back.

With importance weights, a mean is the ratio ΣS/ΣW of two sums over all batches. The batches' own
ratios r = S/W are biased, and do not average to it. So a batch's value is c + (r − c)·W/mean(W),
where c is the median ratio. These values do average to the mean, and to first order their spread
gives its standard error. With the mean in place of c, one wild batch would spoil all the others.

A trial in which a value is undefined is counted out of that value's mean: its weight is *lost*, and
W is what is left. Batches may then be empty, and have no ratio, so there c is the mean itself.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.errors import RunError
from sweep.spec import Spec
from sweep.tails import Tails, unseen_cost
from sweep.trials import BATCHES, Cells, Sums

from .estimating import estimate, weight_left
from .variables import (
    LOG_LAM,
    LOST,
    POSITIVE_LAM,
    RULE,
    TRAINING_NOISE,
    Tally,
    tallies,
)


def finish(spec: Spec, cells: Cells, sums: Sums, trials: int) -> dict[str, Any]:
    """Every variable of some cells, as (response, setting), and then any batch or component."""
    tails = spec.problem.tails(cells, trials)
    with np.errstate(all="ignore"):
        values: dict[str, Any] = {
            tally.stored_as: _mean(tally, sums, trials) for tally in tallies(spec)
        }
        for lost in (tally.lost for tally in tallies(spec) if tally.weight):
            is_any_lost = lost.name in _sums_like(lost, sums)
            values[lost.stored_as] = _mean(lost, sums, trials) if is_any_lost else np.zeros(())
        batches = values["eout_batch"]
        for known, value in (tails.infinite, np.inf), (tails.zero, 0.0):
            batches[known & ~np.isnan(batches[..., 0])] = value
        metrics = spec.metrics.values()
        values |= estimate("", metrics, values, trials, tails.unseen, tails.undersampled)
        if spec.rules:
            values |= _of_rules(spec, values, tails, trials)
    return values | {"trials": trials}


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

    metrics = [metric for metric in spec.metrics.values() if metric.of_one_fit]
    unseen = np.maximum(of_a_rare_choice, of_a_failure)
    found = estimate(RULE, metrics, values, trials, unseen, undersampled)
    return found | {f"{RULE}lam": np.exp(values[LOG_LAM] / values[POSITIVE_LAM])}


def sums_behind(spec: Spec, values: Mapping[str, Any], trials: int) -> Sums:
    """The inverse of `finish`, to within rounding."""
    sums = Sums.empty()
    for tally in tallies(spec):
        if tally.is_largest:
            sums.largest[tally.name] = values.get(tally.name, np.array(np.nan))
            continue
        mean = values[tally.stored_as]
        if tally.weight is None:
            _put(sums, tally, mean * _divisor(tally, trials))
            continue
        weight = _weight(tally, sums)
        # A cube that keeps no lost weight has lost all of it where it has no mean, and else none.
        lost = values.get(tally.lost.stored_as, np.nan) * _divisor(tally.lost, trials)
        lost = np.where(np.isnan(mean), weight, np.nan_to_num(lost))
        if lost.any():
            _put(sums, tally.lost, lost)
            weight = weight_left(weight, lost)
        if tally.by_batch:
            finite = np.where(np.isfinite(mean), mean, 0.0)  # `finish` marks infinite means again.
            centre = np.where(
                lost.any(axis=-1, keepdims=True),
                finite.mean(axis=-1, keepdims=True),
                _lower_median(finite),  # The batch at the median keeps its ratio as its value.
            )
            total = (finite - centre) * weight.mean(axis=-1, keepdims=True) + centre * weight
        else:
            total = np.where(np.isnan(mean), 0.0, mean) * weight
        _put(sums, tally, total)
    return sums


def check_room_for_losses(values: Mapping[str, Any], kept: Collection[str]) -> None:
    """Stop if trials were lost that a cube with only the variables in `kept` would forget."""
    for name in values.keys() - kept:
        if name.startswith(LOST) and values[name].any():
            has_mean = ~np.isnan(values[name.removeprefix(LOST)])
            if values[name][has_mean].any() or name.endswith("eout_batch"):
                raise RunError(
                    "a trial has no fit or no value of a metric, and this cube was started without "
                    "a record of such trials. Choose a new path, where `reuse` copies its cells"
                )


def _sums_like(tally: Tally, sums: Sums) -> dict[str, Floats]:
    return sums.by_batch if tally.by_batch else sums.pooled


def _put(sums: Sums, tally: Tally, total: Floats) -> None:
    _sums_like(tally, sums)[tally.name] = np.moveaxis(total, -1, 0) if tally.by_batch else total


def _total(tally: Tally, sums: Sums) -> Floats:
    """A tally's sum, with any batches last."""
    total = _sums_like(tally, sums)[tally.name]
    return _batches_last(total) if tally.by_batch else total


def _weight(tally: Tally, sums: Sums) -> Floats:
    """The weight of all of a tally's trials, lost or not, with any batches last."""
    assert tally.weight
    weight = sums.by_batch[tally.weight]
    return _batches_last(weight) if tally.by_batch else weight.sum(axis=0)


def _divisor(tally: Tally, trials: int) -> float:
    """What turns a sum that has no weight into the value that is stored."""
    if tally.name.endswith(TRAINING_NOISE):  # Its terms have mean 0, so their variance counts.
        return trials**0.5
    return trials / BATCHES if tally.by_batch else trials


def _mean(tally: Tally, sums: Sums, trials: int) -> Floats:
    if tally.is_largest:
        return sums.largest.get(tally.name, np.array(np.nan))
    if tally.weight is None:
        return _total(tally, sums) / _divisor(tally, trials)
    is_any_lost = tally.lost.name in _sums_like(tally, sums)
    lost = _total(tally.lost, sums) if is_any_lost else np.zeros(())
    left = weight_left(_weight(tally, sums), lost)
    if not tally.by_batch:
        return sums.pooled[tally.name] / np.where(left > 0, left, np.nan)
    total = np.ascontiguousarray(sums.by_batch[tally.name])
    weight = np.ascontiguousarray(sums.by_batch[tally.weight][..., 0])
    values, work = np.empty((*total.shape[1:], BATCHES)), np.empty((BATCHES + 2, total.shape[2]))
    kernels.batches.centred_values(total, weight, work, values)
    if is_any_lost:
        thinned = lost.any(axis=-1)
        values[thinned] = _centred_on_the_mean(_total(tally, sums)[thinned], left[thinned])
    return values


def _centred_on_the_mean(total: Floats, weight: Floats) -> Floats:
    """The batches' values, which are NaN if all of the batches are empty."""
    mean_weight = weight.mean(axis=-1, keepdims=True)
    mean = total.mean(axis=-1, keepdims=True) / np.where(mean_weight > 0, mean_weight, np.nan)
    centre = np.where(np.isinf(mean), 0.0, mean)
    return centre + (total - centre * weight) / mean_weight


def _batches_last(sums: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(sums, 0, -1))


def _lower_median(batches: Floats) -> Floats:
    return np.sort(batches)[..., [BATCHES // 2 - 1]]
