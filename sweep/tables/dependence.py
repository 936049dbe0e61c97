"""Rows that are not independent: those of one thing, copies, and rows in an order of time."""

import numpy as np
import pandas as pd

from sweep.arrays import Floats, Ints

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
    return (
        groups if can_be_split and repeated > (0 if is_an_identifier else len(groups) / 3) else None
    )


def variance_within(groups: Ints, y: Floats) -> float:
    """The variance of y among the rows of one group."""
    means = np.bincount(groups, y) / np.bincount(groups)
    return float(((y - means[groups]) ** 2).sum() / (len(y) - len(means)))


def copies(x: Floats, y: Floats) -> Ints | None:
    """A number for each row that its copies share, unless chance explains the copies."""
    if not pd.Series(y).duplicated().any():
        return None
    hashes = _hashes(x) + _hashes(y[:, None], len(x.T))
    groups, distinct = pd.factorize(hashes)
    if not _FEWEST_DISTINCT <= len(distinct) < len(y):
        return None
    first = np.unique(groups, return_index=True)[1]
    rows = np.column_stack([x[first], y[first]])
    is_coarse = _would_tie_anyway(rows[:, :-1], groups) or _have_near_copies(rows, distinct, groups)
    return None if is_coarse else groups


def _would_tie_anyway(distinct_x: Floats, groups: Ints) -> bool:
    """Whether inputs with so few values would agree about as often, if they were independent."""
    expected, observed = len(groups) * (len(groups) - 1) / 2, _pairs(groups)
    for column in distinct_x.T:
        expected *= _pairs(column) / (len(column) * (len(column) - 1) / 2)
        if _BEYOND_CHANCE * expected < observed:
            return False
    return True


def _have_near_copies(rows: Floats, hashes: np.ndarray, groups: Ints) -> bool:
    """Whether distinct rows that differ in one column alone are about as common as repeated ones.

    Chance makes both kinds, however the columns depend on each other. Copying makes only one.
    """
    is_near = np.zeros(len(rows), bool)
    for column in range(rows.shape[1])[-_COLUMNS_TRIED:]:
        without_it = hashes - _hashes(rows[:, [column]], column)
        is_near |= pd.Series(without_it).duplicated(keep=False).to_numpy()
    return bool(_BEYOND_CHANCE * is_near.sum() >= (np.bincount(groups) > 1).sum())


def _hashes(x: Floats, first_column: int = 0) -> np.ndarray:
    """A 64-bit number for each row, which is a sum over its columns."""
    odd = pd.util.hash_array(first_column + 1 + np.arange(x.shape[1])) | np.uint64(1)
    parts = np.array_split(x, -(-x.size // _NUMBERS_AT_ONCE))
    mixed = (pd.util.hash_array((part + 0.0).ravel()).reshape(part.shape) for part in parts)
    return np.concatenate([(part * odd).sum(axis=1) for part in mixed])


def _pairs(values: np.ndarray) -> float:
    """How many pairs of the values are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


def is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def follow_each_other(residuals: Floats) -> bool:
    """Whether each residual resembles the one before it, far more than chance would have it."""
    centred = residuals - residuals.mean()
    least_correlation = max(0.2, 3 / np.sqrt(len(centred)))
    resemblance = centred[1:] @ centred[:-1]
    return len(centred) >= _FEWEST_ROWS_IN_ORDER and resemblance > least_correlation * (
        centred @ centred
    )
