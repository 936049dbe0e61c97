"""What a metric is: some measures of each trial, and a function of their means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitError
from sweep.regularizers import Method, Need
from sweep.trials import BATCHES, Draws, Fits, KnownTargetDraws, TargetDraws
from sweep.user_code import UserCode

OfMeans = Callable[[Mapping[str, Floats]], Floats]


@dataclass(frozen=True)
class Measure:
    """A number that is averaged over trials. Metrics that use the same one share its mean."""

    name: str

    compute: Callable[[Fits], Floats] = field(compare=False)
    """Gives an array (trial, response, setting), or (trial, response) if not `of_each_fit`."""

    of_each_fit: bool = True

    per_coefficient: bool = False
    """Whether that array has a last axis, with a place for each of a fit's weights."""

    def tally(self, prefix: str = "") -> str:
        """The name of its sum. A rule's has a prefix, unless it is the same whatever the fit."""
        return f"{prefix}measure_{self.name}" if self.of_each_fit else f"measure_{self.name}"


@dataclass(frozen=True)
class Metric:
    """A variable of the cube, which comes with its standard error."""

    name: str
    title: str
    measures: tuple[Measure, ...]

    finish: OfMeans = field(compare=False)
    """Gives the metric from the means of its measures and of `eout`, by name."""

    needs_target: bool = False
    """Whether it has a meaning only where the target is known."""

    needs: tuple[Need, ...] = ()

    of_one_fit: bool = True
    """Whether a single fit has a value of it."""

    greater_is_better: bool | None = False
    """None if neither more nor less is better, so that it has no optimum."""

    ideal: float | None = 0.0
    """The value that no fit can beat, where that is known."""

    is_bounded: bool = False
    """Whether it is a share or a count, so that no rare, wild fit can move its mean far."""

    per_eout: OfMeans | None = field(default=None, compare=False)
    """For a part of Eout: how much of it one unit of Eout is, from the same means. Its error then
    allows for the rare trials that Eout's does, whose whole cost may fall on this part."""

    code: UserCode | None = None  # if it is a user's own

    @property
    def per_coefficient(self) -> bool:
        return any(measure.per_coefficient for measure in self.measures)

    def applies_to(self, method: Method) -> bool:
        return set(self.needs) <= method.offers()

    def check(self, draws: Draws) -> None:
        """Stop at trials that it cannot measure. A user's problem shows that only as it draws."""
        if not self.needs_target or isinstance(draws, KnownTargetDraws):
            return
        needs = f"metric {self.name!r} needs trials with a truth, not a test set"
        if Need.WEIGHTS in self.needs:
            raise FitError(needs)
        if not isinstance(draws, TargetDraws):
            raise FitError(f"{needs}, unless that comes with its noiseless values as target_test")

    def by_batch(self, batches: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Its value, and each batch's deviation from it, by the jackknife.

        `batches` has those of `eout` and of its measures, by name, along their last axis.
        """
        means = {name: each.mean(axis=-1, keepdims=True) for name, each in batches.items()}
        others = {name: _mean_of_the_others(each, means[name]) for name, each in batches.items()}
        value, without_one = self.finish(means), self.finish(others)
        # Leaving out a batch moves a mean by 1/15 of that batch's deviation, so this undoes the 15.
        deviations = (BATCHES - 1) * (without_one.mean(axis=-1, keepdims=True) - without_one)
        return value[..., 0], deviations

    @classmethod
    def mean_of(
        cls,
        name: str,
        title: str,
        compute: Callable[[Fits], Floats],
        per_coefficient: bool = False,
        **traits: Any,
    ) -> "Metric":
        """The metric that is the plain mean of one measure, which by default is of the weights."""
        traits = {"needs": (Need.WEIGHTS,)} | traits
        measure = Measure(name, compute, per_coefficient=per_coefficient)
        return cls(name, title, (measure,), itemgetter(name), **traits)


def _mean_of_the_others(batches: Floats, mean: Floats) -> Floats:
    """For each batch, the mean without it. An infinite mean stays so."""
    return np.where(np.isinf(mean), mean, mean + (mean - batches) / (BATCHES - 1))


def one_for_one(means: Mapping[str, Floats]) -> Floats:
    """The `per_eout` of a metric in the units of Eout."""
    return np.ones(())


NOISE = Measure("noise_variance", lambda fits: fits.with_target.noise, of_each_fit=False)
SIGNAL = Measure("signal_variance", lambda fits: fits.with_target.signal, of_each_fit=False)
