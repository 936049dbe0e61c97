"""The part of a cube that a command line's `--sel` picks."""

import xarray as xr

from sweep import cube
from sweep.analysis.selection import is_axis, select
from sweep.discovery import look_up
from sweep.errors import InputError


def axis_named(ds: xr.Dataset, name: str) -> str:
    return look_up("axis", name, {axis: axis for axis in map(str, ds.coords) if is_axis(ds, axis)})


def choices_in(ds: xr.Dataset, pairs: list[str] | None) -> dict[str, list[str]]:
    choices: dict[str, list[str]] = {}
    for pair in pairs or ():
        axis, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--sel takes AXIS=VALUE, such as sigma2=0.25, not {pair!r}")
        choices.setdefault(axis_named(ds, axis), []).append(value)
    return choices


def opened(path: str, pairs: list[str] | None) -> xr.Dataset:
    ds = cube.open(path)
    return select(ds, choices_in(ds, pairs))
