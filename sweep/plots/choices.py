"""Defaults that work on any cube: which axes to show, and where to hold the rest."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.selection import axes, select, with_rising_lam
from sweep.errors import InputError, unknown
from sweep.problems import Picture

CUBE_AXES = ("regularizer", "degree", "n", "qf", "sigma2", "lam")


def prepared(ds: xr.Dataset, choices: dict[str, Any]) -> xr.Dataset:
    """Apply the user's choices, and bring back axes that an earlier selection made scalar."""
    axes(ds)
    ds = select(ds, choices)
    if scalars := [axis for axis in CUBE_AXES if axis in ds.coords and axis not in ds.dims]:
        ds = ds.expand_dims(scalars).transpose(*CUBE_AXES, ..., missing_dims="ignore")
    return with_rising_lam(ds)


def varying(ds: xr.Dataset, but: Collection[str] = ()) -> list[str]:
    return [axis for axis in axes(ds) if ds.sizes[axis] > 1 and axis not in but]


def longest(ds: xr.Dataset, count: int, but: Collection[str] = ()) -> list[str]:
    """The axes most worth drawing along, in the cube's order. Numeric ones come first."""
    allowed = [axis for axis in axes(ds) if axis not in but]
    ranked = sorted(allowed, key=lambda a: (ds.sizes[a] > 1, a != "regularizer", ds.sizes[a]))
    return [axis for axis in allowed if axis in ranked[len(ranked) - count :]]


def one_of(kind: str, name: str, options: Collection[str]) -> str:
    if name not in options:
        raise InputError(unknown(kind, name, options))
    return name


def usual(ds: xr.Dataset, axis: str) -> int:
    """The place to hold an axis at: the largest model, a target that it can fit, some noise."""
    if axis == "qf":
        return int(abs(ds.qf.values - ds.degree.values[-1]).argmin())
    return {"regularizer": 0, "lam": 0, "degree": ds.sizes[axis] - 1}.get(axis, ds.sizes[axis] // 2)


def held(ds: xr.Dataset, but: Collection[str]) -> xr.Dataset:
    """Hold every other axis at its usual value, as a scalar coordinate."""
    return ds.isel({axis: usual(ds, axis) for axis in axes(ds) if axis not in but})


def spread(size: int, most: int) -> list[int]:
    """At most `most` evenly spaced places, with both ends."""
    return np.unique(np.linspace(0, size - 1, min(size, most)).round().astype(int)).tolist()


def zero_stand_in(lam: Any) -> float:
    """Where λ = 0 goes on a log axis: a little to the left of the rest."""
    positive = np.asarray(lam)[np.asarray(lam) > 0]
    if not positive.size:
        return 1.0
    return float(positive.min() / max((positive.max() / positive.min()) ** 0.13, 2.5))


def frame(picture: Picture) -> tuple[float, float]:
    """The y range of a trial: its data and target, however wild the fit."""
    x, y = picture.target
    heights = np.r_[
        picture.points[1], picture.held_out[1], y[abs(x) < 0.95] if picture.is_curve else y
    ]
    margin = 0.3 * np.ptp(heights) or 0.5 * abs(heights[0]) or 1.0
    return float(heights.min() - 0.7 * margin), float(heights.max() + margin)
