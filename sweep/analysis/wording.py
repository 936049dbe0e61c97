"""Results in words and rounded figures, for the terminal and the page alike."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from sweep.arrays import Floats

from .selection import show

PLUS_MINUS = "± is one standard error."
"""Said wherever a ± is shown."""


def with_error(value: float, error: float) -> str:
    """A value to the digit that its standard error reaches."""
    if not error > 1e-9 * abs(value) or not math.isfinite(error):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -3 <= decimals <= 8:
        return f"{value:.4g} ± {error:.1g}"
    return " ± ".join(f"{round(x, decimals):.{max(decimals, 0)}f}" for x in (value, error))


def optima_frame(optima: xr.Dataset) -> pd.DataFrame:
    """A query's answer with a row for each cell, and a column for each axis and variable."""
    if not optima.dims:
        return pd.DataFrame({name: [values.item()] for name, values in optima.items()})
    widest = max(optima.values(), key=lambda variable: variable.ndim)
    return optima.to_dataframe(list(widest.dims)).reset_index()


def optima_headings(lam: Floats) -> tuple[str, ...]:
    """The headings of `describe_optimum`, for a cube with these λ."""
    return ("optimal λ", "95% interval", "Eout", "") if len(lam) > 1 else ("Eout", "")


def optima_note(lam: Floats) -> str:
    """What to say under a table of optima."""
    if len(lam) > 1:
        return PLUS_MINUS
    return f"With only one λ there is no optimum: Eout is at λ = {show(lam[0])}. {PLUS_MINUS}"


def describe_optimum(row: Mapping[str, Any], lam: Floats) -> tuple[str, ...]:
    """One row of `optimal_lambda()`, as cells under `optima_headings`."""
    place = f"{row['lam_opt']:.4g}", f"{row['lam_low']:.4g} to {row['lam_high']:.4g}"
    if math.isnan(row["eout"]):
        place = "-", "-"
    return (*(place if len(lam) > 1 else ()), *describe_eout(row))


def describe_eout(row: Mapping[str, Any]) -> tuple[str, str]:
    """An optimum's Eout with its error, and the reasons to doubt it."""
    if math.isnan(row["eout"]):
        return "-", "no finite mean, or no trials yet"
    flags = {"unreliable": not row["reliable"], "at the grid's edge": row["at_edge"]}
    doubts = ", ".join(flag for flag, raised in flags.items() if raised)
    return with_error(row["eout"], row["eout_se"]), doubts
