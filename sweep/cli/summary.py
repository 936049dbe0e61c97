"""What `sweep run` prints at the end: first the answer to the sweep's question, then its table."""

import math
import shlex

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.overview import Overview
from sweep.analysis.paths import parameters, path_axes
from sweep.analysis.precision import REMEDY, shortfall
from sweep.analysis.reasons import unreliable_notes
from sweep.analysis.selection import axes, shape_of
from sweep.analysis.tuning import Tuning
from sweep.analysis.winners import Winners

from . import listings
from .listings import Listing
from .output import aligned, paragraphs

_ROWS = 24  # of a table that is too long to show whole
_ROWS_OF_RULES = 32


def summary(ds: xr.Dataset, path: str, precision: float | None) -> str:
    overview, command = Overview(ds), f"sweep best {shlex.quote(path)}"
    curves = math.prod(shape_of(ds, axes(ds, but=["lam", *path_axes(ds)])))
    if overview.is_about_overfitting:
        tables = [_overfitting(ds, overview)]
    elif (overview.rivals or parameters(ds)) and curves > _ROWS:
        tables = [_best_settings(overview.winners, command)]
    else:
        tables = [_optima(ds, overview.optima, command)]
    if "rule" in ds.dims:
        tables.insert(0 if overview.is_about_rules else 1, _rules(ds, overview.regret))
    if precision:
        tables.append(_shortfall(ds, precision))
    reasons = unreliable_notes(ds, of_optima=True, of_rules="rule" in ds.dims)
    return "\n".join([paragraphs("\n".join(overview.sentences()), *tables), *reasons])


def _optima(ds: xr.Dataset, optima: xr.Dataset, command: str) -> str:
    tuning = Tuning.of(ds)
    listing = listings.of_optima(tuning, wording.curve_rows(ds, optima))
    noun = "optima" if tuning.has_optimum else "cells"
    return _shortened(listing, _the_rest(listing.rows, noun, command))


def _best_settings(winners: Winners, command: str) -> str:
    listing = listings.of_best(winners.tuning, winners.found)
    over = "".join(f" --over {axis}" for axis in winners.compared)
    if_whole = f"\nFor every curve's own optimum: {command}"
    return _shortened(listing, _the_rest(listing.rows, "settings", command + over), if_whole)


def _overfitting(ds: xr.Dataset, overview: Overview) -> str:
    low, high = ds[overview.rivals[0]].values[[0, -1]]
    rest = f"settings. For the rest: ds.sweep.overfit_measure({high}, {low}), or sweep plot"
    return _shortened(listings.of_overfitting(overview.overfit), rest)


def _shortened(listing: Listing, rest: str, if_whole: str = "") -> str:
    """All of a table's rows, or an even sample if they are many, with some words on the `rest`."""
    count = len(listing.rows)
    if count <= 2.5 * _ROWS:
        return paragraphs(listing.fixed, aligned(listing.lines()), listing.note + if_whole)
    lines = listing.lines(np.linspace(0, count - 1, _ROWS).astype(int))
    note = f"{listing.note}\nThese are {_ROWS} of {count:,} {rest}"
    return paragraphs(listing.fixed, aligned(lines), note)


def _the_rest(answer: pd.DataFrame, noun: str, command: str) -> str:
    found = answer.eout.notnull()
    tallies = {
        wording.UNRELIABLE: int((found & ~answer.reliable).sum()),
        wording.AT_EDGE: int(answer.at_edge.sum()),
        "with no finite mean": int((~found).sum()),
    }
    flagged = ", ".join(f"{number:,} {what}" for what, number in tallies.items())
    return f"{noun} ({flagged}).\nFor the rest: {command} [--sel AXIS=VALUE]"


def _rules(ds: xr.Dataset, regret: xr.Dataset) -> str:
    """The rules of an even sample of the curves."""
    listing, rules = listings.of_rules(ds, regret), regret.sizes["rule"]
    by_curve = np.arange(len(listing.rows)).reshape(-1, rules)
    shown = by_curve[:: math.ceil(len(by_curve) / max(_ROWS_OF_RULES // rules, 1))]
    rest = f" These are {len(shown)} of {len(by_curve):,} curves." * (len(shown) < len(by_curve))
    return paragraphs(aligned(listing.lines(shown.ravel())), listing.note + rest)


def _shortfall(ds: xr.Dataset, goal: float) -> str:
    """Name the curves whose best Eout is not known to the precision, and say why."""
    listing = listings.of_shortfall(ds, shortfall(ds, goal))
    short = np.flatnonzero(listing.rows[REMEDY] != "")
    fewest, most = int(ds.trials.min()), int(ds.trials.max())
    aim = f"the precision of {goal:g}, with {fewest:,} to {most:,} trials"
    if not short.size:
        return f"Every curve reached {aim}."
    table = aligned(listing.lines(short[:_ROWS]))
    return f"{len(short):,} of {len(listing.rows):,} curves fell short of {aim}:\n\n{table}"
