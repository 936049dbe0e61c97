"""The means of a cube's cells, with their errors and whether to trust them."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats
from sweep.averaging.variables import FAILED, RULE
from sweep.errors import InputError
from sweep.trials import BATCHES

from .selection import broadcast, require_variables

_ROUNDING = 1e-9

# A cell is unreliable because of its wildest fits. These means do not feel them: the first three
# are bounded by the data, the next by the grid, and the last are shares.
_BOUNDED = "ein", "eaug", "d_eff", f"{RULE}lam", FAILED, RULE + FAILED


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
    stored = ds[f"{prefix}eout_batch"].variable
    companions = stored.attrs.get("ancillary_variables", "").split()
    require_variables(ds, companions)
    batches = stored.transpose(*dims, "batch").values
    with np.errstate(invalid="ignore", over="ignore"):
        eout = np.einsum("...b->...", batches) / BATCHES
        deviations = batches - eout[..., None]
        if f"{prefix}reliable" in ds:  # `where` turns it into floats, with NaN for what it masks.
            reliable = broadcast(ds, ds[f"{prefix}reliable"], dims) == 1
        else:
            reliable = standard_error(deviations) <= np.maximum(0.05 * eout, 1e-12)
    components = [
        values.transpose(*dims, "component").values * np.sqrt(BATCHES * (BATCHES - 1))
        for name, values in ds.variables.items()
        if name in companions and "component" in values.dims
    ]
    deviations = np.concatenate([deviations, *components], axis=-1) if components else deviations
    with np.errstate(invalid="ignore", over="ignore"):
        deviations = with_margin(deviations, eout * _relative_error(ds, dims, prefix))
    return Estimates(eout, deviations, reliable)


def _relative_error(ds: xr.Dataset, dims: list[str], prefix: str) -> Floats | float:
    """The cube's own error bar as a share of its mean, or 0 if the selection has dropped it."""
    names = [f"{prefix}eout", f"{prefix}eout_se"]
    if not all(name in ds for name in names):
        return 0.0
    eout, error = (ds.variables[name].transpose(*dims).values for name in names)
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


def measured(ds: xr.Dataset, variable: str) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    """Any variable of the cells or of the rules' choices, its error, and whether it is reliable.

    The error is 0 if the cube has none. The variable is as reliable as their Eout is.
    """
    values = ds[variable].compute()
    prefix = RULE if variable.startswith(RULE) else ""
    eout = estimates(ds, [str(dim) for dim in values.dims], prefix)
    if variable == f"{prefix}eout":
        se = values.copy(data=standard_error(eout.deviations))
    elif variable == prefix + FAILED:
        se = ((values * (1 - values) / fewest_trials(ds, values.dims)) ** 0.5).compute()
    else:
        se = ds.get(f"{variable}_se", xr.zeros_like(values)).compute()
    reliable = np.isfinite(values.values) & (eout.reliable | (variable in _BOUNDED))
    return values, se, values.copy(data=reliable)


def fewest_trials(ds: xr.Dataset, dims: Collection[Hashable]) -> xr.DataArray:
    """The count of trials along `dims`, as the least along any other dimensions."""
    return ds.trials.min([dim for dim in ds.trials.dims if dim not in dims])
