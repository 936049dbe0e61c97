"""The components of a quadratic penalty's fits to polynomials, eight samples of x at a time.

With Φ = QR on the sample, the rows of R are rotated until they are orthogonal. Row i is then one
component of the fit, which least squares keeps whole and λ shrinks by s²/(s² + λ). No Gram matrix
is formed and columns are never mixed, so neither λ = 0 nor uneven weights cost any digits.

The last axis of a sample's arrays is the SIMD lane.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jacobi import rotate_rows
from .jit import helper
from .legendre import jacobi_matrix, triangular_factor
from .simd import WIDTH, Vector, broadcast, if_less, load, sqrt, store, zeros

AT_ONCE = 4  # sums that `products` makes side by side. Arrays that it reads are padded to this.


class Model(NamedTuple):
    """What all the samples share."""

    basis: Floats  # (column, order): the columns of Z in Legendre coordinates
    inverse: Floats  # (order, column): the inverse of that map
    free: int  # This many leading columns are not penalized.
    deviation: Floats  # (order,): of each target coefficient
    cuts: Ints  # (band,): the last order of each band of those
    lam: Floats  # padded


class Spectrum(NamedTuple):
    """The fits to one sample, by their components."""

    factor: Floats  # (order, row): R
    strength: Floats  # (component,): s²
    fit: Floats  # (component, order): what one unit of a component adds to g, in orthonormal terms
    loading: Floats  # (component, order): the units of it in one deviation of a target's order
    kept: Floats  # (λ, component): s²/(s² + λ)
    dropped: Floats  # (λ, component): λ/(s² + λ)
    # The rest is scratch space.
    recurrence: Floats  # the two diagonals of the Jacobi matrix
    rows: Floats  # (component, column): the rotated rows of Z's factor, then the rotation itself
    turns: Floats  # (cosine | sine, pair of rows)


def rounded_up(count: int) -> int:
    return count + -count % AT_ONCE


def empty_spectrum(model: Model, n: int) -> Spectrum:
    """Room for `decompose` to fill, on samples of `n` points."""
    p, orders = len(model.basis), len(model.deviation)
    rank = min(n, p)
    return Spectrum(
        factor=zeros(orders + AT_ONCE, min(n, orders), WIDTH),
        strength=zeros(rank, WIDTH),
        fit=zeros(rounded_up(rank), p, WIDTH),
        loading=zeros(rounded_up(rank), orders + AT_ONCE, WIDTH),
        kept=zeros(len(model.lam), rank, WIDTH),
        dropped=zeros(len(model.lam), rank, WIDTH),
        recurrence=zeros(2, min(n, orders), WIDTH),
        rows=zeros(rank, p + rank, WIDTH),
        turns=zeros(2, rank, WIDTH),
    )


@helper
def decompose(x: Floats, model: Model, spectrum: Spectrum) -> None:
    """Fill in the spectrum of the points `x`."""
    rows, factor, strength = spectrum.rows, spectrum.factor, spectrum.strength
    diagonal, beside = spectrum.recurrence[0], spectrum.recurrence[1]
    p, free, unshrunk = len(model.basis), model.free, min(model.free, len(rows))
    jacobi_matrix(x, diagonal, beside)
    triangular_factor(diagonal, beside, factor[: len(model.deviation)])
    _start_rows(factor, model.basis, unshrunk, rows)
    rotate_rows(rows[:unshrunk], 0, free, strength[:unshrunk], spectrum.turns)
    rotate_rows(rows[unshrunk:], free, p, strength[unshrunk:], spectrum.turns)
    _components(model, rows, spectrum)
    _loadings(model, rows, factor, spectrum.loading)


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
def _components(model: Model, rows: Floats, spectrum: Spectrum) -> None:
    """Find what each component adds to the fit, and how much of it each λ keeps."""
    strength, fit = spectrum.strength, spectrum.fit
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
            store(penalty * share, spectrum.dropped, m, i)


@helper
def _loadings(model: Model, rows: Floats, factor: Floats, loading: Floats) -> None:
    """Find how much of each component there is in each order of the target."""
    inverse, deviation = model.inverse, model.deviation
    p, rank = len(inverse), len(rows)
    for q in range(p):  # From the rotated rows, whose rounding the weakest components share.
        for i in range(rank):
            store(broadcast(0.0), loading, i, q)
        for j in range(p):
            for i in range(rank if inverse[q, j] != 0.0 else 0):
                value = deviation[q] * inverse[q, j] * load(rows, i, j)
                store(load(loading, i, q) + value, loading, i, q)
    for q in range(p, len(deviation), AT_ONCE):
        for i in range(rank):
            values = products(rows[i, p:], factor, q, 0, rank)
            for each in range(AT_ONCE):
                store(
                    deviation[min(q + each, len(deviation) - 1)] * values[each],
                    loading,
                    i,
                    q + each,
                )


@helper
def products(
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
