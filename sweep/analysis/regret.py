"""What it costs to choose λ from the data, against the best fixed λ."""

from typing import Any

import numpy as np
import xarray as xr

from sweep.errors import InputError

from .curves import with_lam_axis
from .estimates import estimates, named, piecewise, standard_error
from .optimum import Optima, optima
from .selection import axes


def regret(ds: xr.Dataset) -> xr.Dataset:
    """Each rule's expected Eout, and its excess over that of the best fixed setting."""
    if "rule_eout_batch" not in ds:
        raise InputError("this needs a cube whose spec lists some `rules`")
    of_rules = [name for name in ds.data_vars if str(name).startswith("rule_")]
    has_rule_axis = "rule" in ds.dims
    by_rule = ds[of_rules] if has_rule_axis else ds[of_rules].expand_dims("rule")
    fixed = with_lam_axis(ds.drop_vars([*of_rules, "rule"], errors="ignore"))
    tuning = [axis for axis in axes(fixed) if axis not in by_rule.rule_eout_batch.dims]

    def query(piece: xr.Dataset, dims: list[str]) -> dict[str, Any]:
        best = _best_setting(piece, dims, [axis for axis in tuning if axis != "lam"])
        chosen = estimates(piece, [*dims, "rule"], prefix="rule_")
        with np.errstate(invalid="ignore"):
            noise = standard_error(chosen.deviations - best.deviations)
            return {
                "eout": chosen.eout,
                "eout_se": standard_error(chosen.deviations),
                "regret": chosen.eout - best.eout,
                "regret_se": np.hypot(noise, best.grid_error),
                "reliable": chosen.reliable & best.reliable,
                "at_edge": np.broadcast_to(best.at_edge, chosen.eout.shape),
            }

    both = fixed.assign(by_rule.variables)
    found = piecewise(both, tuning, query, added="rule")
    return named(
        found if has_rule_axis else found.squeeze("rule"),
        eout="expected Eout of the fit that the rule chooses",
        eout_se="standard error of that Eout",
        regret="its excess over Eout at the best fixed λ",
        regret_se="standard error of the regret",
        reliable="the rule's mean and the optimum are both reliable",
        at_edge="the best fixed λ may lie beyond the grid",
    )


def _best_setting(ds: xr.Dataset, dims: list[str], parameters: list[str]) -> Optima:
    """The least of the optima along the parameters, with a last axis of one for the rules."""
    shape = tuple(ds.sizes[dim] for dim in dims)
    found = optima(ds, [*dims, *parameters])
    tails = [field.shape[len(dims) + len(parameters) :] for field in found]
    flat = Optima._make(f.reshape(*shape, -1, *tail) for f, tail in zip(found, tails, strict=True))
    place = np.nan_to_num(flat.eout, nan=np.inf).argmin(axis=-1, keepdims=True)
    return Optima._make(
        np.take_along_axis(field, place.reshape(*place.shape, *[1] * len(tail)), axis=len(dims))
        for field, tail in zip(flat, tails, strict=True)
    )
