"""Rows that are not independent: those of one thing, copies, and rows in an order of time."""

from typing import Any

import numpy as np
import pandas as pd

from sweep.arrays import Floats, Ints
from sweep.losses import SQUARED

from .table import Table

_FEWEST_DISTINCT = 5
_BEYOND_CHANCE = 3  # times as many copies as chance would give
_COLUMNS_TRIED = 8
_NUMBERS_AT_ONCE = 2**18
_FEWEST_ROWS_IN_ORDER = 20
_LARGEST_GROUP = 1 / 3  # A label that more of the rows share names a kind, and not one thing.


def repeats(labels: Ints, is_an_identifier: bool) -> Ints | None:
    """A number for each row that those of its label share, if the labels mark groups.

    A label of -1 is missing. Other text than an identifier may repeat now and then by chance.
    """
    groups, distinct = pd.factorize(np.where(labels < 0, -1 - np.arange(len(labels)), labels))
    repeated = len(groups) - len(distinct)
    can_be_split = len(distinct) >= _FEWEST_DISTINCT
    can_be_split &= np.bincount(groups).max() <= _LARGEST_GROUP * len(groups)
    by_chance = 0 if is_an_identifier else len(groups) / 3
    return groups if can_be_split and repeated > by_chance else None


def variance_within(groups: Ints, y: Floats) -> float:
    """The variance of y among the rows of one group."""
    means = np.bincount(groups, y) / np.bincount(groups)
    return float(((y - means[groups]) ** 2).sum() / (len(y) - len(means)))


def copies_in(table: Table) -> Ints | None:
    """The `copies` among a table's rows. Rows of different offsets are not copies."""
    x, schema = table.x, table.schema
    if schema.loss != SQUARED and schema.category_places:
        # Classes and counts tie so often that chance must be judged by whole categories.
        levels = (x[:, at] @ np.arange(1.0, 1 + at.stop - at.start) for at in schema.places)
        x = np.column_stack([*levels])
    return copies(x, table.y if table.offset is None else _pair_numbers(table.y, table.offset))


def _pair_numbers(first: Floats, second: Floats) -> Floats:
    return pd.factorize(first + 1j * second)[0].astype(float)


def copies(x: Any, y: Floats) -> Ints | None:
    """A number for each row that its copies share, unless chance explains the copies."""
    if not pd.Series(y).duplicated().any():
        return None
    hashes = _hashes(x) + _hashes(y[:, None], x.shape[1])
    groups, distinct = pd.factorize(hashes)
    if not _FEWEST_DISTINCT <= len(distinct) < len(y):
        return None
    first = np.unique(groups, return_index=True)[1]
    x, y = x[first], y[first]
    is_coarse = _would_tie_anyway(x, groups) or _have_near_copies(x, y, distinct, groups)
    return None if is_coarse else groups


def _would_tie_anyway(distinct_x: Any, groups: Ints) -> bool:
    """Whether inputs with so few values would agree about as often, if they were independent."""
    expected, observed = len(groups) * (len(groups) - 1) / 2, _pairs(groups)
    rows = distinct_x.shape[0]
    if isinstance(distinct_x, np.ndarray):
        columns: Any = distinct_x.T
    else:
        by_column = distinct_x.tocsc()
        columns = np.split(by_column.data, by_column.indptr[1:-1])
    for column in columns:
        stored = column[column != 0]
        zeros = rows - len(stored)
        expected *= (_pairs(stored) + zeros * (zeros - 1) / 2) / (rows * (rows - 1) / 2)
        if _BEYOND_CHANCE * expected < observed:
            return False
    return True


def _have_near_copies(x: Any, y: Floats, hashes: np.ndarray, groups: Ints) -> bool:
    """Whether distinct rows that differ in one column alone are about as common as repeated ones.

    Chance makes both kinds, however the columns depend on each other. Copying makes only one.
    """
    is_near, width = np.zeros(len(y), bool), x.shape[1]
    for column in range(width + 1)[-_COLUMNS_TRIED:]:
        without_it = hashes - _hashes(x[:, [column]] if column < width else y[:, None], column)
        is_near |= pd.Series(without_it).duplicated(keep=False).to_numpy()
    return bool(_BEYOND_CHANCE * is_near.sum() >= (np.bincount(groups) > 1).sum())


def _hashes(x: Any, first_column: int = 0) -> np.ndarray:
    """A 64-bit number for each row, which is a sum over its columns. A zero adds nothing to it."""
    odd = pd.util.hash_array(first_column + 1 + np.arange(x.shape[1])) | np.uint64(1)
    if not isinstance(x, np.ndarray):
        running = np.cumsum(np.r_[np.uint64(0), _mixed(x.data) * odd[x.indices]])
        return np.diff(running[x.indptr])
    parts = np.array_split(x, -(-x.size // _NUMBERS_AT_ONCE))
    return np.concatenate([(_mixed(part) * odd).sum(axis=1) for part in parts])


def _mixed(values: Floats) -> np.ndarray:
    return pd.util.hash_array((values + 0.0).ravel()).reshape(values.shape) * (values != 0)


def _pairs(values: np.ndarray) -> float:
    """How many pairs of the values are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


def is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def follow_each_other(residuals: Floats) -> bool:
    """Whether each residual resembles the one before it, far more than chance would have it."""
    if len(residuals) < _FEWEST_ROWS_IN_ORDER:
        return False
    centred = residuals - residuals.mean()
    least_correlation = max(0.2, 3 / np.sqrt(len(centred)))
    return bool(centred[1:] @ centred[:-1] > least_correlation * (centred @ centred))
