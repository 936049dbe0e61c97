"""The elastic net by warm-started Newton steps on its active columns: quick, and checked.

A step solves `newton_system`, and walks toward that solution until a weight reaches zero. At the
solution, the columns that violate optimality most come in together, so the objective only falls.
A path stops where a check fails, and leaves the smaller λ to a stable method.

An inactive column z is optimal while |z·u| ≤ l1/2. That product cannot change by more than ‖z‖
times the distance that u travels, so most columns are proved optimal without being read.

The elastic net's path is not straight between kinks, so no homotopy follows it. These steps are 6
times as quick as `active_set` at 100 × 10, and 30 times at 100 × 50.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from . import inverse as inverses
from . import newton_system as systems
from .compressing import compress
from .inverse import Inverse
from .jit import helper, kernel
from .newton_system import (
    MOST_CHANGES,
    System,
    changes_left,
    correct,
    effective_dimension,
    enter,
    is_solved,
    leave,
    refresh,
    restart,
    set_u,
    take_slot,
    vacate_slot,
)
from .products import copy_unpadded, dot_row
from .qr import NEGLIGIBLE
from .simd import zeros
from .sparse import Listed

_PLACES_PER_POINT = 8  # Few fits list more columns than this. If one does, all get more room.
_TOLERANCE = 1e-10  # An inactive column may pass its bound by this share of it.
_MOST_REFINEMENTS = 3  # Each gains many digits, unless the matrix is too near to singular.
_FARTHEST_AHEAD = 1.5  # u is extrapolated by at most this multiple of its last step.
_ROUND_UP = 1 + 1e-15  # keeps the distance travelled an upper bound

# A weight that adds under this share of what the largest adds may be the rounding error of a tie,
# so it leaves. If it is real it keeps coming back, and after some rounds it may stay.
_DOUBTFUL, _ROUNDS_OF_DOUBT = 1e-10, 4

# With more columns than points, λ falls by at most this ratio at a time, so that the path reaches
# the dual before the primal turns singular. After this many such stops it goes straight on.
_STEEPEST_FALL, _MOST_STOPS = 0.25, 10

# With over this many active columns to a point, no one of them matters much, so they may leave and
# enter in bulk. The objective need not fall then, so only so many steps at one λ are of that kind.
_CROWDED, _MOST_BULK_STEPS = 4, 60
_FEW = 8  # So many leave one by one, which costs less than to invert afresh.


class _Inactive(NamedTuple):
    """What is known of how near the inactive columns are to their bounds."""

    travelled: Floats  # (1,): the length of the way that u has come
    last_u: Floats
    earlier_u: Floats  # at the last λ but one that was solved
    solved_at: Floats  # (2,): 1/λ there, and at the last
    due: Floats  # the distance at which each column must be read again, or ∞ if it is active
    candidates: Ints  # the columns that are due, and then those of them that violate optimality
    excess: Floats  # of each candidate that violates optimality: z·u over its bound


def follow(
    design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats, dense: bool = False
) -> Listed:
    """Minimize ‖Zw − y‖² + λ Σ (l1·|w| + l2·w²) from the largest of the rising `lam` down."""
    p = len(l1)
    rest: Floats = np.zeros(y.shape[:2])
    if design.shape[2] > p:
        design, y, rest = compress(design, y)
    design, y, n = np.ascontiguousarray(design), np.ascontiguousarray(y), design.shape[2]
    system, inverse = systems.allocate(n, l1, l2), inverses.allocate(systems.most_terms(n, l1))
    inactive = _Inactive(
        zeros(1), zeros(n), zeros(n), zeros(2), zeros(p), np.zeros(p, np.int64), zeros(p)
    )
    shape, places = (*y.shape[:2], len(lam)), _PLACES_PER_POINT * n
    while True:
        paths = Listed.dense(shape, p) if dense else Listed.empty(shape, min(places, p))
        if system.free > n or _follow(design, y, lam, system, inverse, inactive, paths):
            paths.measures[0] += rest[..., None]
            return paths
        places *= 2


@kernel
def _follow(
    designs: Floats,
    ys: Floats,
    lam: Floats,
    system: System,
    inverse: Inverse,
    inactive: _Inactive,
    paths: Listed,
) -> bool:
    """Returns whether the lists had enough places."""
    p, n = designs.shape[1:]
    for trial in range(len(designs)):
        for j in range(p):
            copy_unpadded(designs[trial, j], system.design[j])
            system.norm[j] = np.sqrt(dot_row(system.design, j, system.design[j], n))
        for s in range(ys.shape[1]):
            y_norm, at = _begin(system, inactive, ys[trial, s])
            m, stops = len(lam) - 1, 0
            while m >= 0:
                is_stop = p > 2 * n and stops < _MOST_STOPS and lam[m] < _STEEPEST_FALL * at
                at, stops = (_STEEPEST_FALL * at, stops + 1) if is_stop else (lam[m], stops)
                negligible = 0.0 if is_stop else NEGLIGIBLE * y_norm
                if not _descend(system, inverse, inactive, at, y_norm, negligible):
                    break
                if is_stop:
                    continue
                if not _record(system, inverse, at, paths, trial, s, m):
                    return False
                paths.unsolved[trial, s] = m
                m -= 1
    return True


@helper
def _begin(system: System, inactive: _Inactive, y: Floats) -> tuple[float, float]:
    """Start at λ = ∞, with only the free columns. Returns ‖y‖, and about the first entry's λ."""
    square, largest = 0.0, 0.0
    for i in range(len(y)):
        system.y[i] = y[i]
        system.u[i] = inactive.last_u[i] = inactive.earlier_u[i] = 0.0
        square += y[i] * y[i]
    system.slots[0], system.is_dual[0], inactive.travelled[0] = 0, False, 0.0
    inactive.solved_at[0] = inactive.solved_at[1] = 0.0
    for j in range(len(system.l1)):
        if system.l1[j] == 0.0:
            take_slot(system, j, 0.0)
            inactive.due[j] = np.inf
        else:
            inactive.due[j] = system.l1[j] / 2 / system.norm[j]
            largest = max(
                largest, 2 * abs(dot_row(system.design, j, system.y, len(y))) / system.l1[j]
            )
    return np.sqrt(square), largest


