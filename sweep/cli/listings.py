"""What `sweep best` prints. A large cube is answered and printed a piece at a time."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import pandas as pd
import xarray as xr

from sweep import analysis
from sweep.analysis import wording
from sweep.analysis.objective import Objective
from sweep.analysis.optimum import curve_optima
from sweep.analysis.paths import path_axes, without_copies
from sweep.analysis.pieces import pieces
from sweep.analysis.selection import axes
from sweep.analysis.tuning import FIXED, ORACLE, Tuning
from sweep.engine.progress import say

from . import best_table, output

Rows = Callable[[Any, list[str]], output.Rows]  # of a table, from an answer and its varying axes


def print_optima(ds: xr.Dataset, format: str) -> None:
    tuning, counts = Tuning.of(ds), Counter[str]()

    def answer(piece: xr.Dataset) -> pd.DataFrame:
        curves = wording.curve_rows(piece, curve_optima(piece))
        counts.update(all=len(curves), missing=int(curves["eout"].isna().sum()))
        name = ORACLE if path_axes(ds) else FIXED
        return curves.assign(tuning=name) if "rule" in ds.dims else curves

    def rows(curves: pd.DataFrame, varying: list[str]) -> output.Rows:
        return output.optima_rows(tuning, without_copies(curves, ds, varying), varying)

    kept = [axis for axis in axes(ds) if axis != "lam"]
    answers = map(answer, pieces(ds, ["lam", *path_axes(ds)]))
    _print(ds, kept, answers, rows, wording.curves_note(tuning), format)
    if missing := counts["missing"]:
        say(f"{missing:,} of {counts['all']:,} curves are unfinished or have no finite mean")


def print_best(ds: xr.Dataset, over: list[str], format: str) -> None:
    tuning = Tuning.of(ds, over=over)
    kept = [axis for axis in tuning.dims if axis not in over]

    def answer(piece: xr.Dataset) -> xr.Dataset:
        found = analysis.best(piece, *over).transpose(*kept, ...)
        return found.assign(tuning=found.rule if tuning.rules else tuning.name)

    def rows(found: xr.Dataset, varying: list[str]) -> output.Rows:
        return best_table.rows(tuning, found, varying)

    answers = map(answer, pieces(ds, [*over, *tuning.searched]))
    _print(ds, kept, answers, rows, best_table.note(tuning), format)


def print_rules(ds: xr.Dataset, format: str) -> None:
    searched = Tuning.by_rules(ds).searched
    kept = [axis for axis in axes(ds) if axis not in searched]
    answers = map(analysis.regret, pieces(ds, searched))
    _print(ds, kept, answers, output.rule_rows, output.REGRET_NOTE, format)


def _print(
    ds: xr.Dataset,
    kept: list[str],
    answers: Iterable[Any],
    rows: Rows,
    note: str,
    format: str,
) -> None:
    objective = Objective.of(ds)
    costs = (a if isinstance(a, pd.DataFrame) else wording.optima_frame(a) for a in answers)
    frames = map(objective.restored, costs)
    if format == "csv":
        _print_csv(frames)
    elif format == "json":
        _print_json(frames)
    else:
        varying, fixed = output.varying_and_fixed(ds, kept)
        widths: list[int] = []
        for header, *body in (rows(objective.signed(each), varying) for each in answers):
            lead = f"{fixed}\n\n" if fixed and not widths else ""
            if lines := body if widths else [header, *body]:  # A piece may hold only copies.
                print(lead + output.aligned(lines, widths), flush=True)
        print(f"\n{note}")


def _print_csv(frames: Iterator[pd.DataFrame]) -> None:
    first = next(frames)
    rows = (row for frame in chain([first], frames) for row in frame.itertuples(index=False))
    output.write_csv(list(first), rows)


def _print_json(frames: Iterator[pd.DataFrame]) -> None:
    """One array of objects."""
    before = "[\n"
    for frame in frames:
        records = output.to_json(frame.to_dict("records"))
        sys.stdout.write(before + records.removeprefix("[\n").removesuffix("\n]"))
        before = ",\n"
    print("\n]")
