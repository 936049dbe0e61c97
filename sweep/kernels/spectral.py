"""Quadratic penalties with targets and noise integrated out, eight draws of x at a time.

With Φ = QR on the sample, the rows of R are rotated until they are orthogonal. Row i is then one
component of the fit, which least squares keeps whole and λ shrinks by s²/(s² + λ). No Gram matrix
is formed and columns are never mixed, so neither λ = 0 nor uneven weights cost any digits.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .legendre import jacobi_matrix, triangular_factor
from .simd import WIDTH, Vector, broadcast, if_less, least, load, magnitude, sqrt, store, zeros

_TINY = 1e-300
_ORTHOGONAL = 1e-15
_MOST_SWEEPS = 60


class Sums(NamedTuple):
    """Weighted sums over each batch, shaped (batch, source, λ), or (batch, λ) for `d_eff`.

    A source is a band of target orders, each with its given variance. The last is unit noise.
    """

    eout: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats


def integrate(
    x: Floats,
    weight: Floats,
    basis: Floats,
    inverse: Floats,
    free: int,
    variance: Floats,
    cuts: Ints,
    lam: Floats,
) -> Sums:
    """Sum the expected errors of ‖Zu − y‖² + λ‖u[free:]‖² over the samples `x`.

    Parameters
    ----------
    x : (round, batch, point)
        Each batch takes one SIMD lane, so their number must be a multiple of `simd.WIDTH`.
    weight : (round, batch)
        The importance weight that multiplies each trial's terms.
    basis, inverse : (column, order) and (order, column)
        The columns of Z in Legendre coordinates, and the inverse of that map.
    free : int
        This many leading columns are not penalized.
    variance : (order,)
        Of each target coefficient. It covers at least the orders of `basis`.
    cuts : (band,)
        The last order of each band. Bands lie wholly inside or wholly outside the model.
    """
    rounds, batches, n = x.shape
    p, orders, rank = len(basis), len(variance), min(n, len(basis))
    by_lane = np.ascontiguousarray(x.reshape(rounds, -1, WIDTH, n).transpose(1, 0, 3, 2))
    weights = np.ascontiguousarray(weight.reshape(rounds, -1, WIDTH).swapaxes(0, 1))
    sums = zeros(len(by_lane), 4, len(cuts) + 1, len(lam), WIDTH)
    work = _Work(
        recurrence=zeros(2, min(n, orders), WIDTH),
        factor=zeros(orders, min(n, orders), WIDTH),
        rows=zeros(rank, p + rank, WIDTH),
        strength=zeros(rank, WIDTH),
        fit=zeros(rank, p, WIDTH),
        overlap=zeros(rank, rank, WIDTH),
        kept=zeros(len(lam), rank, WIDTH),
        dropped=zeros(len(lam), rank, WIDTH),
        form=zeros(rank, rank, WIDTH),
        turns=zeros(2, rank, WIDTH),
        **{name: zeros(rank, WIDTH) for name in ("loading", "cross", "energy", "cost")},
    )
    _integrate(by_lane, weights, basis, inverse, free, variance, cuts, lam, work, sums)
    sums = sums.transpose(1, 0, 4, 2, 3).reshape(4, batches, len(cuts) + 1, len(lam))
    return Sums(sums[0], sums[1], sums[2], sums[3, :, 0])


class _Work(NamedTuple):
    """Scratch space. The last axis of each array is the lane."""

    recurrence: Floats  # the two diagonals of the Jacobi matrix
    factor: Floats  # (order, row): R
    rows: Floats  # (component, column): the rotated rows of Z's factor, then the rotation itself
    strength: Floats  # s²
    fit: Floats  # (component, order): the polynomial that one unit of a component adds to g
    overlap: Floats  # (component, component): inner products of those polynomials
    kept: Floats  # (λ, component): s²/(s² + λ)
    dropped: Floats  # (λ, component): λ/(s² + λ)
    form: Floats  # (component, component): second moments of one source
    turns: Floats  # (cosine | sine, pair of rows)
    loading: Floats  # (component,): of one order of the target
    cross: Floats  # (component,): the expected inner product of its polynomial with the target
    energy: Floats  # (component,): its expected square
    cost: Floats  # (component,): its expected Ω, if it is kept whole


@kernel
def _integrate(
    x: Floats,
    weight: Floats,
    basis: Floats,
    inverse: Floats,
    free: int,
    variance: Floats,
    cuts: Ints,
    lam: Floats,
    work: _Work,
    out: Floats,
) -> None:
    p, rank = len(basis), len(work.rows)
    unshrunk = min(free, rank)
    for group in range(len(x)):
        for t in range(x.shape[1]):
            jacobi_matrix(x[group, t], work.recurrence[0], work.recurrence[1])
            triangular_factor(work.recurrence[0], work.recurrence[1], work.factor)
            _start_rows(work.factor, basis, unshrunk, work.rows)
            _orthogonalize(work.rows[:unshrunk], 0, free, work.strength[:unshrunk], work.turns)
            _orthogonalize(work.rows[unshrunk:], free, p, work.strength[unshrunk:], work.turns)
            _components(work, basis, free, lam)
            _score(work, weight[group, t], inverse, free, variance, cuts, x.shape[2], out[group])


@helper
def _start_rows(factor: Floats, basis: Floats, unshrunk: int, rows: Floats) -> None:
    """Set `rows` to Z's factor beside the identity, and clear the free columns below the top."""
    p, rank = len(basis), len(rows)
    for i in range(rank):
        for j in range(p):
            value = broadcast(0.0)
            for q in range(i, p):
                if basis[j, q] != 0.0:
                    value += basis[j, q] * load(factor, q, i)
            store(value, rows, i, j)
        for j in range(rank):
            store(broadcast(1.0 if i == j else 0.0), rows, i, p + j)
    for i in range(unshrunk):
        for k in range(i + 1, rank):
            a, b = load(rows, i, i), load(rows, k, i)
            length = sqrt(a * a + b * b)
            cos, sin = if_less(0.0, length, a / length, 1.0), if_less(0.0, length, b / length, 0.0)
            for j in range(p + rank):
                a, b = load(rows, i, j), load(rows, k, j)
                store(cos * a + sin * b, rows, i, j)
                store(cos * b - sin * a, rows, k, j)
            store(broadcast(0.0), rows, k, i)


