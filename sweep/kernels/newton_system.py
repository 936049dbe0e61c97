"""The linear system that the elastic net's active weights solve when their signs are fixed.

With u = (y − Zw)/λ, each active column z has z·u = l1·sign/2 + l2·w. That is solved in one of
two forms, over the active columns only:

    primal    (ZᵀZ + λ·diag(l2)) w = Zᵀy − λ·l1·sign/2
    dual      (Σ zzᵀ/l2 + λI) u = y + Σ z·l1·sign/(2·l2)

A path turns to the dual once it has more active columns than points. The dual then holds at λ = 0
too. A column has either both penalties or neither, and the free ones take the first slots.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .inverse import SMALLEST_PIVOT, Inverse, add_product_as_term, invert, multiply, weighted_trace
from .jit import helper
from .products import add_row, dot_row
from .simd import WIDTH, load, padded, row_length, store, zeros

MOST_CHANGES = 32
"""The inverse has room for at least this many columns to enter or leave before a `refresh`."""

_TOLERANCE = 1e-10  # of the primal's equations, as a share of the penalty's pull
_ROUNDING = 2e-15  # of a residual, as a share of the lengths of all that was summed into it


class System(NamedTuple):
    design: Floats  # (column, point), padded with zeros
    y: Floats
    points: int
    free: int  # how many columns have no penalty
    l1: Floats
    l2: Floats
    norm: Floats  # of each column
    is_dual: Bools  # (1,)
    slots: Ints  # (1,): how many are taken. One that a column left stays taken until `refresh`.
    column: Ints  # in each slot, or -1 if it has left
    sign: Floats  # by slot, and 0 if free
    w: Floats  # by slot: a point with those signs
    solution: Floats  # by slot: the system's, which may have other signs
    matrix: Floats  # either form's, without λ
    ridge: Floats  # what λ multiplies on its diagonal
    right: Floats  # the right-hand side, without λ
    defect: Floats  # what `solution` leaves of the right-hand side
    residual: Floats
    u: Floats
    scratch: Floats


def most_terms(points: int, l1: Floats) -> int:
    """The room that the inverse needs. In the dual, each free column adds a term."""
    return row_length(points + min(int((l1 == 0).sum()), points) + MOST_CHANGES)


def allocate(points: int, l1: Floats, l2: Floats) -> System:
    """Room for any problem with this many points, and these penalties."""
    p, size = len(l1), most_terms(points, l1)
    return System(
        design=zeros(p, padded(points)),
        points=points,
        free=int((l1 == 0).sum()),
        l1=l1,
        l2=l2,
        norm=zeros(p),
        is_dual=np.zeros(1, bool),
        slots=np.zeros(1, np.int64),
        column=np.zeros(p + size, np.int64),
        matrix=zeros(size, size),
        **{name: zeros(p + size) for name in ("sign", "w", "solution")},
        **{
            name: zeros(size)
            for name in ("y", "ridge", "right", "defect", "residual", "u", "scratch")
        },
    )


@helper
def take_slot(system: System, j: int, sign: float) -> None:
    """Make column j active with a weight of 0, in the matrix but not yet in its inverse."""
    slot = system.slots[0]
    system.column[slot], system.sign[slot], system.w[slot] = j, sign, 0.0
    system.slots[0] = slot + 1
    if system.is_dual[0]:
        _add_to_dual(system, slot, 1.0)
        return
    z, n = system.design[j], system.points
    for other in range(slot + 1):
        i = system.column[other]
        product = dot_row(system.design, i, z, n) if i >= 0 else 0.0
        system.matrix[slot, other] = system.matrix[other, slot] = product
    system.ridge[slot], system.right[slot] = system.l2[j], dot_row(system.design, j, system.y, n)


@helper
def vacate_slot(system: System, slot: int) -> None:
    """Make a slot's column inactive, but leave the inverse as it is."""
    if system.is_dual[0]:
        _add_to_dual(system, slot, -1.0)
    system.column[slot], system.sign[slot], system.w[slot] = -1, 0.0, 0.0


