"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.tables import Table, dense

from ..polynomial.bases import Basis
from . import sparse
from .absent import with_every_outcome
from .condensing import Rows, chunks, factor_of, has_many_rows, sparse_factor_of
from .imputation import Imputation
from .terms import ROUNDING, Terms, inverse_spread

MOST_FEATURES = 50_000
MOST_FEATURES_OF_A_TALL_TABLE = 2_000  # with more rows than this, since a fit takes their cube
MOST_NUMBERS = 10**8
_LEAST_SHARE_LEFT = 0.25  # of a sum of squares. A difference that leaves less has lost digits.

_wholes: WeakKeyDictionary[Table, dict[Basis, tuple["Features", Floats, Floats]]]
_wholes = WeakKeyDictionary()  # what `_whole` has found


def checked_terms(table: Table, basis: Basis, degree: int) -> dict[int, Terms]:
    """The features at each degree up to `degree`, unless they are past a limit."""
    x, rows, outputs = table.x, len(table.y), table.schema.outputs
    distinct = sparse.distinct(x) if table.is_sparse else _distinct(x, degree + 1)
    terms = {each: Terms.of(basis, each, distinct, table.schema) for each in range(degree + 1)}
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
        recurrence, places = self.terms.recurrence, self.terms.places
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

    def scaled(self, x: Any, rows: Ints) -> Floats:
        """The features as they are fitted, on some rows, as a dense array."""
        if not isinstance(x, np.ndarray):
            x, rows = dense(x[rows]), np.arange(len(rows))
        return (self.unscaled(x, rows) - self.mean) * self.scale

    def predictor(self, x: Any, w: Floats, used: Ints) -> Callable[[Ints], Floats]:
        """From rows of x to their predictions (row, fit), for weights (fit, used feature).

        It scales the weights, which are fewer than the rows.
        """
        w = (w * self.scale[used]).T

        def predict(rows: Ints) -> Floats:
            if isinstance(x, np.ndarray):
                z, mean = self.unscaled(x, rows), self.mean
            else:
                filled = self.imputation.filled(x[rows]) if self.imputation else x[rows]
                z, shift = sparse.polynomials(filled, self.terms, self.middle, self.stretch)
                mean = self.mean - shift
            predictions = (z if len(used) == z.shape[1] else z[:, used]) @ w
            predictions -= mean[used] @ w
            return predictions

        return predict

    def predict(self, x: Any, w: Floats) -> Floats:
        """One fit's predictions (row, any classes), without any offset."""
        x = np.ascontiguousarray(x) if isinstance(x, np.ndarray) else x.tocsr()
        width = len(self.scale)
        predict = self.predictor(x, w.reshape(self.terms.outputs, width), np.arange(width))
        by_class = np.concatenate([*map(predict, chunks(np.arange(x.shape[0]), width))])
        return by_class if self.terms.outputs > 1 else by_class[:, 0]

    def unscale(self, w: Floats) -> Floats:
        """One fit as weights (class, feature) of the unscaled features. An amount is one class."""
        w = w.reshape(-1, len(self.scale)) * self.scale
        w[:, 0] -= w @ self.mean
        return w

    def powers(self, w: Floats) -> Floats:
        """One fit as coefficients of the plain powers of the columns, in the same shape."""
        return np.reshape([*map(self._powers, self.unscale(w))], w.shape)

    def _powers(self, w: Floats) -> Floats:
        terms, middle, stretch = self.terms, self.middle[:, None], self.stretch[:, None]
        by_order = np.zeros((terms.orders[-1] + 1, len(middle), 1))
        by_order[terms.orders[1:], terms.columns[1:], 0] = w[1:]
        # Each polynomial of each column, as its coefficients (column, power).
        before, current, total = np.zeros((3, len(middle), len(by_order)))
        current[:, 0] = 1.0
        for (a, b), weight in zip(terms.recurrence, by_order[1:], strict=True):
            times_u = (np.roll(current, 1, 1) - middle * current) * stretch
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
    p = len(terms.orders)
    condense = condense and table.schema.loss == SQUARED and len(rows) > p
    if condense and standardize and (found := _by_difference(table, rows, terms)):
        return found
    if table.is_sparse and not free_intercept:
        table, rows = table.of_rows(rows, dense), np.arange(len(rows))
    if imputation := Imputation.learnt(table, rows):
        table, rows = table.of_rows(rows, imputation.filled), np.arange(len(rows))
    middle, stretch = _to_unit_range(table.x, rows, terms.basis)
    weight = None if table.weight is None else table.weight[rows]
    mean: Floats = np.zeros(p)
    scale: Floats = np.ones(p)
    factor = None
    plain = Features(terms, middle, stretch, mean, scale)
    left = _left(table)

    if table.is_sparse:
        z, shift = sparse.polynomials(table.x[rows], terms, middle, stretch)
        z, mean, scale = sparse.scaled(z, shift, table.weights[rows], standardize)
        factor = sparse_factor_of(z, left[rows], table.weights[rows]) if condense else None
    elif condense:
        z_and_y = partial(plain.unscaled, table.x, y=left)
        factor = factor_of(z_and_y, rows, p + 1, left[rows].sum() / len(rows), table.weight)
        if standardize:
            total_weight = len(rows) if weight is None else weight.sum()
            mean, scale = _standardize_factor(factor[:, :p], total_weight)
    else:
        z = plain.unscaled(table.x, rows)
        if standardize:
            mean, scale = _standardize_rows(z, weight)

    if factor is None:
        data = with_every_outcome(table.observations(rows, z), table.schema)
    else:
        data = Observations.of(factor[:, :p], factor[:, p])
    features = Features(terms, middle, stretch, mean, scale, imputation)
    return features, data._replace(inputs=terms.inputs)


