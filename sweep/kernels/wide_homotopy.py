"""The lasso's exact path where p is far above N, with no p × p matrix.

The path is followed in *stages*. A stage watches only the columns that are likely to enter, and
makes a few *stops*, at which it checks the active columns and notes the dual θ = residual/t. One
pass over the design then checks all other columns at all its stops, and ranks them for the next
stage. If a column was missed, the stage is taken again.

Every fit is at a stop, or on a straight segment between two, so the optimality conditions hold for
it on all columns. The path ends where they cannot be met, and leaves the smaller λ to `active_set`.

It is kept for wide designs. At 50 × 1,000 it is 40 times as quick as `homotopy`, and 2 to 8 times
as quick as `newton` with no L2 penalty, which cannot come near to interpolation.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats

from .homotopy import TOLERANCE
from .jit import ZERO, helper, kernel, merged, subroutine
from .kinks import next_kink
from .products import add_scaled, clear, copy_unpadded, dot, dot_rows, set_scaled
from .qr import NEGLIGIBLE
from .screening import DUALS, Screen, highest, prepare, score_columns
from .segments import Segment, Watched, copy_segment, enter, leave, mismatch, refine, watch
from .simd import padded, zeros
from .sparse import Listed, Path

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
    grid: Floats  # the rising t = λ/2
    kinks: int  # the most that a stage takes
    penalty: Floats
    slack: Floats  # the tolerance of each column, over t
    y: Floats
    duals: Floats  # (stop, point)
    products: Floats  # scratch, by stop
    is_steady: Bools  # whether a column has been active for all of this stage


class _Progress(NamedTuple):
    """How far down a path has come."""

    t: float
    active: int  # columns
    unsolved: int  # values of λ


def follow(design: Floats, y: Floats, lam: Floats, penalty: Floats, with_refit: bool) -> Listed:
    """As `homotopy.follow`, but each fit is a list of its active columns."""
    p, n = design.shape[1:]
    least_penalty = penalty.min(where=penalty > 0, initial=penalty.max())
    work = _Work(
        grid=lam / 2,
        kinks=min(max(p // _COLUMNS_A_KINK, _FEWEST_KINKS), _MOST_KINKS),
        penalty=penalty,
        slack=TOLERANCE * np.maximum(penalty, least_penalty),
        y=zeros(padded(n)),
        duals=zeros(DUALS, padded(n)),
        products=zeros(DUALS),
        is_steady=np.zeros(p, bool),
    )
    watched = Watched.empty(n, work.kinks * (_WATCHED_A_KINK * _WIDENINGS + 1))
    paths = Listed.empty((*y.shape[:2], len(lam)), n, with_refit)
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    _follow(design, y, work, Screen.empty(n, p), Segment.empty(n), Segment.empty(n), watched, paths)
    return paths


@kernel
def _follow(
    designs: Floats,
    y: Floats,
    work: _Work,
    screen: Screen,
    segment: Segment,
    saved: Segment,
    watched: Watched,
    paths: Listed,
) -> None:
    for trial in range(len(designs)):
        prepare(screen, designs[trial], work.penalty)
        for response in range(y.shape[1]):
            copy_unpadded(y[trial, response], work.y)
            paths.unsolved[trial, response] = _follow_path(
                designs[trial], work, screen, segment, saved, watched, paths, (trial, response)
            )


@merged
def _follow_path(
    design: Floats,
    work: _Work,
    screen: Screen,
    segment: Segment,
    saved: Segment,
    watched: Watched,
    paths: Listed,
    path: Path,
) -> int:
    """Fill the fits of one path, stage by stage. Returns how many λ are left unsolved."""
    n, retries = design.shape[1], ZERO
    checked = _Progress(_HUGE, _begin(design, work, segment, watched), len(work.grid))
    if checked.active < 0:
        return checked.unsolved
    score_columns(screen, work.duals)
    for _ in range(len(work.grid) + 10 * n + 50):  # Only a path that goes in circles takes more.
        copy_segment(segment, saved, n)
        for j in segment.column[: checked.active]:
            screen.score[j], work.is_steady[j] = 0.0, True
        usual = (len(watched.column) - work.kinks) // _WIDENINGS  # Each kink may add one more.
        most = usual * min(max(retries, 1), _WIDENINGS)
        count = highest(screen, most, watched.column)
        watch(segment, watched, count, design, work.penalty)
        kinks = max(work.kinks >> retries, 1)
        reached, stops, is_stuck = _stage(
            work, screen, segment, watched, count, checked, kinks, paths, path
        )
        _forecast(work, segment, n, reached, stops, retries)
        score_columns(screen, work.duals)
        is_optimal = _none_missed(design, work, screen, stops, segment.remainder)
        for j in saved.column[: checked.active]:
            work.is_steady[j] = False
        if is_optimal:
            checked, retries = reached, ZERO
            if is_stuck or checked.unsolved == 0:
                break
        elif retries == _RETRIES:
            break
        else:
            retries += 1
            copy_segment(saved, segment, n)
            for a in range(checked.active):
                copy_unpadded(design[segment.column[a]], segment.z[a])
    return checked.unsolved


@helper
def _forecast(
    work: _Work, segment: Segment, n: int, reached: _Progress, stops: int, retries: int
) -> None:
    """Fill the duals that no stop has used with θ where the next stage is likely to end."""
    t = max(work.grid[max(reached.unsolved - _STOPS, 0)], _FORECAST * reached.t)
    if retries:  # After a miss, a look ahead could outrank the columns that were missed.
        t = reached.t
    for stop in range(stops, DUALS):
        set_scaled(1.0 / t if reached.active < n else 0.0, segment.residual_start, work.duals[stop])
        add_scaled(1.0, segment.residual_slope, n, work.duals[stop])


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
    start: _Progress,
    kinks: int,
    paths: Listed,
    path: Path,
) -> tuple[_Progress, int, bool]:
    """Go down the path until the stage's stops or its `kinks` are used up.

    Each turn finds where the segment ends. If a λ of the grid comes first, it stops there and
    records the fit. Otherwise it takes the kink, where one of the `count` watched columns enters or
    an active one leaves. Returns how far it came, the stops made, and whether a check failed.
    """
    t, k, left = start
    n, grid = len(screen.directions), work.grid
    stops, has_stopped_on_segment = 0, False
    while left > 0 and stops < _STOPS:
        entry_t, entering = next_kink(watched, count if k < n else ZERO, t)
        exit_t, leaving = next_kink(segment, k, t)
        end = max(exit_t, entry_t * (1.0 - _AT_THE_KINK))
        if grid[left - 1] >= end:
            lowest = left - 1
            if has_stopped_on_segment:  # Two stops on one segment vouch for every λ between them.
                while lowest > 0 and grid[lowest - 1] >= max(end, _LONGEST_STRIDE * t):
                    lowest -= 1
            is_optimal = _stop(work, segment, k, n, grid[lowest], work.duals[stops])
            if not (is_optimal and _signs_are_clear(work, screen, segment, k, grid[lowest])):
                return _Progress(t, k, left), stops, True
            _record(work, segment, k, lowest, left, paths, path)
            t, left, stops, has_stopped_on_segment = grid[lowest], lowest, stops + 1, True
        elif kinks == 0:  # The stage ends halfway to the next kink, where no column is in doubt.
            halfway = (t + end) / 2
            if not _stop(work, segment, k, n, halfway, work.duals[stops]):
                return _Progress(t, k, left), stops, True
            return _Progress(halfway, k, left), stops + 1, False
        elif entry_t > exit_t:
            if enter(segment, k, watched, count, entering):
                t, k, kinks, has_stopped_on_segment = entry_t, k + 1, kinks - 1, False
        else:
            work.is_steady[segment.column[leaving]] = False
            count += 1
            leave(segment, k, watched, count, leaving)
            t, k, kinks, has_stopped_on_segment = exit_t, k - 1, kinks - 1, False
    return _Progress(t, k, left), stops, False


@subroutine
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
    work: _Work, segment: Segment, k: int, lowest: int, left: int, paths: Listed, path: Path
) -> None:
    """Write the fits at `grid[lowest:left]`, which are all on this segment.

    The residual is straight in t, so the rss is a parabola. The signs are fixed, so Ω is straight.
    At t = 0 the segment would reach least squares on its columns, which is the refit.
    """
    start, slope = segment.residual_start, segment.residual_slope
    least_rss, cross, curvature = dot(start, start), dot(start, slope), dot(slope, slope)
    omega_start, omega_slope = dot(segment.pull, segment.start), dot(segment.pull, segment.slope)
    rss, omega, d_eff = paths.measures[0][path], paths.measures[1][path], paths.measures[2][path]
    for m in range(lowest, left):
        t, columns, values = work.grid[m], paths.columns[path][m], paths.values[path][m]
        for a in range(k):
            columns[a] = segment.column[a]
        for a in range(k):
            values[a] = segment.start[a] + t * segment.slope[a]
        rss[m] = max(least_rss + t * (2.0 * cross + t * curvature), 0.0)
        omega[m] = omega_start + t * omega_slope
        paths.size[path][m] = d_eff[m] = k
    wants_refit = paths.refit.shape[3] > 0
    if wants_refit:
        mismatch(segment, k, work.y, 1.0, 0.0, segment.remainder)
        is_accurate = _within_slack(work, segment, k, work.grid[left - 1])
        for m in range(lowest, left):
            copy_unpadded(segment.start[:k], paths.refit[path][m])
            paths.measures[3][path][m] = least_rss if is_accurate else np.nan


@subroutine
def _none_missed(design: Floats, work: _Work, screen: Screen, stops: int, z: Floats) -> bool:
    """Whether every column is within its bound at every stop. `z` is scratch.

    A score under 1 proves that, and the stops have checked the columns that stayed active. The few
    others are computed here, in double precision.
    """
    for j in range(len(design)):
        if screen.score[j] < 1.0 or work.is_steady[j]:
            continue
        copy_unpadded(design[j], z)
        dot_rows(work.duals, stops, len(z), z, work.products)
        for stop in range(stops):
            if not abs(work.products[stop]) <= work.penalty[j] + work.slack[j]:
                return False
    return True
