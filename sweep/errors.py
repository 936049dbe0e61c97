"""The errors that users are meant to read, each with the command's exit status.

A message names an option as its keyword in backticks, such as `overwrite` or `quotes=False`.
The command line shows its own flag in that place.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class SweepError(Exception):
    """A failure whose message is the whole story."""

    exit_status = 1


class InputError(SweepError, ValueError):
    """Bad input, refused before anything changed."""

    exit_status = 2


class MissingCodeError(InputError):
    """A user's object is needed, and a cube has only its name."""


class RunError(SweepError, RuntimeError):
    """A run could not go on. What it had committed is safe."""


class FitError(RunError):
    """A trial failed. Whoever knows the cell adds its name."""

    response = 0
    """Which of the responses that share the trial's design failed."""


class UserCodeError(FitError):
    """A user's object raised an exception, or gave something that cannot be used."""

    trial: int | None = None
    """The trial's number, once it is known."""

    def __str__(self) -> str:
        return super().__str__() + ("" if self.trial is None else f", in trial {self.trial}")


class FitFailed(SweepError):
    """Raise this from your own problem, regularizer or estimator where a trial has no fit.

    The run goes on. The cube's `failed` is the share of such trials in each cell, its means are
    those of the other trials, and the cell is not `reliable`. The message is shown after the run.

    Examples
    --------
    >>> class LeastSquares:
    ...     name, version = "least_squares", "1"
    ...     def path(self, Z, y, lam):
    ...         if len(Z) < Z.shape[1]:
    ...             raise sweep.FitFailed("fewer points than columns")
    ...         return [np.linalg.lstsq(Z, y)[0]] * len(lam)
    ...     def omega(self, w):
    ...         return 0.0
    >>> grid = dict(regularizer=LeastSquares(), n=[5, 30], p=10, snr=2, lam=0)
    >>> spec = {"problem": "gaussian", "trials": 64, "grid": grid}
    >>> sweep.run(spec, "least.zarr", progress=False).failed.values.ravel().tolist()
    [1.0, 0.0]
    """


class DamagedCubeError(SweepError):
    """Stored results do not match their checksums."""

    def __init__(self, damage: str, remedy: str) -> None:
        super().__init__(damage, remedy)
        self.damage = damage

    def __str__(self) -> str:
        return "; ".join(self.args)


class TableWarning(UserWarning):
    """A table was used in a way that its owner may not expect."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> str:
    """Say that `name` is not one of `choices`, suggest the nearest, and list them."""
    names = [str(choice) for choice in choices]
    lowered = {choice.lower(): choice for choice in names}
    close = get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" (did you mean {lowered[close[0]]!r}?)" if close else ""
    return f"unknown {kind} {name!r}{hint}; choose from {listing(names)}"


def listing(names: list[str], most: int = 40) -> str:
    """Join names with commas, leaving out the middle of a long list."""
    if len(names) > most:
        names = [*names[: most - 2], "…", names[-1]]
    return ", ".join(names)
