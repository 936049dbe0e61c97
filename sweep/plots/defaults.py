"""The figure that answers a cube's own question."""

from typing import Any

import xarray as xr

from sweep.analysis.paths import path_axes, tuning_axes
from sweep.analysis.selection import axes, axis_with
from sweep.schema import Role

from .choices import longest, metrics, varying
from .curves import curves
from .options import Options
from .surface import surface

_A_LEARNING_CURVE = 8  # values of N
_MOST_METRICS = 3


def usual_figure(ds: xr.Dataset, options: Options) -> Any:
    if usual_kind(ds) == "surface":
        return surface(ds, options)
    return curves(ds, options._replace(**usual_options(ds)))


def usual_kind(ds: xr.Dataset) -> str:
    return "surface" if not path_axes(ds) and len(varying(ds)) > 1 else "curves"


def usual_options(ds: xr.Dataset) -> dict[str, Any]:
    """The options of `curves` for a user who has asked for nothing."""
    settings = varying(ds, but=tuning_axes(ds))
    if "rule" in ds.dims:
        of_rules = [f"rule_{name}" for name in metrics(ds) if f"rule_{name}" in ds]
        variable = of_rules[:_MOST_METRICS] or "rule_eout"
        if "regularizer" in settings and len(settings) > 1:
            (x,) = longest(ds, 1, axes(ds, but=["regularizer", *tuning_axes(ds)]))
            return {"variable": variable, "x": x, "hue": "regularizer"}
        if ds.sizes["rule"] > 1 or not settings:
            return {"variable": "regret", "x": "rule"}
        return {"variable": variable}
    if {"bias2", "variance"} <= set(metrics(ds)):
        return {"variable": ["eout", "bias2", "variance"]}
    points = axis_with(ds, Role.POINTS)
    if (
        points
        and ds.sizes[points] >= _A_LEARNING_CURVE
        and set(settings) <= {points, "regularizer"}
    ):
        return {"x": points}
    return {}
