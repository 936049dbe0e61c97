"""Picking cells by label, with errors that list what is there."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.errors import InputError, listing, unknown
from sweep.schema import Role

NAMES_ITS_RULES = "names_its_rules"
"""An attribute of a selection that named its rules, and so chose them even if it kept them all."""


def axes(ds: xr.Dataset, but: Collection[str | None] = ()) -> list[str]:
    """The cube's dimensions that this selection keeps, `but` for some."""
    if "eout_batch" not in ds:
        raise InputError("this needs a cube's eout_batch variable, which the selection has dropped")
    return [
        str(dim) for dim in ds.variables["eout_batch"].dims if dim != "batch" and dim not in but
    ]


def is_axis(ds: xr.Dataset, name: object) -> bool:
    """Whether a coordinate is an axis of the grid, which a selection may have made scalar."""
    if name not in ds.coords:
        return False
    if name == "rule":
        return True
    return "title" in ds[name].attrs or (name in ds.dims and name not in ("batch", "component"))


def shape_of(ds: xr.Dataset, dims: list[str]) -> tuple[int, ...]:
    return tuple(ds.sizes[dim] for dim in dims)


def broadcast(ds: xr.Dataset, values: xr.DataArray, dims: list[str]) -> Any:
    """Values as a plain array along `dims`, of which they may lack some."""
    return values.variable.set_dims({dim: ds.sizes[dim] for dim in dims}).values


def axis_with(ds: xr.Dataset, role: Role) -> str | None:
    """The axis that its problem has declared to have this role, if there is one."""
    return next((str(name) for name in ds.coords if ds[name].attrs.get("role") == role), None)


def require(ds: xr.Dataset, axis: str) -> None:
    if axis not in axes(ds):
        kept = listing(axes(ds)) or "one cell"
        raise InputError(f"this needs the {axis} axis, but the selection has only {kept}")


def require_variables(ds: xr.Dataset, names: Iterable[str]) -> None:
    if dropped := [name for name in names if name not in ds]:
        raise InputError(f"this needs the cube's {dropped[0]}, which the selection has dropped")


def require_free(ds: xr.Dataset, names: Iterable[str]) -> None:
    """Refuse an axis that has the name of a result. A run makes none, but a stored cube may."""
    for name in names:
        if name in ds.coords:
            raise InputError(
                f"the axis {name!r} has the name of a result; change it with Dataset.rename"
            )


def with_lam_axis(ds: xr.Dataset) -> xr.Dataset:
    """Treat a selection at one λ, or with none, as a cube of one λ whose label is NaN."""
    if "lam" in axes(ds):
        return ds
    return ds.drop_vars("lam", errors="ignore").expand_dims(lam=[np.nan])


def with_rising_lam(ds: xr.Dataset) -> xr.Dataset:
    is_unsorted = "lam" in ds.indexes and not ds.indexes["lam"].is_monotonic_increasing
    return ds.sortby("lam") if is_unsorted else ds


def show(label: Any) -> str:
    """A label as a person would type it, or a dash where there is none."""
    if pd.isna(label):
        return "-"
    return label if isinstance(label, str) else f"{label:.12g}"


def locate(ds: xr.Dataset, axis: str, label: Any) -> int:
    """Where a label is on an axis. It may be text, in any letter case."""
    labels = np.atleast_1d(ds[axis].values).tolist()
    if not labels:
        raise InputError("the selection is empty")
    if isinstance(labels[0], str):
        matches = [x == label for x in labels]
        if not any(matches):
            matches = [x.lower() == str(label).strip().lower() for x in labels]
    else:
        try:
            matches = np.isclose(labels, float(label), rtol=1e-9, atol=0).tolist()
        except (TypeError, ValueError):
            matches = []
    if not any(matches):
        raise InputError(f"{axis} has no value {label}; it has {listing([*map(show, labels)], 16)}")
    return matches.index(True)


def select(ds: xr.Dataset, choices: Mapping[str, Any]) -> xr.Dataset:
    """Keep the given label, or list of labels, on each named axis. The axes stay."""
    places = {}
    for axis, labels in choices.items():
        if not is_axis(ds, axis):
            raise InputError(unknown("axis", axis, [a for a in ds.coords if is_axis(ds, a)]))
        found = sorted({locate(ds, axis, label) for label in np.ravel(np.array(labels, object))})
        if axis in ds.dims:
            places[axis] = found
    kept = ds.isel(places)
    return kept.assign_attrs({NAMES_ITS_RULES: 1}) if "rule" in choices else kept