@helper
def _orthogonalize(rows: Floats, first: int, last: int, strength: Floats, turns: Floats) -> None:
    """Rotate whole rows until their columns `first:last` are orthogonal (one-sided Jacobi).

    Pairs are taken an anti-diagonal at a time. Those share no row, so the processor can overlap
    the divisions and square roots of their angles.
    """
    count = len(rows)
    for _ in range(_MOST_SWEEPS):
        settled = broadcast(1.0)
        for diagonal in range(1, 2 * count - 2):
            pairs = range(max(0, diagonal - count + 1), (diagonal + 1) // 2)
            for i in pairs:
                aa, bb, ab = broadcast(0.0), broadcast(0.0), broadcast(0.0)
                for j in range(first, last):
                    a, b = load(rows, i, j), load(rows, diagonal - i, j)
                    aa, bb, ab = aa + a * a, bb + b * b, ab + a * b
                half = 0.5 * (bb - aa)
                root = magnitude(half) + sqrt(half * half + ab * ab)
                tan = ab / if_less(half, 0.0, 0.0 - root, root)
                tan = if_less(_ORTHOGONAL**2 * aa * bb, ab * ab, tan, 0.0)
                cos = 1.0 / sqrt(1.0 + tan * tan)
                store(cos, turns, 0, i)
                store(cos * tan, turns, 1, i)
                # Convergence is quadratic, so after a sweep of such small turns none is left.
                settled = if_less(_ORTHOGONAL * aa * bb, ab * ab, 0.0, settled)
                settled = if_less(_ORTHOGONAL, tan * tan, 0.0, settled)
            for i in pairs:
                cos, sin = load(turns, 0, i), load(turns, 1, i)
                for j in range(rows.shape[1] if least(0.0 - magnitude(sin)) < 0.0 else 0):
                    a, b = load(rows, i, j), load(rows, diagonal - i, j)
                    store(cos * a - sin * b, rows, i, j)
                    store(cos * b + sin * a, rows, diagonal - i, j)
        if least(settled) == 1.0:
            break
    for i in range(count):
        square = broadcast(_TINY)
        for j in range(first, last):
            square += load(rows, i, j) * load(rows, i, j)
        store(square, strength, i)


@helper
def _components(work: _Work, basis: Floats, free: int, lam: Floats) -> None:
    """Find what each component adds to the fit, and how much of it each λ keeps."""
    rows, strength, fit = work.rows, work.strength, work.fit
    p, rank = len(basis), len(rows)
    for i in range(rank):
        scale = 1.0 / load(strength, i)
        for q in range(p):
            store(broadcast(0.0), fit, i, q)
        for j in range(0 if i < free else free, free if i < free else p):
            weight = scale * load(rows, i, j)
            for q in range(p):
                if basis[j, q] != 0.0:
                    store(load(fit, i, q) + basis[j, q] * weight, fit, i, q)
        # The free weights make up for whatever a penalized component adds to their rows.
        for k in range(0 if i < free else free):
            spill = broadcast(0.0)
            for j in range(free, p):
                spill += load(rows, k, j) * scale * load(rows, i, j)
            for q in range(p):
                store(load(fit, i, q) - spill * load(fit, k, q), fit, i, q)
        for k in range(i + 1):
            product = broadcast(0.0)
            for q in range(p):
                product += load(fit, i, q) * load(fit, k, q) * (1.0 / (2 * q + 1))
            store(product, work.overlap, i, k)
        for m in range(len(lam)):
            penalty = 0.0 if i < free else lam[m]
            share = 1.0 / (load(strength, i) + penalty)
            store(load(strength, i) * share, work.kept, m, i)
            store(penalty * share, work.dropped, m, i)


@helper
def _score(
    work: _Work,
    weight: Floats,
    inverse: Floats,
    free: int,
    variance: Floats,
    cuts: Ints,
    n: int,
    sums: Floats,
) -> None:
    """Add each source's expected Eout, residual and Ω at every λ to the sums."""
    rows, factor, form = work.rows, work.factor, work.form
    loading, cross, energy, cost = work.loading, work.cross, work.energy, work.cost
    p, rank = len(inverse), len(rows)
    for source in range(len(cuts) + 1):
        noise = source == len(cuts)
        for i in range(rank):
            store(broadcast(0.0), cross, i)
            for k in range(i + 1):
                store(broadcast(1.0 if noise and i == k else 0.0), form, i, k)
        size, unfitted = 0.0, broadcast(n - rank if noise else 0)
        start = cuts[source - 1] + 1 if source else 0
        for q in range(start, start if noise else cuts[source] + 1):
            size += variance[q] / (2 * q + 1)
            for k in range(rank, min(q + 1, factor.shape[1])):
                unfitted += variance[q] * load(factor, q, k) * load(factor, q, k)
            for i in range(rank):
                value = broadcast(0.0)
                if q < p:  # From the rotated rows, whose rounding the weakest components share.
                    for j in range(p):
                        if inverse[q, j] != 0.0:
                            value += inverse[q, j] * load(rows, i, j)
                    gain = variance[q] / (2 * q + 1) * value * load(work.fit, i, q)
                    store(load(cross, i) + gain, cross, i)
                else:
                    for k in range(rank):
                        value += load(rows, i, p + k) * load(factor, q, k)
                store(value, loading, i)
                for k in range(i + 1):
                    store(load(form, i, k) + variance[q] * value * load(loading, k), form, i, k)
        for i in range(rank):
            store(load(form, i, i), energy, i)
            store((0.0 if i < free else 1.0) * load(form, i, i) / load(work.strength, i), cost, i)
            for k in range(i + 1):
                twice = 1.0 if i == k else 2.0
                store(twice * load(form, i, k) * load(work.overlap, i, k), form, i, k)
        _add_path(work, weight, source, size, unfitted, sums)


@helper
def _add_path(
    work: _Work, weight: Floats, source: int, size: float, unfitted: Vector, sums: Floats
) -> None:
    """Evaluate one source's quadratic forms along λ."""
    cross, energy, cost = work.cross, work.energy, work.cost
    kept, form, count = work.kept, work.form, load(weight)
    for m in range(len(kept)):
        eout, rss, omega, d_eff = broadcast(size), unfitted, broadcast(0.0), broadcast(0.0)
        for i in range(len(form)):
            inner = -2.0 * load(cross, i)
            for k in range(i + 1):
                inner += load(form, i, k) * load(kept, m, k)
            keep, drop = load(kept, m, i), load(work.dropped, m, i)
            eout += keep * inner
            rss += drop * drop * load(energy, i)
            omega += keep * keep * load(cost, i)
            d_eff += keep
        store(load(sums, 0, source, m) + count * eout, sums, 0, source, m)
        store(load(sums, 1, source, m) + count * rss, sums, 1, source, m)
        store(load(sums, 2, source, m) + count * omega, sums, 2, source, m)
        store(load(sums, 3, source, m) + count * d_eff, sums, 3, source, m)
