"""A *stage* of the lasso's path: some kinks, and the fits between them.

A stage trusts its tableau, and notes *stops* for its caller to check against the data. Every fit is
at a stop, or on a straight segment between two, so the optimality conditions then hold for it too.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, subroutine
from .simd import WIDTH, broadcast, if_less, least, load, magnitude, padded, store, total, zeros
from .tableau import (
    ACTIVE,
    BOUND,
    LENGTH,
    PENALTY,
    PULL,
    SLACK,
    SLOPE,
    START,
    Tableau,
    allow_all,
    next_kink,
    reset,
    toggle,
)

HUGE = 1e300
"""The t at which a path begins."""

_AT_THE_KINK = 1e-11  # A λ this near to where a column enters is fitted without it.
_DOUBTFUL = 1e-9  # A weight that adds this little to the fit may be a rounded 0.
_LONGEST_STRIDE = 1e-3  # A stop at a tiny λ may fail, and should not take large λ with it.


class Progress(NamedTuple):
    """How far down a path has come."""

    t: float
    unsolved: int  # values of λ
    room: int  # for more active columns. There are never more than points.
    least_rss: float  # of the *refit*: least squares on the active columns


class Fits(NamedTuple):
    """Where the fits of one path go. The first axis of each array is λ."""

    grid: Floats  # the rising t = λ/2
    y_length: float
    w: Floats  # (λ, place)
    refit: Floats  # empty if it is not wanted
    rss: Floats
    omega: Floats
    d_eff: Floats
    refit_rss: Floats


class Stops(NamedTuple):
    t: Floats
    unsolved: Ints  # before each stop, and then after the last
    kinks: Ints  # that the stage took before each stop
    w: Floats  # (stop, place)
    refit: Floats
    pull: Floats
    correlations: Floats  # for the caller to fill, for `w` or for `refit`

    @classmethod
    def empty(cls, most: int, places: int) -> "Stops":
        return cls(zeros(most), *np.zeros((2, most + 1), np.int64), *zeros(4, most, padded(places)))


def most_kinks(rank: int) -> int:
    """Those of one stage. The more, the less its passes cost, and the more terms a kink reads."""
    return min(max(rank // 8, 12), 128)


@subroutine
def stage(
    tableau: Tableau,
    width: int,
    start: Progress,
    most_kinks: int,
    most_stops: int,
    stops: Stops,
    fits: Fits,
) -> tuple[Progress, int, int]:
    """Go down the path until the kinks or the stops are used up, or a weight's sign is in doubt.

    Returns how far it came, the stops made, and the kinks taken, whose terms are left waiting.
    """
    lines, grid = tableau.lines, fits.grid
    t, left, room, least_rss = start
    made = kinks = 0
    stops.unsolved[0] = left
    reset(lines, width)
    while True:
        kink, place = next_kink(lines, width, t)
        enters = lines[ACTIVE, place] == 0.0
        end = kink * (1.0 - _AT_THE_KINK) if enters else kink
        while grid[left - 1] >= end:
            # Two stops on one segment vouch for every λ between them.
            highest = lowest = left - 1
            floor = max(end, _LONGEST_STRIDE * grid[highest]) if made + 1 < most_stops else np.inf
            while lowest > 0 and grid[lowest - 1] >= floor:
                lowest -= 1
            is_clear = _stop(lines, width, fits, stops, made, kinks, grid[highest], highest)
            last = made + (lowest < highest)
            is_clear &= _stop(lines, width, fits, stops, last, kinks, grid[lowest], lowest)
            if not is_clear:
                return Progress(t, left, room, least_rss), made, kinks
            _record(lines, width, least_rss, lowest, left, fits)
            t, left, made = grid[lowest], lowest, last + 1
            if left == 0 or made == most_stops:
                return Progress(t, left, room, least_rss), made, kinks
        gain = toggle(tableau, width, kinks, place, kink) if room or not enters else np.nan
        if np.isnan(gain):
            lines[BOUND, place] = np.inf  # It depends on the active columns, until one leaves.
            continue
        if not enters:
            allow_all(lines, width)
        t, room, kinks = kink, room - 1 if enters else room + 1, kinks + 1
        least_rss = max(least_rss - gain, 0.0) if room else 0.0
        if kinks == most_kinks:  # This stop has no fit. It shows whether a column was overlooked.
            _stop(lines, width, fits, stops, made, kinks, t, left)
            return Progress(t, left, room, least_rss), made + 1, kinks


@helper
def _stop(
    lines: Floats, width: int, fits: Fits, stops: Stops, stop: int, kinks: int, t: float, left: int
) -> bool:
    """Note the weights at `t`. Returns whether each has its pull's sign, by more than rounding."""
    at, is_clear = np.uint64(stop), broadcast(1.0)
    stops.t[at], stops.kinks[at], stops.unsolved[1:][at] = t, kinks, left
    for j in range(0, width, WIDTH):
        pull, active = load(lines, PULL, j), load(lines, ACTIVE, j)
        w = active * (load(lines, START, j) + t * load(lines, SLOPE, j))
        store(w, stops.w, stop, j)
        store(active * load(lines, START, j), stops.refit, stop, j)
        store(pull, stops.pull, stop, j)
        doubtful = magnitude(pull) * (_DOUBTFUL * fits.y_length)
        is_clear = if_less(pull * w * load(lines, LENGTH, j), doubtful, 0.0, is_clear)
    return least(is_clear) == 1.0


