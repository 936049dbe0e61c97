"""Estimates of Eout with their errors, read in pieces so that memory stays flat."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats, blocks
from sweep.errors import InputError
from sweep.trials import BATCHES
from sweep.trials import T_95 as T_95

from .selection import axes, is_axis, require_variables

_CELLS_AT_ONCE = 2**18
_ROWS_AT_ONCE = 2**14
_ROUNDING = 1e-9

Block = tuple[slice, ...]


class Estimates(NamedTuple):
    eout: Floats
    deviations: Floats  # with a last axis over the batches and components; see `standard_error`
    reliable: Bools


def standard_error(deviations: Floats) -> Floats:
    """The error of an estimate, or of any linear combination, from its batches' deviations."""
    return np.sqrt(np.einsum("...b,...b->...", deviations, deviations) / (BATCHES * (BATCHES - 1)))


def estimates(ds: xr.Dataset, dims: list[str], prefix: str = "") -> Estimates:
    """Load a selection, with its dimensions in the order of `dims`. Names start with `prefix`.

    Where all trials come from one finite sample, the components of that sample's own error follow
    the batches' deviations, since more trials do not remove it. The last deviation is the margin.
    """
    if ds.sizes.get("batch") != BATCHES:
        raise InputError(f"this needs all {BATCHES} batches")
    stored = ds[f"{prefix}eout_batch"]
    companions = stored.attrs.get("ancillary_variables", "").split()
    require_variables(ds, companions)
    batches = stored.transpose(*dims, "batch").values
    with np.errstate(invalid="ignore", over="ignore"):
        eout = np.einsum("...b->...", batches) / BATCHES
        deviations = batches - eout[..., None]
        if f"{prefix}reliable" in ds:  # `where` turns it into floats, with NaN for what it masks.
            flags = ds[f"{prefix}reliable"].broadcast_like(stored.isel(batch=0))
            reliable = flags.transpose(*dims).values == 1
        else:
            reliable = standard_error(deviations) <= np.maximum(0.05 * eout, 1e-12)
    components = [
        ds[name].transpose(*dims, "component").values * np.sqrt(BATCHES * (BATCHES - 1))
        for name in ds.data_vars
        if "component" in ds[name].dims and name in companions
    ]
    deviations = np.concatenate([deviations, *components], axis=-1) if components else deviations
    with np.errstate(invalid="ignore", over="ignore"):
        deviations = with_margin(deviations, eout * _relative_error(ds, dims, prefix))
    return Estimates(eout, deviations, reliable)


def broadcast(ds: xr.Dataset, values: xr.DataArray, dims: list[str]) -> Any:
    """Values as a plain array along `dims`, of which they may lack some."""
    return values.variable.set_dims({dim: ds.sizes[dim] for dim in dims}).values


def _relative_error(ds: xr.Dataset, dims: list[str], prefix: str) -> Floats | float:
    """The cube's own error bar as a share of its mean, or 0 if the selection has dropped it."""
    names = [f"{prefix}eout", f"{prefix}eout_se"]
    if not all(name in ds for name in names):
        return 0.0
    eout, error = (ds[name].transpose(*dims).values for name in names)
    return np.divide(error, eout, out=np.zeros(eout.shape), where=np.isfinite(eout) & (eout > 0))


def with_margin(deviations: Floats, error: Floats) -> Floats:
    """Some deviations, and as one more, what the cube's error bar exceeds their error by.

    It stands for rare trials. Cells share their trials, so in a difference it partly cancels. A
    finite sample has no rare trial but on its own rows, so its error may cover the margin already.
    """
    plain_error = standard_error(deviations)
    is_wider = error > (1 + _ROUNDING) * plain_error
    variance = np.where(is_wider, error**2 - plain_error**2, 0.0)
    margin = np.sqrt(BATCHES * (BATCHES - 1) * variance)
    return np.concatenate([deviations, margin[..., None]], axis=-1)


def piecewise(
    ds: xr.Dataset,
    consumed: list[str],
    query: Callable[[xr.Dataset, list[str]], dict[str, Any]],
    added: str | None = None,
) -> xr.Dataset:
    """Answer `query(piece, dims)` over the `dims` that it does not consume, a piece at a time.

    Its answers may have one more dimension, which is `added` last.
    """
    dims = [dim for dim in axes(ds) if dim not in consumed]
    if not ds.eout_batch.size:
        raise InputError("the selection is empty")
    results = blockwise(ds, dims, lambda piece, _: query(piece, dims))
    result_dims = [*dims, added] if added else dims
    variables = {name: (result_dims, values) for name, values in results.items()}
    return xr.Dataset(variables, coords_along(ds, result_dims))


def blockwise(
    ds: xr.Dataset,
    dims: list[str],
    query: Callable[[xr.Dataset, Block], dict[str, Any]],
) -> dict[str, Any]:
    """Cut a selection along `dims`, and join the arrays of `query`, whose axes start with those."""
    shape = shape_of(ds, dims)
    results: dict[str, Any] = {}
    for block in blocks(shape, _most_rows(ds, dims)):
        for name, values in query(ds.isel(dict(zip(dims, block, strict=True))), block).items():
            if name not in results:
                results[name] = np.empty(shape + values.shape[len(dims) :], values.dtype)
            results[name][(*block, ...)] = values
    return results


def pieces(ds: xr.Dataset, whole: list[str]) -> Iterator[xr.Dataset]:
    """A selection in row-major order, in parts that are quick to answer. Some axes stay `whole`."""
    dims = [dim for dim in axes(ds) if dim not in whole]
    for block in blocks(shape_of(ds, dims), min(_most_rows(ds, dims), _ROWS_AT_ONCE)):
        yield ds.isel(dict(zip(dims, block, strict=True)))


def _most_rows(ds: xr.Dataset, dims: list[str]) -> int:
    return _CELLS_AT_ONCE // math.prod(ds.sizes[dim] for dim in axes(ds) if dim not in dims)


def shape_of(ds: xr.Dataset, dims: list[str]) -> tuple[int, ...]:
    return tuple(ds.sizes[dim] for dim in dims)


def coords_along(ds: xr.Dataset, dims: list[str]) -> dict[Any, xr.Variable]:
    """The coordinates of an answer that runs along `dims`: the axes, and the user's own."""
    described = (name for name in ds.coords if "long_name" in ds[name].attrs)
    coords = ds.drop_vars([name for name in described if not is_axis(ds, name)]).coords
    return {name: each.variable for name, each in coords.items() if set(each.dims) <= set(dims)}


def named(ds: xr.Dataset, **long_names: str) -> xr.Dataset:
    """Keep these variables, in this order, with these long names."""
    return ds[list(long_names)].assign(
        {n: ds[n].assign_attrs(long_name=t) for n, t in long_names.items()}
    )
