"""The table of `best`: each comparison's best setting, and the others that may be the best."""

import math
from collections import defaultdict

import pandas as pd
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.contrasts import UNDECIDED
from sweep.analysis.objective import Objective
from sweep.analysis.paths import without_copies
from sweep.analysis.selection import show
from sweep.analysis.tuning import Tuning
from sweep.arrays import Ints

from .output import Rows

_CONTENDERS_SHOWN = 6


def note(tuning: Tuning) -> str:
    contenders = "The contenders hold the best with 95% confidence."
    return f"{wording.tuning_note(tuning)}\n{wording.PLUS_MINUS} {contenders}"


def rows(tuning: Tuning, best: xr.Dataset, varying: list[str], shown: Ints | None = None) -> Rows:
    """The header, and a row for each comparison, or for those at the `shown` places."""
    over = [str(axis) for axis in best.contender.dims if axis not in best.eout.dims]
    comparisons = wording.optima_frame(best.drop_dims(over, errors="ignore"))
    comparisons = comparisons if shown is None else comparisons.iloc[shown]
    contenders = _contenders(tuning.ds, best, over)
    headings = [*(f"best {axis}" for axis in over), *["optimal λ"] * tuning.has_optimum]
    table = [(*varying, *headings, Objective.of(tuning.ds).title, "verdict")]
    for number, row in without_copies(comparisons, tuning.ds, varying).to_dict("index").items():
        eout, doubts = wording.describe_eout(row)
        cells, verdict = ["-"] * len(headings), ""
        if not math.isnan(row["eout"]):
            cells = [show(row[f"best_{axis}"]) for axis in over]
            cells += [wording.rounded(row["lam_opt"])] * tuning.has_optimum
            verdict = "decided" if row["decided"] else _undecided(contenders[number])
        labels = (show(row[axis]) for axis in varying)
        table.append((*labels, *cells, eout, "; ".join(filter(None, [verdict, doubts]))))
    return table


def _contenders(ds: xr.Dataset, best: xr.Dataset, over: list[str]) -> dict[object, list[str]]:
    """The names of the contenders, by the number of their comparison."""
    settings = wording.optima_frame(best[["contender"]].transpose(*best.eout.dims, *over))
    contenders = without_copies(settings[settings["contender"]], ds, over)
    settings_a_comparison, names = best.contender.size // best.eout.size, defaultdict(list)
    for number, *labels in contenders[over].itertuples():
        name = "/".join(show(label) for label in labels if pd.notna(label))
        names[number // settings_a_comparison].append(name)
    return names


def _undecided(names: list[str]) -> str:
    if len(names) < 2:
        return UNDECIDED
    more = ", ..." * (len(names) > _CONTENDERS_SHOWN)
    return f"{len(names):,} contenders: {', '.join(names[:_CONTENDERS_SHOWN])}{more}"
