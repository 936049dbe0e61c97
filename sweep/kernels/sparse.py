"""Weights that are kept on the support of their path: laying them out, and scoring them."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .jit import kernel
from .products import copy_unpadded
from .simd import WIDTH, broadcast, load, padded, total, zeros


class Listed(NamedTuple):
    """Fits as lists of at most N columns. There is a row for each trial, response and λ."""

    size: Ints
    columns: Any  # 32-bit integers
    values: Floats
    refit: Floats  # least squares on the same columns, or no rows if that is not wanted

    @classmethod
    def empty(cls, rows: int, points: int, with_refit: bool) -> "Listed":
        columns, values = np.empty((rows, points), np.int32), np.empty((rows, points))
        return cls(np.zeros(rows, np.int64), columns, values, np.empty((rows * with_refit, points)))

    def read(self, row: int, out: Floats) -> None:
        """Put one fit into a vector of zeros."""
        listed = slice(self.size[row])
        out[self.columns[row, listed]] = self.values[row, listed]

    def write(self, rows: Ints, w: Floats) -> None:
        """List fits (row, column). Their refit is left as zeros."""
        fit, column = np.nonzero(w)
        place = np.arange(len(fit)) - np.searchsorted(fit, fit)
        self.size[rows] = np.bincount(fit, minlength=len(rows))
        self.columns[rows[fit], place], self.values[rows[fit], place] = column, w[fit, column]
        if len(self.refit):
            self.refit[rows] = 0.0


def lay_out(fits: Listed, shape: tuple[int, ...], is_free: Bools) -> tuple[Ints, list[Floats]]:
    """Put fits (trial, response, λ) on the support of their path, which has every free column.

    Returns the support, and a list of the values and any refit.
    """
    p, most_listed = len(is_free), shape[2] * fits.columns.shape[1]
    support = np.empty((shape[0] * shape[1], padded(min(p, most_listed + is_free.sum()))), np.int64)
    width = _supports(fits.size, fits.columns, is_free, is_free.copy(), support)
    support = np.ascontiguousarray(support[:, :width])
    laid_out: list[Floats] = []
    for values in filter(len, (fits.values, fits.refit)):
        out = np.empty((len(values), width))
        _scatter(fits.size, fits.columns, values, support, np.empty(p + 1, np.uint32), out)
        laid_out.append(out.reshape(*shape, width))
    return support.reshape(*shape[:2], width), laid_out


@kernel
def _supports(count: Ints, columns: Any, is_free: Bools, is_used: Bools, support: Ints) -> int:
    """List the columns that each path uses, and then p. Returns the room that the longest needs.

    That is whole vectors, so that a sum over one path does not depend on the lengths of the others.
    """
    p, settings, width = len(is_used), len(count) // len(support), 1
    for path in range(len(support)):
        for row in range(path * settings, (path + 1) * settings):
            for a in range(count[row]):
                is_used[np.uint32(columns[row, a])] = True
        size = 0
        for j in range(p):
            if is_used[j]:
                support[path, size], is_used[j] = j, is_free[j]
                size += 1
        if size < support.shape[1]:
            support[path, size] = p
        width = max(width, size)
    width += -width % WIDTH
    for path in range(len(support)):
        for a in range(1, width):
            if support[path, a - 1] == p:
                support[path, a] = p
    return width


@kernel
def _scatter(
    count: Ints, columns: Any, values: Floats, support: Ints, place: Any, out: Floats
) -> None:
    settings = len(count) // len(support)
    for path in range(len(support)):
        for a in range(support.shape[1]):
            place[support[path, a]] = a
        for row in range(path * settings, (path + 1) * settings):
            fit = out[row]
            for a in range(len(fit)):
                fit[a] = 0.0
            for a in range(count[row]):
                fit[place[np.uint32(columns[row, a])]] = values[row, a]


def squared_error(w: Floats, support: Ints, design: Floats, y: Floats) -> Floats:
    """‖Zw − y‖² for weights (trial, response, setting, place) on their support."""
    out, rows = np.empty(w.shape[:3]), zeros(w.shape[3] + 1, padded(y.shape[2]))
    w, design, y = map(np.ascontiguousarray, (w, design, y))
    _squared_error(w, np.ascontiguousarray(support), design, y, rows, out)
    return out


@kernel
def _squared_error(
    w: Floats, support: Ints, design: Floats, y: Floats, rows: Floats, out: Floats
) -> None:
    """Four settings share each pass over the columns. `rows` is scratch for those, and then y."""
    places, last = w.shape[3], w.shape[2] - 1
    for t in range(len(w)):
        for r in range(w.shape[1]):
            fits, errors, used = w[t, r], out[t, r], 0
            copy_unpadded(y[t, r], rows[places])
            while used < places and support[t, r, used] < design.shape[1]:
                copy_unpadded(design[t, support[t, r, used]], rows[used])
                used += 1
            for m in range(0, last + 1, 4):
                m1, m2, m3 = min(m + 1, last), min(m + 2, last), min(m + 3, last)
                w0, w1, w2, w3 = fits[m], fits[m1], fits[m2], fits[m3]
                sum0 = sum1 = sum2 = sum3 = broadcast(0.0)
                for i in range(0, rows.shape[1], WIDTH):
                    e0 = e1 = e2 = e3 = load(rows, places, i)
                    for a in range(used):
                        z = load(rows, a, i)
                        e0, e1 = e0 - w0[a] * z, e1 - w1[a] * z
                        e2, e3 = e2 - w2[a] * z, e3 - w3[a] * z
                    sum0, sum1 = sum0 + e0 * e0, sum1 + e1 * e1
                    sum2, sum3 = sum2 + e2 * e2, sum3 + e3 * e3
                errors[m], errors[m1] = total(sum0), total(sum1)
                errors[m2], errors[m3] = total(sum2), total(sum3)
