"""The page's map of the optimal λ."""

import math
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis import optimal_lambda
from sweep.analysis.paths import parameters, path_axes
from sweep.analysis.selection import axes, show
from sweep.analysis.wording import AT_EDGE, NO_MEAN, UNRELIABLE

from ..choices import is_numeric, longest, spread
from ..style import capitalized
from .pictures import rounded
from .scenes import MODEL

_MOST_ALONG_A_SIDE = 24
_MOST_CELLS = 20_000


def described(ds: xr.Dataset, axis: str) -> dict[str, Any]:
    """An axis as the page's script needs it."""
    declared = ds[axis].attrs
    return {
        "axis": axis,
        "title": capitalized(f"{declared.get('title', axis)} {declared.get('symbol', '')}".strip()),
        "symbol": declared.get("symbol", axis),
        "labels": [show(label)[:80] for label in ds[axis].values.tolist()],
    }


def surface(
    cube: xr.Dataset, ds: xr.Dataset, pickers: list[str], size_axis: str, size: int
) -> dict[str, Any] | None:
    """The optimal λ over the two longest axes, for each choice on the others, if there is a map."""
    if "lam" not in path_axes(ds):
        return None
    cube = cube.isel({axis: 0 for axis in parameters(cube) if axis not in pickers})
    too_few = len(axes(cube)) < 4
    x, y = longest(cube, 2, but=["lam"] if too_few else ["lam", MODEL])
    x, y = sorted([x, y], key=lambda axis: not is_numeric(cube, axis))
    others = [axis for axis in pickers if axis not in (x, y)]
    layers = math.prod(ds.sizes[axis] for axis in others)
    side = min(_MOST_ALONG_A_SIDE, math.isqrt(_MOST_CELLS // layers))
    part = cube.sel({axis: ds[axis] for axis in others}).isel(
        {size_axis: size} | {axis: spread(cube.sizes[axis], side) for axis in (x, y)}
    )
    if all(part.sizes[axis] == 1 for axis in (x, y) if axis != "regularizer"):
        return None
    best = optimal_lambda(part).transpose(*others, x, y)
    doubts = [best.eout.isnull(), best.lam_opt.isnull(), ~best.reliable, best.at_edge]
    flags = np.select(doubts, [3, 4, 2, 1], 0)
    return {
        "axes": [described(part, axis) for axis in (x, y)],
        "others": others,
        "held": [f"{size_axis} {show(part[size_axis].item())}"]
        if size_axis not in (x, y, MODEL)
        else [],
        "lam": rounded(best.lam_opt.values.ravel(), 4),
        "flags": flags.ravel().tolist(),
        "flagged": ["", AT_EDGE, UNRELIABLE, NO_MEAN, "the method has no λ"],
        "notes": [
            f"The surface shows {part.sizes[axis]} of the {cube.sizes[axis]:,} values of {axis}."
            for axis in (x, y)
            if part.sizes[axis] < cube.sizes[axis]
        ],
    }
