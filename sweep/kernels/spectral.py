"""Quadratic penalties with targets and noise integrated out, eight draws of x at a time.

With Φ = QR on the sample, the rows of R are rotated until they are orthogonal. Row i is then one
component of the fit, which least squares keeps whole and λ shrinks by s²/(s² + λ). No Gram matrix
is formed and columns are never mixed, so neither λ = 0 nor uneven weights cost any digits.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jacobi import rotate_rows
from .jit import helper, kernel, subroutine
from .legendre import jacobi_matrix, triangular_factor
from .simd import (
    WIDTH,
    Vector,
    broadcast,
    if_less,
    largest,
    load,
    sqrt,
    store,
    zeros,
)

_AT_ONCE = 4  # sums that `_products` makes side by side. Arrays that it reads are padded to this.


class Sums(NamedTuple):
    """Weighted sums over each batch, shaped (batch, source, λ), or (batch, λ) for `d_eff`.

    A source is a band of target orders, each with its given variance. The last is unit noise.
    """

    eout: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats
    pair_error: Floats  # the mean of the errors of the fits to a sample and to its twin
    pair_spread: Floats  # half of the mean square of the difference of those fits


_EOUT, _RSS, _OMEGA, _D_EFF, _PAIR_ERROR, _PAIR_SPREAD = range(len(Sums._fields))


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
    x : (data set, round, batch, point)
        Each batch takes one SIMD lane, so their number must be a multiple of `simd.WIDTH`.
        A second data set is the *twin*, with the same target. Without it the pairs' sums are 0.
    weight : (data set, round, batch)
        The importance weight that multiplies each trial's terms. A pair has the product of two.
    basis, inverse : (column, order) and (order, column)
        The columns of Z in Legendre coordinates, and the inverse of that map.
    free : int
        This many leading columns are not penalized.
    variance : (order,)
        Of each target coefficient. It covers at least the orders of `basis`.
    cuts : (band,)
        The last order of each band. Bands lie wholly inside or wholly outside the model.
    """
    sets, rounds, batches, n = x.shape
    p, orders, rank = len(basis), len(variance), min(n, len(basis))
    by_lane = np.ascontiguousarray(x.reshape(sets, rounds, -1, WIDTH, n).transpose(2, 1, 0, 4, 3))
    weights = np.ascontiguousarray(weight.reshape(sets, rounds, -1, WIDTH).transpose(2, 1, 0, 3))
    rows, lams = (count + -count % _AT_ONCE for count in (rank, len(lam)))
    model = _Model(basis, inverse, free, np.sqrt(variance), cuts, np.resize(lam, lams))
    work = _Work(
        recurrence=zeros(2, min(n, orders), WIDTH),
        factor=zeros(orders + _AT_ONCE, min(n, orders), WIDTH),
        rows=zeros(rank, p + rank, WIDTH),
        turns=zeros(2, rank, WIDTH),
        overlap=zeros(rank, rows, WIDTH),
        form=zeros(rank, rows, WIDTH),
        dropped=zeros(lams, rank, WIDTH),
        **{name: zeros(rank, WIDTH) for name in ("strength", "cross", "energy", "cost")},
    )
    sample, twin = (
        _Spectrum(
            zeros(rows, p, WIDTH),
            zeros(rows, orders + _AT_ONCE, WIDTH),
            zeros(lams, rank, WIDTH),
        )
        for _ in range(2)
    )
    sums = zeros(len(by_lane), len(Sums._fields), len(cuts) + 1, lams, WIDTH)
    _integrate(by_lane, weights, model, work, sample, twin, sums)
    sums = sums.transpose(1, 0, 4, 2, 3).reshape(-1, batches, len(cuts) + 1, lams)[..., : len(lam)]
    return Sums(*sums)._replace(d_eff=sums[_D_EFF, :, 0])


class _Model(NamedTuple):
    """As `integrate` takes them."""

    basis: Floats
    inverse: Floats
    free: int
    deviation: Floats  # the root of `variance`
    cuts: Ints
    lam: Floats


class _Work(NamedTuple):
    """Scratch space. The last axis of each array is the lane."""

    recurrence: Floats  # the two diagonals of the Jacobi matrix
    factor: Floats  # (order, row): R
    rows: Floats  # (component, column): the rotated rows of Z's factor, then the rotation itself
    turns: Floats  # (cosine | sine, pair of rows)
    overlap: Floats  # (component, component): inner products of the components' polynomials
    form: Floats  # (component, component): the same, times the second moments of one source
    dropped: Floats  # (λ, component): λ/(s² + λ)
    strength: Floats  # s²
    cross: Floats  # (component,): the expected inner product of its polynomial with the target
    energy: Floats  # (component,): its expected square
    cost: Floats  # (component,): its expected Ω, if it is kept whole


class _Spectrum(NamedTuple):
    """The fits to one sample, by their components. The last axis of each array is the lane."""

    fit: Floats  # (component, order): what one unit of a component adds to g, in orthonormal terms
    loading: Floats  # (component, order): the units of it in one deviation of a target's order
    kept: Floats  # (λ, component): s²/(s² + λ)


