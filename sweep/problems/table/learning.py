"""Learning the features' scales from training rows, which become what a method is to fit."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.tables import Table, dense

from ..polynomial.bases import Basis
from . import sparse
from .absent import with_every_outcome
from .condensing import Rows, chunks, factor_of, has_many_rows, sparse_factor_of
from .features import Features
from .imputation import Imputation
from .terms import ROUNDING, Terms, inverse_spread

_LEAST_SHARE_LEFT = 0.25  # of a sum of squares. A difference that leaves less has lost digits.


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
    imputation = Imputation.learnt(table, rows)
    if imputation and table.is_sparse:
        table, rows = table.of_rows(rows, imputation.filled), np.arange(len(rows))
    middle, stretch = _to_unit_range(table.x, rows, terms.basis)
    weight = None if table.weight is None else table.weight[rows]
    total_weight = len(rows) if weight is None else weight.sum()
    mean: Floats = np.zeros(p)
    scale: Floats = np.ones(p)
    factor = None
    gaps = imputation and replace(imputation, unseen=())  # No training row has such a level.
    plain = Features(terms, middle, stretch, mean, scale, gaps)
    left = _left(table)

    if table.is_sparse:
        z, shift = sparse.polynomials(table.x[rows], terms, middle, stretch)
        z, mean, scale = sparse.scaled(z, shift, table.weights[rows], standardize)
        factor = sparse_factor_of(z, left[rows], table.weights[rows]) if condense else None
    elif condense:
        z_and_y = partial(plain.unscaled, table.x, y=left)
        factor = factor_of(z_and_y, rows, p + 1, left[rows].sum() / len(rows), table.weight)
        if standardize:
            mean, scale = _standardize_factor(factor[:, :p], total_weight)
    else:
        z = plain.unscaled(table.x, rows)
        if standardize:
            mean, scale = _centre_rows(z, weight)
        design = np.empty(z.shape[::-1])
        kernels.columns.transpose(z, scale, design)
        z = design.T

    if factor is None:
        data = with_every_outcome(table.observations(rows, z), table.schema)
    else:
        data = _condensed(factor, total_weight)
    features = Features(terms, middle, stretch, mean, scale, imputation)
    return features, data._replace(inputs=terms.inputs)


def _condensed(factor: Floats, total_weight: float) -> Observations:
    """From the factor of Z beside y."""
    data = Observations.of(factor[:, :-1], factor[:, -1])
    return data._replace(condensed_from=np.array([total_weight], float))


def _left(table: Table) -> Floats:
    """What the weights have to explain."""
    return table.y if table.offset is None else table.y - table.offset


class _Whole(NamedTuple):
    """What the splits of a tall table share."""

    features: Features  # unscaled
    means: Floats  # of those and of y
    gram: Floats  # about the means
    rank: int  # of Z, or more


_wholes: WeakKeyDictionary[Table, dict[tuple[Basis, int], _Whole]] = WeakKeyDictionary()


def _whole(table: Table, terms: Terms) -> _Whole:
    p, found = len(terms.orders), _wholes.setdefault(table, {})
    if (terms.basis, p) not in found:
        rows = np.arange(len(table.y))
        middle, stretch = _to_unit_range(table.x, rows, terms.basis)
        plain = Features(terms, middle, stretch, np.zeros(p), np.ones(p))
        z_and_y = partial(plain.unscaled, table.x, y=_left(table))
        sums = np.sum([table.weights[part] @ z_and_y(part) for part in chunks(rows, p)], axis=0)
        centred = Rows(z_and_y, np.r_[0.0, sums[1:] / sums[0]], table.weight)
        gram = centred.gram(rows)
        factor = centred.quick_factor(rows, gram, p)
        rank = p if factor is None else _rank(factor)
        found[terms.basis, p] = _Whole(plain, centred.means, gram, rank)
    return found[terms.basis, p]


def _rank(factor: Floats) -> int:
    return int(factor[:-1].any(axis=1).sum())


def _by_difference(table: Table, rows: Ints, terms: Terms) -> tuple[Features, Observations] | None:
    """`learn` on most of a tall table, from the Gram matrix of all rows less that of the others."""
    p, is_most = len(terms.orders), len(rows) > len(table.y) / 2
    if not (p > 1 and is_most and has_many_rows(len(rows), p + 1)):
        return None
    if table.is_sparse or table.has_gaps:
        return None
    whole, is_left_out = _whole(table, terms), np.ones(len(table.y), bool)
    is_left_out[rows], plain = False, whole.features
    centred = Rows(partial(plain.unscaled, table.x, y=_left(table)), whole.means, table.weight)
    gram = whole.gram - centred.gram(np.flatnonzero(is_left_out))
    if not (gram.diagonal() > _LEAST_SHARE_LEFT * whole.gram.diagonal()).all():
        return None
    factor = centred.quick_factor(rows, gram, whole.rank)
    if factor is None or _rank(factor) != whole.rank:  # A column may be constant on these rows.
        return None
    if terms.orders[-1] > 1:  # At degree 1, standardizing undoes any change of range.
        middle, stretch = _to_unit_range(table.x, rows, terms.basis)
        plain = replace(plain, middle=middle, stretch=stretch)
        if terms.basis != "monomial":
            factor[:, :p] = factor[:, :p] @ _change_of_range(whole.features, plain)
    total_weight = gram[0, 0]  # Column 0 is all ones.
    mean, scale = _standardize_factor(factor[:, :p], total_weight)
    features = replace(plain, mean=mean, scale=scale)
    if table.schema.impute or table.schema.has_categories:  # Another table may have gaps.
        means, is_linear = table.x[0].copy(), terms.orders == 1  # The other columns are constant.
        columns = terms.columns[is_linear]
        slopes = terms.recurrence[0, 0] * plain.stretch[columns]
        means[columns] = plain.middle[columns] + mean[is_linear] / slopes
        features = replace(features, imputation=Imputation(means))
    return features, _condensed(factor, total_weight)._replace(inputs=terms.inputs)


def _change_of_range(old: Features, new: Features) -> Floats:
    """Each new feature as a combination (old, new) of its column's old ones and the intercept."""
    terms = old.terms
    columns, orders, all_orders = terms.columns, terms.orders, np.arange(terms.orders[-1] + 1)
    old_u = np.polynomial.chebyshev.chebpts1(len(all_orders))[:, None]  # where both are compared
    from_middle = old_u / np.where(old.stretch > 0, old.stretch, 1.0) + (old.middle - new.middle)
    values = terms.polynomial((from_middle * new.stretch)[:, columns], orders)
    by_order = np.linalg.solve(terms.polynomial(old_u, all_orders), values)
    is_part = (columns[:, None] == columns) | (orders[:, None] == 0)
    return by_order[orders] * (is_part & (orders[:, None] <= orders))


