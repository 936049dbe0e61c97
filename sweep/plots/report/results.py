"""The page's tables: every rival of each setting, with its metrics and the verdict on it."""

import json
import math
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.paths import without_copies
from sweep.analysis.reasons import unreliable_notes
from sweep.analysis.selection import show
from sweep.analysis.winners import Winners
from sweep.trials import T_95

from ..choices import metrics
from ..quantities import Quantity, quantity
from .pickers import Pickers
from .scenes import MODEL, Chosen

_MOST_ROWS = 4_000
_NUMBER = "number of the setting"  # No axis can have this name.


class Results(NamedTuple):
    title: str
    header: list[str]
    rows: list[dict[str, Any]]
    note: str


def results(winners: Winners, pickers: Pickers, chosen: Chosen | None) -> Results:
    """A setting with too many rivals keeps its contenders and its best."""
    tuning, settings = winners.tuning, pickers.settings
    ds, has_optimum = tuning.ds, tuning.has_optimum
    dims = [dim for dim in tuning.dims if dim != MODEL]
    shown = [dim for dim in dims if ds.sizes[dim] > 1 or dim in ("regularizer", "rule")]
    picked = [dim for dim in dims if dim in pickers.axes and dim not in settings]
    has_rivals = winners.found.contender.size > winners.found.eout.size

    found, columns = winners.settings(), _more_columns(winners)
    found = found.assign({f"column {name}": cells.variable for name, cells in columns.items()})
    every = without_copies(wording.as_frame(found), ds, dims)
    every[_NUMBER] = every.groupby(settings, sort=False).ngroup() if settings else 0
    ranked = every.sort_values(["contender", "eout"], ascending=[False, True], kind="stable")
    most = _MOST_ROWS // winners.found.eout.size
    kept = ranked.groupby(_NUMBER).head(most).sort_values(_NUMBER, kind="stable")

    rows = []
    for row in kept.to_dict("records"):
        *numbers, doubts = wording.describe_optimum(row, has_optimum)
        numbers += [row[f"column {name}"] for name in columns]
        verdict = wording.THE_BEST if row["decided"] else wording.CONTENDER
        note = ", ".join(filter(None, [verdict * (has_rivals and row["contender"]), doubts]))
        labels = [[dim, show(row[dim])] for dim in picked if pd.notna(row[dim])]
        rows.append(
            {
                "cells": [*(show(row[dim]) for dim in shown), *numbers, note],
                "setting": row[_NUMBER],
                "labels": json.dumps(labels),
            }
        )
    headings = wording.optima_headings(has_optimum, chosen.error_title if chosen else "Eout")
    notes = [wording.PLUS_MINUS if chosen else wording.optima_note(tuning)]
    if tuning.rules:
        notes.append("A rule's regret is its Eout minus that of its method's best fixed setting.")
    notes += unreliable_notes(ds, of_optima=not tuning.rules, of_rules=bool(tuning.rules))
    if len(kept) < len(every):
        notes.append(f"The table has the {most:,} most promising rows of each setting.")
    title = "As the rules choose" if tuning.rules else "Optima" if has_optimum else "Results"
    return Results(title, [*shown, *headings[:-1], *columns, "note"], rows, " ".join(notes))


def _more_columns(winners: Winners) -> dict[str, xr.DataArray]:
    """The text of each metric as the rivals are tuned, and of a rule's regret, by its name."""
    ds, dims = winners.tuning.ds, winners.tuning.dims
    variables = {name: name for name in metrics(ds)}
    if winners.tuning.rules:
        of_choices = {name: f"rule_{name}" for name in variables if f"rule_{name}" in ds}
        variables = {"regret": "regret"} | of_choices
    return {name: _texts(quantity(ds, variable, dims)) for name, variable in variables.items()}


def _texts(found: Quantity) -> xr.DataArray:
    def text(value: float, high: float) -> str:
        return "-" if math.isnan(value) else wording.with_error(value, (high - value) / T_95)

    return xr.apply_ufunc(text, found.values, found.high, vectorize=True, output_dtypes=[object])
