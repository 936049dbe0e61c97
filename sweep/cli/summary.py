"""What `sweep run` prints at the end: first the answer to the sweep's question, then its table."""

import math
import shlex

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.overview import Overview
from sweep.analysis.paths import parameters, path_axes, without_copies
from sweep.analysis.reasons import unreliable_notes
from sweep.analysis.selection import axes, show
from sweep.analysis.tuning import Tuning
from sweep.analysis.winners import Winners

from . import best_table, output
from .output import SUMMARY_ROWS


def summary(ds: xr.Dataset, path: str, precision: float | None) -> str:
    overview = Overview(ds)
    curves = math.prod(ds.sizes[a] for a in axes(ds) if a not in ("lam", *path_axes(ds)))
    if overview.is_about_overfitting:
        tables = [_overfitting(ds, overview.overfit, overview.rivals[0])]
    elif (overview.rivals or parameters(ds)) and curves > SUMMARY_ROWS:
        tables = [_best_settings(overview.winners, path)]
    else:
        tables = [_optima(ds, overview.optima, path)]
    if "rule" in ds.dims:
        ranked = output.ranked_rules(overview.regret, most_rows=SUMMARY_ROWS * 4 // 3)
        tables.insert(0 if overview.is_about_rules else 1, ranked)
    if precision:
        tables.append(output.shortfall(ds, precision))
    reasons = unreliable_notes(ds, of_optima=True, of_rules="rule" in ds.dims)
    return "\n".join([output.paragraphs("\n".join(overview.sentences()), *tables), *reasons])


def _optima(ds: xr.Dataset, optima: xr.Dataset, path: str) -> str:
    tuning = Tuning.of(ds)
    varying, fixed = output.varying_and_fixed(optima)
    curves = without_copies(wording.curve_rows(ds, optima), ds, varying)
    shown = curves.iloc[_evenly(len(curves))]
    table = output.aligned(output.optima_rows(tuning, shown, varying))
    note = wording.curves_note(tuning)
    if len(shown) < len(curves):
        note += _the_rest(curves, len(shown), "optima" if tuning.has_optimum else "cells", path)
    return output.paragraphs(fixed, table, note)


def _best_settings(winners: Winners, path: str) -> str:
    found, note = winners.found, best_table.note(winners.tuning)
    varying, fixed = output.varying_and_fixed(found)
    shown = _evenly(found.eout.size)
    table = output.aligned(best_table.rows(winners.tuning, found, varying, shown))
    if len(shown) < found.eout.size:
        over = "".join(f" --over {axis}" for axis in winners.compared)
        settings = wording.optima_frame(found.drop_dims(winners.compared))
        note += _the_rest(settings, len(shown), "settings", path, over)
    else:
        note += f"\nFor every curve's own optimum: sweep best {shlex.quote(path)}"
    return output.paragraphs(fixed, table, note)


def _overfitting(ds: xr.Dataset, measure: xr.Dataset, axis: str) -> str:
    low, high = ds[axis].values[[0, -1]]
    varying, fixed = output.varying_and_fixed(measure, list(map(str, measure.difference.dims)))
    rows = [(*varying, "overfit measure", "")]
    settings = wording.optima_frame(measure)
    for row in settings.iloc[_evenly(len(settings))].to_dict("records"):
        value = wording.with_error(row["difference"], row["difference_se"])
        rows.append((*(show(row[each]) for each in varying), value, ", ".join(wording.doubts(row))))
    note = (
        f"The overfit measure is Eout at {axis} {high} minus Eout at {axis} {low}. "
        f"{wording.PLUS_MINUS}"
    )
    if len(rows) <= measure.difference.size:
        note += (
            f"\nThese are {len(rows) - 1} of {measure.difference.size:,} settings. "
            f"For the rest: ds.sweep.overfit_measure({high}, {low}), or sweep plot"
        )
    return output.paragraphs(fixed, output.aligned(rows), note)


def _evenly(count: int) -> np.ndarray:
    """The places of all the rows, or of an even sample of them if they are many."""
    if count <= 2.5 * SUMMARY_ROWS:
        return np.arange(count)
    return np.linspace(0, count - 1, SUMMARY_ROWS).astype(int)


def _the_rest(answer: pd.DataFrame, shown: int, noun: str, path: str, options: str = "") -> str:
    found = answer.eout.notnull()
    tallies = {
        wording.UNRELIABLE: int((found & ~answer.reliable).sum()),
        wording.AT_EDGE: int(answer.at_edge.sum()),
        "with no finite mean": int((~found).sum()),
    }
    flagged = ", ".join(f"{number:,} {what}" for what, number in tallies.items())
    return (
        f"\nThese are {shown} of {len(answer):,} {noun} ({flagged}).\n"
        f"For the rest: sweep best {shlex.quote(path)}{options} [--sel AXIS=VALUE]"
    )
