"""Importance sampling: draw the rare trials that dominate a mean on purpose, and weight them.

A trial's weight is how likely plain sampling is to draw it, over how likely the tilt is. So for
any measure h, Σ weight·h / Σ weight estimates the mean of h over plain trials.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.trials import Trials

from . import streams

_END_CHANCE, _NEXT_CHANCE = 0.5, 0.3
"""How often the gap at an end is widened, and the gap inside it. More would add variance to the
light-tailed cells, and less would leave the heaviest means with errors above 3%."""

_DEEPEST_AIM = 7.0
"""A tilt aimed at this rarity has a long enough tail to visit several times that."""

_FADE_BETWEEN = (8.0, 10.5)
"""An ordinary end gap raises the variance of least squares by about exp(4·degree/√N). Over this
range of that exponent, least squares passes out of any sample's reach, and ordinary draws come to
reach the limit that λ ≥ 1e-6 sets. The tilt fades away there, since even one that widens a gap in
200 adds a third to the variance of a well-regularized fit."""

_MEETINGS = 1.2
"""How many gaps of a trial are narrowed, on average, where inputs that meet matter."""

_CLOSEST = 1e-14
"""Inputs that are closer than this differ in little but rounding."""


class Stretch(NamedTuple):
    """With probability `chance`, a unit exponential is drawn `factor` times as long."""

    chance: float
    factor: float


class InputTilt(NamedTuple):
    """How the inputs of one N and degree are drawn.

    What is stretched is a gap's rarity: minus the log of the chance that a plain gap is so extreme.
    """

    end_gap: Stretch  # widens the gap between each end of [-1, 1] and the nearest input
    next_gap: Stretch  # widens the gap inside that one
    meeting: Stretch  # narrows any gap between two inputs
    least_weight: float  # Trials of less weight are dropped.


def worst_rarity(n: int, degree: int) -> float:
    """The rarity of the end gap that adds most to the mean variance of least squares.

    Inputs leave a share g of the interval empty with probability about (1 − g)^(n−1). A polynomial
    that is small on the rest can have a square of exp(4·degree·artanh √g) there, as Chebyshev's
    does. The product peaks at √g = 2·degree/(n − 1). With fewer points it never stops rising.
    """
    if n <= 2 * degree + 1:
        return math.inf if degree else 0.0
    return -(n - 1) * math.log1p(-((2 * degree / (n - 1)) ** 2))


def input_tilt(n: int, degree: int) -> InputTilt:
    """Choose the tilt. It ignores λ and the regularizer, so that all of those share their draws."""
    aim = min(worst_rarity(n, degree), _DEEPEST_AIM)
    strength = float(np.interp(4 * degree / math.sqrt(n), _FADE_BETWEEN, (1, 0)))
    meeting = Stretch(0.0, 1.0)
    if 2 <= n <= degree + 3:
        # With few points to spare, losing one to a neighbour is enough to spoil the fit. One gap
        # must then go very far. With more points several share the work, and each need go less far.
        meeting = Stretch(_MEETINGS / n, 4 + 12 / n)
        if n > 2:  # Only wide end gaps often bring more than two inputs together.
            strength = 1.0
    return InputTilt(
        end_gap=Stretch(strength * _END_CHANCE, 1 + aim),
        next_gap=Stretch(strength * _NEXT_CHANCE, 1 + aim / 3),  # It widens too, but by less.
        meeting=meeting,
        least_weight=_least_weight(n, degree),
    )


def _least_weight(n: int, degree: int) -> float:
    """The weight below which a design is too degenerate to hand to a solver.

    Plain sampling draws such designs with a total probability below this weight.
    """
    if n <= degree:  # ZᵀZ is singular anyway, so only the inputs' own precision sets a limit.
        return 1e-11
    # Inputs crowd with probability P until Z has a condition of about P^(−degree/(n − 1)). Past
    # 1e8, only λ < 1e-16 tells designs apart. No mean within reach lies deeper than 22 digits.
    digits = 8 * (n - 1) / degree if degree else math.inf
    return 10.0 ** -min(digits, 22)


def tilted_inputs(trials: Trials, n: int, degree: int) -> tuple[Floats, Floats]:
    """`n` inputs for each trial (trial, point), and each trial's weight.

    Wide gaps at the ends of [-1, 1], and inputs that nearly meet, come far more often than in
    plain sampling. The same uniform numbers place them, from the outside in: a number near 0 makes
    its gap wide, and one near 1 makes it narrow.
    """
    tilt = input_tilt(n, degree)
    x, weight = trials.uniforms(streams.INPUTS, n), np.ones(len(trials))
    outer_gaps = tilt.end_gap, tilt.end_gap, tilt.next_gap, tilt.next_gap
    for gap, stretch in enumerate(outer_gaps[:n]):
        x[:, gap] = _toward_zero(x[:, gap], stretch, weight)

    if tilt.meeting.chance:
        # The last input leaves a gap on both sides, so widening its own narrows the other.
        x[:, -1] = _toward_zero(x[:, -1], tilt.meeting, weight)
        for gap in range(2, n):
            x[:, gap] = 1 - _toward_zero(1 - x[:, gap], tilt.meeting, weight)
        kernels.sampling.outside_in(x, n)
        weight[np.diff(np.sort(x)).min(axis=1) < _CLOSEST] = 0.0
    else:
        kernels.sampling.outside_in(x, len(streams.INPUTS.sobol))

    # A dropped trial counts for nothing, but is still fitted, so it gets harmless Chebyshev points.
    dropped = weight < tilt.least_weight
    x[dropped], weight[dropped] = -np.cos(np.pi * (np.arange(n) + 0.5) / n), 0.0
    return x, weight


def _toward_zero(u: Floats, stretch: Stretch, weight: Floats) -> Floats:
    """Uniform numbers with −log u stretched. `weight` takes the likelihood ratio, in place."""
    if not stretch.chance:
        return u
    moved = u.copy()
    kernels.sampling.toward_zero(moved, stretch.chance, stretch.factor, weight)
    return moved


def tilted_coefficients(trials: Trials, energy: Floats, density: float) -> tuple[Floats, Floats]:
    """The coefficients of a sparse target (trial, order), and each trial's weight.

    A plain coefficient is zero, or with probability `density` a normal of variance 1/density. At a
    tiny density, plain sampling therefore draws only zero targets. Here half of the trials are
    drawn in proportion to their target's energy, by forcing one coefficient on.

    `energy` is the expected energy of each order up to Qf, on any scale.
    """
    share = energy / energy.sum()
    normal = trials.normals(streams.COEFFICIENTS, len(share))
    on = trials.uniforms(streams.SPARSITY, len(share)) < density

    coin, choice, boost = trials.uniforms(streams.FORCING, 3).T
    forced, bounds = np.flatnonzero(coin < 0.5), np.cumsum(share)
    chosen = forced, np.searchsorted(bounds, choice[forced] * bounds[-1])
    on[chosen] = True
    # A normal that is drawn in proportion to its square has two more degrees of freedom.
    square = normal[chosen] ** 2 - 2 * np.log(boost[forced])
    normal[chosen] = np.copysign(np.sqrt(square), normal[chosen])

    # Forcing makes a target drawn_energy/density times as likely as plain sampling does.
    drawn_energy = (on * normal**2 * share).sum(axis=1)
    return on * normal / math.sqrt(density), 2 * density / (density + drawn_energy)
