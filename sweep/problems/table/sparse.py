"""Features of a sparse table, which stay sparse.

Centring a column would fill it. But taking any constant from a feature only changes the intercept,
which is free. So a column that is mostly zeros has its features' value at 0 taken from them. The
others are stored in full and centred, since one that lies far from 0 would cost the fit its digits.
"""

from typing import Any

import numpy as np

from sweep.arrays import Floats, Ints

from .terms import ROUNDING, Terms, inverse_spread


def distinct(x: Any) -> Ints:
    """How many values each column has beyond rounding."""
    rows, width = x.shape
    with_zeros = np.flatnonzero(np.bincount(x.indices, minlength=width) < rows)
    columns, values = np.r_[x.indices, with_zeros], np.r_[x.data, np.zeros(len(with_zeros))]
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    is_new = (np.diff(columns) == 0) & (np.diff(values) > ROUNDING * abs(values[1:]))
    return 1 + np.bincount(columns[1:][is_new], minlength=width)


def polynomials(x: Any, terms: Terms, middle: Floats, stretch: Floats) -> tuple[Any, Floats]:
    """The unscaled features (row, feature) less a shift, and that shift."""
    from scipy.sparse import csc_array

    rows, x = x.shape[0], x.tocoo()
    is_full = np.bincount(x.col, minlength=x.shape[1]) > rows / 2
    full = np.flatnonzero(is_full)
    places = (
        np.r_[x.row, np.tile(np.arange(rows), len(full))],
        np.r_[x.col, np.repeat(full, rows)],
    )
    x = csc_array((np.r_[x.data, np.zeros(rows * len(full))], places), x.shape)
    x.sum_duplicates()  # SciPy 1.13.0 leaves them.

    columns, orders = terms.columns[1:], terms.orders[1:]
    x = x[:, columns]  # Each feature now has a copy of its column.
    feature = np.repeat(np.arange(len(columns)), np.diff(x.indptr))
    u = (x.data - middle[columns][feature]) * stretch[columns][feature]
    shift = terms.polynomial((-middle * stretch)[columns] * ~is_full[columns], orders)
    shift[is_full[columns]] = 0.0
    values = terms.polynomial(u, orders[feature]) - shift[feature]
    with_intercept = (
        np.r_[np.ones(rows), values],
        np.r_[:rows, x.indices],
        np.r_[0, rows + x.indptr],
    )
    return csc_array(with_intercept, (rows, len(columns) + 1)), np.r_[0.0, shift]


def scaled(z: Any, shift: Floats, weight: Floats, standardize: bool) -> tuple[Any, Floats, Floats]:
    """From what `polynomials` gives: Z as it is fitted, and each feature's shift and scale."""
    counts, total = np.diff(z.indptr), weight.sum()
    feature, is_full = np.repeat(np.arange(len(counts)), counts), counts == len(weight)
    mean = weight @ z / total
    scale: Floats = np.ones(len(counts))
    if standardize:
        squares = weight[z.indices] * (z.data - mean[feature]) ** 2
        of_stored = np.bincount(feature, weight[z.indices], len(counts))
        of_zeros = np.maximum(total - of_stored, 0) * ~is_full * mean**2
        variance = (np.bincount(feature, squares, len(counts)) + of_zeros) / total
        scale = inverse_spread(mean + shift, variance)
    centre = mean * is_full
    centre[0] = 0.0
    z.data = (z.data - centre[feature]) * scale[feature]
    return z, shift + centre, scale
