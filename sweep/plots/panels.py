"""A figure's panels: one for each label of an axis, or those that a problem has for itself."""

import math
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from sweep.analysis.paths import paths
from sweep.errors import InputError
from sweep.problems import Panel

from . import style
from .choices import one_of

_MOST_PANELS = 12
_MOST_IN_A_ROW = 3

APART = object()
"""In place of a user's Axes, asks for a figure for each panel, which pyplot does not keep."""


class Part(NamedTuple):
    """What one panel shows."""

    title: str
    ds: xr.Dataset
    along: str | None  # the axis of its lines, or its vertical axis


def by_label(ds: xr.Dataset, col: str | None, along: str | None, allowed: list[str]) -> list[Part]:
    if col is None:
        return [Part("", ds, along)]
    if ds.sizes[one_of("panel axis", col, allowed)] > _MOST_PANELS:
        raise InputError(
            f"{col} has {ds.sizes[col]} values, and a figure at most {_MOST_PANELS} panels; "
            "select some"
        )
    return [
        Part(style.label(ds[col], label), ds.sel({col: [label]}), along) for label in ds[col].values
    ]


def by_path(part: Part, across: list[str]) -> list[tuple[Part, str]]:
    """A panel for each of these horizontal axes, with the methods whose path it is.

    A method whose path is none of them is a level line in each.
    """
    own = paths(part.ds).values
    others = np.flatnonzero(~np.isin(own, across))
    drawn = [axis for axis in across if axis in own]
    if len(drawn) < 2:
        return [(part, (drawn or across)[0])]
    members = {axis: [*np.flatnonzero(own == axis), *others] for axis in drawn}
    return [(part._replace(ds=part.ds.isel(regularizer=members[axis])), axis) for axis in drawn]


def declared(ds: xr.Dataset, panel: Panel) -> Part:
    """One of a problem's own panels, at the labels nearest to those that it asks for."""
    held = {
        axis: [int(abs(ds[axis].values - label).argmin())]
        for axis, label in panel.held.items()
        if axis in ds.dims
    }
    return Part(panel.title, ds.isel(held), panel.along)


def has_room(ax: Any, count: int) -> bool:
    return ax is None or ax is APART or np.size(ax) == count


def figure_axes(ax: Any, count: int, size: tuple[float, float]) -> Any:
    """The user's Axes, or new ones that are each of this size. One comes bare."""
    if ax is APART:
        return [Figure(size, layout="constrained").subplots() for _ in range(count)]
    if ax is None:
        columns = 2 if count == 4 else min(count, _MOST_IN_A_ROW)
        rows = math.ceil(count / columns)
        inches = 1.0 + size[0] * columns, size[1] * rows
        every = np.ravel(plt.subplots(rows, columns, figsize=inches, layout="constrained")[1])
        for spare in every[count:]:
            spare.remove()
        return every[0] if count == 1 else every[:count]
    if np.size(ax) != count:
        raise InputError(f"this figure needs {count} axes, not {np.size(ax)}")
    return ax
