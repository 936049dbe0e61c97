"""Differences in expected Eout. Both sides saw the same trials, so batches are paired."""

from typing import Any

import numpy as np
import xarray as xr

from sweep.errors import InputError
from sweep.schema import Role
from sweep.trials import T_95

from .contenders import leaders
from .estimates import estimates, standard_error
from .optimum import Optima
from .paths import parameters
from .pieces import answer
from .selection import axes, axis_with, locate, require
from .tuning import RuleChoice, Tuning

UNDECIDED = "undecided"


def compare(ds: xr.Dataset, a: str, b: str, rule: RuleChoice = None) -> xr.Dataset:
    """Eout of regularizer `a` minus that of `b`. The accessor describes the answer."""
    require(ds, "regularizer")
    tuning = Tuning.of(ds, rule)
    places = [locate(ds, "regularizer", name) for name in (a, b)]
    names = np.array([*ds.regularizer.values[places], UNDECIDED], object)
    tuned = f"tuned by {tuning.name}" if tuning.rules else "at its optimal λ"
    long_names = {
        "difference": f"Eout of {names[0]} minus Eout of {names[1]}, each {tuned}",
        "difference_se": "standard error of the difference",
        "winner": "the regularizer of lower Eout",
        "reliable": "both sides are reliable",
        "at_edge": "either optimum may lie beyond the grid",
    }
    dims = [dim for dim in tuning.dims if dim != "regularizer"]

    def query(piece: xr.Dataset) -> dict[str, Any]:
        first, second = (tuning.outcomes(piece.isel(regularizer=place), dims) for place in places)
        difference = first.eout - second.eout
        noise = standard_error(first.deviations - second.deviations)
        se = np.sqrt(noise**2 + first.grid_error**2 + second.grid_error**2)
        clear = abs(difference) > T_95 * se + first.rounding + second.rounding
        decided = clear & first.conclusive & second.conclusive
        winner = np.asarray(names[np.where(decided, difference > 0, 2)], object)
        return {
            "difference": difference,
            "difference_se": se,
            "winner": winner,
            "reliable": first.reliable & second.reliable,
            "at_edge": first.at_edge | second.at_edge,
        }

    return tuning.labelled(answer(tuning.ds, dims, query, long_names))


def regret(ds: xr.Dataset) -> xr.Dataset:
    """Each rule's expected Eout, and its excess over that of the best fixed setting."""
    tuning = Tuning.by_rules(ds)
    *dims, _ = tuning.dims
    long_names = {
        "eout": "expected Eout of the fit that the rule chooses",
        "eout_se": "standard error of that Eout",
        "regret": "its excess over Eout at the best fixed setting",
        "regret_se": "standard error of the regret",
        "reliable": "the rule's mean and the optimum are both reliable",
        "at_edge": "the best fixed λ may lie beyond the grid",
    }

    def query(piece: xr.Dataset) -> dict[str, Any]:
        chosen = tuning.outcomes(piece, tuning.dims)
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

    return tuning.labelled(answer(tuning.ds, tuning.dims, query, long_names))


def overfit_measure(ds: xr.Dataset, high: int = 10, low: int = 2) -> xr.Dataset:
    """Eout of a large model minus that of a small one. Where it is positive, `high` overfits."""
    axis = axis_with(ds, Role.COMPLEXITY)
    if axis is None:
        raise InputError("this needs an axis for the size of the model, and the selection has none")
    require(ds, axis)
    places = [locate(ds, axis, size) for size in (high, low)]
    long_names = {
        "difference": f"Eout at {axis} {high} minus Eout at {axis} {low}",
        "difference_se": "standard error of the difference",
        "reliable": "both cells are reliable",
    }
    dims = axes(ds, but=[axis])

    def query(piece: xr.Dataset) -> dict[str, Any]:
        first, second = (estimates(piece.isel({axis: place}), dims) for place in places)
        with np.errstate(invalid="ignore"):
            return {
                "difference": first.eout - second.eout,
                "difference_se": standard_error(first.deviations - second.deviations),
                "reliable": first.reliable & second.reliable,
            }

    return answer(ds, dims, query, long_names)
