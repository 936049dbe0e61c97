"""Which curves fell short of the precision that a run asked for, and why."""

import numpy as np
import xarray as xr

from sweep.trials import T_95

from .optimum import curve_optima
from .records import spec_of

HALF_WIDTH, REMEDY = "95% half-width", "it needs"  # No axis can have such a name.


def shortfall(ds: xr.Dataset, precision: float) -> xr.Dataset:
    """How well each curve's best Eout is known, with a remedy for those that fall short."""
    optima, at_cap = curve_optima(ds), ds.trials >= spec_of(ds).trials
    width = (T_95 * optima.eout_se / optima.eout).where(optima.eout > 0, 0)
    is_short = optima.eout.notnull() & ((width > precision) | (at_cap & ~optima.reliable))
    at_cap = at_cap.broadcast_like(width)
    remedy = np.select(
        [~is_short, optima.at_edge, at_cap], ["", "a wider lam", "more trials"], "a finer lam"
    )
    return xr.Dataset({HALF_WIDTH: width, REMEDY: (width.dims, remedy), "eout": optima.eout})
