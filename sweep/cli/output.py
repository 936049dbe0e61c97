"""What the commands print."""

import csv
import json
import math
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.selection import show
from sweep.analysis.wording import OPTIMA_HEADINGS, describe_optimum, optima_frame, with_error
from sweep.arrays import Floats
from sweep.cube import Layout, Survey
from sweep.engine import Estimate
from sweep.engine.progress import duration
from sweep.files import inert
from sweep.fitting import Model

SUMMARY_ROWS = 24


def summary(optima: xr.Dataset, path: str) -> str:
    """The optima of a run, or an even sample of them if they are many."""
    count, found = optima.eout.size, optima.eout.notnull()
    if count <= 2.5 * SUMMARY_ROWS:
        return _table(optima, optima_frame(optima))
    sample = optima_frame(optima).iloc[np.linspace(0, count - 1, SUMMARY_ROWS).astype(int)]
    tallies = {
        "unreliable": int((found & ~optima.reliable).sum()),
        "at the grid's edge": int(optima.at_edge.sum()),
        "with no finite mean": int((~found).sum()),
    }
    flagged = ", ".join(f"{number:,} {what}" for what, number in tallies.items())
    return (
        f"{_table(optima, sample)}\n\nThese are {SUMMARY_ROWS} of {count:,} optima ({flagged}).\n"
        f"For the rest: sweep best {shlex.quote(path)} [--sel AXIS=VALUE]"
    )


def print_table(optima: xr.Dataset) -> None:
    print(_table(optima, optima_frame(optima)))


def print_csv(optima: xr.Dataset) -> None:
    frame = optima_frame(optima)
    _write_csv(list(frame), frame.itertuples(index=False))


def print_json(optima: xr.Dataset) -> None:
    print(to_json(optima_frame(optima).to_dict("records")))


def print_predictions(fitted: Model, inputs: Floats) -> None:
    """One line for each row, with an empty prediction where an input is missing."""
    rows = np.column_stack([inputs, fitted.predict(inputs)])
    cells = (["" if math.isnan(value) else value for value in row.tolist()] for row in rows)
    _write_csv([*fitted.table.columns, f"predicted_{fitted.table.response}"], cells)


def to_json(value: Any) -> str:
    """Strict JSON, which has null for NaN and infinity."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(strict, indent=2, ensure_ascii=False)


def estimate(planned: Estimate) -> str:
    size = (
        f"{planned.size / 1e9:,.1f} GB" if planned.size >= 1e9 else f"{planned.size / 1e6:.3g} MB"
    )
    hours = (
        f"about {planned.core_seconds / 3600:.2g} ({duration(planned.core_seconds)} on one core)"
    )
    rows = [
        ("cells", f"{planned.cells:,}"),
        ("trials a cell", f"{planned.trials:,}"),
        ("tasks to run", f"{planned.tasks:,}"),
        ("size on disk", size),
        ("core-hours", hours),
    ]
    return _aligned(rows)


def status(path: str, layout: Layout, survey: Survey) -> str:
    state = "whole" if survey.whole else "damaged" if survey.damage else "unfinished"
    finished = sum(
        layout.cells(tile) for tile, count in survey.trials.items() if count >= survey.target
    )
    lines = [
        f"{path} is {state}: {math.floor(100 * survey.progress)}% of {survey.target:,} trials a "
        f"cell are done, and {finished:,} of {layout.cells():,} cells are complete",
        *survey.damage[:10],
    ]
    if len(survey.damage) > 10:
        lines.append(f"and {len(survey.damage) - 10:,} more")
    if not survey.whole:
        lines.append("If no run is going on, run the same `sweep run` command again.")
    return "\n".join(lines)


def model(fitted: Model) -> str:
    strength = "a budget" if fitted.lam is None else f"λ = {fitted.lam:.4g}"
    errors = [("training error", f"{fitted.ein:.5g}")]
    if (search := fitted.search) and not math.isnan(search.error):
        splits = f"{search.problem.spec.trials} splits; best of a search, so a little optimistic"
        errors += [
            ("cross-validated error", f"{with_error(search.error, search.error_se)} ({splits})"),
            ("with no regularization", f"{search.unregularized_error:.5g}"),
        ]
    if fitted.test_error is not None:
        errors.append(("test error", f"{fitted.test_error:.5g}"))
    errors += [("Ω(w)", f"{fitted.omega:.5g}"), ("effective dimension", f"{fitted.d_eff:.4g}")]
    coefficients = [(name, f"{value: .10g}") for name, value in fitted.coefficients.items()]
    sections = [
        "\n".join(fitted.table.notes()),
        f"{fitted.regularizer} at degree {fitted.degree} with {strength}; errors are mean squared\n"
        + _aligned(errors),
        _aligned([("term", " coefficient"), *coefficients]),
    ]
    return "\n\n".join(sections)


def _table(optima: xr.Dataset, frame: pd.DataFrame) -> str:
    """Axes of one value go in a line above the table."""
    varying = [str(axis) for axis in optima.eout.dims if optima.sizes[axis] > 1]
    fixed = [f"{a} = {show(optima[a].item())}" for a in optima.eout.dims if a not in varying]
    rows = [
        (*(show(row[axis]) for axis in varying), *describe_optimum(row))
        for row in frame.to_dict("records")
    ]
    return "\n\n".join(
        filter(None, [", ".join(fixed), _aligned([(*varying, *OPTIMA_HEADINGS), *rows])])
    )


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _write_csv(header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(inert, header))
    writer.writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
