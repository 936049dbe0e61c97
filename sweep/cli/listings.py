"""Each kind of answer as a table of text, for `sweep best` and the summary of a run alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.contenders import compared_in
from sweep.analysis.contrasts import UNDECIDED
from sweep.analysis.objective import Objective
from sweep.analysis.paths import without_copies
from sweep.analysis.precision import HALF_WIDTH, REMEDY
from sweep.analysis.selection import show
from sweep.analysis.tuning import Tuning
from sweep.analysis.wording import PLUS_MINUS, as_frame, with_error

_CONTENDERS_SHOWN = 6

Row = dict[Any, Any]


class Listing(NamedTuple):
    """A table that has a column for each axis that varies, and then the answer's own."""

    ds: xr.Dataset  # the whole selection, of which the rows may be a piece
    axes: Sequence[Any]
    rows: pd.DataFrame
    headings: Sequence[str]
    cells: Callable[[Row], Sequence[str]]  # under those headings
    note: str = ""

    @property
    def fixed(self) -> str:
        """A line for above the table, with the axes that do not vary."""
        held = [axis for axis in self.axes if self.ds.sizes[axis] == 1]
        return ", ".join(f"{axis} = {show(self.ds[axis].item())}" for axis in held)

    def lines(self, places: Any = slice(None)) -> list[tuple[str, ...]]:
        """The header, and then every row, or those at some places."""
        varying = _varying(self.ds, self.axes)
        body = [
            (*(show(row[axis]) for axis in varying), *self.cells(row))
            for row in self.rows.iloc[places].to_dict("records")
        ]
        return [(*varying, *self.headings), *body]


def _varying(ds: xr.Dataset, axes: Sequence[Any]) -> list[str]:
    return [axis for axis in axes if ds.sizes[axis] > 1]


def of_optima(tuning: Tuning, curves: pd.DataFrame) -> Listing:
    """From `curve_rows`."""
    ds, has_optimum = tuning.ds, tuning.has_optimum
    return Listing(
        ds,
        tuning.dims,
        without_copies(curves, ds, _varying(ds, tuning.dims)),
        wording.optima_headings(has_optimum, Objective.of(ds).title),
        lambda row: wording.describe_optimum(row, has_optimum),
        wording.curves_note(tuning),
    )


def of_best(tuning: Tuning, best: xr.Dataset) -> Listing:
    """Each comparison's best setting, and the others that may be the best."""
    ds, over, has_optimum = tuning.ds, compared_in(best), tuning.has_optimum
    kept = [axis for axis in tuning.dims if axis not in over]
    comparisons = as_frame(best.drop_dims(over)).assign(contender=_contenders(ds, best))
    headings = [*(f"best {axis}" for axis in over), *["optimal λ"] * has_optimum]

    def cells(row: Row) -> list[str]:
        eout, doubts = wording.describe_eout(row)
        if math.isnan(row["eout"]):
            return [*["-"] * len(headings), eout, doubts]
        setting = [show(row[f"best_{axis}"]) for axis in over]
        setting += [wording.rounded(row["lam_opt"])] * has_optimum
        verdict = "decided" if row["decided"] else _undecided(row["contender"])
        return [*setting, eout, "; ".join(filter(None, [verdict, doubts]))]

    meaning = f"{PLUS_MINUS} The contenders hold the best with 95% confidence."
    return Listing(
        ds,
        kept,
        without_copies(comparisons, ds, _varying(ds, kept)),
        [*headings, Objective.of(ds).title, "verdict"],
        cells,
        f"{wording.tuning_note(tuning)}\n{meaning}",
    )


def _contenders(ds: xr.Dataset, best: xr.Dataset) -> list[list[str]]:
    """The names of each comparison's contenders."""
    over = compared_in(best)
    settings = as_frame(best[["contender"]].transpose(*best.eout.dims, *over))
    contenders = without_copies(settings[settings["contender"]], ds, over)
    settings_a_comparison = best.contender.size // best.eout.size
    names: list[list[str]] = [[] for _ in range(best.eout.size)]
    for number, *labels in contenders[over].itertuples():
        name = "/".join(show(label) for label in labels if pd.notna(label))
        names[number // settings_a_comparison].append(name)
    return names


def _undecided(names: list[str]) -> str:
    if len(names) < 2:
        return UNDECIDED
    more = ", ..." * (len(names) > _CONTENDERS_SHOWN)
    return f"{len(names):,} contenders: {', '.join(names[:_CONTENDERS_SHOWN])}{more}"


def of_rules(ds: xr.Dataset, regret: xr.Dataset) -> Listing:
    """The rules of each curve, from the least regret to the most."""
    rows, rules = as_frame(regret), regret.sizes["rule"]
    curve_numbers = np.arange(len(rows)) // rules

    def cells(row: Row) -> list[str]:
        loss = "-" if math.isnan(row["regret"]) else with_error(row["regret"], row["regret_se"])
        return [row["rule"], loss, *wording.describe_eout(row)]

    return Listing(
        ds,
        [axis for axis in regret.eout.dims if axis != "rule"],
        rows.iloc[np.lexsort((rows["regret"], curve_numbers))],
        ["rule", "regret", "Eout", ""],
        cells,
        "A rule's regret is its Eout minus that of the best fixed setting.",
    )


def of_overfitting(measure: xr.Dataset) -> Listing:
    def cells(row: Row) -> list[str]:
        return [with_error(row["difference"], row["difference_se"]), ", ".join(wording.doubts(row))]

    note = f"The overfit measure is {measure.difference.long_name}. {PLUS_MINUS}"
    axes = measure.difference.dims
    return Listing(measure, axes, as_frame(measure), ["overfit measure", ""], cells, note)


def of_shortfall(ds: xr.Dataset, found: xr.Dataset) -> Listing:
    """Every curve of a `shortfall`."""
    axes = found.eout.dims
    curves = without_copies(wording.curve_rows(ds, found), ds, _varying(ds, axes))
    return Listing(
        ds, axes, curves, [HALF_WIDTH, "needs"], lambda row: [f"{row[HALF_WIDTH]:.2g}", row[REMEDY]]
    )
