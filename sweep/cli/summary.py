"""What `sweep run` prints at the end: first the answer to the sweep's question, then its table."""

import math
import shlex

import numpy as np
import pandas as pd
import xarray as xr

from sweep import analysis
from sweep.analysis import answers, wording
from sweep.analysis.selection import axes, axis_with, show
from sweep.analysis.trials import spec_of
from sweep.schema import Role
from sweep.trials import T_95

from . import output
from .contests import ContestTable
from .output import SUMMARY_ROWS


def summary(ds: xr.Dataset, path: str, precision: float | None) -> str:
    parameters = [axis for axis in spec_of(ds).tuning if axis != "lam"]
    models = axis_with(ds, Role.COMPLEXITY)
    rivals = [axis for axis in ("regularizer", models) if axis and ds.sizes[axis] > 1]
    curves = math.prod(ds.sizes[axis] for axis in axes(ds) if axis != "lam")
    if rivals == [models] and ds.sizes["lam"] == 1:
        leads, tables = _overfitting(ds, rivals[0])
    elif (rivals or parameters) and curves > SUMMARY_ROWS:
        leads, tables = _contests(ds, rivals or ["regularizer"], parameters, path)
    else:
        leads, tables = _optima(ds, rivals, parameters, path)
    if "rule" in ds.dims:
        regret = analysis.regret(ds)
        place = 0 if ds.sizes["rule"] > 1 else len(leads)
        leads.insert(place, answers.about_rules(regret))
        tables.insert(place, output.ranked_rules(regret, most_rows=SUMMARY_ROWS * 4 // 3))
    if precision:
        tables.append(output.shortfall(analysis.optimal_lambda(ds), ds, precision))
    return "\n\n".join(["\n".join(leads), *tables])


def _optima(
    ds: xr.Dataset, rivals: list[str], parameters: list[str], path: str
) -> tuple[list[str], list[str]]:
    optima = analysis.optimal_lambda(ds)
    leads = [answers.about_optima(optima)]
    if rivals:
        leads = _about(answers.contest(ds, rivals, parameters))
    frame = _some_rows(optima)
    rest = _the_rest(optima, len(frame), "optima" if ds.sizes["lam"] > 1 else "cells", path)
    return leads, [output.optima_table(optima, frame, ds.lam.values) + rest]


def _contests(
    ds: xr.Dataset, rivals: list[str], parameters: list[str], path: str
) -> tuple[list[str], list[str]]:
    found = answers.contest(ds, rivals, parameters)
    shown = _evenly(found.eout.size)
    table = ContestTable(ds).whole(found.drop_vars(["leader", "winner"]), shown)
    if len(shown) < found.eout.size:
        over = "".join(f" --over {axis}" for axis in (*rivals, *parameters))
        table += _the_rest(found, len(shown), "settings", path, over)
    else:
        table += f"\nFor every curve's own optimum: sweep best {shlex.quote(path)}"
    has_rivals = found.contender.size > found.eout.size
    return _about(found) if has_rivals else [answers.about_optima(found)], [table]


def _about(contest: xr.Dataset) -> list[str]:
    return [
        answers.about_winners(contest),
        *[answers.about_optima(contest)] * (contest.eout.size > 1),
    ]


def _overfitting(ds: xr.Dataset, axis: str) -> tuple[list[str], list[str]]:
    low, high = ds[axis].values[[0, -1]]
    measure = analysis.overfit_measure(ds, high, low)
    lead = answers.about_overfitting(measure, f"{axis} {high}", f"{axis} {low}", T_95)
    varying, fixed = output.varying_and_fixed(measure.rename(difference="eout"))
    rows = [(*varying, "overfit measure", "")]
    for row in _some_rows(measure).to_dict("records"):
        value = wording.with_error(row["difference"], row["difference_se"])
        rows.append(
            (*(show(row[each]) for each in varying), value, "unreliable" * (not row["reliable"]))
        )
    note = (
        f"The overfit measure is Eout at {axis} {high} minus Eout at {axis} {low}. "
        f"{wording.PLUS_MINUS}"
    )
    if len(rows) <= measure.difference.size:
        note += (
            f"\nThese are {len(rows) - 1} of {measure.difference.size:,} settings. "
            f"For the rest: ds.sweep.overfit_measure({high}, {low}), or sweep plot"
        )
    return [lead], ["\n\n".join(filter(None, [fixed, output.aligned(rows), note]))]


def _evenly(count: int) -> np.ndarray:
    """The places of all the rows, or of an even sample of them if they are many."""
    if count <= 2.5 * SUMMARY_ROWS:
        return np.arange(count)
    return np.linspace(0, count - 1, SUMMARY_ROWS).astype(int)


def _some_rows(answer: xr.Dataset) -> pd.DataFrame:
    frame = wording.optima_frame(answer)
    return frame.iloc[_evenly(len(frame))]


def _the_rest(answer: xr.Dataset, shown: int, noun: str, path: str, options: str = "") -> str:
    if shown == answer.eout.size:
        return ""
    found = answer.eout.notnull()
    tallies = {
        "unreliable": int((found & ~answer.reliable).sum()),
        "at the grid's edge": int(answer.at_edge.sum()),
        "with no finite mean": int((~found).sum()),
    }
    flagged = ", ".join(f"{number:,} {what}" for what, number in tallies.items())
    return (
        f"\nThese are {shown} of {answer.eout.size:,} {noun} ({flagged}).\n"
        f"For the rest: sweep best {shlex.quote(path)}{options} [--sel AXIS=VALUE]"
    )
