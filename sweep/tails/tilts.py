"""How far the polynomial problem's inputs are tilted toward the rare designs that cost most."""

import math
from typing import NamedTuple

import numpy as np

# These are tuned for precision. Any values give the right means, but others draw other trials.

_END_CHANCE, _NEXT_CHANCE = 0.5, 0.3
"""How often the gap at an end is widened, and the gap inside it. More would add variance to the
light-tailed cells, and less would leave the heaviest means with errors above 3%."""

_DEEPEST_AIM = 7.0
"""A tilt aimed at this rarity has a long enough tail to visit several times that."""

_FADE_BETWEEN = (8.0, 10.5)
"""An ordinary end gap raises the variance of least squares by about exp(4·degree/√N). Over this
range of that exponent, least squares becomes too heavy-tailed for any sample, and ordinary draws
come to the limit that λ ≥ 1e-6 sets. The tilt fades away there, since even one that widens a gap
in 200 adds a third to the variance of a well-regularized fit."""

_MEETINGS = 1.2
"""How many gaps of a trial are narrowed, on average, where inputs that meet matter."""

_MEETING_STRETCH, _SHARED_STRETCH = 4, 12
"""A narrowed gap is stretched by the first, plus its share of the second. With two points, their
one gap must make the design rare alone. With more, several gaps do so together."""


class Stretch(NamedTuple):
    """With probability `chance`, a unit exponential is drawn `factor` times as long."""

    chance: float
    factor: float


NO_STRETCH = Stretch(chance=0.0, factor=1.0)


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
    meeting = NO_STRETCH
    if 2 <= n <= degree + 3:
        # Two inputs that nearly meet count as one, and this fit has hardly a point to spare.
        meeting = Stretch(chance=_MEETINGS / n, factor=_MEETING_STRETCH + _SHARED_STRETCH / n)
        if n > 2:  # Three inputs seldom meet unless wide end gaps push them together.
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
    # 1e8, only λ < 1e-16 tells designs apart. No reliable mean lies deeper than 22 digits.
    digits = 8 * (n - 1) / degree if degree else math.inf
    return 10.0 ** -min(digits, 22)
