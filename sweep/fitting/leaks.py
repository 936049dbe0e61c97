"""Inputs that give the response away, as when it was computed from them or they from it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sweep import tables
from sweep.arrays import Floats, Ints
from sweep.errors import listing

_FEWEST_ROWS = 12
_MOST_ROWS = 5_000  # They are plenty to see so close a fit in.
_GIVES_AWAY = 0.995  # of the variance of y, or of its ranks
_BY_CHANCE = 1e-6  # A rare class may lie apart from the others by chance, if that is above this.


def leak_warnings(table: tables.Table, ein: float, d_eff: float) -> list[str]:
    """Warn of one input that all but equals y, or else of several that do together."""
    rows, inputs = slice(None, None, -(-len(table.y) // _MOST_ROWS)), table.schema.inputs
    x, y = table.x[rows], table.y[rows]
    if len(y) < _FEWEST_ROWS or len(inputs) < 2 or not np.ptp(y):
        return []
    if table.schema.classes and _chance_of_order(y) * len(inputs) >= _BY_CHANCE:
        return []
    explained = _explained(table.schema, x, y)
    by_input = zip(inputs, table.schema.places, strict=True)
    leaks = [field.name for field, place in by_input if explained[place.start] > _GIVES_AWAY]
    advice = "if that would not be known in time, leave it out by `ignore`"
    if leaks:
        return [f"{listing(leaks)} alone all but gives {table.response} away; {advice}"]
    is_exact = ein < 1e-10 * y.var() and not table.schema.classes
    if is_exact and len(table.y) > 2 * d_eff + _FEWEST_ROWS:
        return [f"the inputs give {table.response} exactly, so one may come from it; {advice}"]
    return []


def _explained(schema: tables.Schema, x: Any, y: Floats) -> Floats:
    """The share of y that each column explains alone. A category's is at its first column."""
    explained, columns = np.zeros(x.shape[1]), np.arange(x.shape[1])
    if not isinstance(x, np.ndarray):  # A column must tell most rows from those of the commonest y.
        others = len(y) - np.unique(y, return_counts=True)[1].max()
        columns = np.flatnonzero(np.bincount(x.indices, minlength=x.shape[1]) >= others / 2)
    numbers = tables.dense(x[:, columns])
    if schema.classes:
        classes = np.unique(y, return_inverse=True)[1]
        explained[columns] = _separation(numbers, classes)
        target: Floats = np.eye(classes.max() + 1)[classes]
    else:
        of_ranks = _squared_correlation(_ranks(numbers), _ranks(y))
        explained[columns] = np.maximum(_squared_correlation(numbers, y), of_ranks)
        target = y[:, None]
    for place in schema.category_places:
        levels = x[:, place] @ np.arange(place.stop - place.start)
        explained[place.start] = _share_between_levels(levels, target)
    return explained


def _ranks(values: Floats) -> Floats:
    return pd.DataFrame(values).rank().to_numpy().reshape(values.shape)


def _squared_correlation(x: Floats, y: Floats) -> Floats:
    """Of each column with y. A missing value counts as the column's mean."""
    is_known = ~np.isnan(x)
    x = np.where(is_known, x - x.sum(0, where=is_known) / np.maximum(is_known.sum(0), 1), 0.0)
    y = (y - y.mean()) / np.linalg.norm(y - y.mean())
    return (y @ x) ** 2 / np.maximum((x**2).sum(axis=0), np.finfo(float).tiny)


def _separation(x: Floats, classes: Ints) -> Floats:
    """The variance of each column's ranks between the classes, over the most that it can be."""
    ranks = _ranks(x)
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=0) + 1) / 2)
    sizes = np.bincount(classes).astype(float)
    between = (pd.DataFrame(ranks).groupby(classes).sum().to_numpy() ** 2).T @ (1 / sizes)
    return between / ((sizes.sum() ** 3 - (sizes**3).sum()) / 12)


def _chance_of_order(classes: Floats) -> float:
    """The chance that a random order of the rows has each class together."""
    sizes = np.unique(classes, return_counts=True)[1]
    orders = math.lgamma(len(sizes) + 1) + sum(math.lgamma(size + 1) for size in sizes)
    return math.exp(orders - math.lgamma(len(classes) + 1))


def _share_between_levels(levels: Floats, y: Floats) -> float:
    """Of the variance of y, which has a column for each class, or just one."""
    within = y - pd.DataFrame(y).groupby(levels).transform("mean").to_numpy()
    if 2 * len(set(levels)) > len(y):
        return 0.0
    return float(1 - within.var(axis=0).sum() / y.var(axis=0).sum())