@helper
def _descend(
    system: System,
    inverse: Inverse,
    inactive: _Inactive,
    lam: float,
    y_norm: float,
    negligible: float,
) -> bool:
    """Reach the optimum at λ, and return whether it passed every check.

    A weight that adds no more than `negligible` to the fit is zero.
    """
    if lam == 0.0 and not system.is_dual[0]:
        return False
    _enter_ahead(system, inverse, inactive, lam)
    rounds, refinements, bulk_steps, is_stale = 0, 0, 0, True
    for _ in range(20 * system.points + 2 * len(system.l1) + 100):  # Only a cycle takes so many.
        if is_stale or changes_left(inverse) == 0:
            if not refresh(system, inverse, lam):
                return False
            refinements, is_stale = 0, False
        if refinements == 0:
            restart(system, lam)
        correct(system, inverse)
        in_bulk = system.slots[0] > _CROWDED * system.points and bulk_steps < _MOST_BULK_STEPS
        if in_bulk and _leave_in_bulk(system, inactive):
            bulk_steps, is_stale = bulk_steps + 1, True
            continue
        doubtful = _DOUBTFUL * _largest_part(system) if rounds < _ROUNDS_OF_DOUBT else 0.0
        blocking = _walk(system, max(doubtful, negligible))
        if blocking >= 0:
            inactive.due[system.column[blocking]], refinements = -1.0, 0
            if not leave(system, inverse, blocking):
                return False
            continue
        set_u(system, lam)
        violators = _find_violators(system, inactive)
        if in_bulk and violators > MOST_CHANGES and system.is_dual[0]:
            _enter_in_bulk(system, inactive, violators)
            bulk_steps, is_stale = bulk_steps + 1, True
        elif violators:
            rounds, refinements = rounds + 1, 0
            for _ in range(min(violators, changes_left(inverse), MOST_CHANGES)):
                j, sign = _take_worst(inactive, violators)
                if not enter(system, inverse, j, sign, lam):
                    return False
        elif is_solved(system, inverse, lam, y_norm):
            return inactive.travelled[0] < np.inf
        elif refinements == _MOST_REFINEMENTS:
            return False
        else:
            refinements += 1
    return False


@helper
def _enter_ahead(system: System, inverse: Inverse, inactive: _Inactive, lam: float) -> None:
    """Let in the columns that λ will probably need, while that takes no update of the inverse.

    They are found by extrapolating u in 1/λ, along which the lasso's u is straight.
    """
    earlier, last = inactive.solved_at[0], inactive.solved_at[1]
    ahead = np.fmin((1.0 / lam - last) / (last - earlier), _FARTHEST_AHEAD)
    inactive.solved_at[0], inactive.solved_at[1] = last, 1.0 / lam
    for i in range(system.points):
        u = system.u[i]
        system.u[i], inactive.earlier_u[i] = u + ahead * (u - inactive.earlier_u[i]), u
    violators = _find_violators(system, inactive)
    for _ in range(min(violators, changes_left(inverse), MOST_CHANGES)):
        j, sign = _take_worst(inactive, violators)
        take_slot(system, j, sign)


