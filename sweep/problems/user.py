"""A user's own problem, which draws one trial at a time."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Protocol

import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitError, FitFailed, InputError, UserCodeError
from sweep.schema import Axis, Section, listed, read_grid
from sweep.tails import Tails, TailTraits, unseen_cost
from sweep.trials import NUMBERS_AT_ONCE, Cells, Draws, Trial, Trials
from sweep.user_code import UserCode

from .base import Problem, Size, Validation
from .user_draws import WithTestSet, WithTruth, as_draws

_LARGEST = 1e100  # Its square must not overflow.
_ROUNDING = 1e-6  # of a correlation that was computed in single precision
_MOST_TRIES = 10_000  # for a second data set, which one success in 500 all but ensures
_FIELDS = [field.name for field in fields(Trial)]
_FLOAT = np.dtype(float)

_Shapes = dict[str, tuple[int, ...]]


class UserProblem(Protocol):
    """What to give as a spec's `problem`."""

    name: str
    version: str
    axes: tuple[str | Axis, ...]

    def draw(self, rng: np.random.Generator, **labels: Any) -> Trial:
        """One trial, at a label on each axis. `rng` depends on the seed and the trial alone.

        If it raises `sweep.FitFailed`, the trial fails in every cell that it would have served.
        """


class WrappedProblem(Problem):
    """Runs a `UserProblem`, checks its trials, and stacks them for the solvers."""

    code: UserCode
    tail_traits = TailTraits(are_known=False)

    def __init__(self, code: UserCode, axes: tuple[Axis, ...], grid: Mapping[str, Any]) -> None:
        self.code, self.name, self.axes = code, code.name, axes
        self.settings, self.grid = Section(), read_grid(axes, grid)
        self._sound_covariance: Floats = np.empty(0)  # the last matrix that passed its check

    @staticmethod
    def declarations(given: Any) -> tuple[UserCode, tuple[Axis, ...]]:
        """The code and the axes of a user's object, or of the record of one."""
        code = UserCode.wrap("problem", given, "axes", "draw")
        written = given.get("axes", []) if isinstance(given, Mapping) else given.axes
        is_record = code.instance is None  # which does not say what a scenario may leave out
        axes = [Axis(a, optional=is_record) if isinstance(a, str) else a for a in listed(written)]
        if not all(isinstance(axis, Axis) for axis in axes):
            raise InputError(f"{code}: axes must list names or sweep.Axis objects, not {written!r}")
        return code, tuple(replace(axis, shared=False) for axis in axes)

    def record(self) -> dict[str, Any]:
        return {"problem": self.code.record() | {"axes": list(self.grid)}}

    def extreme_sizes(self) -> list[Size]:
        return []

    def size(self, labels: Mapping[str, Any]) -> None:
        return None

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> Draws:
        """It raises `FitFailed` only for the first trial. A later one starts the next call."""
        number = trials.numbers[0]
        try:
            shapes, first = self._draw_one(cells, trials, number)
            self._check_shapes(shapes)
            drawn, outputs = [first], self._outputs(shapes, first)
            is_y_checked = self.loss and not self.loss.takes_any_y
            most = NUMBERS_AT_ONCE // sum(map(math.prod, shapes.values()))
            for number in trials.numbers[1:most]:
                try:
                    own_shapes, packed = self._draw_one(cells, trials, number)
                except FitFailed:
                    break
                if own_shapes != shapes or (
                    is_y_checked and self._outputs(shapes, packed) != outputs
                ):
                    break  # It cannot be stacked, so it starts the next call.
                drawn.append(packed)
        except UserCodeError as error:
            error.trial = number
            raise
        stacked = _stacked(shapes, drawn)
        self._check_values(stacked, trials)
        return as_draws(cells, trials[: len(drawn)], stacked, outputs)

    def redraw(self, draws: Draws, data_set: int) -> Draws:
        """Draw again. If the truth then differs, put the first one under the new Z and noise."""
        fresh = super().redraw(draws, data_set)
        is_alike = (fresh.points, len(fresh.trials)) == (draws.points, len(draws.trials))
        if isinstance(draws, WithTestSet) and not is_alike:
            raise FitError(
                f"{self.code} draws another shape each time, so there is no second data set like it"
            )
        if not (isinstance(draws, WithTruth) and isinstance(fresh, WithTruth)):
            return fresh
        if not draws.is_like(fresh):
            raise FitError(
                f"{self.code} draws another shape, sigma2 or covariance each time, "
                "so there is no second data set of one target"
            )
        return replace(
            fresh, y=fresh.y + (draws.truth - fresh.truth) @ fresh.design, truth=draws.truth
        )

    def size_of(self, draws: Draws) -> Size:
        spare = draws.y_test.shape[1] - 1 if isinstance(draws, WithTestSet) else np.inf
        return Size(draws.points, draws.columns, spare)

    def linear_tails(self, cells: Cells, trials: int) -> Tails:
        """A selection may lose a true weight, however seldom. One trial shows what that costs."""
        no_columns = np.zeros(0)
        choices = cells.linear.at_each(cells.tuning)
        selects = np.repeat(
            [each.shrinkage(no_columns).selects for each in choices], cells.path_length
        )
        draws = self.first_trial(cells, seed=0) if selects.any() else None
        if not isinstance(draws, WithTruth):
            return Tails()
        cost = draws.signal[0] / max(np.count_nonzero(draws.truth), 1)
        chance = np.where(selects & ~cells.is_least_squares, 1.0, 0.0)
        return Tails(unseen=unseen_cost(cost, chance, trials))

    def validation(self, draws: Draws) -> Validation:
        """With a test set, its first rows validate, since a new draw may have another target."""
        if not isinstance(draws, WithTestSet):
            return super().validation(draws)
        first, rest = (
            replace(draws, z_test=draws.z_test[:, rows], y_test=draws.y_test[:, rows])
            for rows in (slice(draws.points), slice(draws.points, None))
        )
        return Validation(first.eout, rest)

    def _draw_one(self, cells: Cells, trials: Trials, number: int) -> tuple[_Shapes, bytes]:
        """The shapes of one trial's arrays, and all their numbers in a row.

        Those are copied, in case the user's code writes to them again. Bytes are the quickest copy.
        """
        rng = trials.generator(number)
        if trials.data_set:
            trial = self._draw_until_it_works(cells, rng)
        else:
            trial = self.code.call("draw", rng, **cells.labels)
        if not isinstance(trial, Trial):
            raise self.code.fault("draw", f"gave {trial!r:.80}, not a sweep.Trial")
        shapes, parts = {}, []
        try:
            for name in _FIELDS:
                if (value := getattr(trial, name)) is not None:
                    array = np.asarray(value, order="C")
                    if array.dtype is not _FLOAT:
                        array = array.astype(_FLOAT, casting="same_kind")
                    shapes[name] = array.shape
                    parts.append(array.tobytes())
        except (TypeError, ValueError) as error:
            raise self.code.fault(
                "draw", f"gave something other than real numbers: {error}"
            ) from None
        return shapes, b"".join(parts)

    def _draw_until_it_works(self, cells: Cells, rng: np.random.Generator) -> Any:
        """A further data set only measures a trial, and must not fail it, so it is tried again."""
        for _ in range(_MOST_TRIES):
            with suppress(FitFailed):
                return self.code.call("draw", rng, **cells.labels)
        raise self.code.fault("draw", f"failed {_MOST_TRIES:,} times to give a second data set")

    def _outputs(self, shapes: _Shapes, packed: bytes) -> int:
        """How many numbers a prediction has. Refuses a trial that the loss cannot score."""
        if not self.loss or self.loss.takes_any_y:
            return 1
        if "truth" in shapes:
            needs = f"the {self.loss.name} loss is scored on Z_test and y_test"
            raise self.code.fault("draw", f"gave a truth and sigma2, but {needs}")
        arrays = _stacked(shapes, [packed])
        y = np.concatenate([arrays["y"][0], arrays["y_test"][0]])
        if fault := self.loss.fault(y):
            raise self.code.fault("draw", f"gave a wrong y: {fault}")
        return self.loss.outputs(y)

    def _check_shapes(self, shapes: _Shapes) -> None:
        z = shapes.get("Z", ())
        if len(z) != 2 or 0 in z:
            raise self.code.fault("draw", f"gave Z of shape {z}, not (points, columns)")
        if "truth" in shapes:
            needed, optional = {"Z", "y", "truth", "sigma2"}, {"covariance"}
        else:
            needed, optional = {"Z", "y", "Z_test", "y_test"}, {"target_test"}
        if shapes.keys() - optional != needed:
            raise self.code.fault(
                "draw",
                f"gave a Trial with {', '.join(shapes)}; beside Z and y it needs either truth and "
                "sigma2, or Z_test and y_test",
            )
        points, columns = z
        rows = max(shapes["Z_test"][0], 1) if shapes.get("Z_test") else 1
        right = {
            "Z": z,
            "y": (points,),
            "truth": (columns,),
            "sigma2": (),
            "covariance": (columns, columns),
            "Z_test": (rows, columns),
            "y_test": (rows,),
            "target_test": (rows,),
        }
        for name, shape in shapes.items():
            is_diagonal = name == "covariance" and shape == (columns,)
            if shape != right[name] and not is_diagonal:
                fault = f"gave {name} of shape {shape}, but Z of shape {z} needs {right[name]}"
                raise self.code.fault("draw", fault)

    def _check_values(self, stacked: dict[str, Floats], trials: Trials) -> None:
        def fault(what: str, place: int) -> FitError:
            return self.code.fault("draw", f"gave {what}", trials.numbers[place])

        for name, values in stacked.items():
            if not (is_sound := abs(values) <= _LARGEST).all():
                place = tuple(np.argwhere(~is_sound)[0])
                value = "NaN" if np.isnan(values[place]) else f"{values[place]:g}"
                raise fault(f"{value} in {name}", place[0])
        for name in stacked.keys() & {"sigma2", "covariance"}:
            values = stacked[name]
            variances = values.diagonal(axis1=1, axis2=2) if values.ndim == 3 else values
            if (variances < 0).any():
                raise fault(f"a negative variance in {name}", np.argwhere(variances < 0)[0, 0])
        matrices = stacked.get("covariance")
        if matrices is not None and matrices.ndim == 3 and not self._are_covariances(matrices):
            for number, matrix in enumerate(matrices):
                if flaw := _flaw_of(matrix[None]):
                    raise fault(f"a covariance that is not {flaw}", number)

    def _are_covariances(self, matrices: Floats) -> bool:
        """Whether all are sound. Most problems repeat one matrix, which is then factored once."""
        last = self._sound_covariance
        if last.shape == matrices.shape[1:] and (matrices == last).all():
            return True
        is_repeated = (matrices == matrices[0]).all()
        if _flaw_of(matrices[:1] if is_repeated else matrices):
            return False
        self._sound_covariance = matrices[-1].copy()
        return True


