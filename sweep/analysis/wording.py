"""Results in words and rounded figures, for the terminal and the page alike."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

OPTIMA_HEADINGS = ("optimal λ", "95% interval", "Eout", "")


def with_error(value: float, error: float) -> str:
    """A value to the digit that its standard error reaches."""
    if not error > 1e-9 * abs(value) or not math.isfinite(error):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -3 <= decimals <= 8:
        return f"{value:.4g} ± {error:.1g}"
    return " ± ".join(f"{round(x, decimals):.{max(decimals, 0)}f}" for x in (value, error))


def optima_frame(optima: xr.Dataset) -> pd.DataFrame:
    """`optimal_lambda()` with a row for each curve, and a column for each axis and variable."""
    return optima.to_dataframe(list(optima.eout.dims)).reset_index()


def describe_optimum(row: Mapping[str, Any]) -> tuple[str, str, str, str]:
    """One row of `optimal_lambda()`, as cells under `OPTIMA_HEADINGS`."""
    if math.isnan(row["eout"]):
        return "-", "-", "-", "no finite mean, or no trials yet"
    flags = {"unreliable": not row["reliable"], "at the grid's edge": row["at_edge"]}
    return (
        f"{row['lam_opt']:.4g}",
        f"{row['lam_low']:.4g} to {row['lam_high']:.4g}",
        with_error(row["eout"], row["eout_se"]),
        ", ".join(flag for flag, raised in flags.items() if raised),
    )
