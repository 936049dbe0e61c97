"""Medians over trials, in the form of a metric, so that every query on means serves them too.

A median's error comes from half-samples. The 16 batches are halved in 15 balanced ways, and each
half's median is off the whole's by about one standard error. For a mean, those 15 numbers would be
a rotation of the batches' deviations. Rotated back, they pair from cell to cell as batches do.
"""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import hadamard

from sweep.arrays import Floats
from sweep.averaging.variables import FAILED
from sweep.errors import InputError
from sweep.metrics import Measure, Metric
from sweep.trials import BATCHES

from .estimates import standard_error
from .trials import sample

MOST_TRIALS = 2**14
"""A median takes the cube's own count of trials, unless that is over this."""

_HALVES = hadamard(BATCHES)[1:]  # (halving, batch): 1 where a batch is in the half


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
    batches = xr.apply_ufunc(
        _as_batches,
        drawn[prefix + name],
        input_core_dims=[["trial"]],
        output_core_dims=[["batch"]],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {"batch": BATCHES}},
    )
    found = xr.Dataset({"batches": batches, FAILED: drawn[f"{prefix}eout"].isnull().mean("trial")})
    found = found.compute()

    measure = Measure("median", np.asarray)
    median = replace(
        metric or Metric(name, name, (), itemgetter(name)),
        name="median",
        measures=(measure,),
        finish=itemgetter(measure.name),
        is_bounded=True,
    )
    deviations = found.batches - found.batches.mean("batch", skipna=False)
    error = xr.apply_ufunc(standard_error, deviations, input_core_dims=[["batch"]])
    variables = {
        f"{measure.tally(prefix)}_batch": found.batches.variable,
        f"{prefix}median_se": error.variable,
        prefix + FAILED: found[FAILED].variable,
        "trials": xr.full_like(ds.trials.variable, trials),
    }
    return ds.assign(variables), median


def _as_batches(values: Floats) -> Floats:
    """From (..., trial), 16 numbers whose mean is the median, and whose spread gives its error."""
    batch = np.arange(values.shape[-1]) % BATCHES
    whole = _median(values)
    halves = np.stack([_median(values[..., half[batch] > 0]) for half in _HALVES], axis=-1)
    return whole[..., None] + (halves - whole[..., None]) @ _HALVES


def _median(values: Floats) -> Floats:
    """Of the trials that have a value. It is NaN, with no warning, if none has."""
    is_empty = np.asarray(np.isnan(values).all(axis=-1))
    return np.where(
        is_empty, np.nan, np.nanmedian(np.where(is_empty[..., None], 0, values), axis=-1)
    )
