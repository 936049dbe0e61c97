"""What `sweep best` prints. A large cube is answered and printed a piece at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import xarray as xr

from sweep import analysis
from sweep.analysis import wording
from sweep.analysis.estimates import pieces
from sweep.analysis.selection import axes
from sweep.analysis.trials import spec_of
from sweep.engine.progress import say

from . import output
from .contests import ContestTable

Rows = Callable[[xr.Dataset, list[str]], list[tuple[str, ...]]]


def print_optima(ds: xr.Dataset, format: str) -> None:
    lam, missing = ds.lam.values, 0

    def answers() -> Iterator[xr.Dataset]:
        nonlocal missing
        for answer in map(analysis.optimal_lambda, pieces(ds, ["lam"])):
            missing += int(answer.eout.isnull().sum())
            yield answer

    def rows(answer: xr.Dataset, varying: list[str]) -> list[tuple[str, ...]]:
        return output.optima_rows(wording.optima_frame(answer), varying, lam)

    _print(ds, ["lam"], answers(), rows, wording.optima_note(lam), format)
    if missing:
        curves = ds.eout.size // len(lam)
        say(f"{missing:,} of {curves:,} curves are unfinished or have no finite mean")


def print_best(ds: xr.Dataset, over: list[str], format: str) -> None:
    table, consumed = ContestTable(ds), [*over, "lam"]
    kept = [axis for axis in axes(ds) if axis not in consumed]
    answers = (analysis.best(piece, *over).transpose(*kept, ...) for piece in pieces(ds, consumed))
    _print(ds, consumed, answers, table.rows, table.note, format)


def print_rules(ds: xr.Dataset, format: str) -> None:
    consumed = list(spec_of(ds).tuning)
    answers = map(analysis.regret, pieces(ds, consumed))
    _print(ds, consumed, answers, output.rule_rows, output.REGRET_NOTE, format)


def _print(
    ds: xr.Dataset,
    consumed: list[str],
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
        varying, fixed = output.varying_and_fixed(ds, [a for a in axes(ds) if a not in consumed])
        widths: list[int] = []
        for header, *body in (rows(answer, varying) for answer in answers):
            lead = f"{fixed}\n\n" if fixed and not widths else ""
            print(lead + output.aligned(body if widths else [header, *body], widths), flush=True)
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
