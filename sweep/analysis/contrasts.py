"""Differences in expected Eout. Both sides saw the same trials, so batches are paired."""

from typing import Any

import numpy as np
import xarray as xr

from sweep.errors import InputError
from sweep.schema import Role

from .estimates import T_95, estimates, named, piecewise, standard_error
from .selection import axis_with, locate, require, require_free
from .tuning import RuleChoice, Tuning

UNDECIDED = "undecided"


def compare(ds: xr.Dataset, a: str, b: str, rule: RuleChoice = None) -> xr.Dataset:
    """Eout of regularizer `a` minus that of `b`, each at its own optimal λ or as a rule tunes it.

    `winner` is "undecided" where the 95% interval holds zero, or either optimum is unreliable or
    at the grid's edge. At one λ, the two cells are compared as they stand.
    """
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
    require_free(ds, long_names)

    def query(piece: xr.Dataset, dims: list[str]) -> dict[str, Any]:
        dims = tuning.with_added(dims)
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

    found = piecewise(tuning.ds, ["regularizer", *tuning.searched], query, tuning.added)
    return tuning.labelled(named(found, **long_names))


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
    require_free(ds, long_names)

    def query(piece: xr.Dataset, dims: list[str]) -> dict[str, Any]:
        first, second = (estimates(piece.isel({axis: place}), dims) for place in places)
        with np.errstate(invalid="ignore"):
            return {
                "difference": first.eout - second.eout,
                "difference_se": standard_error(first.deviations - second.deviations),
                "reliable": first.reliable & second.reliable,
            }

    return named(piecewise(ds, [axis], query), **long_names)