@helper
def _record(
    lines: Floats, width: int, least_rss: float, lowest: int, left: int, fits: Fits
) -> None:
    """Write the fits at `grid[lowest:left]`, which are all on this segment.

    The signs are fixed, so Ω is straight in t. The rss is a parabola, whose low point is the refit.
    """
    starts = slopes = counts = broadcast(0.0)
    for j in range(0, width, WIDTH):
        starts += load(lines, PULL, j) * load(lines, START, j)
        slopes += load(lines, PULL, j) * load(lines, SLOPE, j)
        counts += load(lines, ACTIVE, j)
    omega_start, omega_slope, count = total(starts), total(slopes), total(counts)
    for m in range(np.uint64(lowest), np.uint64(left)):
        t = fits.grid[m]
        _write_weights(lines, width, t, fits.w, m)
        fits.rss[m] = least_rss - t * (t * omega_slope)
        fits.omega[m], fits.d_eff[m] = omega_start + t * omega_slope, count
    for m in range(np.uint64(lowest), np.uint64(left if len(fits.refit) else 0)):
        _write_weights(lines, width, 0.0, fits.refit, m)
        fits.refit_rss[m] = least_rss


@helper
def _write_weights(lines: Floats, width: int, t: float, out: Floats, m: int) -> None:
    """The rows of `out` need not be padded."""
    places = min(width, out.shape[1])
    for j in range(0, places - WIDTH + 1, WIDTH):
        w = load(lines, START, j) + t * load(lines, SLOPE, j)
        store(if_less(0.0, load(lines, ACTIVE, j), w, 0.0), out, m, j)
    for j in range(np.uint64(places - places % WIDTH), np.uint64(places)):
        out[m, j] = lines[START, j] + t * lines[SLOPE, j] if lines[ACTIVE, j] else 0.0


@subroutine
def count_optimal(lines: Floats, width: int, stops: Stops, made: int) -> int:
    """How many stops pass before one fails, given the correlations of their `w`.

    At t = 0, correlations cannot tell the limit from above from other least-squares fits.
    """
    for stop in range(made):
        has_fit, t = stops.unsolved[stop + 1] < stops.unsolved[stop], stops.t[stop]
        if has_fit and not (t > 0.0 and _is_optimal(lines, width, stops, stop, t)):
            return stop
    return made


@subroutine
def disown_wrong_refits(lines: Floats, width: int, stops: Stops, made: int, fits: Fits) -> None:
    """Given the correlations of each stop's `refit`, set its rss to NaN where it is in doubt."""
    for stop in range(made):
        if not _is_optimal(lines, width, stops, stop, 0.0):
            for m in range(stops.unsolved[stop + 1], stops.unsolved[stop]):
                fits.refit_rss[m] = np.nan


@helper
def _is_optimal(lines: Floats, width: int, stops: Stops, stop: int, t: float) -> bool:
    """Whether a stop's correlations are those of an optimum at `t`, within that stop's tolerance.

    At t = 0, only the active columns have a condition.
    """
    passed = broadcast(1.0)
    for j in range(0, width, WIDTH):
        pull = load(stops.pull, stop, j)
        bound = if_less(0.0, magnitude(pull), 0.0, (t if t else HUGE) * load(lines, PENALTY, j))
        excess = magnitude(load(stops.correlations, stop, j) - t * pull) - bound
        slack = if_less(0.0, load(lines, SLACK, j), stops.t[stop] * load(lines, SLACK, j), np.inf)
        passed = if_less(excess, slack, passed, 0.0)
    return least(passed) == 1.0
