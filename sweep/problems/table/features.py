"""Polynomial features of a table's columns, with every scale learnt from the training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.tables import Table, dense

from ..polynomial.bases import Basis
from . import sparse
from .condensing import chunks
from .imputation import Imputation
from .terms import ROUNDING, Terms

MOST_FEATURES = 50_000
MOST_FEATURES_OF_A_TALL_TABLE = 2_000  # with more rows than this, since a fit takes their cube
MOST_NUMBERS = 10**8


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
        if self.imputation and self.imputation.unseen:
            x, rows = self.imputation.filled(x[rows]), np.arange(len(rows))
        fill = self.imputation.means if self.imputation else np.full(len(self.middle), np.nan)
        values = np.ones((len(recurrence) + 2, len(self.middle)))
        kernels.columns.polynomials(
            x, rows, fill, self.middle, self.stretch, recurrence, places, values, out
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
