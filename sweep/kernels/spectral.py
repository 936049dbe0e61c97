"""A quadratic penalty's errors with targets and noise integrated out, eight draws of x at a time.

On one sample's `spectrum`, each error is a quadratic form in the shares that λ keeps or drops.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel, subroutine
from .simd import WIDTH, Vector, broadcast, largest, load, store, zeros
from .spectrum import AT_ONCE, Model, Spectrum, decompose, empty_spectrum, products, rounded_up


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
    by_lane = np.ascontiguousarray(x.reshape(sets, rounds, -1, WIDTH, n).transpose(2, 1, 0, 4, 3))
    weights = np.ascontiguousarray(weight.reshape(sets, rounds, -1, WIDTH).transpose(2, 1, 0, 3))
    rank, lams = min(n, len(basis)), rounded_up(len(lam))
    model = Model(basis, inverse, free, np.sqrt(variance), cuts, np.resize(lam, lams))
    work = _Work(
        overlap=zeros(rank, rounded_up(rank), WIDTH),
        form=zeros(rank, rounded_up(rank), WIDTH),
        cross=zeros(rank, WIDTH),
        energy=zeros(rank, WIDTH),
        cost=zeros(rank, WIDTH),
    )
    sample, twin = empty_spectrum(model, n), empty_spectrum(model, n)
    sums = zeros(len(by_lane), len(Sums._fields), len(cuts) + 1, lams, WIDTH)
    _integrate(by_lane, weights, model, work, sample, twin, sums)
    sums = sums.transpose(1, 0, 4, 2, 3).reshape(-1, batches, len(cuts) + 1, lams)[..., : len(lam)]
    return Sums(*sums)._replace(d_eff=sums[_D_EFF, :, 0])


class _Work(NamedTuple):
    """Scratch space. The last axis of each array is the lane."""

    overlap: Floats  # (component, component): inner products of the components' polynomials
    form: Floats  # (component, component): the same, times the second moments of one source
    cross: Floats  # (component,): the expected inner product of its polynomial with the target
    energy: Floats  # (component,): its expected square
    cost: Floats  # (component,): its expected Ω, if it is kept whole


@kernel
def _integrate(
    x: Floats,
    weight: Floats,
    model: Model,
    work: _Work,
    sample: Spectrum,
    twin: Spectrum,
    out: Floats,
) -> None:
    is_paired = x.shape[2] > 1
    for group in range(len(x)):
        for t in range(x.shape[1]):
            first = load(weight, group, t, 0)
            pair = first * load(weight, group, t, 1) if is_paired else broadcast(0.0)
            for data_set in range(x.shape[2]):
                spectrum = twin if data_set else sample
                decompose(x[group, t, data_set], model, spectrum)
                own = broadcast(0.0) if data_set else first
                _score(own, 0.5 * pair, model, work, spectrum, x.shape[3], out[group])
            if is_paired:
                _score_pair(pair, model, work, sample, twin, out[group])


@subroutine
def _gram(left: Floats, right: Floats, start: int, stop: int, is_lower: bool, out: Floats) -> None:
    """Fill `out`, or its lower triangle, with the rows' inner products over `start:stop`."""
    for i in range(len(out)):
        for k in range(0, i + 1 if is_lower else len(out), AT_ONCE):
            values = products(left[i], right, k, start, stop)
            for each in range(AT_ONCE):
                store(values[each], out, i, k + each)


@helper
def _bilinear(
    form: Floats, left: Floats, right: Floats, m: int, is_lower: bool
) -> tuple[Vector, Vector, Vector, Vector]:
    """left[λ]·form·right[λ] at four λ from `m` on."""
    a = b = c = d = broadcast(0.0)
    for i in range(len(form)):
        inner = products(form[i], right, m, 0, i + 1 if is_lower else len(form))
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
    model: Model,
    work: _Work,
    spectrum: Spectrum,
    n: int,
    sums: Floats,
) -> None:
    """Add each source's expected errors at every λ, alone and as one of a pair, to the sums."""
    form, fit, kept, rank = work.form, spectrum.fit, spectrum.kept, len(work.form)
    is_own, is_paired = largest(weight) > 0.0, largest(in_pair) > 0.0
    _gram(fit, fit, 0, fit.shape[1], True, work.overlap)
    for source in range(len(model.cuts) + 1):
        size, unfitted = _moments(model, work, spectrum, source, n)
        for first in range(0, len(kept), AT_ONCE):
            squares = _bilinear(form, kept, kept, first, True)
            crosses = products(work.cross, kept, first, 0, rank)
            for each in range(AT_ONCE):
                m, eout = first + each, size - 2.0 * crosses[each] + squares[each]
                if is_paired:
                    _add(in_pair * eout, sums, _PAIR_ERROR, source, m)
                    _add(in_pair * squares[each], sums, _PAIR_SPREAD, source, m)
                if not is_own:
                    continue
                rss, omega, d_eff = unfitted, broadcast(0.0), broadcast(0.0)
                for i in range(rank):
                    keep, drop = load(kept, m, i), load(spectrum.dropped, m, i)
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
    model: Model, work: _Work, spectrum: Spectrum, source: int, n: int
) -> tuple[float, Vector]:
    """Fill in one source's `form`, `cross`, `energy` and `cost`.

    Returns its mean square as a target, and the residual that least squares leaves of it.
    """
    factor, form, fit, loading = spectrum.factor, work.form, spectrum.fit, spectrum.loading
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
        store((0.0 if i < model.free else 1.0) * energy / load(spectrum.strength, i), work.cost, i)
        store(energy * load(work.overlap, i, i), form, i, i)
        for k in range(i):
            store(2.0 * load(form, i, k) * load(work.overlap, i, k), form, i, k)
    return size, unfitted


@helper
def _score_pair(
    weight: Vector, model: Model, work: _Work, sample: Spectrum, twin: Spectrum, sums: Floats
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
        for first in range(0, len(twin.kept), AT_ONCE):
            products = _bilinear(form, sample.kept, twin.kept, first, False)
            for each in range(AT_ONCE):
                _add(0.0 - weight * products[each], sums, _PAIR_SPREAD, source, first + each)
