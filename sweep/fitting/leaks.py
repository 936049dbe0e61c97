"""Inputs that give the response away, as when it was computed from them or they from it."""

import numpy as np
import pandas as pd

from sweep import tables
from sweep.arrays import Floats
from sweep.errors import listing

_FEWEST_ROWS = 12
_MOST_ROWS = 5_000  # They are plenty to see so close a fit in.
_GIVES_AWAY = 0.995  # of the variance of y, or of its ranks


def leak_warnings(table: tables.Table, ein: float, d_eff: float) -> list[str]:
    """Warn of one input that all but equals y, or else of several that do together."""
    rows, inputs = slice(None, None, -(-len(table.y) // _MOST_ROWS)), table.schema.inputs
    x, y = table.x[rows], table.y[rows]
    if len(y) < _FEWEST_ROWS or len(inputs) < 2 or not np.ptp(y):
        return []
    explained = np.maximum(_squared_correlation(x, y), _squared_correlation(_ranks(x), _ranks(y)))
    for place in table.schema.category_places:
        explained[place.start] = _share_between_levels(x[:, place].argmax(axis=1), y)
    places = table.schema.places
    leaks = [
        f.name for f, at in zip(inputs, places, strict=True) if explained[at.start] > _GIVES_AWAY
    ]
    advice = "if that would not be known in time, leave it out by `ignore`"
    if leaks:
        return [f"{listing(leaks)} alone all but gives {table.response} away; {advice}"]
    if ein < 1e-10 * y.var() and len(table.y) > 2 * d_eff + _FEWEST_ROWS:
        return [f"the inputs give {table.response} exactly, so one may come from it; {advice}"]
    return []


def _ranks(values: Floats) -> Floats:
    return pd.DataFrame(values).rank().to_numpy().reshape(values.shape)


def _squared_correlation(x: Floats, y: Floats) -> Floats:
    """Of each column with y. A missing value counts as the column's mean."""
    is_known = ~np.isnan(x)
    x = np.where(is_known, x - x.sum(0, where=is_known) / np.maximum(is_known.sum(0), 1), 0.0)
    y = (y - y.mean()) / np.linalg.norm(y - y.mean())
    return (y @ x) ** 2 / np.maximum((x**2).sum(axis=0), np.finfo(float).tiny)


def _share_between_levels(levels: np.ndarray, y: Floats) -> float:
    within = y - pd.Series(y).groupby(levels).transform("mean").to_numpy()
    return 0.0 if 2 * len(set(levels)) > len(y) else float(1 - within.var() / y.var())
