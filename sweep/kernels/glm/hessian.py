"""The inverse of the Hessian over the active entries, as it was when it was last *renewed*.

It is kept as TᵀT, for a lower triangle T. An entry that comes adds a row to T, and one that goes
takes a row out. Where T would cost more than it saves, only the Hessian's diagonal is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from ..jit import helper, subroutine
from ..products import add_scaled, clear, copy_unpadded, dot
from ..simd import WIDTH, broadcast, load, padded, store, total, zeros
from .active import L2, SCALE, SIGN, Active
from .design import COLUMN, OUTPUT, Design, add_column, correlate, correlate_four, weighted_square
from .families import Points
from .penalty import Penalty, stiffness

MOST_ROWS = 4096
"""Those of T, which then takes 67 MB."""

_LEAST_PIVOT = 1e-13  # of the diagonal. A column that depends on the others has only rounding.
_LEAST_CURVATURE = 1e-280


class Hessian(NamedTuple):
    is_full: Bools  # (1,): whether T is kept
    lam: Floats  # (1,), as of the renewal, as are the next two
    curvature: Floats
    coupling: Floats
    triangle: Floats  # the rows of T, each padded with zeros
    starts: Ints  # of those rows
    by_point: Floats  # (4, output, point)
    by_entry: Floats  # (4, entry)

    @classmethod
    def empty(cls, entries: int, outputs: int, points: int) -> "Hessian":
        rows = padded(min(entries, MOST_ROWS))
        starts = np.r_[0, np.arange(WIDTH, rows + 1, WIDTH).repeat(WIDTH).cumsum()]
        (curvature, coupling), by_point = zeros(2, outputs, points), zeros(4, outputs, points)
        state = np.zeros(1, bool), np.zeros(1), curvature, coupling
        return cls(*state, zeros(starts[-1]), starts, by_point, zeros(4, rows))


@subroutine
def renew(
    hessian: Hessian,
    design: Design,
    points: Points,
    penalty: Penalty,
    active: Active,
    lam: float,
    is_full: bool,
) -> int:
    """Start again from the present fit. Returns the rank, if the Hessian is full."""
    hessian.is_full[0], hessian.lam[0] = is_full, lam
    for k in range(len(points.curvature)):
        copy_unpadded(points.curvature[k], hessian.curvature[k])
        copy_unpadded(points.coupling[k], hessian.coupling[k])
    size, rank = active.size[0], 0
    in_fours = size - size % 4 if is_full and len(design.dense) else 0
    for first in range(0, in_fours, 4):
        for b in range(4):
            _times_curvature(hessian, design, active.entries, first + b, hessian.by_point[b])
            clear(hessian.by_entry[b][: first + 4])
        correlate_four(design, active.entries, first + 4, hessian.by_point, hessian.by_entry)
        for b in range(4):
            rank += _add_row(hessian, design, penalty, active, first + b, hessian.by_entry[b])
    for a in range(in_fours, size):
        rank += extend(hessian, design, penalty, active, a)
    return rank


@subroutine
def extend(hessian: Hessian, design: Design, penalty: Penalty, active: Active, a: int) -> bool:
    """Take in entry a, after all that are in. Returns False if it is seen to depend on them."""
    by_point, cross = hessian.by_point[0], hessian.by_entry[0]
    hessian.is_full[0] &= a < MOST_ROWS
    if hessian.is_full[0]:
        _times_curvature(hessian, design, active.entries, a, by_point)
        clear(cross[: a + 1])
        correlate(design, active.entries, a, by_point, cross, (np.int64(0), by_point.shape[1]))  # type: ignore
    return _add_row(hessian, design, penalty, active, a, cross)


@subroutine
def _add_row(
    hessian: Hessian, design: Design, penalty: Penalty, active: Active, a: int, cross: Floats
) -> bool:
    """The same, given the loss's curvature by entry a and each earlier one."""
    column, output = active.entries[COLUMN, a], active.entries[OUTPUT, a]
    diagonal = weighted_square(design, column, hessian.curvature[output])
    lam, sign = hessian.lam[0], active.table[SIGN]
    across = lam * stiffness(penalty, active, a)
    diagonal += 2 * lam * active.table[L2, a] + across * (1 - sign[a] ** 2)
    diagonal = max(diagonal, _LEAST_CURVATURE)
    active.table[SCALE, a] = 1 / diagonal
    if not hessian.is_full[0]:
        return True
    row = hessian.triangle[hessian.starts[a] : hessian.starts[a + 1]]
    b = a - 1
    while across and b >= 0 and penalty.groups[active.entries[COLUMN, b]] == penalty.groups[column]:
        cross[b] -= across * sign[a] * sign[b]
        b -= 1
    explained = _times_inverse(hessian, a, cross, row)
    # A pivot below 0 is all rounding. Its size is then the least that keeps later rows bounded.
    scale = 1 / math.sqrt(max(abs(diagonal - explained), _LEAST_PIVOT * diagonal))
    for b in range(0, len(row), WIDTH):
        store(-scale * load(row, b), row, b)
    row[a] = scale
    return diagonal - explained > max(10 * _LEAST_PIVOT * diagonal, _LEAST_CURVATURE)


