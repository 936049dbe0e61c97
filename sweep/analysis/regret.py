"""What it costs to choose a setting from the data, against the best fixed one."""

from typing import Any

import numpy as np
import xarray as xr

from .contenders import leaders
from .estimates import named, piecewise, standard_error
from .optimum import Optima
from .paths import parameters
from .selection import require_free
from .tuning import Tuning

_LONG_NAMES = {
    "eout": "expected Eout of the fit that the rule chooses",
    "eout_se": "standard error of that Eout",
    "regret": "its excess over Eout at the best fixed setting",
    "regret_se": "standard error of the regret",
    "reliable": "the rule's mean and the optimum are both reliable",
    "at_edge": "the best fixed λ may lie beyond the grid",
}


def regret(ds: xr.Dataset) -> xr.Dataset:
    """Each rule's expected Eout, and its excess over that of the best fixed setting."""
    require_free(ds, _LONG_NAMES)
    tuning = Tuning.by_rules(ds)

    def query(piece: xr.Dataset, dims: list[str]) -> dict[str, Any]:
        chosen = tuning.outcomes(piece, [*dims, "rule"])
        fixed = leaders(piece, dims, parameters(piece))
        best = Optima._make(np.expand_dims(field, len(dims)) for field in fixed)  # for each rule
        noise = standard_error(chosen.deviations - best.deviations)
        return {
            "eout": chosen.eout,
            "eout_se": chosen.eout_se,
            "regret": chosen.eout - best.eout,
            "regret_se": np.hypot(noise, best.grid_error),
            "reliable": chosen.reliable & best.reliable,
            "at_edge": np.broadcast_to(best.at_edge, chosen.eout.shape),
        }

    found = piecewise(tuning.ds, tuning.searched, query, tuning.added)
    return tuning.labelled(named(found, **_LONG_NAMES))
