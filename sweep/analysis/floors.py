"""How low Eout can go where the grid has no point: between two of them, and past either end.

These bounds need no smooth curve. Most rest on Eout = Ein + optimism: a larger λ raises Ein and
lowers the optimism, which is never negative.
"""

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .curves import Curves
from .interpolation import WIDEST_STEP, bends

# A point is near the best if its Eout is higher by no more than this share.
_NEAR = 0.01
# Toward λ = 0, an error is taken to near its limit at least as fast as λ to this power does.
_SLOWEST_POWER = 0.1
# A curve has levelled off if all larger λ together can change Eout by less than this share.
_LEVEL = 1e-4


def floors_between(curves: Curves, best: Ints) -> tuple[Floats, Floats]:
    """The least Eout that the two steps beside the `best` point can hide, and that others can.

    Another step counts if it is beside a second valley, or is wide and starts from near the best.
    """
    eout = np.where(np.isfinite(curves.eout), curves.eout, np.inf)
    floors, steps = _floor_of_each_step(curves, eout), np.arange(len(curves.lam) - 1)
    beside_best = (steps == best[:, None]) | (steps == best[:, None] - 1)

    walled = np.pad(eout, [(0, 0), (1, 1)], constant_values=np.inf)
    valley = (eout <= walled[:, :-2]) & (eout <= walled[:, 2:])
    near_best = eout <= (1 + _NEAR) * eout.min(axis=1, keepdims=True)
    wide = np.diff(np.log(curves.lam)) > WIDEST_STEP
    suspect = valley[:, :-1] | valley[:, 1:] | (wide & (near_best[:, :-1] | near_best[:, 1:]))
    return (
        np.where(beside_best, floors, np.inf).min(axis=1),
        np.where(suspect & ~beside_best, floors, np.inf).min(axis=1),
    )


def floor_below(curves: Curves, first: Ints) -> Floats:
    """The least Eout at any λ under the `first` point, from how fast the errors rise after it."""
    each, second = np.arange(len(first)), np.minimum(first + 1, len(curves.lam) - 1)
    step = np.log(curves.lam[second] / curves.lam[first])
    rise = np.fmax(
        abs(curves.ein[each, second] - curves.ein[each, first]),
        curves.eout[each, second] - curves.eout[each, first],
    )
    # Once the weights are shrinking fast, the errors are flattening out, and say nothing of this.
    shrinking_slowly = curves.omega[each, second] > curves.omega[each, first] * np.exp(-step / 2)
    fall = np.where(shrinking_slowly, rise / step / _SLOWEST_POWER, np.inf)
    return np.fmax(curves.eout[each, first] - fall, 0.0)


def floor_above(curves: Curves, last: Ints) -> tuple[Floats, Bools]:
    """The least Eout at any λ over the `last` point, and whether the curve has levelled off."""
    each = np.arange(len(last))
    eout, change = curves.eout[each, last], _change_to_infinity(curves, last)
    level = change <= _LEVEL * eout
    optimism = abs(eout - curves.ein[each, last])
    return np.fmax(eout - np.where(level, change, optimism), 0.0), level


def _floor_of_each_step(curves: Curves, eout: Floats) -> Floats:
    """Within a step, Ein is at least its value at the left, and the optimism at the right."""
    lower_end, left_ein = np.minimum(eout[:, :-1], eout[:, 1:]), curves.ein[:, :-1]
    optimism = np.where(left_ein < lower_end, lower_end - left_ein, np.nan)
    change = np.where(np.isnan(left_ein), _dip_by_weights(curves), abs(np.diff(curves.ein)))
    dip = np.fmin.reduce([change, optimism, _dip_by_bends(curves), lower_end])
    return np.where(np.isfinite(lower_end), np.maximum(lower_end - dip, 0.0), np.inf)


def _dip_by_weights(curves: Curves) -> Floats:
    """For a metric, which Ein does not bound: fits that are nearly the same score nearly the same.

    A step may dip by the curve's whole range, times the share by which Ω changes over it.
    """
    known = np.where(curves.reliable, curves.eout, np.nan)
    extent = np.fmax.reduce(known, axis=1) - np.fmin.reduce(known, axis=1)
    larger = np.maximum(curves.omega[:, :-1], curves.omega[:, 1:])
    share = np.where(larger == 0, 0.0, abs(np.diff(curves.omega)) / larger)
    return np.where(extent > 0, extent, np.nan)[:, None] * share


def _dip_by_bends(curves: Curves) -> Floats:
    """How far each step can sag under its chord, given how the curve bends at its two ends.

    A kink sags most: a quarter of the step times the two bends together. Wide steps are allowed
    more. The answer is NaN where the step is too wide, or neither bend is known.
    """
    x = np.where(curves.lam > 0, np.log(curves.lam), np.nan)
    known = np.where(curves.reliable, curves.eout, np.nan)
    bend = np.pad(abs(bends(x, known)), [(0, 0), (1, 1)], constant_values=np.nan)
    step = np.diff(x)
    sag = np.fmax(bend[:, :-1], bend[:, 1:]) * step / 2 * (1 + step)
    return np.where(step <= WIDEST_STEP, sag, np.nan)


def _change_to_infinity(curves: Curves, last: Ints) -> Floats:
    """How much Eout can still change from the `last` point to λ = ∞, or ∞ if that is unknown.

    Where Ω is 0, every penalized weight is, and nothing changes. Where Ω falls faster than 1/λ,
    the weights are going straight to 0. Eout is convex along that line, so it can fall no faster
    for each unit of √Ω than it changed over the last step.
    """
    each, previous = np.arange(len(last)), np.maximum(last - 1, 0)
    omega, earlier_omega = curves.omega[each, last], curves.omega[each, previous]
    vanishing = omega * curves.lam[last] < earlier_omega * curves.lam[previous]
    steps_to_go = np.sqrt(omega) / (np.sqrt(earlier_omega) - np.sqrt(omega))
    last_change = abs(curves.eout[each, last] - curves.eout[each, previous])
    return np.select([omega == 0, vanishing], [0.0, last_change * steps_to_go], np.inf)
