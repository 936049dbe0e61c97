"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.predictors import linear_predictions
from sweep.tables import Table, dense

from ..polynomial.bases import Basis
from . import sparse
from .absent import with_every_outcome
from .condensing import chunks, factor_of, sparse_factor_of
from .imputation import Imputation
from .terms import ROUNDING, Terms, inverse_spread

MOST_FEATURES = 50_000
MOST_FEATURES_OF_A_TALL_TABLE = 2_000  # with more rows than this, since a fit takes their cube
MOST_NUMBERS = 10**8


def checked_terms(table: Table, basis: Basis, degree: int) -> dict[int, Terms]:
    """The features at each degree up to `degree`, unless they are past a limit."""
    x, rows, outputs = table.x, len(table.y), table.schema.outputs
    distinct = sparse.distinct(x) if table.is_sparse else _distinct(x, degree + 1)
    terms = {each: Terms.of(basis, each, distinct, outputs) for each in range(degree + 1)}
    columns, orders = terms[degree].columns[1:], terms[degree].orders
    features, stored = len(columns), rows * len(columns)
    is_too_square = min(features, rows) > MOST_FEATURES_OF_A_TALL_TABLE and not table.is_sparse
    if table.is_sparse:
        stored = np.bincount(x.indices, minlength=x.shape[1])[columns].sum()
    if features * outputs > MOST_FEATURES or stored > MOST_NUMBERS or is_too_square:
        classes = f" for each of {outputs:,} classes" * (outputs > 1)
        raise InputError(
            f"degree {degree} makes {features:,} features{classes} on {rows:,} rows; the limits "
            f"are {MOST_FEATURES:,} features, {MOST_NUMBERS:,} rows × features, and "
            f"{MOST_FEATURES_OF_A_TALL_TABLE:,} of whichever is fewer. The zeros of a sparse "
            "table do not count, and the last limit does not apply to it"
        )
    values = x.data if table.is_sparse else x
    if basis == "monomial" and np.log10(np.nanmax(abs(values), initial=1)) * orders[-1] > 60:
        raise InputError("the raw powers of x pass 1e60; lower the degree or use another basis")
    return terms


def _distinct(x: Floats, enough: int) -> Ints:
    """How many values each column has beyond rounding, or at least `enough`."""

    def count(values: Floats) -> Ints:
        values = np.sort(values, axis=0)
        return 1 + (np.diff(values, axis=0) > ROUNDING * abs(values[1:])).sum(axis=0)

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
        """The polynomials on some dense rows, as (row, feature), and beside them any y."""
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

    def shifted(self, x: Any, rows: Ints) -> tuple[Any, Floats]:
        """The polynomials on some rows, less a shift that keeps sparse rows so; and that shift."""
        if isinstance(x, np.ndarray):
            return self.unscaled(x, rows), np.zeros(len(self.scale))
        x = self.imputation.filled(x[rows]) if self.imputation else x[rows]
        return sparse.polynomials(x, self.terms, self.middle, self.stretch)

    def scaled(self, x: Any, rows: Ints) -> Floats:
        """The features as they are fitted, on some rows, as a dense array."""
        if not isinstance(x, np.ndarray):
            x, rows = dense(x[rows]), np.arange(len(rows))
        return (self.unscaled(x, rows) - self.mean) * self.scale

    def unscale(self, w: Floats) -> Floats:
        """Weights of the fitted features as weights of the unscaled ones, in the same shape.

        Several classes have their weights one after another, along the last axis.
        """
        if w.shape[-1] > len(self.scale):
            return self.unscale(w.reshape(-1, len(self.scale))).reshape(w.shape)
        w = w * self.scale
        w[..., 0] -= w @ self.mean
        return w

    def predict(self, x: Any, w: Floats) -> Floats:
        """Predictions (..., row, any classes) from weights (..., feature), without any offset."""
        fits, width, parts = self.unscale(w).reshape(-1, w.shape[-1]), len(self.scale), []
        x = np.ascontiguousarray(x) if isinstance(x, np.ndarray) else x.tocsr()
        for rows in chunks(np.arange(x.shape[0]), width):
            z, shift = self.shifted(x, rows)
            parts.append(linear_predictions(fits, z) + linear_predictions(fits, shift[None]))
        joined = np.concatenate(parts, axis=1)
        return joined.reshape(*w.shape[:-1], *joined.shape[1:])

    def powers(self, w: Floats) -> Floats:
        """One fit as coefficients of the plain powers of the columns, in the same shape."""
        if w.size > len(self.scale):
            return np.reshape([*map(self.powers, w.reshape(-1, len(self.scale)))], w.shape)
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