def _to_unit_range(x: Any, rows: Ints, basis: Basis) -> tuple[Floats, Floats]:
    """The middle and stretch that map each column's range to [−1, 1], unless the powers are raw."""
    width = x.shape[1]
    if basis == "monomial":
        return np.zeros(width), np.ones(width)
    if isinstance(x, np.ndarray):
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.columns.extremes(x, rows, low, high)
        low, high = np.where(low <= high, [low, high], 0.0)  # A column of gaps is filled with 0.
    else:
        x = x[rows].tocsc()
        low, high = x.min(axis=0).toarray().ravel(), x.max(axis=0).toarray().ravel()
    varies = high - low > ROUNDING * abs(high)
    return (low + high) / 2, 2 / np.where(varies, high - low, np.inf)


def _centre_rows(z: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """Centre the features in place, and give their means and scales."""
    mean = np.average(z, axis=0, weights=weight)
    mean[0] = 0.0
    z -= mean
    weighted, total = (z, len(z)) if weight is None else (z * weight[:, None], weight.sum())
    return mean, inverse_spread(mean, np.einsum("ij,ij->j", weighted, z) / total)


def _standardize_factor(z: Floats, total_weight: float) -> tuple[Floats, Floats]:
    """Centre and scale them in their factor, whose row 0 holds the means."""
    mean = z[0] / z[0, 0]
    mean[0] = z[0, 1:] = 0.0
    scale = inverse_spread(mean, np.einsum("ij,ij->j", z, z) / total_weight)
    z *= scale
    return mean, scale
