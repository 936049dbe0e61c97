"""The losses, and their derivatives at all points. `sweep.losses` has the same in plain NumPy."""

import math
from typing import NamedTuple

from sweep.arrays import Floats

from ..jit import helper, merged, subroutine
from ..simd import (
    WIDTH,
    Vector,
    broadcast,
    exponent,
    if_less,
    larger,
    load,
    magnitude,
    rounded,
    smaller,
    sqrt,
    store,
    total,
    two_to_the,
    zeros,
)
from .design import Span

SQUARED, LOGISTIC, POISSON, MULTINOMIAL = range(4)
OF_SLOPE, OF_CURVATURE, OF_OFFSET = range(3)

_LARGEST_POWER = 300.0  # of e. Sums of the squares of such numbers do not overflow.
# log 2 in two parts, of which the first has so few bits that its whole multiples are exact
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(order) for order in range(13, -1, -1))
_ATANH_SERIES = tuple(1 / order for order in range(21, 0, -2))


class Points(NamedTuple):
    """One training set and a fit to it. Points that only pad it have the weight 0."""

    family: int
    y: Floats
    weight: Floats
    offset: Floats
    prediction: Floats  # (output, point), as are the rest
    slope: Floats  # of the weighted loss
    curvature: Floats  # of the weighted loss, by one output twice
    coupling: Floats  # Minus the product for two outputs is the curvature by both.
    lengths: Floats  # (3,): those of `slope`, `curvature` and `offset`
    total_weight: Floats  # (1,)

    @classmethod
    def empty(cls, family: int, outputs: int, points: int) -> "Points":
        y, weight, offset = zeros(3, points)
        prediction, slope, curvature, coupling = zeros(4, outputs, points)
        return cls(
            family, y, weight, offset, prediction, slope, curvature, coupling, zeros(3), zeros(1)
        )


@helper
def _exp(x: Vector) -> Vector:
    """e^x = 2^k·e^rest, where the rest is so small that a short series has all digits."""
    x = larger(smaller(x, _LARGEST_POWER), -_LARGEST_POWER)
    k = rounded(x * (1 / math.log(2)))
    rest, series = x - k * _LOG_2_HIGH - k * _LOG_2_LOW, broadcast(0.0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * two_to_the(k)


@helper
def _log(x: Vector) -> Vector:
    """log x = k·log 2 + 2·atanh((m − 1)/(m + 1)), where m = x/2^k is near 1."""
    k = exponent(x * math.sqrt(2))
    m = x * two_to_the(0.0 - k)
    ratio, series = (m - 1.0) / (m + 1.0), broadcast(0.0)
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return k * math.log(2) + 2.0 * ratio * series


@merged
def differentiate(points: Points, span: Span) -> tuple[float, float]:
    """Set some points' slopes and curvatures, and return the sum of the squares of each."""
    if points.family == MULTINOMIAL:
        _differentiate_classes(points, span)
    else:
        _differentiate_one(points, span)
    slopes = curvatures = broadcast(0.0)
    for k in range(len(points.slope)):
        for i in range(span[0], span[1], WIDTH):
            slopes += load(points.slope, k, i) * load(points.slope, k, i)
            curvatures += load(points.curvature, k, i) * load(points.curvature, k, i)
    return total(slopes), total(curvatures)


@merged
def _differentiate_one(points: Points, span: Span) -> None:
    for i in range(span[0], span[1], WIDTH):
        y, prediction = load(points.y, i), load(points.prediction, 0, i)
        if points.family == LOGISTIC:
            sign, odds = 1.0 - 2.0 * y, _exp(0.0 - magnitude(prediction))
            likelier = 1.0 / (1.0 + odds)
            rarer = odds * likelier
            slope = sign * if_less(sign * prediction, 0.0, rarer, likelier)
            curvature = rarer * likelier
        elif points.family == POISSON:
            curvature = _exp(prediction)
            slope = curvature - y
        else:
            slope, curvature = 2.0 * (prediction - y), broadcast(2.0)
        store(slope * load(points.weight, i), points.slope, 0, i)
        store(curvature * load(points.weight, i), points.curvature, 0, i)


@merged
def _differentiate_classes(points: Points, span: Span) -> None:
    from_top = points.coupling
    for i in range(span[0], span[1], WIDTH):
        y, weight, top = load(points.y, i), load(points.weight, i), _top(points.prediction, i)
        own = others = broadcast(0.0)  # Apart, they keep the digits of a probability near 1.
        for k in range(len(from_top)):
            odds = _exp(load(points.prediction, k, i) - top)
            store(odds, from_top, k, i)
            own, others = own + _if_is(y, k, odds, 0.0), others + _if_is(y, k, 0.0, odds)
        scale, root = 1.0 / (own + others), sqrt(weight)
        for k in range(len(from_top)):
            chance = load(from_top, k, i) * scale
            rest = _if_is(y, k, others * scale, 1.0 - chance)
            store(weight * _if_is(y, k, 0.0 - rest, chance), points.slope, k, i)
            store(weight * chance * rest, points.curvature, k, i)
            store(root * chance, points.coupling, k, i)


@subroutine
def total_loss(points: Points) -> float:
    """The weighted sum of the losses."""
    sums = broadcast(0.0)
    for i in range(0, len(points.y), WIDTH):
        y, prediction = load(points.y, i), load(points.prediction, 0, i)
        if points.family == LOGISTIC:
            wrong_side = larger((1.0 - 2.0 * y) * prediction, 0.0)
            loss = wrong_side + _log(1.0 + _exp(0.0 - magnitude(prediction)))
        elif points.family == POISSON:
            mean = _exp(prediction)
            loss = mean - y - y * _log(mean / if_less(0.0, y, y, 1.0))
        elif points.family == MULTINOMIAL:
            top, odds, loss = _top(points.prediction, i), broadcast(0.0), broadcast(0.0)
            for k in range(len(points.prediction)):
                below_top = load(points.prediction, k, i) - top
                odds, loss = odds + _exp(below_top), loss - _if_is(y, k, below_top, 0.0)
            loss += _log(odds)
        else:
            loss = (prediction - y) * (prediction - y)
        sums += loss * load(points.weight, i)
    return max(total(sums), 0.0)


@helper
def bending(points: Points) -> float:
    """If no prediction moves by more than d, no curvature changes by more than e^(this·d)."""
    return 0.0 if points.family == SQUARED else 2.0 if points.family == MULTINOMIAL else 1.0


@helper
def _top(prediction: Floats, i: int) -> Vector:
    top = load(prediction, 0, i)
    for k in range(1, len(prediction)):
        top = larger(top, load(prediction, k, i))
    return top


@helper
def _if_is(y: Vector, k: int, then: Vector, otherwise: Vector) -> Vector:
    return if_less(magnitude(y - k), 0.5, then, otherwise)
