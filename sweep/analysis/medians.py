"""Medians over trials, in the form of a metric, so that every query on means serves them too.

A median's error comes from half-samples. The 16 batches are halved in 15 balanced ways, and each
half's median is off the whole's by about one standard error. For a mean, those 15 numbers would be
a rotation of the batches' deviations. Rotated back, they pair from cell to cell as batches do.

Such an error is noisy. So it is widened to reach the two trials whose ranks bound the median with
95% confidence, which holds for any distribution.
"""

from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import scipy
import xarray as xr

from sweep.arrays import Floats, Ints
from sweep.averaging.variables import FAILED
from sweep.errors import InputError
from sweep.metrics import Measure, Metric
from sweep.trials import BATCHES, T_95

from .estimates import standard_error
from .trials import sample

MOST_TRIALS = 2**14
"""A median takes the cube's own count of trials, unless that is over this."""


def with_medians(
    ds: xr.Dataset, metric: Metric | None, prefix: str, trials: int | None, **objects: Any
) -> tuple[xr.Dataset, Metric]:
    """A selection that has the medians of Eout or a metric, and the metric that stands for them."""
    if metric and not metric.of_one_fit:
        raise InputError(f"a single fit has no {metric.name}, so that has no median")
    trials = min(int(ds.trials.max()), MOST_TRIALS) if trials is None else trials
    if trials < BATCHES:
        raise InputError(f"a median needs at least {BATCHES} trials, not {trials}")
    name = metric.name if metric else "eout"
    objects = {
        "metric": [name] * bool(metric),
        "rule": ds.rule.values.tolist() if prefix else [],
    } | objects
    drawn = sample(ds, trials, **objects)
    batches, error = xr.apply_ufunc(
        as_batches,
        drawn[prefix + name],
        input_core_dims=[["trial"]],
        output_core_dims=[["batch"], []],
        dask="parallelized",
        output_dtypes=[float, float],
        dask_gufunc_kwargs={"output_sizes": {"batch": BATCHES}},
    )
    failed = drawn[f"{prefix}eout"].isnull().mean("trial")
    found = xr.Dataset({"batches": batches, "error": error, FAILED: failed}).compute()

    measure = Measure("median", np.asarray)
    median = replace(
        metric or Metric(name, name, (), itemgetter(name)),
        name="median",
        measures=(measure,),
        finish=itemgetter(measure.name),
        is_bounded=True,
    )
    variables = {
        f"{measure.tally(prefix)}_batch": found.batches.variable,
        f"{prefix}median_se": found.error.variable,
        prefix + FAILED: found[FAILED].variable,
        "trials": xr.full_like(ds.trials.variable, trials),
    }
    return ds.assign(variables), median


def as_batches(values: Floats) -> tuple[Floats, Floats]:
    """From (..., trial), 16 numbers that average to the median and spread as its error does.

    The second result is the whole error. A trial that is NaN is counted out.
    """
    batch = np.arange(values.shape[-1]) % BATCHES
    rising = _Sorted.of(values)
    median, (low, high) = rising.median(), rising.bounds()
    reach = np.maximum(median - low, high - median)[..., 0] / T_95
    halvings = scipy.linalg.hadamard(BATCHES)[1:]  # (halving, batch): 1 where it is in the half
    halves = [_Sorted.of(values.compress(half[batch] > 0, axis=-1)).median() for half in halvings]
    deviations = (np.concatenate(halves, axis=-1) - median) @ halvings

    # Among counts, every half may have one median though another is nearly as likely. So there a
    # batch deviates by how many of its trials lie over the median, less those under it.
    is_stepped = np.count_nonzero((values == low) | (values == high), axis=-1, keepdims=True) > 2
    lean = np.nan_to_num(np.sign(values - median)) @ np.eye(BATCHES)[batch]
    lean -= lean.mean(axis=-1, keepdims=True)
    lean *= (reach / np.maximum(standard_error(lean), np.finfo(float).eps))[..., None]
    deviations = np.where(is_stepped, lean, deviations)
    return median + deviations, np.maximum(standard_error(deviations), reach)


class _Sorted(NamedTuple):
    """Trials in rising order. What is taken of them is (..., 1), and NaN if none has a value."""

    values: Floats  # (..., trial), with NaN last
    present: Ints  # (..., 1): how many trials have a value

    @classmethod
    def of(cls, values: Floats) -> "_Sorted":
        missing = np.isnan(values).sum(axis=-1, keepdims=True, dtype=np.int32)
        return cls(np.sort(values), values.shape[-1] - missing)

    def median(self) -> Floats:
        return (self._at((self.present - 1) // 2) + self._at(self.present // 2)) / 2

    def bounds(self) -> tuple[Floats, Floats]:
        """The two trials whose ranks bound the median. Ranks are slow to find, so each is once."""
        counts, which = np.unique(self.present, return_inverse=True)
        on_each_side = np.nan_to_num(scipy.special.bdtrik(0.025, counts, 0.5)).astype(int)
        outside = on_each_side[which].reshape(self.present.shape)
        return self._at(outside), self._at(self.present - 1 - outside)

    def _at(self, places: Ints) -> Floats:
        return np.take_along_axis(self.values, places, axis=-1)