@helper
def _add_to_dual(system: System, slot: int, times: float) -> None:
    """A free column has an infinite share in the matrix. `refresh` makes up the rest of it."""
    j, n = system.column[slot], system.points
    share = times / system.l2[j] if slot >= system.free else times
    for i in range(n):
        scaled = share * system.design[j, i]
        for at in range(i - i % WIDTH, n, WIDTH):
            row = load(system.matrix, i, at) + scaled * load(system.design, j, at)
            store(row, system.matrix, i, at)
    add_row(share * system.sign[slot] * system.l1[j] / 2, system.design, j, n, system.right)


@helper
def enter(system: System, inverse: Inverse, j: int, sign: float, lam: float) -> bool:
    """Make column j active. Returns whether the inverse can still be trusted."""
    slot = system.slots[0]
    take_slot(system, j, sign)
    if system.is_dual[0]:
        return _update_dual(system, inverse, j, 1.0)
    for other in range(len(system.scratch)):
        system.scratch[other] = system.matrix[slot, other] if other < slot else 0.0
    multiply(inverse, system.scratch)
    diagonal = system.matrix[slot, slot] + lam * system.l2[j]
    pivot = diagonal - dot_row(system.matrix, slot, inverse.product, slot)
    inverse.product[slot] = -1.0
    add_product_as_term(inverse, 1.0 / pivot, slot + 1)
    return pivot > SMALLEST_PIVOT * diagonal


@helper
def leave(system: System, inverse: Inverse, slot: int) -> bool:
    """Make a slot's column inactive. Returns whether the inverse can still be trusted."""
    j = system.column[slot]
    vacate_slot(system, slot)
    if system.is_dual[0]:
        return _update_dual(system, inverse, j, -1.0)
    for other in range(len(system.scratch)):
        system.scratch[other] = 1.0 if other == slot else 0.0
    multiply(inverse, system.scratch)
    add_product_as_term(inverse, -1.0 / inverse.product[slot], system.slots[0])
    return True


@helper
def _update_dual(system: System, inverse: Inverse, j: int, times: float) -> bool:
    """Sherman and Morrison's formula for adding times·zzᵀ/l2. It holds for l2 = 0 too."""
    multiply(inverse, system.design[j])
    l2 = system.l2[j]
    pivot = l2 + times * dot_row(system.design, j, inverse.product, system.points)
    add_product_as_term(inverse, -times / pivot, system.points)
    if l2 == 0.0:
        return pivot > 0.0
    return SMALLEST_PIVOT * l2 < pivot < l2 / SMALLEST_PIVOT


@helper
def changes_left(inverse: Inverse) -> int:
    """How many more columns may enter or leave before the next `refresh`."""
    return len(inverse.weights) - inverse.terms[0]


@helper
def refresh(system: System, inverse: Inverse, lam: float) -> bool:
    """Invert the matrix at this λ, in the smaller form. Returns whether that was safe."""
    _close_gaps(system)
    n = system.points
    if system.slots[0] > n and not system.is_dual[0]:
        system.is_dual[0] = True
        for i in range(len(system.right)):
            system.right[i], system.ridge[i] = system.y[i], 1.0
            for other in range(len(system.right)):
                system.matrix[i, other] = 0.0
        for slot in range(system.slots[0]):
            _add_to_dual(system, slot, 1.0)
    size = n if system.is_dual[0] else system.slots[0]
    is_safe = invert(inverse, system.matrix, system.ridge, lam, size)
    for slot in range(system.free if is_safe and system.is_dual[0] else 0):
        is_safe &= _update_dual(system, inverse, system.column[slot], 1.0)
    return is_safe


@helper
def _close_gaps(system: System) -> None:
    """Move the last column into each slot that was left."""
    for slot in range(system.slots[0] - 1, -1, -1):
        if system.column[slot] >= 0:
            continue
        last = system.slots[0] = system.slots[0] - 1
        system.column[slot] = system.column[last]
        system.sign[slot], system.w[slot] = system.sign[last], system.w[last]
        if not system.is_dual[0]:
            system.ridge[slot], system.right[slot] = system.ridge[last], system.right[last]
            matrix = system.matrix
            for other in range(last):
                matrix[slot, other] = matrix[other, slot] = matrix[last, other]
            matrix[slot, slot] = matrix[last, last]


