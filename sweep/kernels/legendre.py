"""Legendre polynomials on a sample: their values, and their triangular factor."""

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .simd import WIDTH, broadcast, if_less, load, padded, sqrt, store, zeros


def evaluate(x: Floats, degree: int, coefficients: Floats, cuts: Ints) -> tuple[Floats, Floats]:
    """Evaluate the polynomials, and series of them, on each sample in `x` (trial, point).

    Returns
    -------
    values : (trial, order, point)
        L_0 to L_degree.
    series : (trial, cut, point)
        The sum of `coefficients[trial, q]` L_q over q <= cut, for each of the rising `cuts`.
    """
    trials, n = x.shape
    values, series = np.empty((trials, degree + 1, n)), np.empty((trials, len(cuts), n))
    _evaluate(x, coefficients, cuts, values, series, zeros(4, padded(n)))
    return values, series


@kernel
def _evaluate(
    x: Floats, coefficients: Floats, cuts: Ints, values: Floats, series: Floats, work: Floats
) -> None:
    points, before, current, running = work[0], work[1], work[2], work[3]
    n, p = x.shape[1], values.shape[1]
    for t in range(len(x)):
        for i in range(n):
            points[i], before[i], current[i], running[i] = x[t, i], 0.0, 1.0, 0.0
        cut = 0
        for q in range(max(p, cuts[-1] + 1)):
            if q < p:
                for i in range(n):
                    values[t, q, i] = current[i]
            a = coefficients[t, q] if q <= cuts[-1] else 0.0
            up, down = (2 * q + 1) / (q + 1), q / (q + 1)
            for i in range(0, n, WIDTH):
                value = load(current, i)
                store(load(running, i) + a * value, running, i)
                store(up * load(points, i) * value - down * load(before, i), current, i)
                store(value, before, i)
            if cut < len(cuts) and q == cuts[cut]:
                for i in range(n):
                    series[t, cut, i] = running[i]
                cut += 1


@helper
def jacobi_matrix(x: Floats, diagonal: Floats, beside: Floats) -> None:
    """The recurrence of the polynomials that are orthonormal on the points `x` (point, lane).

    This is the tridiagonal matrix that is orthogonally similar to diag(x), built a point at a
    time by Givens rotations (Gragg and Harrod, 1984). Only `len(diagonal)` rows are kept.
    `beside[k]` joins rows k - 1 and k, and `beside[0]` is the square root of the point count.
    """
    for k in range(len(diagonal)):
        store(broadcast(0.0), diagonal, k)
        store(broadcast(0.0), beside, k)
    for i in range(len(x)):
        point = load(x, i)
        cos2, sin2, shift, bulge = broadcast(1.0), broadcast(0.0), broadcast(0.0), broadcast(1.0)
        for k in range(min(i + 1, len(diagonal))):
            link, centre = load(beside, k), load(diagonal, k)
            length = link + bulge
            store(cos2 * length, beside, k)
            scratch = sin2 * link
            cos2 = if_less(0.0, length, link / length, 1.0)
            sin2 = if_less(0.0, length, bulge / length, 0.0)
            following = sin2 * (centre - point) - cos2 * shift
            store(centre - (following - shift), diagonal, k)
            shift = following
            bulge = if_less(0.0, sin2, shift * shift / sin2, scratch)
    for k in range(len(diagonal)):
        store(sqrt(load(beside, k)), beside, k)


@helper
def triangular_factor(diagonal: Floats, beside: Floats, out: Floats) -> None:
    """Fill `out[q]` with L_q in the sample's orthonormal polynomials: column q of Φ = QR.

    `out` (order, row, lane) must start as zeros. The Jacobi matrix stands in for x in Legendre's
    recurrence, so the cost does not depend on the number of points.
    """
    rows = len(diagonal)
    store(load(beside, 0), out, 0, 0)
    for q in range(len(out) - 1):
        up, down = (2 * q + 1) / (q + 1), q / (q + 1)
        before, here, from_above = out[max(q - 1, 0)], load(out, q, 0), broadcast(0.0)
        for k in range(min(q + 2, rows - 1)):
            link, below = load(beside, k + 1), load(out, q, k + 1)
            product = load(diagonal, k) * here + from_above + link * below
            store(up * product - down * load(before, k), out, q + 1, k)
            here, from_above = below, link * here
        if q + 2 >= rows:  # The last row has none below it.
            product = load(diagonal, rows - 1) * here + from_above
            store(up * product - down * load(before, rows - 1), out, q + 1, rows - 1)
