"""What `sweep best` prints. A large cube is answered and printed a piece at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import xarray as xr

from sweep import analysis
from sweep.analysis import wording
from sweep.analysis.copies import without_copies
from sweep.analysis.estimates import pieces
from sweep.analysis.selection import axes
from sweep.analysis.tuning import Tuning
from sweep.engine.progress import say

from . import best_table, output

Rows = Callable[[xr.Dataset, list[str]], output.Rows]


def print_optima(ds: xr.Dataset, format: str) -> None:
    tuning, missing = Tuning.of(ds), 0

    def answers() -> Iterator[xr.Dataset]:
        nonlocal missing
        for answer in map(analysis.optimal_lambda, pieces(ds, ["lam"])):
            missing += int(answer.eout.isnull().sum())
            yield answer.assign(tuning=tuning.name) if "rule" in ds.dims else answer

    def rows(answer: xr.Dataset, varying: list[str]) -> output.Rows:
        curves = without_copies(wording.optima_frame(answer), ds, varying)
        return output.optima_rows(tuning, curves, varying)

    _print(ds, tuning.dims, answers(), rows, wording.optima_note(tuning), format)
    if missing:
        curves = ds.eout.size // ds.sizes["lam"]
        say(f"{missing:,} of {curves:,} curves are unfinished or have no finite mean")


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
    answers: Iterable[xr.Dataset],
    rows: Rows,
    note: str,
    format: str,
) -> None:
    if format == "csv":
        _print_csv(answers)
    elif format == "json":
        _print_json(answers)
    else:
        varying, fixed = output.varying_and_fixed(ds, kept)
        widths: list[int] = []
        for header, *body in (rows(answer, varying) for answer in answers):
            lead = f"{fixed}\n\n" if fixed and not widths else ""
            if lines := body if widths else [header, *body]:  # A piece may hold only copies.
                print(lead + output.aligned(lines, widths), flush=True)
        print(f"\n{note}")


def _print_csv(answers: Iterable[xr.Dataset]) -> None:
    frames = map(wording.optima_frame, answers)
    first = next(frames)
    rows = (row for frame in chain([first], frames) for row in frame.itertuples(index=False))
    output.write_csv(list(first), rows)


def _print_json(answers: Iterable[xr.Dataset]) -> None:
    """One array of objects."""
    before = "[\n"
    for answer in answers:
        records = output.to_json(wording.optima_frame(answer).to_dict("records"))
        sys.stdout.write(before + records.removeprefix("[\n").removesuffix("\n]"))
        before = ",\n"
    print("\n]")
