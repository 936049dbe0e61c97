"""The tuning axes that each method takes. The last of them is its *path*, which is λ if it has one.

A method is the same all along a tuning axis that it lacks, as ridge is at every gamma. Those cells
are *copies* of one setting. Its optimum is sought along its path.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from sweep.errors import InputError, listing
from sweep.regularizers import parameter_axes

from .failures import ranked
from .records import declared
from .selection import axes


def tuning_axes(ds: xr.Dataset) -> list[str]:
    """Those of a selection, in the cube's order, with any that it has made scalar."""
    known = spec.tuning if (spec := declared(ds)) else [*parameter_axes(), "lam"]
    return [axis for axis in known if axis in ds.coords or axis in ds.dims]


def parameters(ds: xr.Dataset) -> list[str]:
    """The selection's tuning dimensions but λ, such as gamma. Nothing lies between their labels."""
    known = tuning_axes(ds)
    return [axis for axis in axes(ds) if axis in known and axis != "lam"]


def _own_axes(ds: xr.Dataset) -> list[list[str]]:
    """For each method. One that the spec does not name is taken to have them all."""
    spec, every = declared(ds), tuning_axes(ds)
    own = {name: m.swept(spec.tuning) for name, m in spec.regularizers.items()} if spec else {}
    return [own.get(name, every) for name in ds.regularizer.values.flat]


def _by_method(ds: xr.Dataset, values: list[bool] | list[str], dtype: type) -> xr.DataArray:
    methods = ds.regularizer
    return xr.DataArray(np.array(values, dtype).reshape(methods.shape), dims=methods.dims)


def lacks(ds: xr.Dataset, axis: str) -> xr.DataArray:
    """For each method of a selection, whether this tuning axis leaves it as it is."""
    if declared(ds) and "regularizer" in ds.coords:
        return _by_method(ds, [axis not in own for own in _own_axes(ds)], bool)
    # The selection does not say what its methods are, so their numbers must. They cannot for λ,
    # since a curve is also flat where every λ is too large.
    if axis == "lam" or axis not in ds.dims:
        return xr.DataArray(False)
    eout = ds.eout_batch.isel(batch=0)
    differs = eout.max(axis) > eout.min(axis) * (1 + 1e-9)
    differs = differs.any([dim for dim in differs.dims if dim != "regularizer"])
    return xr.DataArray(~differs.variable.compute() & (ds.sizes[axis] > 1))


def ignores_lam(ds: xr.Dataset) -> xr.DataArray:
    """For each method, whether it is a variant whose weights are all 0, which no λ changes."""
    if not (spec := declared(ds)) or "regularizer" not in ds.coords:
        return xr.DataArray(False)
    weights = (spec.variants.get(name, {}).get("weights") for name in ds.regularizer.values.flat)
    return _by_method(ds, [each is not None and not any(each) for each in weights], bool)


def idle_axes(ds: xr.Dataset) -> list[str]:
    """The tuning axes that all of a selection's methods lack."""
    return [axis for axis in tuning_axes(ds) if lacks(ds, axis).all()]


def without_copies(rows: pd.DataFrame, ds: xr.Dataset, along: Collection[str]) -> pd.DataFrame:
    """Rows about a selection, with one for each set of copies `along` some axes.

    That one has no label for the parameters that its regularizer lacks.
    """
    for axis in parameters(ds):
        if axis in along and "regularizer" in rows:
            is_lacked = rows["regularizer"].isin(ds.regularizer.values[lacks(ds, axis).values])
            is_copy = is_lacked & rows[axis].notna() & (rows[axis] != ds[axis].values[0])
            rows = rows.assign(**{axis: rows[axis].mask(is_lacked)})[~is_copy]
    return rows


def paths(ds: xr.Dataset) -> xr.DataArray:
    """The name of each method's path, or "" if it has no tuning axis."""
    return _by_method(ds, [own[-1] if own else "" for own in _own_axes(ds)], object)


def path_axes(ds: xr.Dataset) -> list[str]:
    """The paths along which a selection leaves a choice, in the order of its methods."""
    return [axis for axis in dict.fromkeys(paths(ds).values.flat) if ds.sizes.get(axis, 1) > 1]


def parameter_paths(ds: xr.Dataset) -> list[str]:
    """Those of them that are not λ."""
    return [axis for axis in path_axes(ds) if axis != "lam"]


def is_best_on_path(ds: xr.Dataset, eout: xr.DataArray) -> xr.DataArray:
    """Whether each of some optima over λ is also the least along its own method's path."""
    found = xr.ones_like(eout, bool)
    for axis in parameter_paths(ds):
        places = xr.DataArray(np.arange(ds.sizes[axis]), dims=axis)
        found = found & ((places == ranked(ds, eout, axis).argmin(axis)) | (paths(ds) != axis))
    return found


def having_lam(ds: xr.Dataset, user: str) -> xr.Dataset:
    """The methods that have a λ, for a `user` that means nothing without one."""
    lacking = lacks(ds, "lam")
    if lacking.size and lacking.all():
        names = listing(ds.regularizer.values.ravel().tolist())
        own = " or ".join(parameter_paths(ds))
        hint = f"; `best` chooses along {own}" * bool(own)
        raise InputError(f"{user} needs a λ, and there is none in {names}{hint}")
    return ds.isel(regularizer=~lacking.values) if lacking.any() else ds
