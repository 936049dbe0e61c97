"""Forward selection: each step adds the column that lowers the residual most.

The chosen columns are kept as Z = QR. For every other column, two numbers decide its gain: its
inner product with the residual, and the square of its *remainder*, the part outside of Q. One
product with Z a step updates both, and they are computed afresh once they have lost digits.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .compressing import MANY_POINTS
from .jit import helper, kernel
from .products import copy_unpadded, dot
from .qr import NEGLIGIBLE, back_substitute, is_independent, orthogonalize, project_out, reduce

_STALE = 1e-4  # A square that has fallen to this share of its last exact value is recomputed.
_LITTLE_CANCELLED = 0.1  # A remainder with this share of its column's square needs no second pass.
_TIED = 1e-10  # Gains within this share of each other are equal.
_NO_GAIN = 1e-14  # A gain under this share of the first residual is rounding.


class _Work(NamedTuple):
    q: Floats  # (step, point)
    r: Floats  # (step, step): row k holds the k-th chosen column in terms of Q
    along: Floats  # (step,): y in terms of Q
    rss: Floats  # after each number of steps
    chosen: Ints
    places: Ints  # of the chosen columns, once they are sorted
    in_order: Ints  # 0, 1, 2, ...
    whole: Floats  # (column,): the square of each
    remainder: Floats  # (column,): 0 for a column that is chosen, or depends on those that are
    exact: Floats  # (column,): the remainder when it was last computed afresh
    inner: Floats  # (column,): with the residual
    product: Floats  # (column,): with the newest row of Q
    residual: Floats
    vector: Floats  # (point,)
    coefficients: Floats  # (step,)


def select(
    design: Floats, y: Floats, free: Bools, lam: Floats, sizes: Ints
) -> tuple[Floats, Ints, Floats]:
    """Fit the `free` columns, and then the steps that each λ chooses, or else each of `sizes`.

    Give one of the two, and leave the other empty. Returns the weights (trial, response, setting,
    place), their rising support (trial, response, place), and the residuals.
    """
    _, p, n = design.shape
    rest: Floats = np.zeros(y.shape[:2])
    if n >= max(MANY_POINTS, 2 * p):  # Each step is a pass over the design.
        tableau, rank, rest = reduce(design, y, free)
        n = tableau.shape[1]
        both = tableau.mT * (np.arange(n) < rank[:, None, None])  # `rest` has the other rows.
        design, y = both[:, :p], both[:, p : p + y.shape[1]]
    steps, shape = min(n, p), (*y.shape[:2], len(lam) + len(sizes))
    work = _Work(
        q=np.empty((steps, n)),
        r=np.empty((steps, steps)),
        along=np.empty(steps),
        rss=np.empty(steps + 1),
        chosen=np.empty(steps, np.int64),
        places=np.empty(steps, np.int64),
        in_order=np.arange(steps),
        residual=np.empty(n),
        vector=np.empty(n),
        coefficients=np.empty(steps),
        **{name: np.empty(p) for name in ("whole", "remainder", "exact", "inner", "product")},
    )
    w, support, rss = np.zeros((*shape, steps)), np.full((*shape[:2], steps), p), np.empty(shape)
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    _select(design, y, free, lam, sizes, work, w, support, rss)
    return w, support, rss + rest[..., None]


@kernel
def _select(
    designs: Floats,
    y: Floats,
    free: Bools,
    lam: Floats,
    sizes: Ints,
    work: _Work,
    w: Floats,
    support: Ints,
    rss: Floats,
) -> None:
    most = 0 if len(sizes) else len(work.q)
    for size in sizes:
        most = max(most, size)
    for t in range(len(designs)):
        for j in range(len(free)):
            work.whole[j] = dot(designs[t, j], designs[t, j])
        for s in range(y.shape[1]):
            first, last = _steps(work, designs[t], y[t, s], free, lam[0] if len(lam) else 0.0, most)
            places = work.places
            for i in range(last):
                places[i] = 0
                for other in range(last):
                    places[i] += work.chosen[other] < work.chosen[i]
                support[t, s, places[i]] = work.chosen[i]
            solved = -1
            for m in range(w.shape[2]):
                k = (
                    _best_step(work.rss, first, last, lam[m])
                    if len(lam)
                    else min(first + sizes[m], last)
                )
                if k != solved:
                    _solve(work, k)
                    solved = k
                for i in range(k):
                    w[t, s, m, places[i]] = work.coefficients[i]
                rss[t, s, m] = work.rss[k]


@helper
def _steps(
    work: _Work, z: Floats, y: Floats, free: Bools, least_lam: float, most: int
) -> tuple[int, int]:
    """Choose columns. Returns how many are free, and how many there are in all."""
    copy_unpadded(y, work.residual)
    for j in range(len(z)):
        work.remainder[j] = work.exact[j] = work.whole[j]
    k, work.rss[0] = 0, dot(y, y)
    for j in range(len(z)):
        if free[j] and k < len(work.q) and _add(work, z, j, k):
            k += 1
    first, fresh_at = k, np.inf
    lowest_cost = work.rss[first]
    margin = _NO_GAIN * work.rss[first] + NEGLIGIBLE**2 * work.rss[0]
    # No later step can win once the penalty on its size alone costs as much as the best so far.
    while k < min(len(work.q), first + most) and least_lam * (k + 1 - first) < lowest_cost:
        if work.rss[k] < _STALE * fresh_at:
            _times(z, work.residual, work.inner)
            fresh_at = work.rss[k]
        j = _best_column(work, z, k, margin)
        if j < 0:
            break
        if _add(work, z, j, k):
            k += 1
            lowest_cost = min(lowest_cost, work.rss[k] + least_lam * (k - first))
    return first, k


@helper
def _best_column(work: _Work, z: Floats, k: int, margin: float) -> int:
    """The column of most gain, or -1 if none gains. Of equals, the one least like those chosen."""
    best, most = -1, margin
    for j in range(len(z)):
        if 0.0 < work.remainder[j] < _STALE * work.exact[j]:
            _refresh(work, z, j, k)
        square, remainder = work.inner[j] * work.inner[j], work.remainder[j]
        if remainder > 0.0 and square > (1.0 - _TIED) * most * remainder:
            is_tied = best >= 0 and square <= (1.0 + _TIED) * most * remainder
            if (
                not is_tied
                or remainder / work.whole[j]
                > (1.0 + _TIED) * work.remainder[best] / work.whole[best]
            ):
                best, most = j, square / remainder
    return best


@helper
def _refresh(work: _Work, z: Floats, j: int, k: int) -> None:
    """Leave the remainder of column j in `vector`, and its parts along Q in row k of R."""
    vector = work.vector
    copy_unpadded(z[j], vector)
    square = orthogonalize(work.q, k, vector, work.r[k], _LITTLE_CANCELLED * work.whole[j])
    if not is_independent(work.r.T, work.in_order, k, k, square, work.whole[j], work.coefficients):
        square = 0.0
    work.remainder[j], work.exact[j], work.inner[j] = square, square, dot(vector, work.residual)


@helper
def _add(work: _Work, z: Floats, j: int, k: int) -> bool:
    """Make column j step k, unless it depends on the earlier ones."""
    _refresh(work, z, j, k)
    if work.remainder[j] == 0.0:
        return False
    q, length = work.q[k], np.sqrt(work.remainder[j])
    for i in range(len(q)):
        q[i] = work.vector[i] / length
    along = project_out(q, work.residual)
    work.chosen[k], work.r[k, k], work.along[k], work.remainder[j] = j, length, along, 0.0
    work.rss[k + 1] = dot(work.residual, work.residual)
    _times(z, q, work.product)
    for other in range(len(z)):
        product, remainder = work.product[other], work.remainder[other]
        work.inner[other] -= along * product
        # Only a fresh look may call a remainder 0, so this one stays above it.
        least = _STALE * _STALE * remainder
        work.remainder[other] = max(remainder - product * product, least)
    return True


@helper
def _best_step(rss: Floats, first: int, last: int, lam: float) -> int:
    """The step of least rss + λ·size, and of equals the earliest."""
    best = first
    for k in range(first + 1, last + 1):
        if rss[k] + lam * (k - best) < rss[best]:
            best = k
    return best


@helper
def _solve(work: _Work, k: int) -> None:
    """Leave least squares on the first k chosen columns in `coefficients`."""
    copy_unpadded(work.along[:k], work.coefficients)
    back_substitute(work.r.T, work.in_order, k, work.coefficients)


@helper
def _times(z: Floats, vector: Floats, out: Floats) -> None:
    for j in range(len(z)):
        out[j] = dot(z[j], vector)