@kernel
def _integrate(
    x: Floats,
    weight: Floats,
    model: _Model,
    work: _Work,
    sample: _Spectrum,
    twin: _Spectrum,
    out: Floats,
) -> None:
    is_paired = x.shape[2] > 1
    for group in range(len(x)):
        for t in range(x.shape[1]):
            first = load(weight, group, t, 0)
            pair = first * load(weight, group, t, 1) if is_paired else broadcast(0.0)
            for data_set in range(x.shape[2]):
                spectrum = twin if data_set else sample
                _decompose(x[group, t, data_set], model, work, spectrum)
                own = broadcast(0.0) if data_set else first
                _score(own, 0.5 * pair, model, work, spectrum, x.shape[3], out[group])
            if is_paired:
                _score_pair(pair, model, work, sample, twin, out[group])


@helper
def _decompose(x: Floats, model: _Model, work: _Work, spectrum: _Spectrum) -> None:
    p, free, unshrunk = len(model.basis), model.free, min(model.free, len(work.rows))
    jacobi_matrix(x, work.recurrence[0], work.recurrence[1])
    triangular_factor(work.recurrence[0], work.recurrence[1], work.factor[: len(model.deviation)])
    _start_rows(work.factor, model.basis, unshrunk, work.rows)
    rotate_rows(work.rows[:unshrunk], 0, free, work.strength[:unshrunk], work.turns)
    rotate_rows(work.rows[unshrunk:], free, p, work.strength[unshrunk:], work.turns)
    _components(model, work, spectrum)
    _loadings(model, work, spectrum.loading)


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
def _components(model: _Model, work: _Work, spectrum: _Spectrum) -> None:
    """Find what each component adds to the fit, and how much of it each λ keeps."""
    rows, strength, fit = work.rows, work.strength, spectrum.fit
    basis, free, lam = model.basis, model.free, model.lam
    p, rank = len(basis), len(rows)
    for i in range(rank):
        scale = 1.0 / load(strength, i)
        for q in range(p):
            value = broadcast(0.0)
            for j in range(0 if i < free else free, free if i < free else p):
                if basis[j, q] != 0.0:
                    value += basis[j, q] * (scale * load(rows, i, j))
            store(value * (1.0 / np.sqrt(2 * q + 1)), fit, i, q)
        # The free weights make up for whatever a penalized component adds to their rows.
        for k in range(0 if i < free else free):
            spill = broadcast(0.0)
            for j in range(free, p):
                spill += load(rows, k, j) * scale * load(rows, i, j)
            for q in range(p):
                store(load(fit, i, q) - spill * load(fit, k, q), fit, i, q)
    for m in range(len(lam)):
        for i in range(rank):
            penalty = 0.0 if i < free else lam[m]
            share = 1.0 / (load(strength, i) + penalty)
            store(load(strength, i) * share, spectrum.kept, m, i)
            store(penalty * share, work.dropped, m, i)


@helper
def _loadings(model: _Model, work: _Work, loading: Floats) -> None:
    """Find how much of each component there is in each order of the target."""
    rows, inverse, deviation = work.rows, model.inverse, model.deviation
    p, rank = len(inverse), len(rows)
    for q in range(p):  # From the rotated rows, whose rounding the weakest components share.
        for i in range(rank):
            store(broadcast(0.0), loading, i, q)
        for j in range(p):
            for i in range(rank if inverse[q, j] != 0.0 else 0):
                value = deviation[q] * inverse[q, j] * load(rows, i, j)
                store(load(loading, i, q) + value, loading, i, q)
    for q in range(p, len(deviation), _AT_ONCE):
        for i in range(rank):
            values = _products(rows[i, p:], work.factor, q, 0, rank)
            for each in range(_AT_ONCE):
                store(
                    deviation[min(q + each, len(deviation) - 1)] * values[each],
                    loading,
                    i,
                    q + each,
                )


