"""Sparse paths: as the solvers list them, on the support that `Weights` keeps, and their scores."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .jit import kernel
from .products import copy_unpadded
from .simd import WIDTH, broadcast, load, padded, total, zeros

Path = tuple[int, int]
"""The trial and the response."""


class Listed(NamedTuple):
    """Paths in which each fit is a list of its active columns, in any order.

    In *dense* paths the places are the columns, so `size` and `columns` are not used.
    """

    size: Ints  # (trial, response, λ): the length of each list
    columns: Any  # (trial, response, λ, place), as 32-bit integers
    values: Floats  # (trial, response, λ, place)
    refit: Floats  # least squares on the same columns, with no places if that is not wanted
    measures: Floats  # (rss | Ω | d_eff | any refit's rss, trial, response, λ)
    unsolved: Ints  # (trial, response): how many of the smallest λ are left

    @classmethod
    def empty(cls, shape: tuple[int, ...], places: int, with_refit: bool = False) -> "Listed":
        """Unsolved paths of this shape (trial, response, λ)."""
        return cls(
            size=np.zeros(shape, np.int64),
            columns=np.empty((*shape, places), np.int32),
            values=np.empty((*shape, places)),
            refit=np.empty((*shape, places if with_refit else 0)),
            measures=np.zeros((3 + with_refit, *shape)),
            unsolved=np.full(shape[:2], shape[2]),
        )

    @classmethod
    def dense(cls, shape: tuple[int, ...], p: int) -> "Listed":
        """Unsolved dense paths, whose weights are all 0."""
        return cls.empty(shape, places=0)._replace(values=np.zeros((*shape, p)))

    @property
    def places(self) -> int:
        return self.values.shape[3]

    def with_places(self, places: int) -> "Listed":
        """These paths, with room for lists of this length. They must have no refit."""
        if places <= self.places:
            return self
        more = [(0, 0)] * 3 + [(0, max(places - self.places, self.places // 2))]
        return self._replace(columns=np.pad(self.columns, more), values=np.pad(self.values, more))

    def last_solved(self, path: Path, p: int) -> Floats:
        """The weights of all p columns at the smallest λ that is solved, or zeros if none is."""
        w, fit = np.zeros(p), (*path, self.unsolved[path])
        if self.unsolved[path] < self.size.shape[2]:
            listed = slice(self.size[fit])
            w[self.columns[fit][listed]] = self.values[fit][listed]
        return w

    def write(self, path: Path, first: int, w: Floats, measures: Floats) -> None:
        """List weights (λ, column) from the λ numbered `first` on. Their refit becomes unknown."""
        fit, column = np.nonzero(w)
        place = np.arange(len(fit)) - np.searchsorted(fit, fit)
        self.columns[*path, first + fit, place] = column
        self.values[*path, first + fit, place] = w[fit, column]
        fits = (*path, slice(first, first + len(w)))
        self.size[fits], self.refit[fits] = np.bincount(fit, minlength=len(w)), 0.0
        self.measures[:3, *fits], self.measures[3:, *fits] = measures, np.nan

    def support(self, is_free: Bools) -> Ints:
        """(trial, response, place): the columns that a path uses, with every free one, and then p.

        The places are whole vectors, so that a sum over one path does not depend on the others.
        """
        p, most_listed = len(is_free), self.size.shape[2] * self.places
        support = np.full((*self.unsolved.shape, padded(min(p, most_listed + is_free.sum()))), p)
        longest = _list_used(self.size, self.columns, is_free, is_free.copy(), support)
        return np.ascontiguousarray(support[..., : padded(longest)])

    def laid_out(self, values: Floats, support: Ints, p: int) -> Floats:
        """Its `values` or its `refit`, as (trial, response, λ, place in the support)."""
        out = np.empty((*self.size.shape, support.shape[2]))
        _scatter(self.size, self.columns, values, support, np.empty(p + 1, np.uint32), out)
        return out


@kernel
def _list_used(size: Ints, columns: Any, is_free: Bools, is_used: Bools, support: Ints) -> int:
    """List the columns that each path uses. Returns the length of the longest list, or 1."""
    longest = 1
    for t, r in np.ndindex(support.shape[:2]):
        for m in range(size.shape[2]):
            for a in range(size[t, r, m]):
                is_used[np.uint32(columns[t, r, m, a])] = True
        count = 0
        for j in range(len(is_used)):
            if is_used[j]:
                support[t, r, count], is_used[j] = j, is_free[j]
                count += 1
        longest = max(longest, count)
    return longest


@kernel
def _scatter(
    size: Ints, columns: Any, values: Floats, support: Ints, place: Any, out: Floats
) -> None:
    for t, r in np.ndindex(support.shape[:2]):
        for a in range(support.shape[2]):
            place[support[t, r, a]] = a
        for m in range(size.shape[2]):
            for a in range(out.shape[3]):
                out[t, r, m, a] = 0.0
            for a in range(size[t, r, m]):
                out[t, r, m, place[np.uint32(columns[t, r, m, a])]] = values[t, r, m, a]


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