def learn(
    table: Table,
    rows: Ints,
    terms: Terms,
    standardize: bool,
    condense: bool,
    free_intercept: bool,
) -> tuple[Features, Observations]:
    """Learn the features on `rows`, and return them with what a method is to fit.

    Only squared error can be condensed. Z and y then have at most one more row than there are
    features, and yet the same loss for every w. A sparse table stays so if the intercept is free.
    """
    if table.is_sparse and not free_intercept:
        table, rows = table.of_rows(rows, dense), np.arange(len(rows))
    if imputation := Imputation.learnt(table, rows):
        table, rows = table.of_rows(rows, imputation.filled), np.arange(len(rows))
    features, p = _unscaled_features(table.x, rows, terms), len(terms.orders)
    y, weight, offset = (_on(rows, each) for each in (table.y, table.weight, table.offset))
    total = len(rows) if weight is None else weight.sum()
    condense = condense and table.schema.loss == SQUARED

    if table.is_sparse:
        z, shift = features.shifted(table.x, rows)
        z, shift, scale = sparse.scaled(z, shift, table.weights[rows], standardize)
        features = replace(features, mean=shift, scale=scale)
        left = y if offset is None else y - offset
        if condense and (factor := sparse_factor_of(z, left, table.weights[rows])) is not None:
            z, y, weight, offset = factor[:, :p], factor[:, p], None, None
    elif condense and len(rows) > p:
        left = table.y if table.offset is None else table.y - table.offset
        z_and_y = partial(features.unscaled, table.x, y=left)
        factor = factor_of(z_and_y, rows, p + 1, left[rows].mean(), table.weight)
        z, y, weight, offset = factor[:, :p], factor[:, p], None, None
        if standardize:
            mean = z[0] / z[0, 0]  # Row 0 of the factor holds the means, and the rest what is left.
            z[0, 1:] = 0.0
            features = _standardized(features, z, mean, np.einsum("ij,ij->j", z, z) / total)
    else:
        z = features.unscaled(table.x, rows)
        if standardize:
            mean = np.average(z, axis=0, weights=weight)
            z[:, 1:] -= mean[1:]
            weighted = z if weight is None else z * weight[:, None]
            features = _standardized(features, z, mean, np.einsum("ij,ij->j", weighted, z) / total)
    data = Observations.of(z, y, weight, offset, terms.outputs)
    inputs = -1, *table.schema.input_numbers[terms.columns[1:]].tolist()
    features = replace(features, imputation=imputation) if imputation else features
    return features, with_every_outcome(data, table.schema)._replace(inputs=inputs)


def _on(rows: Ints, values: Any) -> Any:
    return None if values is None else values[rows]


def _unscaled_features(x: Any, rows: Ints, terms: Terms) -> Features:
    """Unless the powers are raw, each column's range on these rows is mapped to [−1, 1]."""
    p, width = len(terms.orders), x.shape[1]
    if terms.basis == "monomial":
        return Features(terms, np.zeros(width), np.ones(width), np.zeros(p), np.ones(p))
    if isinstance(x, np.ndarray):
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.columns.extremes(x, rows, low, high)
    else:
        x = x[rows].tocsc()
        low, high = x.min(axis=0).toarray().ravel(), x.max(axis=0).toarray().ravel()
    varies = high - low > ROUNDING * abs(high)
    middle, stretch = (low + high) / 2, 2 / np.where(varies, high - low, np.inf)
    return Features(terms, middle, stretch, np.zeros(p), np.ones(p))


def _standardized(features: Features, z: Floats, mean: Floats, variance: Floats) -> Features:
    """Scale the centred z in place, and give the features that it then has."""
    scale = inverse_spread(mean, np.sqrt(variance))
    mean[0] = 0.0
    z *= scale
    return Features(features.terms, features.middle, features.stretch, mean, scale)
