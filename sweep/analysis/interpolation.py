"""The minimum between grid points: log Eout as a polynomial in log λ, through five knots.

Knot 2 is the best grid point, knots 1 and 3 are its neighbours, and knots 0 and 4 are the outer
ones, which are left out where they are missing or unreliable.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from sweep.arrays import Bools, Floats, Ints
from sweep.trials import T_95

from .curves import Curves
from .estimates import standard_error

_KNOTS = np.arange(5)
_BISECTIONS = 36  # They place the minimum to 1e-11 of a grid step.
# A quartic misplaces the minimum by up to this times the fourth power of its bracket in log λ.
_QUARTIC_ERROR = 3e-3

WIDEST_STEP = 2.5
"""A wider step in log λ, a factor of 12, can hold a whole valley that no bend betrays."""


class Minimum(NamedTuple):
    lam: Floats
    lam_low: Floats  # the 95% interval, which may be far wider than the knots
    lam_high: Floats
    eout: Floats
    deviations: Floats
    error: Floats  # how far eout can be from the curve's minimum; ∞ if the knots cannot tell


class _Knots(NamedTuple):
    usable: Bools
    offset: Floats  # (curve,): added to λ to make room for λ = 0 on the log scale
    x: Floats  # log(λ + offset)
    heights: Floats  # log Eout, less that of the best point
    deviations: Floats  # of the heights


def interpolate(curves: Curves, best: Ints) -> Minimum:
    """Refine the `best` point of each curve. Both of its neighbours must be finite."""
    knots = _knots(curves, best)
    x, weights = _lowest(knots, knots.usable)
    height, _, curvature = np.einsum("dck,ck->dc", weights, knots.heights)
    height_deviations, slope_deviations = np.einsum("dck,ckb->dcb", weights[:2], knots.deviations)

    x_shift, height_shift = _shifts_without_an_outer_knot(knots, x, height)
    reach = T_95 * standard_error(slope_deviations) / abs(curvature) + 2 * x_shift
    eout = curves.eout[np.arange(len(best)), best] * np.exp(height)
    return Minimum(
        lam=np.maximum(np.exp(x) - knots.offset, 0.0),
        lam_low=np.exp(x - reach) - knots.offset,
        lam_high=np.exp(x + reach) - knots.offset,
        eout=eout,
        deviations=eout[:, None] * height_deviations,
        error=eout * (2 * height_shift + _unseen_error(knots)),
    )


def bends(x: Floats, heights: Floats) -> Floats:
    """How much the slope changes at each point but the first and the last."""
    return np.diff(np.diff(heights) / np.diff(x))


def _knots(curves: Curves, best: Ints) -> _Knots:
    lam, places = curves.lam, best[:, None] + _KNOTS - 2
    usable = (places >= 0) & (places < len(lam))
    places = places.clip(0, len(lam) - 1)
    cells = np.arange(len(best))[:, None], places
    eout = curves.eout[cells]
    usable[:, [0, 4]] &= curves.reliable[cells][:, [0, 4]]
    usable[:, 0] &= lam[places[:, 0]] > 0
    offset = np.where(lam[places[:, 1]] == 0, lam[best], 0.0)
    return _Knots(
        usable,
        offset,
        x=np.log(lam[places] + offset[:, None]),
        heights=np.where(usable, np.log(eout / eout[:, [2]]), 0.0),
        deviations=np.where(usable[..., None], curves.deviations[cells] / eout[..., None], 0.0),
    )


def _shifts_without_an_outer_knot(
    knots: _Knots, x: Floats, height: Floats
) -> tuple[Floats, Floats]:
    """How far the minimum's place and height can move, by leaving out knot 0 or knot 4."""
    x_shift = height_shift = np.zeros(len(x))
    for outer in 0, 4:
        other_x, weights = _lowest(knots, knots.usable & (outer != _KNOTS))
        other_height = (weights[0] * knots.heights).sum(axis=1)
        x_shift = np.maximum(x_shift, abs(other_x - x))
        height_shift = np.maximum(height_shift, abs(other_height - height))
    # That check can vanish by chance, so a quartic's own error is added. With fewer than five
    # knots there is no check, and the place may be anywhere between the neighbours.
    bracket = knots.x[:, 3] - knots.x[:, 1]
    x_shift = np.where(knots.usable.all(axis=1), x_shift + _QUARTIC_ERROR * bracket**4, np.inf)
    return x_shift, height_shift


def _unseen_error(knots: _Knots) -> Floats:
    """The error in height that leaving out a knot can miss. It is ∞ without five close knots.

    At worst the curve has a kink, which sags by about half of the step times the bend. That
    counts in full if the knots look rough or far apart, and otherwise falls with the step's fourth
    power, as a quartic's error does. A smooth curve's curvature changes by a steady factor from
    knot to knot, while a kink puts it all on one or two.
    """
    step, bend = np.diff(knots.x).max(axis=1), bends(knots.x, knots.heights)
    left, middle, right = (bend / (knots.x[:, 2:] - knots.x[:, :-2])).T
    roughness = abs(left * right / middle**2 - 1)
    doubt = np.fmin(np.maximum(step / WIDEST_STEP, roughness), 1.0) ** 4
    checked = knots.usable.all(axis=1) & (step <= WIDEST_STEP)
    return np.where(checked, doubt * step * bend[:, 1] / 2, np.inf)


def _lowest(knots: _Knots, usable: Bools) -> tuple[Floats, Floats]:
    """Minimize, between knots 1 and 3, the polynomial through the `usable` knots.

    Returns the place, and the knots' weights that give the value, slope and curvature there.
    """
    centre, unit = knots.x[:, 2], (knots.x[:, 3] - knots.x[:, 1]) / 2
    u = (knots.x - centre[:, None]) / unit[:, None]
    basis = _lagrange_basis(u, usable)
    slope = polynomial.polyder((basis * knots.heights).sum(axis=2))
    # Knot 2 is the lowest of the three, so a minimum lies on the side that it slopes down to.
    start, end = np.zeros(len(u)), np.where(slope[0] < 0, u[:, 3], u[:, 1])
    for _ in range(_BISECTIONS):
        middle = (start + end) / 2
        falling = polynomial.polyval(middle, slope, tensor=False) * end < 0
        start, end = np.where(falling, middle, start), np.where(falling, end, middle)
    weights = [
        polynomial.polyval(start[:, None], polynomial.polyder(basis, order), tensor=False)
        / unit[:, None] ** order
        for order in range(3)
    ]
    return centre + unit * start, np.array(weights)


def _lagrange_basis(u: Floats, usable: Bools) -> Floats:
    """Coefficients (power, curve, knot) of polynomials that are 1 at one knot and 0 at the rest."""
    basis = np.zeros((len(_KNOTS), *u.shape))
    basis[0] = usable
    for other in _KNOTS:
        root = u[:, other, None]
        with_root = (np.roll(basis, 1, axis=0) - root * basis) / (u - root)
        basis = np.where(usable[:, other, None] & usable & (other != _KNOTS), with_root, basis)
    return basis
