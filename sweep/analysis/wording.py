"""Results in words and rounded figures, for the terminal and the page alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from sweep.errors import listing

from .objective import Objective
from .paths import is_best_on_path, lacks, parameter_paths, paths, without_copies
from .selection import show
from .tuning import UNNAMED_RULE, Tuning

PLUS_MINUS = "± is one standard error."
"""Said wherever a ± is shown."""

ONE_TABLE = (
    "All trials split one table, and only the error of a mean Eout allows for that. "
    "This one covers the splits alone, so it is not reliable."
)

UNRELIABLE, AT_EDGE = "unreliable", "at the grid's edge"
INFINITE, UNFINISHED, NO_MEAN = "infinite", "unfinished", "no finite mean, or no trials yet"
NO_FIT = "no fit"
THE_BEST, CONTENDER = "the best", "may be the best"

MEANINGS = {
    UNRELIABLE: "it may be further off than its error bar says",
    INFINITE: "rare data sets give fits so wild that the mean has no bound",
    NO_FIT: "the fit failed in every trial",
    AT_EDGE: "the optimum may lie beyond the λ that were tried",
    CONTENDER: "these trials cannot tell it from the best, at 95% confidence",
    UNFINISHED: "the run has not reached this curve yet",
}
"""What each word of doubt means, for a reader who is new to it."""


def doubts(row: Mapping[Any, Any]) -> list[str]:
    """The reasons to doubt one row of any query's answer."""
    raised = {UNRELIABLE: not row["reliable"], AT_EDGE: row.get("at_edge")}
    return [doubt for doubt, applies in raised.items() if applies]


def tuning_note(tuning: Tuning) -> str:
    """Say which tuning an answer is for."""
    title = Objective.of(tuning.ds).title
    if tuning.rules:
        rule = f"the rule {tuning.name}" if len(tuning.rules) == 1 else "its rule"
        rule = UNNAMED_RULE if tuning.name == UNNAMED_RULE else rule
        return f"Each is tuned by {rule}, which chooses from the whole grid by a trial's own data."
    if tuning.has_optimum:
        goal = f" for {title}" * (title != "Eout")
        return f"Each is tuned by the oracle, which knows its optimal λ{goal}."
    if lacks(tuning.ds, "lam").all():
        return f"Settings are judged by their expected {title}, which only the oracle knows."
    return f"With only one λ there is no optimum: {title} is at λ = {show(tuning.ds.lam.item())}."


def setting_name(row: Mapping[Any, Any], compared: Sequence[str]) -> str:
    """The best setting in a row of `best`, such as "elastic_net at degree 10 and l1_ratio 0.5"."""
    labels = {axis: row[f"best_{axis}"] for axis in compared if pd.notna(row[f"best_{axis}"])}
    regularizer, rule = labels.pop("regularizer", ""), labels.pop("rule", "")
    sizes = " and ".join(f"{axis} {show(label)}" for axis, label in labels.items())
    return " tuned by ".join(filter(None, [" at ".join(filter(None, [regularizer, sizes])), rule]))


def rounded(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.4g}"


def with_error(value: float, error: float) -> str:
    """A value to the digit that its standard error reaches."""
    if not error > 1e-9 * abs(value) or not math.isfinite(error):
        return f"{value:.6g}"
    decimals = 1 - math.floor(math.log10(error))
    if not -3 <= decimals <= 8:
        return f"{value:.4g} ± {error:.1g}"
    return " ± ".join(f"{round(x, decimals):.{max(decimals, 0)}f}" for x in (value, error))


def as_frame(optima: xr.Dataset) -> pd.DataFrame:
    """A query's answer with a row for each cell, and a column for each axis and variable."""
    if not optima.dims:
        return pd.DataFrame({name: [values.item()] for name, values in optima.items()})
    widest = max(optima.values(), key=lambda variable: variable.ndim)
    return optima.to_dataframe(list(widest.dims)).reset_index()


def curve_rows(ds: xr.Dataset, optima: xr.Dataset) -> pd.DataFrame:
    """Of a selection's optima over λ, a row for each curve along its method's own path."""
    is_best = is_best_on_path(ds, optima.eout).transpose(*optima.eout.dims)
    return without_copies(as_frame(optima)[is_best.values.ravel()], ds, parameter_paths(ds))


def curves_note(tuning: Tuning) -> str:
    """What to say under a table of `curve_rows`."""
    ds, notes = tuning.ds, [optima_note(tuning)]
    for axis in parameter_paths(ds):
        names = listing(ds.regularizer.values[paths(ds).values == axis].tolist())
        notes.append(f"For {names}, {axis} is the best of those that were tried.")
    return "\n".join(notes)


def optima_headings(has_optimum: bool, title: str = "Eout") -> tuple[str, ...]:
    """The headings of `describe_optimum`."""
    return ("optimal λ", "95% interval", title, "") if has_optimum else (title, "")


def optima_note(tuning: Tuning) -> str:
    """What to say under a table of tuned methods."""
    return f"{tuning_note(tuning)} {PLUS_MINUS}"


def describe_optimum(row: Mapping[Any, Any], has_optimum: bool) -> tuple[str, ...]:
    """One row of `optimal_lambda()`, as cells under `optima_headings`."""
    if not has_optimum:
        return describe_eout(row)
    lam, low, high = (rounded(row[name]) for name in ("lam_opt", "lam_low", "lam_high"))
    return lam, "-" if math.isnan(row["lam_opt"]) else f"{low} to {high}", *describe_eout(row)


def describe_eout(row: Mapping[Any, Any]) -> tuple[str, str]:
    """An optimum's Eout with its error, and the reasons to doubt it."""
    if math.isnan(row["eout"]):
        return "-", NO_MEAN
    return with_error(row["eout"], row["eout_se"]), ", ".join(doubts(row))
