"""Least squares on a fit's non-zero columns, and blends γ·fit + (1 − γ)·refit of the two."""

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .factoring import CLEAR, SHORT_SUM
from .jit import helper, kernel
from .lanes import WIDTH, if_less, least, load, magnitude, padded, splat, total, zeros
from .products import add_scaled, copy_unpadded, dot, set_scaled
from .qr import is_independent


def complete_refits(
    design: Floats, y: Floats, penalty: Floats, support: Ints, w: Floats, refit: Floats, rss: Floats
) -> None:
    """Refit wherever `rss` (trial, response, λ) is NaN, by a stable method.

    The columns are the free ones and those where `w` is not 0. Fills `refit` and `rss`.
    """
    most, n = min(w.shape[3], y.shape[2]) + 1, y.shape[2]
    work = zeros(most + 1, padded(n)), np.zeros((most, most)), np.zeros(most, np.int64)
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    for trial, response in np.argwhere(np.isnan(rss).any(axis=2)).tolist():
        at = trial, response
        _refit_path(design[trial], penalty, y[at], support[at], w[at], refit[at], rss[at], *work)


@kernel
def _refit_path(
    design: Floats,
    penalty: Floats,
    y: Floats,
    support: Ints,
    w: Floats,
    refit: Floats,
    rss: Floats,
    basis: Floats,
    triangle: Floats,
    places: Ints,
) -> None:
    """Modified Gram-Schmidt. A column that depends on those before it keeps the weight 0."""
    residual, step = basis[-1], triangle[-1]
    in_order = np.arange(len(places))
    known = 0  # The basis of the fit before serves for as long as the columns are the same.
    for m in range(len(w)):
        if not np.isnan(rss[m]):
            continue
        k = 0
        for is_free in (True, False):
            for a in range(len(support)):
                refit[m, a], j = 0.0, support[a]
                if j == len(design) or k == len(places) - 1 or (penalty[j] == 0.0) != is_free:
                    continue
                if not is_free and w[m, a] == 0.0:
                    continue
                if k < known and places[k] == a:
                    k += 1
                    continue
                column, places[k], known = basis[k], a, k
                copy_unpadded(design[j], column)
                whole = dot(column, column)
                left = _orthogonalize(basis, k, whole, triangle[k])
                if is_independent(triangle.T, in_order, k, k, left, whole, step):
                    triangle[k, k] = np.sqrt(left)
                    set_scaled(1.0 / triangle[k, k], column, column)
                    k = known = k + 1
        copy_unpadded(y, residual)
        for b in range(k):
            step[b] = dot(basis[b], residual)
            add_scaled(-step[b], basis[b], len(residual), residual)
        rss[m] = dot(residual, residual)
        for b in range(k - 1, -1, -1):
            weight = refit[m, places[b]] = step[b] / triangle[b, b]
            for earlier in range(b):
                step[earlier] -= weight * triangle[b, earlier]


@helper
def _orthogonalize(basis: Floats, k: int, whole: float, parts: Floats) -> float:
    """Take from row k its `parts` along the rows before it. Returns the square that is left."""
    column, left = basis[k], whole
    for b in range(k):
        parts[b] = 0.0
    for _ in range(2):  # A second pass removes what the rounding of long sums has left.
        for b in range(k):
            part = dot(basis[b], column)
            parts[b] += part
            add_scaled(-part, basis[b], len(column), column)
        left = dot(column, column)
        if left > CLEAR**2 * whole or len(column) <= SHORT_SUM:
            break
    return left


@kernel
def blend_measures(
    w: Floats, refit: Floats, penalty: Floats, measures: Floats, gamma: Floats, out: Floats
) -> None:
    """Fill `out` (rss | Ω | d_eff, path, γ, λ) from the lasso's `measures` and the refit's rss.

    `w` and `refit` are (path, λ, place), and `penalty` is (path, place). The refit's residual is
    orthogonal to the gap between the two fits. Ω is linear in γ, but for weights that change sign.
    """
    refit_omega, has_flips = np.empty(w.shape[1]), np.empty(w.shape[1], np.bool_)
    for path in range(len(w)):
        _size_up(w[path], refit[path], penalty[path], refit_omega, has_flips)
        for g in range(len(gamma)):
            _mix(gamma[g] ** 2, measures[0, path], measures[3, path], out[0, path, g])
            _mix(gamma[g], measures[1, path], refit_omega, out[1, path, g])
            copy_unpadded(measures[2, path], out[2, path, g])
        for m in range(w.shape[1]):
            for a in range(w.shape[2] if has_flips[m] else 0):
                if w[path, m, a] * refit[path, m, a] < 0.0:
                    first, second = abs(w[path, m, a]), abs(refit[path, m, a])
                    for g in range(len(gamma)):
                        cancelled = min(gamma[g] * first, (1.0 - gamma[g]) * second)
                        out[1, path, g, m] -= 2.0 * penalty[path, a] * cancelled


@helper
def _size_up(w: Floats, refit: Floats, penalty: Floats, omega: Floats, has_flips: Bools) -> None:
    """Find Ω of each refit of a path, and whether any of its weights has changed sign."""
    whole = len(penalty) - len(penalty) % WIDTH
    for m in range(len(w)):
        sizes, agreement = splat(0.0), splat(0.0)
        for a in range(0, whole, WIDTH):
            sizes += load(penalty, a) * magnitude(load(refit, m, a))
            agreement = if_less(load(w, m, a) * load(refit, m, a), 0.0, -1.0, agreement)
        size, is_flipped = total(sizes), least(agreement) < 0.0
        for a in range(whole, len(penalty)):
            size += penalty[a] * abs(refit[m, a])
            is_flipped |= w[m, a] * refit[m, a] < 0.0
        omega[m], has_flips[m] = size, is_flipped


@helper
def _mix(share: float, first: Floats, second: Floats, out: Floats) -> None:
    for m in range(len(out)):
        out[m] = share * first[m] + (1.0 - share) * second[m]


@kernel
def parabolas(at_0: Floats, at_half: Floats, at_1: Floats, gamma: Floats, out: Floats) -> None:
    """Fill `out` (path, γ, λ) with a score that is quadratic in γ, and never negative."""
    for path in range(len(out)):
        low, middle, high = at_0[path], at_half[path], at_1[path]
        for g in range(len(gamma)):
            x, scores = gamma[g], out[path, g]
            of_low, of_middle, of_high = (1 - x) * (1 - 2 * x), 4 * x * (1 - x), x * (2 * x - 1)
            for m in range(len(scores)):
                score = of_low * low[m] + of_middle * middle[m] + of_high * high[m]
                scores[m] = 0.0 if score < 0.0 else score