@helper
def _times_curvature(hessian: Hessian, design: Design, entries: Ints, a: int, out: Floats) -> None:
    """Set `out` to how the slopes change with the weight of entry a."""
    column, output, coupling = entries[COLUMN, a], entries[OUTPUT, a], hessian.coupling
    clear(out[output])
    add_column(design, column, 1.0, out[output], (np.int64(0), out.shape[1]))  # type: ignore
    for i in range(0, out.shape[1], WIDTH):
        z = load(out, output, i)
        for k in range(len(out)):
            store(0.0 - z * load(coupling, output, i) * load(coupling, k, i), out, k, i)
        store(z * load(hessian.curvature, output, i), out, output, i)


@helper
def solve(hessian: Hessian, active: Active, v: Floats, out: Floats) -> None:
    """out = (the inverse)·v. Both are as long as the active set, padded."""
    if hessian.is_full[0]:
        _times_inverse(hessian, active.size[0], v, out)
    else:
        for a in range(0, len(out), WIDTH):
            store(load(active.table, SCALE, a) * load(v, a), out, a)


@subroutine
def _times_inverse(hessian: Hessian, rows: int, v: Floats, out: Floats) -> float:
    """Set out = TᵀTv for some first rows of T, and return vᵀTᵀTv. Four rows go at a time."""
    triangle, square = hessian.triangle, 0.0
    clear(out)
    in_fours = rows - rows % 4
    for a in range(0, in_fours, 4):
        r0, r1, r2 = hessian.starts[a], hessian.starts[a + 1], hessian.starts[a + 2]
        r3 = hessian.starts[a + 3]
        first = second = third = fourth = broadcast(0.0)
        for b in range(0, a + 1, WIDTH):
            part = load(v, b)
            first += part * load(triangle, r0 + b)
            second += part * load(triangle, r1 + b)
            third += part * load(triangle, r2 + b)
            fourth += part * load(triangle, r3 + b)
        t0, t1, t2, t3 = total(first), total(second), total(third), total(fourth)
        square += t0 * t0 + t1 * t1 + t2 * t2 + t3 * t3
        for b in range(0, a + 1, WIDTH):
            sums = load(out, b) + t0 * load(triangle, r0 + b) + t1 * load(triangle, r1 + b)
            store(sums + t2 * load(triangle, r2 + b) + t3 * load(triangle, r3 + b), out, b)
    for a in range(in_fours, rows):
        row = triangle[hessian.starts[a] : hessian.starts[a + 1]]
        along = dot(row, v)
        square += along * along
        add_scaled(along, row, len(row), out)
    return square


@subroutine
def forget(hessian: Hessian, size: int, place: int) -> None:
    """Take out one of `size` entries.

    Rotations gather all of its column of T in one row. Without that row and that column, T is
    that of the other entries.
    """
    if not hessian.is_full[0]:
        return
    triangle, starts, gathered = hessian.triangle, hessian.starts, hessian.by_entry[0]
    rotated = hessian.by_entry[1]
    clear(gathered)
    copy_unpadded(triangle[starts[place] : starts[place + 1]], gathered)
    for a in range(place + 1, size):
        row = triangle[starts[a] : starts[a + 1]]
        radius = math.sqrt(gathered[place] ** 2 + row[place] ** 2)
        cosine, sine = gathered[place] / radius, row[place] / radius
        for b in range(0, len(row), WIDTH):
            store(cosine * load(row, b) - sine * load(gathered, b), rotated, b)
            store(cosine * load(gathered, b) + sine * load(row, b), gathered, b)
        above = triangle[starts[a - 1] : starts[a]]
        copy_unpadded(rotated[:place], above)
        copy_unpadded(rotated[place + 1 : a + 1], above[place:])
