"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.regularizers import Columns
from sweep.tables import Table

from ..polynomial.bases import Basis
from .imputation import Imputation

MOST_FEATURES = 50_000
MOST_FEATURES_OF_A_TALL_TABLE = 2_000  # with more rows than this, since a fit takes their cube
_ROUNDING = 1e-13  # A column that varies by no more than this share is constant.
_LEAST_SPREAD = 1e-7  # A first factor may misjudge a spread that is under this share of the mean.
MOST_NUMBERS = 10**8
_NUMBERS_AT_ONCE = 2**16
_MANY_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Terms:
    """Which column and which order each feature is. Feature 0 is the intercept."""

    basis: Basis
    columns: Ints
    orders: Ints

    @classmethod
    def of(cls, basis: Basis, degree: int, distinct: Ints) -> "Terms":
        """Orders 1 to `degree`, but for those that a column has too few values to tell apart."""
        orders, columns = np.nonzero(np.arange(1, degree + 1)[:, None] < distinct)
        return cls(basis, np.r_[0, columns], np.r_[0, orders + 1])

    @cached_property
    def recurrence(self) -> Floats:
        """Row q gives a and b of P[q+1] = a·u·P[q] − b·P[q−1]."""
        q = np.arange(self.orders[-1])
        if self.basis == "monomial":
            return np.column_stack([np.ones(len(q)), np.zeros(len(q))])
        a, b = (2 * q + 1) / (q + 1), q / (q + 1)
        if self.basis == "orthonormal":
            a, b = a * np.sqrt((2 * q + 3) / (2 * q + 1)), b * np.sqrt((2 * q + 3) / abs(2 * q - 1))
        return np.column_stack([a, b])

    def places(self, width: int) -> Ints:
        """Where each feature lies in (P[−1], P[0], P[1], …) of `width` columns, flattened."""
        return ((self.orders[1:] + 1) * width + self.columns[1:]).view(np.uint64)

    def as_columns(self, free_intercept: bool) -> Columns:
        return Columns(len(self.orders), self.orders, free_intercept)

    def names(self, columns: list[str]) -> list[str]:
        powers = zip(self.columns[1:], self.orders[1:], strict=True)
        return ["intercept", *(columns[c] + (f"^{q}" if q > 1 else "") for c, q in powers)]


def checked_terms(table: Table, basis: Basis, degree: int) -> dict[int, Terms]:
    """The features at each degree up to `degree`, unless they are past a limit."""
    distinct = _distinct(table.x, degree + 1)
    terms = {each: Terms.of(basis, each, distinct) for each in range(degree + 1)}
    orders = terms[degree].orders
    features, rows = len(orders) - 1, len(table.y)
    is_too_square = min(features, rows) > MOST_FEATURES_OF_A_TALL_TABLE
    if features > MOST_FEATURES or rows * features > MOST_NUMBERS or is_too_square:
        raise InputError(
            f"degree {degree} makes {features:,} features on {rows:,} rows; the limits are "
            f"{MOST_FEATURES:,} features, {MOST_NUMBERS:,} rows × features, and "
            f"{MOST_FEATURES_OF_A_TALL_TABLE:,} of whichever is fewer"
        )
    if basis == "monomial" and np.log10(np.nanmax(abs(table.x), initial=1)) * orders[-1] > 60:
        raise InputError("the raw powers of x pass 1e60; lower the degree or use another basis")
    return terms


def _distinct(x: Floats, enough: int) -> Ints:
    """How many values each column has beyond rounding, or at least `enough`."""

    def count(values: Floats) -> Ints:
        values = np.sort(values, axis=0)
        return 1 + (np.diff(values, axis=0) > _ROUNDING * abs(values[1:])).sum(axis=0)

    distinct = count(x[:1000])
    for column in np.flatnonzero(distinct < enough) if len(x) > 1000 else ():
        distinct[column] = count(x[:, column])
    return distinct


