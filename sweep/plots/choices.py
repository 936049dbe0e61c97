"""Defaults that work on any cube: which axes to show, and where to hold the rest."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.paths import idle_axes, tuning_axes
from sweep.analysis.records import declared
from sweep.analysis.selection import axes, axis_with, is_axis, select, with_rising_lam
from sweep.analysis.tuning import with_rule_axis
from sweep.arrays import Floats
from sweep.averaging.variables import COEFFICIENT
from sweep.errors import InputError, unknown
from sweep.problems import Problem
from sweep.schema import Role


def problem_of(ds: xr.Dataset) -> Problem | None:
    """The cube's problem, for its advice on figures, unless the selection has lost the spec."""
    return spec.problem if (spec := declared(ds)) else None


def all_axes(ds: xr.Dataset) -> list[str]:
    """The axes in the cube's order, with those that a selection has made scalar."""
    order = spec.grid if (spec := declared(ds)) else {}
    return [
        str(name)
        for name in dict.fromkeys([*order, *axes(ds), *ds.coords])
        if is_axis(ds, name) and name != "rule" and not _is_of_weights(ds, name)
    ]


def _is_of_weights(ds: xr.Dataset, name: object) -> bool:
    """Whether this is the dimension of a metric of each coefficient, and no axis of a user's."""
    return name == COEFFICIENT and name not in (spec.grid if (spec := declared(ds)) else axes(ds))


def prepared(ds: xr.Dataset, choices: dict[str, Any]) -> xr.Dataset:
    """Apply the user's choices, and bring back axes that an earlier selection made scalar."""
    axes(ds)  # It refuses a selection that has lost its batches.
    needed = ["regularizer"]
    if spec := declared(ds):  # An axis of one label is known, even if a selection has dropped it.
        needed += list(spec.tuning)[-1:]
        for name, labels in spec.grid.items():
            if name not in ds.coords and len(labels) == 1:
                ds = ds.assign_coords({name: ((), labels[0], spec.axes[name].attributes())})
    for name in needed:
        if name not in ds.coords:
            raise InputError(f"a figure needs the {name}, which the selection has dropped")
    ds = select(with_rule_axis(ds), choices)
    if ds.sizes.get(COEFFICIENT) == 1 and _is_of_weights(ds, COEFFICIENT):
        ds = ds.squeeze(COEFFICIENT)  # The metrics of one coefficient are drawn like any other.
    order = all_axes(ds)
    of_rules = [name for name in ds.data_vars if str(name).startswith("rule_")]
    scalar = [axis for axis in order if axis not in ds.dims]
    # A rule chooses along the tuning axes, so its variables get only the others back.
    untuned = [axis for axis in scalar if axis not in tuning_axes(ds)]
    by_rule = {name: ds[name].expand_dims(untuned).variable for name in of_rules}
    ds = ds.drop_vars(of_rules).expand_dims(scalar).assign(by_rule)
    return without_idle(with_rising_lam(ds.transpose(*order, ...)))


def without_idle(ds: xr.Dataset) -> xr.Dataset:
    """Keep one label of each tuning axis along which all of a selection's cells are copies."""
    return ds.isel({axis: [0] for axis in idle_axes(ds) if axis in ds.dims})


def varying(ds: xr.Dataset, but: Collection[str] = ()) -> list[str]:
    return [axis for axis in axes(ds, but) if ds.sizes[axis] > 1]


def is_numeric(ds: xr.Dataset, axis: str) -> bool:
    return ds[axis].dtype.kind in "iuf"


def metrics(ds: xr.Dataset) -> list[str]:
    """The variables of the cube that are its metrics."""
    with_error = (name for name in ds if ds[name].attrs.get("ancillary_variables") == f"{name}_se")
    of_cells = (name for name in with_error if set(ds[name].dims) == set(axes(ds)))
    return [str(name) for name in of_cells if name != "eout"]


def longest(ds: xr.Dataset, count: int, among: Collection[str]) -> list[str]:
    """The axes most worth drawing along, in the cube's order. Numeric ones come first."""
    allowed = [axis for axis in axes(ds) if axis in among]
    rising = sorted(allowed, key=lambda a: (ds.sizes[a] > 1, is_numeric(ds, a), ds.sizes[a]))
    best_first = rising[::-1]
    return [axis for axis in allowed if axis in best_first[:count]]


def one_of(kind: str, name: str, options: Collection[str]) -> str:
    if name not in options:
        raise InputError(unknown(kind, name, options))
    return name


def usual(ds: xr.Dataset, axis: str) -> int:
    """The place to hold an axis at: the problem's choice, the largest model, or the middle."""
    if problem := problem_of(ds):
        advised = problem.usual_place(axis, {name: ds[name].values for name in all_axes(ds)})
        if advised is not None:
            return advised
    if axis == axis_with(ds, Role.COMPLEXITY):
        return ds.sizes[axis] - 1
    return ds.sizes[axis] // 2 if is_numeric(ds, axis) and axis != "lam" else 0


def held(ds: xr.Dataset, but: Collection[str]) -> xr.Dataset:
    """Hold every other axis at its usual value, as a scalar coordinate."""
    return ds.isel({axis: usual(ds, axis) for axis in axes(ds, but)})


def spread(size: int, most: int) -> list[int]:
    """At most `most` evenly spaced places, with both ends."""
    return np.unique(np.linspace(0, size - 1, min(size, most)).round().astype(int)).tolist()


def keeping(place: int, size: int, most: int) -> list[int]:
    """Evenly spaced places, with `place` instead of the one nearest to it."""
    places = np.array(spread(size, most))
    places[abs(places - place).argmin()] = place
    return places.tolist()


def between_lams(lam: Any, grid: Floats, values: Floats) -> Floats:
    """Values at any λ, linearly in log λ between those of the grid."""
    tiny = np.finfo(float).tiny
    with np.errstate(invalid="ignore"):
        return np.interp(np.log(lam + tiny), np.log(grid + tiny), values)


def place_of_zero(lam: Any) -> float:
    """Where λ = 0 goes on a log axis: a little to the left of the rest."""
    positive = np.asarray(lam)[np.asarray(lam) > 0]
    if not positive.size:
        return 1.0
    gap = (positive.max() / positive.min()) ** 0.13  # about an eighth of the axis
    return float(positive.min() / max(gap, 2.5))
