"""What a method is: any way from a trial's data to fits, along the axes that it declares."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import FitFailed, InputError
from sweep.losses import LOGISTIC, SQUARED, ClassLoss, Loss
from sweep.notes import note_failure
from sweep.observations import Observations
from sweep.predictors import Functions, Paths, Predictor
from sweep.schema import Axis
from sweep.user_code import UserCode


class Columns(NamedTuple):
    """What a problem says of the columns of its Z."""

    size: int
    orders: Ints | None = None  # the polynomial order of each, where that has a meaning
    free_intercept: bool = False  # column 0 is constant, and no penalty applies to it
    outputs: int = 1  # weights of each column: one, or one for each of several classes

    @property
    def is_input(self) -> Bools:
        """The columns that a user counts. An intercept is among them only as a term of order 0."""
        return np.arange(self.size) >= (self.free_intercept and self.orders is None)

    @classmethod
    def by_order(cls, size: int, free_intercept: bool = False) -> "Columns":
        """Columns of which number q has order q."""
        return cls(size, np.arange(size), free_intercept)


class Need(StrEnum):
    """What a rule or a metric may need of a method, beyond predictions."""

    WEIGHTS = "weights"
    D_EFF = "a d_eff"
    SIMPLER_END = "an axis along which fits are known to get simpler"
    SQUARED_LOSS = "a squared loss"
    CLASSES = "the logistic or the multinomial loss"
    TWO_CLASSES = "the logistic loss"

    @property
    def is_of_the_loss(self) -> bool:
        return self not in (Need.WEIGHTS, Need.D_EFF, Need.SIMPLER_END)


@dataclass(frozen=True)
class Method(ABC):
    """One label of a cube's `regularizer`. A subclass adds its parameters as fields."""

    name: str
    _: KW_ONLY
    parameters: tuple[Axis, ...] = ()  # those that the grid may sweep
    loss: Loss = SQUARED  # that of the spec, which scores every fit
    code: UserCode | None = None  # if it is a user's own

    takes_inputs: ClassVar[bool] = False
    """Whether its Z is a problem's bare inputs, with no features made of them and no constant."""

    @abstractmethod
    def fit(self, tuning: Mapping[str, Any], data: Observations, columns: Columns) -> Paths:
        """Fit each training set at every *setting*.

        A setting is one combination of the labels in `tuning`. They count row-major.
        """

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The tuning axes that change its fit."""
        return self.parameters

    def along(self, grid: Collection[str]) -> Self:
        """The method in a grid of these axes, of which one may take the place of its λ."""
        return self

    @property
    def starts_simple(self) -> bool:
        """Whether the simplest fit comes first along its path, and not last as it does along λ."""
        return False

    def swept(self, grid: Iterable[str]) -> list[str]:
        """Those of a grid's axes that are its own."""
        own = {axis.name for axis in self.axes}
        return [name for name in grid if name in own]

    def at(self, **values: Any) -> Self:
        """The method with these values of its parameters."""
        return replace(self, **values)

    def value_of(self, parameter: str) -> Any:
        return getattr(self, parameter)

    def at_each(self, grid: Mapping[str, Iterable[Any]]) -> list[Self]:
        """The method at every combination of the values that a grid has for its parameters."""
        own = {axis.name for axis in self.parameters}
        names = [name for name in grid if name in own]
        combinations = product(*(grid[name] for name in names))
        return [self.at(**dict(zip(names, each, strict=True))) for each in combinations]

    def offers(self) -> set[Need]:
        """What its fits have beside predictions."""
        of_the_loss = {
            Need.SQUARED_LOSS: self.loss == SQUARED,
            Need.CLASSES: isinstance(self.loss, ClassLoss),
            Need.TWO_CLASSES: self.loss == LOGISTIC,
        }
        return {Need.SIMPLER_END, *(need for need, is_met in of_the_loss.items() if is_met)}

    @property
    def is_linear_regression(self) -> bool:
        """Whether it fits weights by squared error, the case that theory and fast paths serve."""
        return {Need.WEIGHTS, Need.SQUARED_LOSS} <= self.offers()

    @property
    def may_fail(self) -> bool:
        """Whether a trial may have no fit."""
        return not self.is_linear_regression

    @property
    def is_quadratic(self) -> bool:
        """Whether it minimizes ‖Zw − y‖² + λ Σ factor·w², so that the fit is linear in y."""
        return False

    @property
    def needs_rows(self) -> bool:
        """Whether it needs the very rows, and not just any Z and y with the same ‖Zw − y‖²."""
        return bool(self.code) or not self.is_linear_regression

    def check(self, columns: Columns) -> None:  # noqa: B027  Most methods fit any columns.
        """Refuse columns that it cannot fit."""

    def check_data(self, beside_y: Collection[str]) -> None:  # noqa: B027  Most take any.
        """Refuse a loss that it cannot fit, or rows that come with a "weight" or an "offset"."""

    def record(self) -> dict[str, Any]:
        """What a cube keeps of a user's own method."""
        assert self.code
        return {"version": self.code.version}

    def numbers_held(self, points: int, columns: int, paths: int) -> int:
        """About how many numbers the fits of one response take, at one place of so many paths.

        A *path* is the settings along the last tuning axis.
        """
        return paths * columns


class OneAtATime(Method):
    """A method that makes one fit at a time, and whose fits have no weights."""

    @abstractmethod
    def train_on(self, data: Observations) -> Predictor:
        """Fit one training set, at the values that its parameters have.

        It raises `FitFailed` if there is no fit at these values.
        """

    def fit(self, tuning: Mapping[str, Any], data: Observations, columns: Columns) -> Paths:
        learners = self.at_each(tuning)
        functions = np.empty((*data.y.shape[:2], len(learners)), object)
        loss, no_fit = np.zeros(functions.shape), partial(_no_prediction, data.outputs)
        for trial, response, setting in np.ndindex(functions.shape):
            try:
                predictor = learners[setting].train_on(data.one(trial, response))
            except FitFailed as failure:
                note_failure(f"regularizer {self.name!r}", failure)
                predictor, loss[trial, response, setting] = no_fit, np.nan
            functions[trial, response, setting] = predictor
        if data.wants_loss:
            loss += Functions(functions).total_loss(self.loss, data)
            functions[np.isnan(loss)] = no_fit  # Some fail only once they are asked to predict.
        unknown = np.full(functions.shape, np.nan)
        return Paths(Functions(functions), loss, unknown, unknown)


class Learner(OneAtATime):
    """Such a method that needs only Z and y."""

    @abstractmethod
    def train(self, z: Floats, y: Floats) -> Predictor:
        """Fit one Z (point, column). It may raise `FitFailed`."""

    def train_on(self, data: Observations) -> Predictor:
        return self.train(data.dense()[0].T, data.y[0, 0])

    def check_data(self, beside_y: Collection[str]) -> None:
        if beside_y:
            raise InputError(f"regularizer {self.name!r} takes no {min(beside_y)}")


def _no_prediction(outputs: int, z: Floats) -> Floats:
    """Stands in for a fit that failed."""
    return np.zeros((z.shape[0], outputs) if outputs > 1 else z.shape[0])
