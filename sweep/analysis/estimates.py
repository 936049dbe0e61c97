"""Estimates of Eout with their errors, read in pieces so that memory stays flat."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats
from sweep.cube import summarize
from sweep.errors import InputError
from sweep.spec import BATCHES

from .selection import axes

T_95 = 2.131449545559776
"""The 97.5% point of Student's t with 15 degrees of freedom."""

_CELLS_AT_ONCE = 2**18


class Estimates(NamedTuple):
    eout: Floats
    deviations: Floats  # with a last axis over the batches; see `standard_error`
    reliable: Bools


def standard_error(deviations: Floats) -> Floats:
    """The error of an estimate, or of any linear combination, from its batches' deviations."""
    return np.sqrt(np.einsum("...b,...b->...", deviations, deviations) / (BATCHES * (BATCHES - 1)))


def estimates(ds: xr.Dataset, dims: list[str]) -> Estimates:
    """Load a selection, with its dimensions in the order of `dims`.

    On a user's table the deviations are widened to the corrected resampled variance, and those
    of a test table's own resamples are added, since more splits remove neither error.
    """
    if ds.sizes.get("batch") != BATCHES:
        raise InputError(f"this needs all {BATCHES} batches")
    batches = ds.eout_batch.transpose(*dims, "batch").values
    summary = summarize(batches)
    with np.errstate(invalid="ignore"):
        deviations = batches - summary["eout"][..., None]
        if "holdout" in ds.coords:
            widening = np.sqrt(1 + ds.trials * ds.holdout).broadcast_like(ds.eout_batch)
            deviations *= widening.transpose(*dims, "batch").values
        if "eout_bootstrap_batch" in ds:
            resampled = ds.eout_bootstrap_batch.transpose(*dims, "batch").values
            deviations += np.sqrt(BATCHES) * (resampled - batches)
    return Estimates(summary["eout"], deviations, summary["reliable"])


def piecewise(
    ds: xr.Dataset, consumed: list[str], query: Callable[[xr.Dataset, list[str]], dict[str, Any]]
) -> xr.Dataset:
    """Answer `query(piece, dims)` over the `dims` that it does not consume, a piece at a time."""
    dims = [dim for dim in axes(ds) if dim not in consumed]
    if not ds.eout_batch.size:
        raise InputError("the selection is empty")
    results: dict[str, Any] = {}
    for region in _regions(ds, dims):
        for name, values in query(ds.isel(dict(zip(dims, region, strict=True))), dims).items():
            if name not in results:
                results[name] = np.empty([ds.sizes[dim] for dim in dims], values.dtype)
            results[name][(*region, ...)] = values
    coords = {
        name: c.variable
        for name, c in ds.coords.items()
        if set(c.dims) <= set(dims) and name != "holdout"
    }
    return xr.Dataset({name: (dims, values) for name, values in results.items()}, coords)


def _regions(ds: xr.Dataset, dims: list[str]) -> Iterator[tuple[slice, ...]]:
    cells, parts = ds.eout_batch.size // BATCHES, []
    for dim in dims:
        cells //= ds.sizes[dim]
        step = max(_CELLS_AT_ONCE // cells, 1) if cells else ds.sizes[dim]
        parts.append([slice(start, start + step) for start in range(0, ds.sizes[dim], step)])
    return product(*parts)


def named(ds: xr.Dataset, **long_names: str) -> xr.Dataset:
    """Keep these variables, in this order, with these long names."""
    return ds[list(long_names)].assign(
        {n: ds[n].assign_attrs(long_name=t) for n, t in long_names.items()}
    )
