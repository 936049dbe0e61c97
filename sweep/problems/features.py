"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from sweep.arrays import Floats, Ints
from sweep.tables import Table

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

    def names(self, columns: list[str]) -> list[str]:
        powers = zip(self.columns[1:], self.orders[1:], strict=True)
        return ["intercept", *(columns[c] + (f"^{q}" if q > 1 else "") for c, q in powers)]


@dataclass(frozen=True)
class Features:
    """A map from rows to features: (polynomial((x − middle)·stretch) − mean)·scale."""

    terms: Terms
    middle: Floats
    stretch: Floats
    mean: Floats
    scale: Floats

    def unscaled(self, x: Floats, spare: int = 0) -> Floats:
        """The polynomials on rows `x`, as (feature, row), above `spare` unset rows."""
        basis, columns, orders = self.terms
        out = np.empty((len(orders) + spare, len(x)))
        out[0] = 1.0
        u = (x - self.middle).T
        u *= self.stretch[:, None]
        before, current = np.float64(1.0), u
        for q in range(1, orders[-1] + 1):
            first, last = np.searchsorted(orders, [q, q + 1])
            out[first:last] = current if last - first == len(u) else current[columns[first:last]]
            if basis == "orthonormal":
                out[first:last] *= np.sqrt(2 * q + 1)
            if q < orders[-1]:
                up, down = (1, 0) if basis == "monomial" else ((2 * q + 1) / (q + 1), q / (q + 1))
                before, current = current, up * u * current - down * before  # type: ignore[assignment]
        return out

    def design(self, x: Floats) -> Floats:
        """The features as fitted, (feature, row)."""
        return (self.unscaled(x) - self.mean[:, None]) * self.scale[:, None]

    def unscale(self, w: Floats) -> Floats:
        """Weights of the fitted features as weights of the unscaled ones."""
        w = w * self.scale
        w[..., 0] -= w @ self.mean
        return w

    def predict(self, x: Floats, w: Floats) -> Floats:
        """Predictions (..., row) from weights (..., feature)."""
        w, parts = self.unscale(w), chunks(np.arange(len(x)), w.shape[-1])
        return np.concatenate([w @ self.unscaled(x[rows]) for rows in parts], axis=-1)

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


def learn(table: Table, rows: Ints, terms: Terms, standardize: bool) -> tuple[Features, Floats, Floats]:
    """Learn the features on `rows`, and condense those rows.

    Returns the features, and a Z and y of at most one more row than there are features, with the
    same ‖Zw − y‖² for every w as the rows themselves.
    """
    p, width = len(terms.orders), table.x.shape[1]
    middle, stretch = np.zeros(width), np.ones(width)
    if terms.basis != "monomial":
        ends = [(x.min(axis=0), x.max(axis=0)) for x in (table.x[r] for r in chunks(rows, width))]
        low, high = np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))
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
    return features, z, y


def _factor(table: Table, rows: Ints, features: Features) -> Floats:
    """The triangular factor of the unscaled features beside y."""
    width, level = len(features.scale) + 1, table.y[rows].mean()

    def blocks(size: int) -> Iterator[Floats]:
        for part in chunks(rows, size):
            block = features.unscaled(table.x[part], spare=1)
            block[-1] = table.y[part] - level
            yield block

    factor = None
    if len(rows) > max(_MANY_ROWS, 2 * width):
        factor = _cholesky(sum((block @ block.T for block in blocks(width)), np.zeros(())))
    if factor is None:
        factor = np.empty((0, width))
        for block in blocks(min(width, 16)):
            factor = np.linalg.qr(np.vstack([factor, block.T]), mode="r")
    factor[0, -1] += level * factor[0, 0]
    return factor


def _cholesky(gram: Floats) -> Floats | None:
    """The quick way to the factor, where squaring the condition number leaves eleven digits."""
    length = np.sqrt(np.diag(gram))
    if length.all() and np.linalg.eigvalsh(gram / np.outer(length, length))[0] > 1e-4:
        return np.linalg.cholesky(gram, upper=True)
    return None
