"""What a metric is: some measures of each trial, and a function of their means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

from sweep.arrays import Floats
from sweep.errors import FitError
from sweep.regularizers import Method, Need
from sweep.trials import Draws, Fits, KnownTargetDraws, TargetDraws
from sweep.user_code import UserCode


@dataclass(frozen=True)
class Measure:
    """A number that is averaged over trials. Metrics that use the same one share its mean."""

    name: str

    compute: Callable[[Fits], Floats] = field(compare=False)
    """Gives an array (trial, response, setting), or (trial, response) if not `of_each_fit`."""

    of_each_fit: bool = True


@dataclass(frozen=True)
class Metric:
    """A variable of the cube, which comes with its standard error."""

    name: str
    title: str
    measures: tuple[Measure, ...]

    finish: Callable[[Mapping[str, Floats]], Floats] = field(compare=False)
    """Gives the metric from the means of its measures and of `eout`, by name."""

    needs_target: bool = False
    """Whether it has a meaning only where the target is known."""

    needs: tuple[Need, ...] = ()

    of_one_fit: bool = True
    """Whether a single fit has a value of it."""

    code: UserCode | None = None  # if it is a user's own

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

    @classmethod
    def of_weights(
        cls,
        name: str,
        title: str,
        compute: Callable[[Fits], Floats],
        needs_target: bool = False,
    ) -> "Metric":
        """The metric that is the plain mean of one measure of the weights."""
        measures = (Measure(name, compute),)
        return cls(name, title, measures, itemgetter(name), needs_target, (Need.WEIGHTS,))


NOISE = Measure("noise_variance", lambda fits: fits.with_target.noise, of_each_fit=False)
SIGNAL = Measure("signal_variance", lambda fits: fits.with_target.signal, of_each_fit=False)
