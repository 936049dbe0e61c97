"""How much of a polynomial fit's mean error comes from inputs that crowd together.

Inputs that crowd into a share w of [-1, 1] multiply the variance of a fit of order r by about
exp(4r·artanh √(1 − w)), until the penalty stops it. Call that exponent the crowding's *growth*,
and minus the log of its probability its *rarity*. A mean is dominated by the crowding with the
most growth less rarity. If the tilt seldom goes that far, a run can miss it and still look precise.

The model is right only in its exponents. The coverage study in the tests is what vouches for it.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.trials import BATCHES

from .tilts import NO_STRETCH, InputTilt, Stretch

FEWEST_VISITS = BATCHES
"""Trials that a run must expect near the dominant crowding. The error bar takes its batches to be
alike, and they are not unless each can expect one."""

_MILD_GROWTH = 10.0
"""A crowding with no more growth than this leaves a tail that a run's own spread shows. This is
tuned, not derived. Without it, well-regularized fits to few points are marked too."""


class Crowding(NamedTuple):
    """One way for inputs to crowd together, and how far a run follows it."""

    points: int  # that crowd
    order: int  # of the fit that they resolve
    head_start: float  # the rarity that passes before the fit suffers at all
    visited: float  # the greatest rarity that the run visits often
    tilt: InputTilt
    trials: int

    @classmethod
    def of_all(cls, tilt: InputTilt, n: int, order: int, trials: int) -> "Crowding":
        """All n inputs crowd, and leave a wide gap at one of the two ends."""
        if n > order:
            return cls(n, order, 0.0, _visited(tilt.end_gap, 2, trials), tilt, trials)
        # With fewer points than weights, the fit passes through the points, as one of order n − 1
        # would. It suffers only once they are closer together than the model's own wiggles, which
        # is when all of them lie within this share of the interval.
        share = n / (order + 1)
        head_start = -(n - 1) * math.log(share)
        # The tilt widens the gaps at the ends, but so tight a crowd may form anywhere. So the run
        # is counted on to go only as far as plain sampling would.
        return cls(n, n - 1, head_start, _visited(NO_STRETCH, 1, trials), tilt, trials)

    @classmethod
    def of_a_pair(cls, tilt: InputTilt, n: int, order: int, trials: int) -> "Crowding":
        """Any two of the n inputs nearly meet, and a fit through both has a steep slope."""
        head_start = math.log((order + 1) / n**2)
        return cls(2, 1, head_start, _visited(tilt.meeting, n - 1, trials), tilt, trials)

    def rarity(self, growth: Floats) -> Floats:
        """Of the crowding that has this growth. Its share of the interval is 1/cosh² angle."""
        angle = growth / (4 * self.order)
        log_cosh = np.logaddexp(angle, -angle) - math.log(2)
        return self.head_start + 2 * (self.points - 1) * log_cosh

    def growth(self, rarity: float) -> float:
        """The inverse of `rarity`."""
        log_cosh = max(rarity - self.head_start, 0) / (2 * (self.points - 1))
        return 4 * self.order * math.acosh(math.exp(log_cosh))

    def growth_that_resolves(self, fitted: int, qf: Ints) -> Floats:
        """The growth at which crowded inputs see a target of order qf as one of order `fitted`."""
        share = np.minimum((fitted + 1) / (qf + 1), 1.0) ** 2
        return 4 * self.order * np.arctanh(np.sqrt(1 - share))

    def is_missed(
        self, size: Floats | float, limit: Floats, negligible: Floats | float, power: int = 1
    ) -> Bools:
        """Whether the run misses the mean of an error of size·exp(power·min(growth, limit)).

        A mean that is under `negligible` does not count.
        """
        slope = 2 * power * self.order / (self.points - 1)
        peak = 4 * self.order * math.atanh(slope) if slope < 1 else math.inf
        dominant = np.minimum(peak, limit)
        is_endless = np.isinf(dominant)
        dominant = np.where(is_endless, 0.0, dominant)
        rarity = self.rarity(dominant)
        log_mean = power * dominant - rarity
        is_unvisited = (rarity > self.visited) & (dominant > _MILD_GROWTH)

        # The tilt drops designs whose total chance is under its least weight. What they would add
        # must be under a quarter of a standard error, a bias that costs an interval 1% of its runs.
        dropped = -math.log(self.tilt.least_weight)
        log_dropped = power * np.minimum(self.growth(dropped), limit) - dropped
        log_error = log_mean - math.log(self.trials) / 2
        is_cut_short = (rarity > dropped) | (log_dropped > log_error - math.log(4))

        counts = np.log(size) + log_mean > np.log(negligible)
        return (is_endless & (size > 0)) | (counts & (is_cut_short | is_unvisited))


def _visited(stretch: Stretch, gaps: int, trials: int) -> float:
    """The greatest rarity that a run often comes within 1 of, in any of this many gaps."""
    at_zero = 2 * gaps * trials / FEWEST_VISITS
    stretched_at_zero = max(at_zero * stretch.chance / stretch.factor, 1.0)
    return max(math.log(at_zero), stretch.factor * math.log(stretched_at_zero))
