"""What `sweep best` prints. A large cube is answered and printed a piece at a time."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd
import xarray as xr

from sweep import analysis
from sweep.analysis import wording
from sweep.analysis.objective import Objective, rests_on_one_table
from sweep.analysis.optimum import curve_optima
from sweep.analysis.paths import path_axes
from sweep.analysis.pieces import pieces
from sweep.analysis.reasons import unreliable_notes
from sweep.analysis.tuning import FIXED, ORACLE, Tuning, has_chosen_rules
from sweep.engine.progress import say
from sweep.files import write_csv

from . import listings, output
from .listings import Listing


def print_answer(ds: xr.Dataset, over: list[str], only_rules: bool, format: str) -> None:
    """The best setting `over` some axes, the rules' regrets, or else every curve's optimum."""
    by_metric = bool(Objective.of(ds).metric)
    by_rules = only_rules or "rule" in over or has_chosen_rules(ds)
    if by_metric and by_rules and not over:  # A regret is one of Eout, so the rules are compared.
        over = ["rule"]
    if over:
        _print_best(ds, over, format)
    elif by_rules:
        _print_rules(ds, format)
    else:
        _print_optima(ds, format)
        if by_rules := "rule" in ds.dims and format == "table" and not by_metric:
            print()
            _print_rules(ds, format)

    if by_metric:
        notes = [wording.ONE_TABLE] if rests_on_one_table(ds) else []
    else:  # A regret is measured against the optimum.
        notes = unreliable_notes(ds, of_optima=not (over and by_rules), of_rules=by_rules)
    for note in notes:
        print(note) if format == "table" else say(note)


def _print_optima(ds: xr.Dataset, format: str) -> None:
    counts = Counter[str]()

    def answer(piece: xr.Dataset) -> pd.DataFrame:
        curves = wording.curve_rows(piece, curve_optima(piece))
        counts.update(all=len(curves), missing=int(curves["eout"].isna().sum()))
        name = ORACLE if path_axes(ds) else FIXED
        return curves.assign(tuning=name) if "rule" in ds.dims else curves

    answers = map(answer, pieces(ds, ["lam", *path_axes(ds)]))
    _print(ds, answers, partial(listings.of_optima, Tuning.of(ds)), format)
    if missing := counts["missing"]:
        say(f"{missing:,} of {counts['all']:,} curves are unfinished or have no finite mean")


def _print_best(ds: xr.Dataset, over: list[str], format: str) -> None:
    tuning = Tuning.of(ds, over=over)
    kept = [axis for axis in tuning.dims if axis not in over]

    def answer(piece: xr.Dataset) -> xr.Dataset:
        found = analysis.best(piece, *over).transpose(*kept, ...)
        return found.assign(tuning=found.rule if tuning.rules else tuning.name)

    answers = map(answer, pieces(ds, [*over, *tuning.searched]))
    _print(ds, answers, partial(listings.of_best, tuning), format)


def _print_rules(ds: xr.Dataset, format: str) -> None:
    answers = map(analysis.regret, pieces(ds, Tuning.by_rules(ds).searched))
    _print(ds, answers, partial(listings.of_rules, ds), format)


def _print(
    ds: xr.Dataset, answers: Iterable[Any], as_listing: Callable[[Any], Listing], format: str
) -> None:
    """Each piece's answer is a Dataset, or is in rows already."""
    objective = Objective.of(ds)
    if format == "table":
        _print_table(as_listing(objective.signed(each)) for each in answers)
        return
    costs = (a if isinstance(a, pd.DataFrame) else wording.as_frame(a) for a in answers)
    print_frames = _print_csv if format == "csv" else _print_json
    print_frames(map(objective.restored, costs))


def _print_table(parts: Iterator[Listing]) -> None:
    first = next(parts)
    widths: list[int] = []
    print(output.paragraphs(first.fixed, output.aligned(first.lines(), widths)), flush=True)
    for part in parts:
        if body := part.lines()[1:]:  # A piece may hold only copies.
            print(output.aligned(body, widths), flush=True)
    print(f"\n{first.note}")


def _print_csv(frames: Iterator[pd.DataFrame]) -> None:
    first = next(frames)
    rows = (row for frame in chain([first], frames) for row in frame.itertuples(index=False))
    write_csv(sys.stdout, list(first), rows)


def _print_json(frames: Iterator[pd.DataFrame]) -> None:
    """One array of objects."""
    before = "[\n"
    for frame in frames:
        records = output.to_json(frame.to_dict("records"))
        sys.stdout.write(before + records.removeprefix("[\n").removesuffix("\n]"))
        before = ",\n"
    print("\n]")
