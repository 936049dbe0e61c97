"""The lasso's exact path where p is far above N, with no p × p matrix.

The path is followed in *stages*. A stage watches only the columns that are likely to enter, and
makes a few *stops*, at which it checks the active columns and notes the dual θ = residual/t. One
pass over the design then checks all other columns at all its stops, and ranks them for the next
stage. If a column was missed, the stage is taken again.

Every fit is at a stop, or on a straight segment between two, so the optimality conditions hold for
it on all columns. The path ends where they cannot be met, and leaves the smaller λ to `active_set`.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .homotopy import TOLERANCE
from .jit import ZERO, helper, kernel, merged, subroutine
from .kinks import next_kink
from .products import add_scaled, clear, copy_unpadded, dot, dot_rows, set_scaled
from .qr import NEGLIGIBLE
from .screening import DUALS, Screen, highest, prepare, score_columns
from .segments import (
    Segment,
    Watched,
    copy_segment,
    enter,
    leave,
    mismatch,
    refine,
    watch,
)
from .simd import padded, zeros
from .sparse import Listed

_STOPS = DUALS - 1  # The last θ is a forecast of where the next stage will end.
_FEWEST_KINKS, _MOST_KINKS = 16, 48  # that a stage may take
_COLUMNS_A_KINK = 200  # Where the pass over the design is dear, stages are longer.
_WATCHED_A_KINK = 4  # With fewer, stages are taken again too often; with more, kinks cost more.
_RETRIES = 8  # of one stage. Each takes half the kinks of the try before.
_WIDENINGS = 4  # Retries also watch more columns, up to this many times the usual number.
_FORECAST = 0.7  # A straight line is a poor guide beyond this fraction of t.
_LONGEST_STRIDE = 1e-3  # A stop at a tiny λ may fail, and should not take large λ with it.
_AT_THE_KINK = 1e-11  # A λ this near to where a column enters is fitted without it.
_DOUBTFUL = 1e-9  # A weight that adds this little to the fit may be a rounded 0.
_HUGE = 1e300


class _Work(NamedTuple):
    penalty: Floats
    slack: Floats  # the tolerance of each column, over t
    y: Floats
    duals: Floats  # (stop, point)
    products: Floats  # scratch, by stop
    is_steady: Bools  # whether a column has been active for all of this stage


def follow(
    design: Floats, y: Floats, lam: Floats, penalty: Floats, fits: Listed, measures: Floats
) -> Ints:
    """As `homotopy.follow`, but each fit is a list of its active columns."""
    p, n = design.shape[1:]
    kinks = min(max(p // _COLUMNS_A_KINK, _FEWEST_KINKS), _MOST_KINKS)
    slack = TOLERANCE * np.maximum(penalty, penalty.min(where=penalty > 0, initial=penalty.max()))
    vectors = zeros(padded(n)), zeros(DUALS, padded(n)), zeros(DUALS)
    work = _Work(penalty, slack, *vectors, np.zeros(p, bool))
    watched = Watched.empty(n, kinks * (_WATCHED_A_KINK * _WIDENINGS + 1))
    state = work, Screen.empty(n, p), Segment.empty(n), Segment.empty(n), watched
    unsolved = np.empty(y.shape[:2], np.int64)
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    _follow(design, y, lam / 2, kinks, *state, fits, measures.reshape(len(measures), -1), unsolved)
    return unsolved


@kernel
def _follow(
    designs: Floats,
    y: Floats,
    grid: Floats,
    kinks: int,
    work: _Work,
    screen: Screen,
    segment: Segment,
    saved: Segment,
    watched: Watched,
    fits: Listed,
    measures: Floats,
    unsolved: Ints,
) -> None:
    for trial in range(len(designs)):
        design = designs[trial]
        prepare(screen, design, work.penalty)
        for response in range(y.shape[1]):
            copy_unpadded(y[trial, response], work.y)
            row = (trial * y.shape[1] + response) * len(grid)
            unsolved[trial, response] = _path(
                design, grid, kinks, work, screen, segment, saved, watched, fits, measures, row
            )


@merged
def _path(
    design: Floats,
    grid: Floats,
    kinks: int,
    work: _Work,
    screen: Screen,
    segment: Segment,
    saved: Segment,
    watched: Watched,
    fits: Listed,
    measures: Floats,
    row: int,
) -> int:
    """Fill the fits from `row` on, stage by stage. Returns how many λ are left unsolved."""
    n, left, t, retries = design.shape[1], len(grid), _HUGE, 0
    k = _begin(design, work, segment, watched)
    if k < 0:
        return left
    score_columns(screen, work.duals)
    for _ in range(len(grid) + 10 * n + 50):  # Only a path that goes in circles takes more stages.
        copy_segment(segment, saved, n)
        for a in range(k):
            screen.score[segment.column[a]] = 0.0
            work.is_steady[segment.column[a]] = True
        most = (len(watched.column) - kinks) // _WIDENINGS * min(max(retries, 1), _WIDENINGS)
        count = highest(screen, most, watched.column)
        watch(segment, watched, count, design, work.penalty)
        allowed = max(kinks >> retries, 1)
        new_k, new_t, new_left, stops, is_stuck = _stage(
            work, screen, segment, watched, count, k, t, allowed, grid, left, fits, measures, row
        )
        # After a miss there is no forecast, which could outrank the columns that were missed.
        ahead = new_t if retries else max(grid[max(new_left - _STOPS, 0)], _FORECAST * new_t)
        for stop in range(stops, DUALS):
            set_scaled(1.0 / ahead if new_k < n else 0.0, segment.residual_start, work.duals[stop])
            add_scaled(1.0, segment.residual_slope, n, work.duals[stop])
        score_columns(screen, work.duals)
        is_optimal = _none_missed(design, work, screen, stops, segment.remainder)
        for a in range(k):
            work.is_steady[saved.column[a]] = False
        if is_optimal:
            k, t, left, retries = new_k, new_t, new_left, 0
            if is_stuck or left == 0:
                break
        elif retries == _RETRIES:
            break
        else:
            retries += 1
            copy_segment(saved, segment, n)
            for a in range(k):
                copy_unpadded(design[segment.column[a]], segment.z[a])
    return left


@subroutine
def _begin(design: Floats, work: _Work, segment: Segment, watched: Watched) -> int:
    """Start at λ = ∞. Returns the number of free columns, or -1 if they depend on each other."""
    for a in range(len(segment.inverse)):
        clear(segment.inverse[a])
    for values in (
        segment.start,
        segment.slope,
        segment.pull,
        segment.products,
        segment.residual_slope,
    ):
        clear(values)
    set_scaled(1.0, work.y, segment.residual_start)
    k, one = ZERO, ZERO + 1
    for j in range(len(design)):
        if work.penalty[j] == 0.0:
            watched.column[0] = j
            watch(segment, watched, one, design, work.penalty)
            if k == design.shape[1] or not enter(segment, k, watched, one, ZERO):
                return -1
            k += 1
    for stop in range(DUALS):
        set_scaled(1.0, segment.residual_start, work.duals[stop])
    return k


@subroutine
def _stage(
    work: _Work,
    screen: Screen,
    segment: Segment,
    watched: Watched,
    count: int,
    k: int,
    t: float,
    kinks: int,
    grid: Floats,
    left: int,
    fits: Listed,
    measures: Floats,
    row: int,
) -> tuple[int, float, int, int, bool]:
    """Go down from `t` until the stops or the kinks are used up.

    Returns the new k, t and number of λ left, the stops made, and whether it can go no further.
    """
    n, stops, has_stopped_here = len(screen.directions), 0, False
    while left > 0 and stops < _STOPS:
        entry, entering = next_kink(watched, count if k < n else ZERO, t)
        kink, leaving = next_kink(segment, k, t)
        end = max(kink, entry * (1.0 - _AT_THE_KINK))
        if grid[left - 1] >= end or kinks == 0:
            lowest = left - 1 if grid[left - 1] >= end else left
            while has_stopped_here and lowest and grid[lowest - 1] >= max(end, _LONGEST_STRIDE * t):
                lowest -= 1
            at = grid[lowest] if lowest < left else (t + end) / 2
            if not _stop(work, segment, k, n, at, work.duals[stops]):
                return k, t, left, stops, True
            if lowest < left and not _signs_are_clear(work, screen, segment, k, at):
                return k, t, left, stops, True
            _record(work, segment, k, grid, lowest, left, fits, measures, row)
            t, stops, has_stopped_here = at, stops + 1, True
            if lowest == left:
                break
            left = lowest
        elif entry > kink:
            if enter(segment, k, watched, count, entering):
                k, t, kinks, has_stopped_here = k + 1, entry, kinks - 1, False
        else:
            work.is_steady[segment.column[leaving]] = False
            count += 1
            leave(segment, k, watched, count, leaving)
            k, t, kinks, has_stopped_here = k - 1, kink, kinks - 1, False
    return k, t, left, stops, False


@helper
def _stop(work: _Work, segment: Segment, k: int, n: int, t: float, dual: Floats) -> bool:
    """Compute θ at `t` from the data, and say whether the active columns meet their conditions.

    N active columns fit y exactly at t = 0. Then θ is the residual's slope, however small t is.
    """
    for is_refined in (k == n, True):
        if is_refined:
            refine(segment, k, work.y)
        mismatch(segment, k, work.y, 0.0 if k == n else 1.0 / t, 1.0, dual)
        if _within_slack(work, segment, k, 1.0) and (k < n or _fits_exactly(work, segment)):
            return t > 0.0 or k == n
    return False


@helper
def _fits_exactly(work: _Work, segment: Segment) -> bool:
    residual = segment.residual_start
    return dot(residual, residual) <= NEGLIGIBLE**2 * dot(work.y, work.y)


@helper
def _within_slack(work: _Work, segment: Segment, k: int, t: float) -> bool:
    """Whether the last `mismatch` passes."""
    passed = True
    for a in range(k):
        passed &= abs(segment.products[a]) <= t * work.slack[segment.column[a]]
    return passed


@helper
def _signs_are_clear(work: _Work, screen: Screen, segment: Segment, k: int, t: float) -> bool:
    """Whether each penalized weight has the sign of its pull, by more than rounding could give."""
    passed, doubtful = True, _DOUBTFUL * np.sqrt(dot(work.y, work.y))
    for a in range(k):
        share = (segment.start[a] + t * segment.slope[a]) * screen.length[segment.column[a]]
        passed &= segment.pull[a] * share >= abs(segment.pull[a]) * doubtful
    return passed


@subroutine
def _record(
    work: _Work,
    segment: Segment,
    k: int,
    grid: Floats,
    lowest: int,
    left: int,
    fits: Listed,
    measures: Floats,
    row: int,
) -> None:
    """Write the fits at `grid[lowest:left]`, which are all on this segment."""
    start, slope = segment.residual_start, segment.residual_slope
    least_rss, cross, curvature = dot(start, start), dot(start, slope), dot(slope, slope)
    omega_start, omega_slope = dot(segment.pull, segment.start), dot(segment.pull, segment.slope)
    wants_refit, is_refitted = len(fits.refit) > 0, False
    if wants_refit and lowest < left:
        mismatch(segment, k, work.y, 1.0, 0.0, segment.remainder)
        is_refitted = _within_slack(work, segment, k, grid[left - 1])
    for m in range(lowest, left):
        t, columns, values = grid[m], fits.columns[row + m], fits.values[row + m]
        fits.size[row + m] = k
        for a in range(k):
            columns[a] = segment.column[a]
        for a in range(k):
            values[a] = segment.start[a] + t * segment.slope[a]
        measures[0, row + m] = max(least_rss + t * (2.0 * cross + t * curvature), 0.0)
        measures[1, row + m], measures[2, row + m] = omega_start + t * omega_slope, k
        if wants_refit:
            copy_unpadded(segment.start[:k], fits.refit[row + m])
            measures[3, row + m] = least_rss if is_refitted else np.nan


@subroutine
def _none_missed(design: Floats, work: _Work, screen: Screen, stops: int, z: Floats) -> bool:
    """Whether every column is within its bound at every stop. `z` is scratch."""
    for j in range(len(design)):
        if screen.score[j] < 1.0 or work.is_steady[j]:
            continue
        copy_unpadded(design[j], z)
        dot_rows(work.duals, stops, len(z), z, work.products)
        for stop in range(stops):
            if not abs(work.products[stop]) <= work.penalty[j] + work.slack[j]:
                return False
    return True
