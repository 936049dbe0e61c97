"""The lasso's exact path on many columns, with no p × p matrix.

The tableau holds only the `watched` columns: the active ones, and some that are likely to enter.
After each of the `stages`, one pass over the design checks all other columns at all of its stops,
by their duals θ = residual/t, and ranks them for the next stage. The path goes on from the last
stop that passed. It ends where it gets no further, and leaves the smaller λ to `active_set`.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats

from . import stages
from .jit import helper, kernel, merged, subroutine
from .products import add_product, copy_unpadded, dot, set_product, set_scaled
from .screening import DUALS, Screen, prepare, score_columns
from .simd import WIDTH, load, padded, store, zeros
from .sparse import Listed, Path
from .stages import HUGE, Fits, Progress, Stops, count_optimal, disown_wrong_refits, stage
from .tableau import ACTIVE, PENALTY, SLOPE, START, Tableau, fit_freely, flush
from .watched import Watched, admit, choose, forget_all, take_place, width_of

_STOPS = DUALS - 1  # The last θ is a forecast of where the next stage will end.
_NEWCOMERS_A_KINK = 1.4  # With fewer, too many columns are missed; with more, kinks cost more.
_FORECAST = 0.7  # A straight line is a poor guide beyond this fraction of t.
_RETRIES = 8  # of a stage whose first stop fails. Each takes half the kinks of the try before.
_REFINABLE = 1e-9  # A residual of this share of y is refined to rounding error in one step.


class _Work(NamedTuple):
    grid: Floats
    kinks: int  # the most that a stage takes
    saved: Floats  # the lines that kinks change, as they were when the stage began
    duals: Floats  # (stop, point)
    w: Floats  # (λ, place)
    refit: Floats


def follow(design: Floats, y: Floats, lam: Floats, penalty: Floats, with_refit: bool) -> Listed:
    """As `homotopy.follow`, but each fit is a list of its active columns."""
    p, n = design.shape[1:]
    kinks = stages.most_kinks(min(n, p))
    watched = Watched.empty(n, penalty, batch=int(_NEWCOMERS_A_KINK * kinks))
    places = len(watched.column)
    work = _Work(
        grid=lam / 2,
        kinks=kinks,
        saved=zeros(ACTIVE + 1, places),
        duals=zeros(DUALS, padded(n)),
        w=zeros(len(lam), places),
        refit=zeros(len(lam) * with_refit, places),
    )
    paths = Listed.empty((*y.shape[:2], len(lam)), min(n, p), with_refit)
    design, y = np.ascontiguousarray(design), np.ascontiguousarray(y)
    tableau, stops = Tableau.empty(places, kinks), Stops.empty(DUALS, places)
    _follow(design, y, work, Screen.empty(n, p), watched, tableau, stops, paths)
    return paths


@kernel
def _follow(
    designs: Floats,
    y: Floats,
    work: _Work,
    screen: Screen,
    watched: Watched,
    tableau: Tableau,
    stops: Stops,
    paths: Listed,
) -> None:
    for trial in range(len(designs)):
        prepare(screen, designs[trial], watched.penalty)
        for response in range(y.shape[1]):
            at, measures = (trial, response), paths.measures
            copy_unpadded(y[at], watched.y)
            rss, omega, d_eff = measures[0][at], measures[1][at], measures[2][at]
            length = np.sqrt(dot(watched.y, watched.y))
            fits = Fits(work.grid, length, work.w, work.refit, rss, omega, d_eff, measures[-1][at])
            paths.unsolved[at] = _follow_path(
                designs[trial], work, screen, watched, tableau, stops, fits, paths, at
            )
            forget_all(watched, tableau)


@merged
def _follow_path(
    design: Floats,
    work: _Work,
    screen: Screen,
    watched: Watched,
    tableau: Tableau,
    stops: Stops,
    fits: Fits,
    paths: Listed,
    path: Path,
) -> int:
    """Fill the fits of one path, stage by stage. Returns how many λ are left unsolved."""
    lines, room = tableau.lines, _fit_free_columns(design, watched, tableau)
    if room < 0:
        return len(work.grid)
    checked, most_kinks, retries = Progress(HUGE, len(work.grid), room, 0.0), work.kinks, 0
    _forecast(lines, width_of(watched), 1.0, stops, 0)  # Any t will do, since there is no slope.
    _screen(work, screen, watched, stops, 0)
    for _ in range(len(work.grid) + 20 * design.shape[1] + 50):  # Only circles take more stages.
        new = choose(watched, lines, screen, retries > 0)
        least_rss = admit(watched, tableau, design, new)
        checked = Progress(checked.t, checked.unsolved, checked.room, least_rss)
        width = width_of(watched)
        _copy_lines(lines, work.saved, width)
        reached, made, kinks = stage(tableau, width, checked, most_kinks, _STOPS, stops, fits)
        if made == 0:
            break

        ahead = max(work.grid[max(reached.unsolved - _STOPS, 0)], _FORECAST * reached.t)
        # After a miss, a look ahead could outrank the columns that were missed.
        _forecast(lines, width, reached.t if retries else ahead, stops, made)
        without_y = 0
        if checked.room == 0 and least_rss <= (_REFINABLE * fits.y_length) ** 2:
            without_y = _take_slopes(work.saved, width, checked.t, stops, made)
        _screen(work, screen, watched, stops, without_y)
        passed = count_optimal(lines, width, stops, made)
        passed = _count_with_none_missed(design, work.duals[:passed], screen, watched)

        if passed < made:
            _copy_lines(work.saved, lines, width)
            if passed == 0:
                most_kinks, retries = max(min(most_kinks // 2, stops.kinks[0]), 1), retries + 1
                if retries > _RETRIES:
                    break
                continue
            reached, made, kinks = stage(tableau, width, checked, most_kinks, passed, stops, fits)
        if len(fits.refit):
            _correlate(watched, stops.refit, stops, work.duals, 0)
            disown_wrong_refits(lines, width, stops, made, fits)
        _list_fits(watched, lines, fits, reached.unsolved, checked.unsolved, paths, path)
        checked, most_kinks, retries = reached, min(2 * most_kinks, work.kinks), 0
        if checked.unsolved == 0:
            break
        flush(tableau, width, kinks)
    return checked.unsolved


@merged
def _fit_free_columns(design: Floats, watched: Watched, tableau: Tableau) -> int:
    """Returns the room for more active columns, or -1 if the free ones depend on each other."""
    p, room = design.shape
    for j in range(p):
        if watched.penalty[j] == 0.0:
            if room == 0:
                return -1
            place, room = watched.taken[0], room - 1
            take_place(watched, 0, j, place)
            admit(watched, tableau, design, 1)
            if np.isnan(fit_freely(tableau, width_of(watched), place)):
                return -1
    return room


@subroutine
def _copy_lines(source: Floats, target: Floats, width: int) -> None:
    for line in range(ACTIVE + 1):
        copy_unpadded(source[line][:width], target[line])


@subroutine
def _forecast(lines: Floats, width: int, t: float, stops: Stops, made: int) -> None:
    """Fill the stops that were not made with the weights that this segment would have at `t`."""
    for stop in range(made, DUALS):
        stops.t[stop] = t
        for j in range(0, width, WIDTH):
            w = load(lines, START, j) + t * load(lines, SLOPE, j)
            store(load(lines, ACTIVE, j) * w, stops.w, stop, j)


@helper
def _take_slopes(lines: Floats, width: int, t: float, stops: Stops, made: int) -> int:
    """Put t·slope at the stops on the stage's first segment, whose refit is exactly y.

    There θ is the residual's slope, however small λ is, and y would only add rounding error.
    Returns how many such stops there are.
    """
    stop = 0
    while stop < made and stops.kinks[stop] == 0:
        stops.t[stop] = t
        for j in range(0, width, WIDTH):
            store(t * load(lines, ACTIVE, j) * load(lines, SLOPE, j), stops.w, stop, j)
        stop += 1
    return stop


@helper
def _screen(work: _Work, screen: Screen, watched: Watched, stops: Stops, without_y: int) -> None:
    """Find each stop's correlations and its dual, and score every column by those duals."""
    _correlate(watched, stops.w, stops, work.duals, without_y)
    for stop, t in enumerate(stops.t):
        set_scaled(1.0 / t if t else 0.0, work.duals[stop], work.duals[stop])
    score_columns(screen, work.duals)


