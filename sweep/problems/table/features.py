"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.regularizers import Columns
from sweep.tables import Table

MOST_FEATURES = 2_000
MOST_NUMBERS = 10**8
_NUMBERS_AT_ONCE = 2**16
_MANY_ROWS = 4096


class Terms(NamedTuple):
    """Which column and which order each feature is. Feature 0 is the intercept."""

    basis: str
    columns: Ints
    orders: Ints

    @classmethod
    def of(cls, basis: str, degree: int, distinct: Ints) -> "Terms":
        """Orders 1 to `degree`, but for those that a column has too few values to tell apart."""
        orders, columns = np.nonzero(np.arange(1, degree + 1)[:, None] < distinct)
        return cls(basis, np.r_[0, columns], np.r_[0, orders + 1])

    def as_columns(self, free_intercept: bool) -> Columns:
        return Columns(len(self.orders), self.orders, free_intercept)

    def names(self, columns: list[str]) -> list[str]:
        powers = zip(self.columns[1:], self.orders[1:], strict=True)
        return ["intercept", *(columns[c] + (f"^{q}" if q > 1 else "") for c, q in powers)]


def checked_terms(table: Table, basis: str, degree: int) -> dict[int, Terms]:
    """The features at each degree up to `degree`, unless they are past a limit."""
    distinct = np.array([_distinct(column, degree + 1) for column in table.x.T])
    terms = {each: Terms.of(basis, each, distinct) for each in range(degree + 1)}
    orders = terms[degree].orders
    if len(orders) - 1 > MOST_FEATURES or len(table.y) * (len(orders) - 1) > MOST_NUMBERS:
        raise InputError(
            f"degree {degree} makes {len(orders) - 1:,} features on {len(table.y):,} rows; "
            f"the limits are {MOST_FEATURES:,} features and {MOST_NUMBERS:,} rows × features"
        )
    largest = np.log10(max(table.x.max(), -table.x.min(), 1.0))
    if basis == "monomial" and largest * orders[-1] > 60:
        raise InputError("the raw powers of x pass 1e60; lower the degree or use another basis")
    return terms


def _distinct(column: Floats, enough: int) -> int:
    return enough if len(np.unique(column[:1000])) >= enough else len(np.unique(column))


@dataclass(frozen=True)
class Features:
    """A map from rows to features: (polynomial((x − middle)·stretch) − mean)·scale."""

    terms: Terms
    middle: Floats
    stretch: Floats
    mean: Floats
    scale: Floats

    def unscaled(self, x: Floats, rows: Ints, y: Floats | None = None) -> Floats:
        """The polynomials on some rows, as (row, feature), and beside them y if it is given."""
        recurrence, places = self._recipe
        out = np.empty((len(rows), len(self.scale) + (y is not None)))
        values = np.ones((len(recurrence) + 2, len(self.middle)))
        kernels.columns.polynomials(
            x, rows, self.middle, self.stretch, recurrence, places, values, out
        )
        if y is not None:
            out[:, -1] = y[rows]
        return out

    def scaled(self, x: Floats, rows: Ints) -> Floats:
        """The features as they are fitted, on some rows."""
        return (self.unscaled(x, rows) - self.mean) * self.scale

    @cached_property
    def _recipe(self) -> tuple[Floats, Ints]:
        basis, columns, orders = self.terms
        q = np.arange(orders[-1])
        a, b = (
            (np.ones(len(q)), 0.0 * q)
            if basis == "monomial"
            else ((2 * q + 1) / (q + 1), q / (q + 1))
        )
        if basis == "orthonormal":
            a, b = a * np.sqrt((2 * q + 3) / (2 * q + 1)), b * np.sqrt((2 * q + 3) / abs(2 * q - 1))
        return np.column_stack([a, b]), ((orders + 1) * len(self.middle) + columns)[1:].astype(
            np.uint64
        )

    def unscale(self, w: Floats) -> Floats:
        """Weights of the fitted features as weights of the unscaled ones."""
        w = w * self.scale
        w[..., 0] -= w @ self.mean
        return w

    def predict(self, x: Floats, w: Floats) -> Floats:
        """Predictions (..., row) from weights (..., feature)."""
        w, x = self.unscale(w), np.ascontiguousarray(x)
        parts = chunks(np.arange(len(x)), w.shape[-1])
        return np.concatenate([w @ self.unscaled(x, rows).T for rows in parts], axis=-1)

    def powers(self, w: Floats) -> Floats:
        """The same fit as coefficients of the plain powers of the columns."""
        basis, columns, orders = self.terms
        w = self.unscale(w)
        if basis == "monomial":
            return w
        if basis == "orthonormal":
            w *= np.sqrt(2 * orders + 1)
        for column in np.unique(columns[1:]):
            places = np.flatnonzero((columns == column) & (orders > 0))
            u = Polynomial([-self.middle[column], 1.0]) * self.stretch[column]
            expanded = Legendre([0.0, *w[places]])(u).coef
            expanded = np.pad(expanded, (0, len(places) + 1 - len(expanded)))
            w[0], w[places] = w[0] + expanded[0], expanded[1:]
        return w


