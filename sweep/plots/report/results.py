"""The page's table: every rival of each setting, with the verdict on it."""

import json
from typing import Any

import pandas as pd

from sweep.analysis import wording
from sweep.analysis.copies import without_copies
from sweep.analysis.selection import show
from sweep.analysis.winners import Winners

from .scenes import MODEL

_MOST_ROWS = 6_000
_NUMBER = "number of the setting"  # No axis can have this name.


def results(winners: Winners, settings: list[str], pickers: list[str]) -> dict[str, Any]:
    """The header and the rows. A setting with too many rivals keeps its contenders and its best."""
    ds, has_optimum = winners.tuning.ds, winners.tuning.has_optimum
    dims = [dim for dim in winners.tuning.dims if dim != MODEL]
    shown = [dim for dim in dims if ds.sizes[dim] > 1 or dim in ("regularizer", "rule")]
    picked = [dim for dim in dims if dim in pickers and dim not in settings]
    has_rivals = winners.found.contender.size > winners.found.eout.size

    every = without_copies(wording.optima_frame(winners.settings()), ds, dims)
    every[_NUMBER] = every.groupby(settings, sort=False).ngroup() if settings else 0
    ranked = every.sort_values(["contender", "eout"], ascending=[False, True])
    most = _MOST_ROWS // winners.found.eout.size
    kept = ranked.groupby(_NUMBER).head(most).sort_index()

    rows = []
    for row in kept.to_dict("records"):
        *numbers, doubts = wording.describe_optimum(row, has_optimum)
        verdict = wording.THE_BEST if row["decided"] else wording.CONTENDER
        note = ", ".join(filter(None, [verdict * (has_rivals and row["contender"]), doubts]))
        labels = [[dim, show(row[dim])[:80]] for dim in picked if pd.notna(row[dim])]
        rows.append(
            {
                "cells": [*(show(row[dim])[:80] for dim in shown), *numbers, note],
                "setting": row[_NUMBER],
                "labels": json.dumps(labels),
            }
        )
    names = [ds[dim].attrs.get("title", dim) for dim in shown]
    cut = f"The table has the {most:,} most promising rows of each setting."
    return {
        "header": [*names, *wording.optima_headings(has_optimum)[:-1], "note"],
        "rows": rows,
        "notes": [cut] * (len(kept) < len(every)),
    }
