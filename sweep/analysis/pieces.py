"""Answering a query a piece of the cube at a time, so that memory stays flat."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from sweep.arrays import blocks
from sweep.errors import InputError

from .selection import axes, is_axis, require_free, shape_of

_CELLS_AT_ONCE = 2**18
_ROWS_AT_ONCE = 2**14

Query = Callable[[xr.Dataset], dict[str, Any]]
"""It takes a piece, and gives arrays by name. Their axes start with the answer's dimensions."""


def answer(ds: xr.Dataset, dims: list[str], query: Query, long_names: dict[str, str]) -> xr.Dataset:
    """The whole answer to a query, along `dims`. It has the variables of `long_names`."""
    require_free(ds, long_names)
    if not ds.eout_batch.size:
        raise InputError("the selection is empty")
    found = joined(ds, dims, query)
    variables = {name: (dims, found[name], {"long_name": t}) for name, t in long_names.items()}
    return xr.Dataset(variables, coords_along(ds, dims))


def joined(ds: xr.Dataset, dims: list[str], query: Query) -> dict[str, Any]:
    """Cut a selection along `dims`, and join the arrays that a query gives for the pieces."""
    shape = shape_of(ds, dims)
    results: dict[str, Any] = {}
    for block in blocks(shape, _most_rows(ds, dims)):
        for name, values in query(ds.isel(dict(zip(dims, block, strict=True)))).items():
            if name not in results:
                results[name] = np.empty(shape + values.shape[len(dims) :], values.dtype)
            results[name][(*block, ...)] = values
    return results


def pieces(ds: xr.Dataset, whole: list[str]) -> Iterator[xr.Dataset]:
    """A selection in row-major order, in parts that are quick to answer. Some axes stay `whole`."""
    dims = axes(ds, but=whole)
    for block in blocks(shape_of(ds, dims), min(_most_rows(ds, dims), _ROWS_AT_ONCE)):
        yield ds.isel(dict(zip(dims, block, strict=True)))


def _most_rows(ds: xr.Dataset, dims: list[str]) -> int:
    return _CELLS_AT_ONCE // math.prod(shape_of(ds, axes(ds, but=dims)))


def coords_along(ds: xr.Dataset, dims: list[str]) -> dict[Any, xr.Variable]:
    """The coordinates of an answer that runs along `dims`: the axes, and the user's own."""
    described = (name for name in ds.coords if "long_name" in ds[name].attrs)
    coords = ds.drop_vars([name for name in described if not is_axis(ds, name)]).coords
    return {name: each.variable for name, each in coords.items() if set(each.dims) <= set(dims)}