def is_noisy(trial: Trial) -> bool:
    """Whether a trial both declares noise and has some in its y."""
    return bool(trial.sigma2) and not np.allclose(trial.y, trial.Z @ trial.truth, atol=0)


def _flaw_of(matrices: Floats) -> str | None:
    """What one of these matrices lacks to be a covariance. A singular one is fine."""
    # As correlations, so that one tolerance serves columns of any units.
    variances = matrices.diagonal(axis1=1, axis2=2)
    largest = variances.max(axis=1, keepdims=True)
    spread = np.sqrt(np.where(variances > 0, variances, np.where(largest > 0, largest, 1.0)))
    correlations = matrices / spread[:, :, None] / spread[:, None, :]
    if (abs(correlations - correlations.mT) > _ROUNDING).any():
        return "symmetric"
    columns = matrices.shape[1]
    try:
        # Independent roundings of the entries move an eigenvalue by about √columns of one.
        np.linalg.cholesky(correlations + _ROUNDING * np.sqrt(columns) * np.eye(columns))
    except np.linalg.LinAlgError:
        return "positive semidefinite"
    return None


def _stacked(shapes: _Shapes, packed: list[bytes]) -> dict[str, Floats]:
    """The arrays of some trials of these shapes, each with the trial as its first axis."""
    rows = np.frombuffer(b"".join(packed)).reshape(len(packed), -1)
    stacked: dict[str, Floats] = {}
    start = 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        stacked[name], start = rows[:, start:stop].copy().reshape(-1, *shape), stop
    return stacked
