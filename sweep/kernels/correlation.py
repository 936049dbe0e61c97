"""Drawing and scoring under two covariances that are never formed.

In a *chain*, Σ_ij = ρ^|i − j|. Otherwise Σ_ij = ρ off the diagonal. Either way, Σ times a vector
is a running sum, which fades by ρ at each column of a chain and otherwise does not.
"""

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .simd import WIDTH, load, padded, store, zeros

_PLACES_AT_ONCE = 8  # The weights in one cache line are transposed together.


@kernel
def chain_columns(design: Floats, rho: float) -> None:
    """Make the independent columns of designs (trial, column, point) a chain, in place."""
    fresh = np.sqrt(1.0 - rho * rho)
    for t in range(len(design)):
        for j in range(1, design.shape[1]):
            before, column = design[t, j - 1], design[t, j]
            for i in range(len(column)):
                column[i] = rho * before[i] + fresh * column[i]


def distance(w: Floats, support: Ints | None, truth: Floats, rho: float, is_chain: bool) -> Floats:
    """(w − truth)ᵀΣ(w − truth) for weights (trial, response, setting, place) on their support."""
    p = truth.shape[2]
    if support is None:
        support = np.full(truth.shape, np.arange(p))
    out, work = np.empty(w.shape[:3]), np.zeros((3, max(p, w.shape[3])))
    by_setting, fade = zeros(_PLACES_AT_ONCE + 2, padded(w.shape[2])), rho if is_chain else 1.0
    _distance(np.ascontiguousarray(w), support, truth, rho, fade, work, by_setting, out)
    return out


@kernel
def _distance(
    w: Floats,
    support: Ints,
    truth: Floats,
    rho: float,
    fade: float,
    work: Floats,
    by_setting: Floats,
    out: Floats,
) -> None:
    """The error is split into its part on the support, and the truth that lies outside of it."""
    outside, pull, square, running = work[0], work[1], by_setting[-2], by_setting[-1]
    link, off_diagonal = work[2], 1.0 if fade == rho else rho
    for t in range(len(w)):
        for r in range(w.shape[1]):
            columns, beta, fits, used = support[t, r], truth[t, r], w[t, r], 0
            for j in range(len(beta)):
                outside[j] = beta[j]
            while used < len(columns) and columns[used] < len(beta):
                outside[columns[used]] = 0.0
                link[used] = fade ** (columns[used] - columns[used - 1]) if used else 0.0
                used += 1
            rest = _times_covariance(outside, rho, fade, pull)
            for m in range(len(square)):
                square[m], running[m] = rest, 0.0
            for first in range(0, used, _PLACES_AT_ONCE):
                count = min(_PLACES_AT_ONCE, used - first)
                for k in range(count):
                    weights, row = fits[:, first + k], by_setting[k]
                    for m in range(len(weights)):
                        row[m] = weights[m]
                for k in range(count):
                    row, j, faded = by_setting[k], columns[first + k], link[first + k]
                    _add_column(row, beta[j], pull[j], faded, off_diagonal, running, square)
            for m in range(len(fits)):
                out[t, r, m] = max(square[m], 0.0)


@kernel
def times_covariance(vectors: Floats, rho: float, is_chain: bool, out: Floats) -> None:
    """Set each row of `out` to Σ times that row of `vectors`."""
    for row in range(len(vectors)):
        _times_covariance(vectors[row], rho, rho if is_chain else 1.0, out[row])


@helper
def _add_column(
    w: Floats,
    truth: float,
    pull: float,
    link: float,
    off_diagonal: float,
    running: Floats,
    square: Floats,
) -> None:
    """Add one column's error to the `square` and the `running` sum of every setting."""
    for m in range(0, len(w), WIDTH):
        error, before = load(w, m) - truth, link * load(running, m)
        store(load(square, m) + error * (error + 2.0 * (off_diagonal * before - pull)), square, m)
        store(before + error, running, m)


@helper
def _times_covariance(v: Floats, rho: float, fade: float, out: Floats) -> float:
    """Set `out` to Σv, and return vᵀΣv."""
    running, square = 0.0, 0.0
    for j in range(len(v)):
        out[j] = v[j] + rho * running
        running = _without_underflow(fade * running + v[j])
    running = 0.0
    for j in range(len(v) - 1, -1, -1):
        out[j] += rho * running
        running = _without_underflow(fade * running + v[j])
        square += v[j] * out[j]
    return square


@helper
def _without_underflow(value: float) -> float:
    """Subnormal numbers are slow, and a fading sum would stay among them for many columns."""
    return value if abs(value) > 1e-150 else 0.0
