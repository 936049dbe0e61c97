"""All that a descent keeps, its gradient, and when that counts as 0."""

import math
from typing import NamedTuple

from sweep.arrays import Floats

from ..jit import helper, subroutine
from ..products import clear, copy_unpadded
from ..simd import (
    WIDTH,
    Vector,
    broadcast,
    if_less,
    larger,
    load,
    magnitude,
    padded,
    smaller,
    total,
    zeros,
)
from . import families, hessian, penalty
from .active import GRADIENT, LENGTH, Active, W, remove
from .design import COLUMN, OUTPUT, Design, combine, correlate, points_at_once
from .families import OF_CURVATURE, OF_OFFSET, OF_SLOPE, Points
from .penalty import Penalty
from .screening import Waiting
from .secants import Secants

TOLERANCE = 5e-9
"""Each gradient ends within this share of λ of what optimality asks, unless rounding is larger."""

_LOOSEST = 1e-9  # However large λ is, a gradient ends under this share of the most it could be.
_ROUNDING = 4e-16


class State(NamedTuple):
    design: Design
    points: Points
    penalty: Penalty
    active: Active
    waiting: Waiting
    hessian: hessian.Hessian
    secants: Secants
    by_entry: Floats  # rows for `stepping` to work in
    by_point: Floats  # (output, point), likewise
    wasted: Floats  # (1,): the work that a newer Hessian would have saved
    first_slope: Floats  # (1,): the length of the points' slopes at w = 0

    @classmethod
    def empty(
        cls, family: int, design: Design, terms: Penalty, outputs: int, points: int
    ) -> "State":
        columns, points = len(terms.l1), padded(points)
        entries = columns * outputs
        return cls(
            design=design,
            points=Points.empty(family, outputs, points),
            penalty=terms,
            active=Active.empty(entries),
            waiting=Waiting.empty(columns, outputs, points),
            hessian=hessian.Hessian.empty(entries, outputs, points),
            secants=Secants.empty(entries),
            by_entry=zeros(6, padded(entries + 1)),
            by_point=zeros(outputs, points),
            wasted=zeros(1),
            first_slope=zeros(1),
        )


@subroutine
def evaluate_loss(design: Design, active: Active, points: Points) -> None:
    """Bring the predictions, their derivatives and the loss's gradient up to date."""
    size, gradient, end = active.size[0], active.table[GRADIENT], len(points.y)
    clear(gradient[:size])
    at_once, slopes, curvatures = points_at_once(design, size, end), 0.0, 0.0
    for start in range(0, end, at_once):
        span = start, min(start + at_once, end)
        for k in range(len(points.prediction)):
            copy_unpadded(points.offset[start : span[1]], points.prediction[k][start:])
        combine(design, active.entries, size, active.table[W], points.prediction, span)
        squares = families.differentiate(points, span)
        slopes, curvatures = slopes + squares[0], curvatures + squares[1]
        correlate(design, active.entries, size, points.slope, gradient, span)
    points.lengths[OF_SLOPE] = math.sqrt(slopes)
    points.lengths[OF_CURVATURE] = math.sqrt(curvatures)


@helper
def evaluate(state: State, lam: float) -> None:
    """The same, with the penalty."""
    evaluate_loss(state.design, state.active, state.points)
    penalty.set_sizes(state.penalty, state.active)
    penalty.add_gradient(state.penalty.taper, state.active, lam, state.points.total_weight[0])


@helper
def renew(state: State, lam: float, is_full: bool) -> int:
    """Take the Hessian anew, and return its rank."""
    state.secants.made[0], state.wasted[0] = 0, 0.0
    return hessian.renew(
        state.hessian, state.design, state.points, state.penalty, state.active, lam, is_full
    )


@helper
def drop(state: State, place: int) -> None:
    """Take an entry out of the active set."""
    active = state.active
    state.waiting.due[active.entries[COLUMN, place], active.entries[OUTPUT, place]] = 0.0
    hessian.forget(state.hessian, active.size[0], place)
    remove(active, place)
    state.secants.made[0] = 0


@helper
def rounding_now(state: State) -> float:
    """That of the gradient of a column of length 1: from the slopes, and from the predictions."""
    points, table, terms = state.points, state.active.table, broadcast(0.0)
    for a in range(0, state.active.size[0], WIDTH):
        terms += magnitude(load(table, W, a)) * load(table, LENGTH, a)
    size = (total(terms) + points.lengths[OF_OFFSET]) / math.sqrt(len(points.y))
    size += families.bending(points)  # Unless the loss is squared, even η = 0 has a rounding.
    return _ROUNDING * (points.lengths[OF_SLOPE] + size * points.lengths[OF_CURVATURE])


@helper
def tolerance(state: State, lam: float, rounding: float, factor: Vector, length: Vector) -> Vector:
    """That of the gradient of entries with these penalty factors, and columns of these lengths."""
    asked = TOLERANCE * lam * if_less(0.0, factor, smaller(factor, 1.0), 1.0)
    asked = smaller(asked, _LOOSEST * state.first_slope[0] * length)
    return larger(larger(asked, rounding * length), 1e-300)
