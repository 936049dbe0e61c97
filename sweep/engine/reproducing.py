"""Running one trial alone, to find where a user's code failed and to let its author see why."""

from collections.abc import Iterator
from contextlib import contextmanager

from sweep.averaging.variables import measures
from sweep.errors import RunError, UserCodeError
from sweep.rules import Evidence
from sweep.spec import Spec
from sweep.trials import Cells, Fits, Trials


def fits_of(spec: Spec, cells: Cells, numbers: range) -> Iterator[Fits]:
    """Some trials as a run draws them, a few at a time, without those whose draw fails."""
    return spec.problem.fits(cells, Trials(spec.seed, numbers))


@contextmanager
def one_trial(spec: Spec, cells: Cells, number: int) -> Iterator[Fits | None]:
    """A trial's fits, or None if its draw fails. An error in the block names the trial."""
    with reproducible_errors(spec, cells, alone := range(number, number + 1)):
        yield next(fits_of(spec, cells, alone), None)


def run_alone(spec: Spec, cells: Cells, number: int) -> None:
    """Make every call to a user's code that a run makes for one trial."""
    if not (fits := next(fits_of(spec, cells, range(number, number + 1)), None)):
        return
    evidence = Evidence(spec.problem, fits)
    fits.eout  # noqa: B018  It is computed when it is first asked for.
    for metric in spec.metrics.values():
        metric.check(fits.draws)
    for measure in measures(spec, cells.regularizer).values():
        measure.compute(fits)
    for rule in spec.rules.values():
        rule.choose(evidence)


@contextmanager
def reproducible_errors(spec: Spec, cells: Cells, numbers: range) -> Iterator[None]:
    """Name the cell in whatever stops these trials. For a user's code, say how to see it again."""
    try:
        with cells.named_in_errors():
            try:
                yield
            except UserCodeError as error:
                if error.trial is None:  # A solver is given bare arrays, so it cannot know.
                    error.trial = _first_to_fail(spec, cells, numbers, error)
                raise
    except RunError as named:
        cause = named.__cause__
        if not isinstance(cause, UserCodeError):
            raise
        raise RunError(f"{named}. {_recipe(spec, cells, numbers, cause)}") from cause


def _first_to_fail(spec: Spec, cells: Cells, numbers: range, error: UserCodeError) -> int | None:
    """The first trial that fails in the same way when it is run alone."""
    for number in numbers:
        try:
            run_alone(spec, cells, number)
        except UserCodeError as again:
            if (again.args, again.response) == (error.args, error.response):
                return number
    return None


def _recipe(spec: Spec, cells: Cells, numbers: range, error: UserCodeError) -> str:
    if error.trial is None:
        return f"That was among trials {numbers[0]} to {numbers[-1]}, and did not happen again"
    cell = spec.labels_of(cells, error.response)
    return f"To see it again, with a traceback: sweep.run_trial(spec, {error.trial}, {cell!r})"
