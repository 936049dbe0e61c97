"""Least squares on a fit's non-zero columns, and blends γ·fit + (1 − γ)·refit of the two."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .factoring import CLEAR, SHORT_SUM
from .jit import helper, kernel
from .products import copy_unpadded, dot, set_scaled
from .qr import back_substitute, is_independent, orthogonalize, project_out
from .simd import WIDTH, broadcast, if_less, least, load, magnitude, padded, total, zeros


class _Basis(NamedTuple):
    """The columns of one fit, as QR."""

    q: Floats  # (column, point), with one more row for the residual
    r: Floats  # row k holds the k-th column in terms of Q
    places: Ints  # of those columns in the support
    in_order: Ints  # 0, 1, 2, ...
    coefficients: Floats


def complete_refits(
    design: Floats, y: Floats, penalty: Floats, support: Ints, w: Floats, refit: Floats, rss: Floats
) -> None:
    """Refit wherever `rss` (trial, response, λ) is NaN, by a stable method.

    The columns are the free ones and those where `w` is not 0. Fills `refit` and `rss`.
    """
    most = min(w.shape[3], y.shape[2])
    basis = _Basis(
        q=zeros(most + 1, padded(y.shape[2])),
        r=np.zeros((most, most)),
        places=np.zeros(most, np.int64),
        in_order=np.arange(most),
        coefficients=np.zeros(most),
    )
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    for trial, response in np.argwhere(np.isnan(rss).any(axis=2)).tolist():
        at = trial, response
        _refit_path(design[trial], penalty, y[at], support[at], w[at], refit[at], rss[at], basis)


@kernel
def _refit_path(
    design: Floats,
    penalty: Floats,
    y: Floats,
    support: Ints,
    w: Floats,
    refit: Floats,
    rss: Floats,
    basis: _Basis,
) -> None:
    """Modified Gram-Schmidt. A column that depends on those before it keeps the weight 0."""
    residual, places = basis.q[-1], basis.places
    known = 0  # The basis of the fit before serves for as long as the columns are the same.
    for m in range(len(w)):
        if not np.isnan(rss[m]):
            continue
        k = 0
        for is_free in (True, False):
            for a in range(len(support)):
                refit[m, a], j = 0.0, support[a]
                if j == len(design) or k == len(places) or (penalty[j] == 0.0) != is_free:
                    continue
                if not is_free and w[m, a] == 0.0:
                    continue
                if k < known and places[k] == a:
                    k += 1
                    continue
                places[k] = a
                k = known = _extend(basis, k, design[j])
        copy_unpadded(y, residual)
        for b in range(k):
            basis.coefficients[b] = project_out(basis.q[b], residual)
        rss[m] = dot(residual, residual)
        back_substitute(basis.r.T, basis.in_order, k, basis.coefficients)
        for b in range(k):
            refit[m, places[b]] = basis.coefficients[b]


@helper
def _extend(basis: _Basis, k: int, z: Floats) -> int:
    """Add a column to the first k, unless it depends on them. Returns how many there are then."""
    column = basis.q[k]
    copy_unpadded(z, column)
    whole = dot(column, column)
    # Only the rounding of long sums calls for a second pass.
    enough = CLEAR**2 * whole if len(column) > SHORT_SUM else -np.inf
    left = orthogonalize(basis.q, k, column, basis.r[k], enough)
    if not is_independent(basis.r.T, basis.in_order, k, k, left, whole, basis.coefficients):
        return k
    basis.r[k, k] = np.sqrt(left)
    set_scaled(1.0 / basis.r[k, k], column, column)
    return k + 1


def blend_measures(
    w: Floats, refit: Floats, penalty: Floats, measures: Floats, gamma: Floats, out: Floats
) -> None:
    """Fill `out` (rss | Ω | d_eff, path, γ, λ) from the lasso's `measures` and the refit's rss.

    `w` and `refit` are (path, λ, place), and `penalty` is (path, place). The refit's residual is
    orthogonal to the gap between the two fits. Ω is linear in γ, but for weights that change sign.
    """
    by_lam = np.empty(w.shape[1]), np.empty(w.shape[1], bool)
    _blend_measures(w, refit, penalty, measures, gamma, *by_lam, out)


@kernel
def _blend_measures(
    w: Floats,
    refit: Floats,
    penalty: Floats,
    measures: Floats,
    gamma: Floats,
    refit_omega: Floats,
    has_flips: Bools,
    out: Floats,
) -> None:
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
        sizes, agreement = broadcast(0.0), broadcast(0.0)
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
