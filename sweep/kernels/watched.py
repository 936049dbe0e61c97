"""The columns of a large design that have a place in its `tableau`."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .jit import helper, merged, subroutine
from .products import add_product, clear, copy_unpadded, dot, set_product
from .screening import Screen, highest
from .simd import WIDTH, load, padded, row_length, store, zeros
from .stages import HUGE
from .tableau import ACTIVE, LENGTH, PENALTY, PULL, SLACK, SLOPE, START, Tableau, slack

_USUAL_BATCHES, _MOST_BATCHES = 1.5, 6  # of inactive columns that are watched
_RESIDUALS = 2  # The first rows of a batch are the residual's start and its slope.


class Watched(NamedTuple):
    taken: Ints  # (1,): how many places
    column: Ints  # at each place
    z: Floats  # (place, point)
    by_point: Floats  # the transpose of that
    is_watched: Bools  # by column, as are the next two
    penalty: Floats
    slack: Floats
    y: Floats
    scores: Floats  # scratch, by place
    # A *batch* of columns comes in together:
    newcomers: Ints
    places: Ints
    batch: Floats  # (residuals and newcomers, point)
    rows: Floats  # of the tableau, for each of those
    with_active: Floats  # their products with the active columns
    columns: Floats  # the transpose of the newcomers' rows
    corner: Floats  # their entries at the newcomers' places

    @classmethod
    def empty(cls, points: int, penalty: Floats, batch: int) -> "Watched":
        places = row_length(min(points + _MOST_BATCHES * batch, len(penalty)))
        rows = padded(_RESIDUALS + batch)
        return cls(
            taken=np.zeros(1, np.int64),
            column=np.zeros(places, np.int64),
            z=zeros(places, padded(points)),
            by_point=zeros(points, places),
            is_watched=np.zeros(len(penalty), bool),
            penalty=penalty,
            slack=slack(penalty),
            y=zeros(padded(points)),
            scores=zeros(places),
            newcomers=np.zeros(batch, np.int64),
            places=np.zeros(batch, np.int64),
            batch=zeros(rows, padded(points)),
            rows=zeros(rows, places),
            with_active=zeros(rows, places),
            columns=zeros(places, padded(batch)),
            corner=zeros(rows, padded(batch)),
        )


@helper
def width_of(watched: Watched) -> int:
    """The places that are taken, in whole vectors."""
    return -(-max(watched.taken[0], 1) // WIDTH) * WIDTH


@merged
def choose(watched: Watched, lines: Floats, screen: Screen, after_a_miss: bool) -> int:
    """Give the columns of the highest scores a place, and return how many are new.

    Where too many inactive columns are watched, those of the lowest scores give up theirs. After a
    miss, more may be watched, and the whole batch is new.
    """
    scores, inactive = watched.scores, 0
    for place in range(watched.taken[0]):
        j = watched.column[place]
        if lines[ACTIVE, place]:
            scores[place], screen.score[j] = np.inf, 0.0
        else:
            # Even a score that has overflowed ranks below the active columns.
            scores[place], inactive = np.fmin(screen.score[j], HUGE), inactive + 1
            screen.score[j] *= not after_a_miss
    batch = len(watched.newcomers)
    most_inactive = batch * (_MOST_BATCHES if after_a_miss else _USUAL_BATCHES)
    new = 0
    for j in watched.newcomers[: highest(screen, batch, watched.newcomers)]:
        if watched.is_watched[j]:
            continue
        place = watched.taken[0]
        if inactive + new >= most_inactive:
            place = _lowest(scores[:place])
            watched.is_watched[watched.column[place]] = False
        take_place(watched, new, j, place)
        scores[place], new = np.inf, new + 1
    return new


@helper
def _lowest(scores: Floats) -> int:
    lowest, score = 0, np.inf
    for place in range(len(scores)):
        if scores[place] < score:
            lowest, score = place, scores[place]
    return lowest


@helper
def take_place(watched: Watched, new: int, column: int, place: int) -> None:
    """Add a column to the batch, after so many others."""
    watched.places[new], watched.column[place], watched.is_watched[column] = place, column, True
    watched.taken[0] = max(watched.taken[0], place + 1)


@subroutine
def admit(watched: Watched, tableau: Tableau, design: Floats, new: int) -> float:
    """Bring the batch into a flushed tableau. Returns the rss of the refit.

    The residuals go the same way as a new column. That gives every correlation afresh, and is a
    step of iterative refinement for the weights, so the kinks' rounding errors do not add up.
    """
    lines, width, places = tableau.lines, width_of(watched), watched.places[:new]
    rows, columns = watched.rows, watched.columns
    _load_batch(watched, lines, design, places)
    _find_rows(watched, tableau, places)
    for j in range(0, width, WIDTH):
        for line in START, SLOPE:
            store(load(lines, line, j) + load(rows, line, j), lines, line, j)
    for j in range(width):
        for i, place in enumerate(places):
            tableau.swept[j, np.uint64(place)] = columns[j, i]
    for i, place in enumerate(places):
        copy_unpadded(rows[_RESIDUALS + i][:width], tableau.swept[place])
    return dot(watched.batch[START], watched.batch[START])


@merged
def _load_batch(watched: Watched, lines: Floats, design: Floats, places: Ints) -> None:
    """Compute the residuals, and copy the newcomers. Only the active places keep their lines."""
    batch, width, w = watched.batch, width_of(watched), watched.with_active[:_RESIDUALS]
    for line in START, SLOPE:
        for j in range(0, width, WIDTH):
            store(load(lines, ACTIVE, j) * load(lines, line, j), lines, line, j)
        copy_unpadded(lines[line][:width], w[line])
    copy_unpadded(watched.y, batch[START])
    clear(batch[SLOPE])
    add_product(-1.0, w, watched.z[:width], batch, len(watched.y))
    for i, place in enumerate(places):
        j, z = watched.column[place], watched.z[place]
        copy_unpadded(design[j], z)
        copy_unpadded(z, batch[_RESIDUALS + i])
        lines[PENALTY, place], lines[SLACK, place] = watched.penalty[j], watched.slack[j]
        lines[LENGTH, place] = np.sqrt(dot(z, z))
    for point in range(len(watched.by_point)):
        for i, place in enumerate(places):
            watched.by_point[point, np.uint64(place)] = batch[_RESIDUALS + i, point]


@merged
def _find_rows(watched: Watched, tableau: Tableau, places: Ints) -> None:
    """Sweep the batch's products with all watched columns on those that are active."""
    lines, width, size = tableau.lines, width_of(watched), _RESIDUALS + len(places)
    rows, with_active, corner = watched.rows, watched.with_active[:size], watched.corner
    set_product(watched.batch[:size], watched.by_point, rows, width)
    for j in range(0, width, WIDTH):
        store(load(rows, SLOPE, j) - load(lines, PULL, j), rows, SLOPE, j)
    for i in range(size):
        for other, place in enumerate(places):
            corner[i, other] = rows[i, place]
        for j in range(0, width, WIDTH):
            store(load(lines, ACTIVE, j) * load(rows, i, j), with_active, i, j)
            store(load(rows, i, j) - load(with_active, i, j), rows, i, j)
    add_product(-1.0, with_active, tableau.swept[:width], rows, width)
    # The tableau had no columns for the newcomers. Their rows have just been found, and serve.
    for j in range(width):
        for i in range(len(places)):
            watched.columns[j, i] = rows[_RESIDUALS + i, j]
    add_product(-1.0, with_active, watched.columns[:width], corner, len(places))
    for i in range(size):
        for other, place in enumerate(places):
            rows[i, place] = corner[i, other]


@merged
def forget_all(watched: Watched, tableau: Tableau) -> None:
    """Leave no trace of a path."""
    width = width_of(watched)
    for place in range(width):
        watched.is_watched[watched.column[place]] = False
        clear(watched.z[place])
        clear(tableau.swept[place][:width])
    for point in range(len(watched.by_point)):
        clear(watched.by_point[point][:width])
    for line in range(len(tableau.lines)):
        clear(tableau.lines[line])
    watched.taken[0] = 0