def _left(table: Table) -> Floats:
    """What the weights have to explain."""
    return table.y if table.offset is None else table.y - table.offset


def _by_difference(table: Table, rows: Ints, terms: Terms) -> tuple[Features, Observations] | None:
    """`learn` on most of a tall table, from the Gram matrix of all rows less that of the others.

    Standardizing undoes any shift and stretch of a column. So at degree 1, all splits can share
    those of the whole table, and yet learn nothing from the rows that they hold out.
    """
    p, is_most = len(terms.orders), len(table.y) / 2 < len(rows) < len(table.y)
    is_plain = terms.orders[-1] == 1 and not (table.is_sparse or table.has_gaps)
    if not (is_plain and is_most and has_many_rows(len(rows), p + 1)):
        return None
    plain, means, whole = _whole(table, terms)
    centred = Rows(partial(plain.unscaled, table.x, y=_left(table)), means, table.weight)
    is_left_out = np.ones(len(table.y), bool)
    is_left_out[rows] = False
    gram = whole - centred.gram(np.flatnonzero(is_left_out))
    if not (gram.diagonal() > _LEAST_SHARE_LEFT * whole.diagonal()).all():
        return None
    if (factor := centred.quick_factor(rows, gram)) is None:
        return None
    mean, scale = _standardize_factor(factor[:, :p], gram[0, 0])
    imputation = None
    if table.schema.impute or table.schema.has_categories:  # A test table may need it.
        imputation = Imputation(np.where(is_left_out, 0.0, table.weights) @ table.x / gram[0, 0])
    features = replace(plain, mean=mean, scale=scale, imputation=imputation)
    return features, Observations.of(factor[:, :p], factor[:, p])._replace(inputs=terms.inputs)


def _whole(table: Table, terms: Terms) -> tuple[Features, Floats, Floats]:
    """Features of degree 1 on all rows, their means and y's, and their Gram matrix about those."""
    found = _wholes.setdefault(table, {})
    if terms.basis not in found:
        rows, p = np.arange(len(table.y)), len(terms.orders)
        middle, stretch = _to_unit_range(table.x, rows, terms.basis)
        plain = Features(terms, middle, stretch, np.zeros(p), np.ones(p))
        z_and_y = partial(plain.unscaled, table.x, y=_left(table))
        sums = sum(table.weights[part] @ z_and_y(part) for part in chunks(rows, p))
        means = np.r_[0.0, np.asarray(sums)[1:] / table.weights.sum()]
        found[terms.basis] = plain, means, Rows(z_and_y, means, table.weight).gram(rows)
    return found[terms.basis]


def _to_unit_range(x: Any, rows: Ints, basis: Basis) -> tuple[Floats, Floats]:
    """The middle and stretch that map each column's range to [−1, 1], unless the powers are raw."""
    width = x.shape[1]
    if basis == "monomial":
        return np.zeros(width), np.ones(width)
    if isinstance(x, np.ndarray):
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.columns.extremes(x, rows, low, high)
    else:
        x = x[rows].tocsc()
        low, high = x.min(axis=0).toarray().ravel(), x.max(axis=0).toarray().ravel()
    varies = high - low > ROUNDING * abs(high)
    return (low + high) / 2, 2 / np.where(varies, high - low, np.inf)


def _standardize_rows(z: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """Centre and scale the features in place, and give their means and scales."""
    mean = np.average(z, axis=0, weights=weight)
    mean[0] = 0.0
    z -= mean
    weighted, total = (z, len(z)) if weight is None else (z * weight[:, None], weight.sum())
    scale = inverse_spread(mean, np.einsum("ij,ij->j", weighted, z) / total)
    z *= scale
    return mean, scale


def _standardize_factor(z: Floats, total_weight: float) -> tuple[Floats, Floats]:
    """The same for their factor, whose row 0 holds the means."""
    mean = z[0] / z[0, 0]
    mean[0] = z[0, 1:] = 0.0
    scale = inverse_spread(mean, np.einsum("ij,ij->j", z, z) / total_weight)
    z *= scale
    return mean, scale
