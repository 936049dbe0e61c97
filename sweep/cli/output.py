"""What the commands print."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import precision, wording
from sweep.analysis.objective import Objective
from sweep.analysis.paths import without_copies
from sweep.analysis.selection import show
from sweep.analysis.tuning import Tuning
from sweep.analysis.wording import optima_frame, with_error
from sweep.cube import Manifest, Survey
from sweep.engine import Estimate
from sweep.engine.progress import duration
from sweep.files import escape_formula

SUMMARY_ROWS = 24
REGRET_NOTE = "A rule's regret is its Eout minus that of the best fixed setting."

Rows = list[tuple[str, ...]]


def shortfall(ds: xr.Dataset, goal: float) -> str:
    """Name the curves whose best Eout is not known to the precision, and say why."""
    found = precision.shortfall(ds, goal)
    varying, _ = varying_and_fixed(found)
    curves = without_copies(wording.curve_rows(ds, found), ds, varying)
    short = curves[curves[precision.REMEDY] != ""]
    trials = f"with {int(ds.trials.min()):,} to {int(ds.trials.max()):,} trials"
    if short.empty:
        return f"Every curve reached the precision of {goal:g}, {trials}."
    rows = [(*varying, precision.HALF_WIDTH, "needs")]
    for row in short.head(SUMMARY_ROWS).to_dict("records"):
        labels = (show(row[axis]) for axis in varying)
        rows.append((*labels, f"{row[precision.HALF_WIDTH]:.2g}", row[precision.REMEDY]))
    count = f"{len(short):,} of {len(curves):,} curves"
    return f"{count} fell short of the precision of {goal:g}, {trials}:\n\n{aligned(rows)}"


def optima_rows(tuning: Tuning, curves: pd.DataFrame, varying: list[str]) -> Rows:
    """The header, and a row for each curve."""
    rows = [
        (*(show(row[axis]) for axis in varying), *wording.describe_optimum(row, tuning.has_optimum))
        for row in curves.to_dict("records")
    ]
    headings = wording.optima_headings(tuning.has_optimum, Objective.of(tuning.ds).title)
    return [(*varying, *headings), *rows]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def ranked_rules(regret: xr.Dataset, most_rows: int) -> str:
    """The rules of an even sample of the curves."""
    varying, _ = varying_and_fixed(regret.isel(rule=0))
    curves = regret.eout.size // regret.sizes["rule"]
    step = math.ceil(curves / max(most_rows // regret.sizes["rule"], 1))
    rest = f" These are {math.ceil(curves / step)} of {curves:,} curves." * (step > 1)
    return f"{aligned(rule_rows(regret, varying, step))}\n\n{REGRET_NOTE}{rest}"


def rule_rows(regret: xr.Dataset, varying: list[str], step: int = 1) -> Rows:
    """The header, and the rules of each curve from the least regret to the most."""
    frame, count = optima_frame(regret), regret.sizes["rule"]
    ranks = frame.regret.to_numpy().reshape(-1, count).argsort(axis=1, kind="stable")
    order = (ranks + np.arange(0, len(frame), count)[:, None])[::step]
    rows = [(*varying, "rule", "regret", "Eout", "")]
    for row in frame.iloc[order.ravel()].to_dict("records"):
        eout, doubts = wording.describe_eout(row)
        loss = "-" if math.isnan(row["regret"]) else with_error(row["regret"], row["regret_se"])
        rows.append((*(show(row[axis]) for axis in varying), row["rule"], loss, eout, doubts))
    return rows


def to_json(value: Any) -> str:
    """Strict JSON, which has null for NaN and infinity."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(strict, indent=2, ensure_ascii=False)


def estimate(planned: Estimate) -> str:
    size = (
        f"{planned.size / 1e9:,.1f} GB" if planned.size >= 1e9 else f"{planned.size / 1e6:.3g} MB"
    )
    how, seconds = "at most" if planned.is_at_most else "about", planned.core_seconds
    hours = f"{how} {seconds / 3600:.2g} ({duration(seconds)} on one core)"
    rows = [
        ("cells", f"{planned.cells:,}"),
        ("trials a cell", f"{planned.trials:,}"),
        ("tasks to run", f"{planned.tasks:,}"),
        ("size on disk", size),
        ("core-hours", hours),
    ]
    return aligned(rows)


def status(path: str, manifest: Manifest, survey: Survey) -> str:
    layout = manifest.layout
    state = "whole" if survey.whole else "damaged" if survey.damage else "unfinished"
    finished = layout.cells() - sum(map(layout.cells, survey.unfinished))
    done = f"{math.floor(100 * survey.progress)}% of {survey.target:,} trials a cell are done"
    if manifest.precision:
        done = f"it runs to a precision of {manifest.precision:g}, or to {survey.target:,} trials"
    lines = [
        f"{path} is {state}: {done}, and {finished:,} of {layout.cells():,} cells are complete",
        *["A commit or a growth is under way, or was cut short."] * survey.mid_commit,
        *survey.damage[:10],
    ]
    if len(survey.damage) > 10:
        lines.append(f"and {len(survey.damage) - 10:,} more")
    if not survey.whole:
        lines.append("If no run is going on, run the same `sweep run` command again.")
    return "\n".join(lines)


def varying_and_fixed(ds: xr.Dataset, axes: list[str] | None = None) -> tuple[list[str], str]:
    """The axes that need a column, and a line for above the table that gives the others."""
    axes = [str(axis) for axis in ds.eout.dims] if axes is None else axes
    varying = [axis for axis in axes if ds.sizes[axis] > 1]
    return varying, ", ".join(f"{a} = {show(ds[a].item())}" for a in axes if a not in varying)


def aligned(rows: Sequence[Sequence[str]], widths: list[int] | None = None) -> str:
    """Rows in columns. `widths` carries those of earlier rows, and is updated."""
    widths = [] if widths is None else widths
    needed = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[:] = map(max, needed, widths or needed)
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def write_csv(header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_formula, header))
    writer.writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