@helper
def _leave_in_bulk(system: System, inactive: _Inactive) -> bool:
    """If many weights of the solution have the wrong sign, let them all go, and return True."""
    wrong = 0
    for slot in range(system.slots[0]):
        wrong += system.sign[slot] * system.solution[slot] < 0.0
    if wrong <= _FEW:
        return False
    for slot in range(system.slots[0]):
        system.w[slot] = system.solution[slot]
        if system.sign[slot] * system.solution[slot] < 0.0:
            inactive.due[system.column[slot]] = -1.0
            vacate_slot(system, slot)
    return True


@helper
def _enter_in_bulk(system: System, inactive: _Inactive, violators: int) -> None:
    for i in range(violators):
        take_slot(system, inactive.candidates[i], np.sign(inactive.excess[i]))
        inactive.due[inactive.candidates[i]] = np.inf


@helper
def _largest_part(system: System) -> float:
    """The most that one weight of the solution adds to the fit."""
    largest = 0.0
    for slot in range(system.slots[0]):
        largest = max(largest, abs(system.solution[slot]) * system.norm[system.column[slot]])
    return largest


@helper
def _walk(system: System, smallest: float) -> int:
    """Move the weights toward the solution. Returns the slot that reaches zero first, or -1.

    A weight that would add no more than `smallest` to the fit counts as reaching zero.
    """
    w, solution = system.w, system.solution
    distance, blocking = np.inf, -1
    for slot in range(system.free, system.slots[0]):
        j, end = system.column[slot], system.sign[slot] * solution[slot]
        if j >= 0 and end * system.norm[j] <= smallest:
            start = system.sign[slot] * w[slot]
            reached = start / (start - min(end, 0.0)) if start > 0.0 else 0.0
            if reached < distance:
                distance, blocking = reached, slot
    for slot in range(system.slots[0]):
        w[slot] = (
            solution[slot] if blocking < 0 else w[slot] + distance * (solution[slot] - w[slot])
        )
    return blocking


@helper
def _find_violators(system: System, inactive: _Inactive) -> int:
    """List the inactive columns that are past their bounds, in `candidates`, and count them."""
    n, square = system.points, 0.0
    for i in range(n):
        square += (system.u[i] - inactive.last_u[i]) ** 2
        inactive.last_u[i] = system.u[i]
    travelled = inactive.travelled[0] = (inactive.travelled[0] + np.sqrt(square)) * _ROUND_UP
    candidates, violators = 0, 0
    for j in range(len(inactive.due)):
        inactive.candidates[np.uint64(candidates)] = (
            j  # with no branch, which could not be predicted
        )
        candidates += inactive.due[j] < travelled
    for i in range(candidates):
        j = inactive.candidates[i]
        product, bound = dot_row(system.design, j, system.u, n), system.l1[j] / 2
        inactive.due[j] = travelled + (bound - abs(product)) / system.norm[j]
        if abs(product) > bound * (1.0 + _TOLERANCE):
            inactive.candidates[violators], inactive.excess[violators] = j, product / bound
            inactive.due[j] = -1.0
            violators += 1
    return violators


@helper
def _take_worst(inactive: _Inactive, violators: int) -> tuple[int, float]:
    """The column and sign of the worst violator that is still listed. It counts as active now."""
    worst = 0
    for i in range(violators):
        if abs(inactive.excess[i]) > abs(inactive.excess[worst]):
            worst = i
    j, sign = inactive.candidates[worst], np.sign(inactive.excess[worst])
    inactive.excess[worst], inactive.due[j] = 0.0, np.inf
    return j, sign


@helper
def _record(
    system: System, inverse: Inverse, lam: float, paths: Listed, trial: int, s: int, m: int
) -> bool:
    """List the solution and its measures. Returns whether the list had enough places."""
    columns, values = paths.columns[trial, s, m], paths.values[trial, s, m]
    is_dense = len(columns) == 0
    count, rss, omega = 0, 0.0, 0.0
    for slot in range(system.slots[0]):
        j, w = system.column[slot], system.solution[slot]
        if j < 0:
            continue
        if is_dense:
            values[j] = w
        elif count == len(values):
            return False
        else:
            columns[count], values[count] = j, w
            count += 1
        omega += abs(w) * (system.l1[j] + system.l2[j] * abs(w))
    for i in range(system.points):
        rss += system.residual[i] * system.residual[i]
    paths.size[trial, s, m] = count
    paths.measures[0, trial, s, m], paths.measures[1, trial, s, m] = rss, omega
    paths.measures[2, trial, s, m] = effective_dimension(system, inverse, lam)
    return True