@dataclass(frozen=True)
class Features:
    """A map from rows to features: (polynomial((x − middle)·stretch) − mean)·scale."""

    terms: Terms
    middle: Floats
    stretch: Floats
    mean: Floats
    scale: Floats
    imputation: Imputation | None = None  # if any row may have a gap or an unseen level

    def unscaled(self, x: Floats, rows: Ints, y: Floats | None = None) -> Floats:
        """The polynomials on some rows, as (row, feature), and beside them y if it is given."""
        recurrence, places = self.terms.recurrence, self.terms.places(len(self.middle))
        out = np.empty((len(rows), len(self.scale) + (y is not None)))
        if y is not None:
            out[:, -1] = y[rows]
        if self.imputation:
            x, rows = self.imputation.filled(x[rows]), np.arange(len(rows))
        values = np.ones((len(recurrence) + 2, len(self.middle)))
        kernels.columns.polynomials(
            x, rows, self.middle, self.stretch, recurrence, places, values, out
        )
        return out

    def scaled(self, x: Floats, rows: Ints) -> Floats:
        """The features as they are fitted, on some rows."""
        return (self.unscaled(x, rows) - self.mean) * self.scale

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
        terms, w = self.terms, self.unscale(w)
        by_order = np.zeros((terms.orders[-1] + 1, len(self.middle), 1))
        by_order[terms.orders[1:], terms.columns[1:], 0] = w[1:]
        # Each polynomial of each column, as its coefficients (column, power).
        before, current, total = np.zeros((3, len(self.middle), len(by_order)))
        current[:, 0] = 1.0
        for (a, b), weight in zip(terms.recurrence, by_order[1:], strict=True):
            times_u = (np.roll(current, 1, 1) - self.middle[:, None] * current) * self.stretch[
                :, None
            ]
            before, current = current, a * times_u - b * before
            total += weight * current
        return np.r_[w[0] + total[:, 0].sum(), total[terms.columns[1:], terms.orders[1:]]]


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
    x, y = table.x, table.y
    if imputation := Imputation.learnt(table, rows):
        x, y, rows = imputation.filled(x[rows]), y[rows], np.arange(len(rows))
    middle, stretch = np.zeros(width), np.ones(width)
    if terms.basis != "monomial":
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.columns.extremes(x, rows, low, high)
        varies = high - low > _ROUNDING * abs(high)
        middle, stretch = (low + high) / 2, 2 / np.where(varies, high - low, np.inf)
    features = Features(terms, middle, stretch, np.zeros(p), np.ones(p))

    if condense and len(rows) > p:
        factor = _factor(x, y, rows, features)
        z, y = factor[:, :p], factor[:, p]
        mean = z[0] / z[0, 0]  # Row 0 of the factor holds the means, and the rest what is left.
        if standardize:
            z[0, 1:] = 0.0
    else:
        z, y = features.unscaled(x, rows), y[rows]
        mean = z.mean(axis=0)
        if standardize:
            z[:, 1:] -= mean[1:]
    if not standardize:
        return replace(features, imputation=imputation), z, y
    spread = np.sqrt(np.einsum("ij,ij->j", z, z) / len(rows))
    scale = 1 / np.where(spread > _ROUNDING * abs(mean), spread, np.inf)
    mean[0], scale[0] = 0.0, 1.0
    z *= scale
    return Features(terms, middle, stretch, mean, scale, imputation), z, y


def _factor(x: Floats, y: Floats, rows: Ints, features: Features) -> Floats:
    """The triangular factor of the unscaled features beside y."""
    width = len(features.scale) + 1
    levels = np.zeros(width)  # They are taken from the columns, and put back into the factor.
    levels[-1] = y[rows].mean()

    def blocks(size: int) -> Iterator[Floats]:
        for part in chunks(rows, size):
            block = features.unscaled(x, part, y)
            block -= levels
            yield block

    factor = None
    if len(rows) > max(_MANY_ROWS, 2 * width):
        factor = _cholesky(sum((block.T @ block for block in blocks(width)), np.zeros(())))
    if factor is None:
        factor = kernels.factoring.triangular(blocks(min(width, 16)))
        rough = factor[:-1, :-1]
        if kernels.factoring.maybe_singular(rough[None], np.diag(rough)[None], len(rows)):
            # A rare level is nearly constant, so its mean would swamp it unless it is taken out.
            levels[1:-1] = rough[0, 1:] / rough[0, 0]
            least_lengths = _LEAST_SPREAD * np.linalg.norm(rough, axis=0)
            rough[0, 1:] = 0.0
            lengths = np.maximum(np.linalg.norm(rough, axis=0), least_lengths)
            factor = kernels.factoring.refined(blocks(min(width, 16)), rough, lengths)
    factor[0] += levels * factor[0, 0]
    return factor


def _cholesky(gram: Floats) -> Floats | None:
    """The quick way to the factor, where squaring the condition number leaves eleven digits."""
    length = np.sqrt(np.diag(gram))
    if length.all() and np.linalg.eigvalsh(gram / np.outer(length, length))[0] > 1e-4:
        return np.linalg.cholesky(gram, upper=True)
    return None