def chunks(rows: Ints, width: int) -> Iterator[Ints]:
    """Cut `rows` into pieces that stay in the processor's cache."""
    size = max(_NUMBERS_AT_ONCE // width, 256)
    return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


def learn(
    table: Table, rows: Ints, terms: Terms, standardize: bool, condense: bool
) -> tuple[Features, Floats, Floats]:
    """Learn the features on `rows`, and return them with the Z and y of those rows.

    Condensed, Z and y have at most one more row than there are features, and yet the same
    ‖Zw − y‖² for every w.
    """
    p, width = len(terms.orders), table.x.shape[1]
    middle, stretch = np.zeros(width), np.ones(width)
    if terms.basis != "monomial":
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.columns.extremes(table.x, rows, low, high)
        middle, stretch = (low + high) / 2, 2 / np.where(high > low, high - low, np.inf)
    features = Features(terms, middle, stretch, np.zeros(p), np.ones(p))
    factor = _factor(table, rows, features)
    z, y = factor[:, :p], factor[:, p]
    if standardize:  # Row 0 of the factor holds the means, and the rest what is left without them.
        spread, size = np.linalg.norm(z[1:], axis=0), np.linalg.norm(z, axis=0)
        scale = np.sqrt(len(rows)) / np.where(spread > 1e-13 * size, spread, np.inf)
        mean = z[0] / z[0, 0]
        mean[0], scale[0], z[0, 1:] = 0.0, 1.0, 0.0
        features, z = replace(features, mean=mean, scale=scale), z * scale
    if not condense:
        z, y = features.scaled(table.x, rows), table.y[rows]
    return features, z, y


def _factor(table: Table, rows: Ints, features: Features) -> Floats:
    """The triangular factor of the unscaled features beside y."""
    width, level = len(features.scale) + 1, table.y[rows].mean()

    def blocks(size: int) -> Iterator[Floats]:
        for part in chunks(rows, size):
            block = features.unscaled(table.x, part, table.y)
            block[:, -1] -= level
            yield block

    factor = None
    if len(rows) > max(_MANY_ROWS, 2 * width):
        factor = _cholesky(sum((block.T @ block for block in blocks(width)), np.zeros(())))
    if factor is None:
        factor = np.empty((0, width))
        for block in blocks(min(width, 16)):
            factor = np.asarray(np.linalg.qr(np.vstack([factor, block]), mode="r"))
    factor[0, -1] += level * factor[0, 0]
    return factor


def _cholesky(gram: Floats) -> Floats | None:
    """The quick way to the factor, where squaring the condition number leaves eleven digits."""
    length = np.sqrt(np.diag(gram))
    if length.all() and np.linalg.eigvalsh(gram / np.outer(length, length))[0] > 1e-4:
        return np.linalg.cholesky(gram, upper=True)
    return None
