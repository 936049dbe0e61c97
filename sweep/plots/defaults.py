"""The figure that answers a cube's own question."""

from typing import Any

import xarray as xr

from sweep.analysis.paths import path_axes, tuning_axes
from sweep.analysis.selection import axis_with
from sweep.schema import Role

from .choices import metrics, varying

_A_LEARNING_CURVE = 8  # values of N
_MOST_METRICS = 3


def usual_kind(ds: xr.Dataset) -> str:
    return "surface" if not path_axes(ds) and len(varying(ds)) > 1 else "curves"


def usual_options(ds: xr.Dataset) -> dict[str, Any]:
    """The options of `curves` for a user who has asked for nothing."""
    settings = varying(ds, but=tuning_axes(ds))
    if "rule" in ds.dims:
        of_rules = [f"rule_{name}" for name in metrics(ds) if f"rule_{name}" in ds]
        if ds.sizes["rule"] > 1 or not settings:
            return {"variable": "regret", "x": "rule"}
        return {"variable": of_rules[:_MOST_METRICS] or "rule_eout"}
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