@subroutine
def _correlate(
    watched: Watched, w: Floats, stops: Stops, residuals: Floats, without_y: int
) -> None:
    """Find the residuals and the correlations of the rows of `w`. The first few leave y out."""
    width = width_of(watched)
    for stop in range(DUALS):
        set_scaled(1.0 * (stop >= without_y), watched.y, residuals[stop])
    add_product(-1.0, w, watched.z[:width], residuals, len(watched.y))
    set_product(residuals, watched.by_point, stops.correlations, width)


@merged
def _count_with_none_missed(design: Floats, duals: Floats, screen: Screen, watched: Watched) -> int:
    """How many of these stops pass, before one where a column that is not watched should enter.

    A score under 1 clears a column. The few others are computed here, in double precision.
    """
    passed = len(duals)
    for j in range(len(design)):
        if screen.score[j] < 1.0 or watched.is_watched[j]:
            continue
        bound = watched.penalty[j] + watched.slack[j]
        for stop in range(passed):
            if not abs(dot(design[j], duals[stop])) <= bound:
                passed = stop
                break
    return passed


@merged
def _list_fits(
    watched: Watched, lines: Floats, fits: Fits, lowest: int, left: int, paths: Listed, path: Path
) -> None:
    """List the active columns of the fits at `grid[lowest:left]`."""
    for m in range(lowest, left):
        columns, values, size = paths.columns[path][m], paths.values[path][m], 0
        for place in range(watched.taken[0]):
            if fits.w[m, place] != 0.0 or lines[PENALTY, place] == 0.0:
                columns[size], values[size] = watched.column[place], fits.w[m, place]
                if len(fits.refit):
                    paths.refit[path][m, size] = fits.refit[m, place]
                size += 1
        paths.size[path][m] = size
