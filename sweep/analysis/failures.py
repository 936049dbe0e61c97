"""Cells in which some trials have no fit.

Their means are those of the survivors, which are often the easy trials. So only the cells that
fail least compete to be the best.
"""

import json

import numpy as np
import xarray as xr

from sweep.arrays import Floats
from sweep.averaging.variables import FAILED


def failed(ds: xr.Dataset, prefix: str = "") -> xr.DataArray:
    """The share of each cell's trials that failed. A cube that keeps no record has had none."""
    share = ds[prefix + FAILED] if prefix + FAILED in ds else xr.DataArray(0.0)
    return share.copy(deep=False, data=np.nan_to_num(share.values))


def competing(eout: Floats, share: Floats, axis: int = -1) -> Floats:
    """Eout, with ∞ where all trials failed, or more than in another finite cell along an axis."""
    least = np.where(np.isfinite(eout), share, 1.0).min(axis, keepdims=True)
    return np.where((share > least) | (share == 1), np.inf, eout)


def ranked(ds: xr.Dataset, eout: xr.DataArray, dim: str) -> xr.DataArray:
    """An Eout of cells or of whole curves, with ∞ for what cannot be the best along `dim`."""
    of_cells = failed(ds).variable
    least = of_cells.min([each for each in of_cells.dims if each not in eout.dims])
    share = least.set_dims(dict(eout.sizes)).values
    return eout.copy(data=competing(eout.fillna(np.inf).values, share, eout.dims.index(dim)))


def reasons_given(ds: xr.Dataset, regularizer: str) -> list[str]:
    """What a regularizer, the problem or a built-in solver said as it failed."""
    failures = (line for line in json.loads(ds.attrs.get("notes", "[]")) if " failed: " in line)
    own, others = f"regularizer {regularizer!r} ", ("regularizer ", "metric ", "rule ")
    return [line for line in failures if line.startswith(own) or not line.startswith(others)]