@helper
def restart(system: System, lam: float) -> None:
    """Set the system's unknowns to 0, so that the next `correct` solves it from scratch."""
    for i in range(len(system.u)):
        system.u[i] = 0.0
        system.defect[i] = system.right[i] if system.is_dual[0] else 0.0
    for slot in range(system.slots[0]):
        j, system.solution[slot] = system.column[slot], 0.0
        if j < 0:
            continue
        pull = system.sign[slot] * system.l1[j] / 2
        if not system.is_dual[0]:
            system.defect[slot] = system.right[slot] - lam * pull
        elif slot >= system.free:
            system.solution[slot] = -pull / system.l2[j]


@helper
def correct(system: System, inverse: Inverse) -> None:
    """Solve for the defect, and add that to the unknowns."""
    multiply(inverse, system.defect)
    step, n = inverse.product, system.points
    if not system.is_dual[0]:
        for slot in range(system.slots[0]):
            if system.column[slot] >= 0:
                system.solution[slot] += step[slot]
        return
    for i in range(n):
        system.u[i] += step[i]
    for slot in range(system.free, system.slots[0]):
        j = system.column[slot]
        if j >= 0:
            system.solution[slot] += dot_row(system.design, j, step, n) / system.l2[j]


@helper
def _set_residual(system: System) -> None:
    n = system.points
    for i in range(0, n, WIDTH):
        store(load(system.y, i), system.residual, i)
    for slot in range(system.slots[0]):
        j = system.column[slot]
        if j >= 0:
            add_row(-system.solution[slot], system.design, j, n, system.residual)


@helper
def set_u(system: System, lam: float) -> None:
    """Bring u up to date with the solution. In the dual it is so already."""
    if not system.is_dual[0]:
        _set_residual(system)
        for i in range(0, system.points, WIDTH):
            store(load(system.residual, i) / lam, system.u, i)


@helper
def is_solved(system: System, inverse: Inverse, lam: float, y_norm: float) -> bool:
    """Check the solution against Z itself, after `set_u`. This leaves the defect and residual."""
    if system.is_dual[0]:
        _set_dual_defect(system, inverse, lam)
    n, summed = system.points, y_norm
    for slot in range(system.slots[0]):
        summed += abs(system.solution[slot]) * system.norm[system.column[slot]]
    rounding = _ROUNDING * summed
    if system.is_dual[0]:  # The weights are then exact for a y that differs only by the defect.
        square = 0.0
        for i in range(n):
            square += system.defect[i] * system.defect[i]
        return np.sqrt(square) <= rounding
    solved = True
    for slot in range(system.slots[0]):
        j = system.column[slot]
        if j >= 0:
            pull = lam * (
                system.sign[slot] * system.l1[j] / 2 + system.l2[j] * system.solution[slot]
            )
            system.defect[slot] = dot_row(system.design, j, system.residual, n) - pull
            allowed = rounding * system.norm[j] if slot < system.free else _TOLERANCE * abs(pull)
            solved &= abs(system.defect[slot]) <= allowed
    return solved


@helper
def _set_dual_defect(system: System, inverse: Inverse, lam: float) -> None:
    """The defect is y − Zw − λu, once the free weights have taken up what they can of it.

    The term of each free column is orthogonal to the free columns before it, so they are found
    from the last to the first.
    """
    n = system.points
    _set_residual(system)
    for i in range(n):
        system.defect[i] = system.residual[i] - lam * system.u[i]
    for slot in range(system.free - 1, -1, -1):
        j, term = system.column[slot], n + slot
        step = dot_row(inverse.vectors, term, system.defect, n) * -inverse.weights[term]
        system.solution[slot] += step
        add_row(-step, system.design, j, n, system.defect)
        add_row(-step, system.design, j, n, system.residual)


@helper
def effective_dimension(system: System, inverse: Inverse, lam: float) -> float:
    """The trace of the hat matrix of the active columns."""
    active = 0
    for slot in range(system.slots[0]):
        active += system.column[slot] >= 0
    if active == system.free:
        return float(active)
    size = system.points if system.is_dual[0] else active
    return size - lam * weighted_trace(inverse, system.ridge)
