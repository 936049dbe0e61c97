"""Trials together with their fits: what a metric measures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sweep.arrays import Floats
from sweep.predictors import Paths

from .draws import Draws, KnownTargetDraws


@dataclass(frozen=True, eq=False)
class Fits:
    """Some trials, fitted at every setting. Each part is computed when it is first asked for."""

    draws: Draws

    redraw: Callable[[Draws, int], Draws]
    """Gives another data set, by its number, of the same targets as some trials."""

    @cached_property
    def paths(self) -> Paths:
        return self.draws.fit()

    @cached_property
    def eout(self) -> Floats:
        return self.paths.weights.quadratic(self.draws.eout)

    @property
    def ein(self) -> Floats:
        return self.paths.loss / self.draws.points

    @property
    def known(self) -> KnownTargetDraws:
        """The trials, for a metric that needs their target."""
        assert isinstance(self.draws, KnownTargetDraws)
        return self.draws

    @cached_property
    def twin(self) -> "Fits":
        """The fits to a second, independent data set of each target."""
        return Fits(self.redraw(self.known, 1), self.redraw)