@helper
def _products(
    row: Floats, others: Floats, first: int, start: int, stop: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """The inner products of a row with four of the `others`, over the columns `start:stop`.

    One sum alone would keep the processor waiting for each of its terms.
    """
    a = b = c = d = broadcast(0.0)
    for j in range(start, stop):
        value = load(row, j)
        a, b = a + value * load(others, first, j), b + value * load(others, first + 1, j)
        c, d = c + value * load(others, first + 2, j), d + value * load(others, first + 3, j)
    return a, b, c, d


@subroutine
def _gram(left: Floats, right: Floats, start: int, stop: int, is_lower: bool, out: Floats) -> None:
    """Fill `out`, or its lower triangle, with the rows' inner products over `start:stop`."""
    for i in range(len(out)):
        for k in range(0, i + 1 if is_lower else len(out), _AT_ONCE):
            values = _products(left[i], right, k, start, stop)
            for each in range(_AT_ONCE):
                store(values[each], out, i, k + each)


@helper
def _bilinear(
    form: Floats, left: Floats, right: Floats, m: int, is_lower: bool
) -> tuple[Vector, Vector, Vector, Vector]:
    """left[λ]·form·right[λ] at four λ from `m` on."""
    a = b = c = d = broadcast(0.0)
    for i in range(len(form)):
        inner = _products(form[i], right, m, 0, i + 1 if is_lower else len(form))
        a, b = a + inner[0] * load(left, m, i), b + inner[1] * load(left, m + 1, i)
        c, d = c + inner[2] * load(left, m + 2, i), d + inner[3] * load(left, m + 3, i)
    return a, b, c, d


@helper
def _add(value: Vector, sums: Floats, term: int, source: int, m: int) -> None:
    store(load(sums, term, source, m) + value, sums, term, source, m)


@helper
def _score(
    weight: Vector,
    in_pair: Vector,
    model: _Model,
    work: _Work,
    spectrum: _Spectrum,
    n: int,
    sums: Floats,
) -> None:
    """Add each source's expected errors at every λ, alone and as one of a pair, to the sums."""
    form, fit, kept, rank = work.form, spectrum.fit, spectrum.kept, len(work.form)
    is_own, is_paired = largest(weight) > 0.0, largest(in_pair) > 0.0
    _gram(fit, fit, 0, fit.shape[1], True, work.overlap)
    for source in range(len(model.cuts) + 1):
        size, unfitted = _moments(model, work, spectrum, source, n)
        for first in range(0, len(kept), _AT_ONCE):
            squares = _bilinear(form, kept, kept, first, True)
            crosses = _products(work.cross, kept, first, 0, rank)
            for each in range(_AT_ONCE):
                m, eout = first + each, size - 2.0 * crosses[each] + squares[each]
                if is_paired:
                    _add(in_pair * eout, sums, _PAIR_ERROR, source, m)
                    _add(in_pair * squares[each], sums, _PAIR_SPREAD, source, m)
                if not is_own:
                    continue
                rss, omega, d_eff = unfitted, broadcast(0.0), broadcast(0.0)
                for i in range(rank):
                    keep, drop = load(kept, m, i), load(work.dropped, m, i)
                    rss += drop * drop * load(work.energy, i)
                    omega += keep * keep * load(work.cost, i)
                    d_eff += keep
                _add(weight * eout, sums, _EOUT, source, m)
                _add(weight * rss, sums, _RSS, source, m)
                _add(weight * omega, sums, _OMEGA, source, m)
                if source == 0:
                    _add(weight * d_eff, sums, _D_EFF, source, m)


@helper
def _moments(
    model: _Model, work: _Work, spectrum: _Spectrum, source: int, n: int
) -> tuple[float, Vector]:
    """Fill in one source's `form`, `cross`, `energy` and `cost`.

    Returns its mean square as a target, and the residual that least squares leaves of it.
    """
    factor, form, fit, loading = work.factor, work.form, spectrum.fit, spectrum.loading
    p, rank, cuts = len(model.basis), len(form), model.cuts
    is_noise = source == len(cuts)
    start = cuts[source - 1] + 1 if source else 0
    stop = start if is_noise else cuts[source] + 1
    size, unfitted = 0.0, broadcast(n - rank if is_noise else 0)
    for i in range(rank):
        store(broadcast(0.0), work.cross, i)
    for q in range(start, stop):
        length, outside = model.deviation[q] / np.sqrt(2 * q + 1), broadcast(0.0)
        for k in range(rank, min(q + 1, factor.shape[1])):
            outside += load(factor, q, k) * load(factor, q, k)
        size, unfitted = size + length**2, unfitted + model.deviation[q] ** 2 * outside
        for i in range(rank if q < p else 0):
            gain = length * load(loading, i, q) * load(fit, i, q)
            store(load(work.cross, i) + gain, work.cross, i)
    _gram(loading, loading, start, stop, True, form)
    for i in range(rank):
        energy = broadcast(1.0) if is_noise else load(form, i, i)
        store(energy, work.energy, i)
        store((0.0 if i < model.free else 1.0) * energy / load(work.strength, i), work.cost, i)
        store(energy * load(work.overlap, i, i), form, i, i)
        for k in range(i):
            store(2.0 * load(form, i, k) * load(work.overlap, i, k), form, i, k)
    return size, unfitted


@helper
def _score_pair(
    weight: Vector, model: _Model, work: _Work, sample: _Spectrum, twin: _Spectrum, sums: Floats
) -> None:
    """Take the inner product of the two fits off their spread. Their noises add nothing to it."""
    form, cuts = work.form, model.cuts
    _gram(sample.fit, twin.fit, 0, twin.fit.shape[1], False, work.overlap)
    for source in range(len(cuts)):
        start = cuts[source - 1] + 1 if source else 0
        _gram(sample.loading, twin.loading, start, cuts[source] + 1, False, form)
        for i in range(len(form)):
            for k in range(len(form)):
                store(load(form, i, k) * load(work.overlap, i, k), form, i, k)
        for first in range(0, len(twin.kept), _AT_ONCE):
            products = _bilinear(form, sample.kept, twin.kept, first, False)
            for each in range(_AT_ONCE):
                _add(0.0 - weight * products[each], sums, _PAIR_SPREAD, source, first + each)
