"""Any variable of a cube, cell by cell, with its error and whether to trust it."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.averaging.variables import FAILED, RULE

from .estimates import estimates, standard_error

# A cell is unreliable because of its wildest fits. These means do not feel them: the first three
# are bounded by the data, the next by the grid, and the last are shares.
_BOUNDED = "ein", "eaug", "d_eff", f"{RULE}lam", FAILED, RULE + FAILED


class Measured(NamedTuple):
    values: xr.DataArray
    se: xr.DataArray  # 0 if the cube has none
    reliable: xr.DataArray


def measured(ds: xr.Dataset, variable: str) -> Measured:
    """A variable of the cells, or of the rules' choices. It is as reliable as their Eout is."""
    values = ds[variable].compute()
    prefix = RULE if variable.startswith(RULE) else ""
    eout = estimates(ds, [str(dim) for dim in values.dims], prefix)
    if variable == f"{prefix}eout":
        se = values.copy(data=standard_error(eout.deviations))
    elif variable == prefix + FAILED:
        trials = ds.trials.min([dim for dim in ds.trials.dims if dim not in values.dims])
        se = ((values * (1 - values) / trials) ** 0.5).compute()
    else:
        se = ds.get(f"{variable}_se", xr.zeros_like(values)).compute()
    reliable = np.isfinite(values.values) & (eout.reliable | (variable in _BOUNDED))
    return Measured(values, se, values.copy(data=reliable))
