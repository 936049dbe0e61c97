"""What a problem is: it owns its part of the spec, declares its axes, and draws trials.

A problem must define `name`, `axes`, `size` and `draw`. The rest has defaults.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import FitFailed
from sweep.losses import SQUARED, Loss
from sweep.observations import Observations
from sweep.predictors import Predictors
from sweep.regularizers import Columns, Method
from sweep.schema import Axis, Numbers, Role, Section, read_grid
from sweep.tails import Tails, TailTraits
from sweep.trials import Cells, DesignDraws, Draws, Fits, Sums, Trials
from sweep.trials.streams import VALIDATION_SET
from sweep.user_code import UserCode

POINTS = Axis(
    "n", "training points", "N", "N", role=Role.POINTS, expand=Numbers(1, 100_000, whole=True)
)
NOISE_VARIANCE = Axis(
    "sigma2", "noise variance", "σ²", r"\sigma^2", expand=Numbers(0, 1e30), shared=True
)

_TRIES_FOR_ONE_TRIAL = 64


class Size(NamedTuple):
    """The shape of a trial's Z."""

    points: int
    columns: Columns
    spare_points: float = math.inf  # that could validate, beside those that train and score


class Validation(NamedTuple):
    """As many fresh points as a trial trains on."""

    error: Callable[[Predictors], Floats]  # the mean loss of each fit on them
    scorer: Draws  # the trials, with those points taken out of any test set


class Panel(NamedTuple):
    """One panel of a problem's own figure."""

    title: str
    along: str  # the axis that has a line for each label, or the vertical axis of a map
    held: dict[str, float]  # the labels near which other axes are held, if not at their usual ones


class Shortcut(ABC):
    """A quicker or more exact way to the sums of Eout, Ein, Ω and d_eff than fitting each trial."""

    trials_at_once: int
    """The most to ask of `sums`: a power of two from 16 on, which depends on the cells alone."""

    measures: frozenset[str] = frozenset()
    """The names of the metrics' measures that it can sum too, so that they need no fits."""

    @abstractmethod
    def sums(self, trials: Trials, measures: Mapping[str, str]) -> Sums:
        """Sum over whole rounds of trials, in any form that adds up.

        `measures` names some of its own, or `weight`, each with the name that its sum is to have.
        Those sums are by batch, response and setting at once, as they would be from fits.
        """

    @abstractmethod
    def expand(self, sums: Sums) -> Sums:
        """Turn that form into weighted sums by response and setting.

        `eout` and `weight` are by batch, and `ein`, `omega` and `d_eff` are pooled.
        """


class Problem(ABC):
    """A source of trials."""

    name: str

    axes: tuple[Axis, ...]
    """In the order of the cube's dimensions. Shared axes come last."""

    Settings: ClassVar[type[Section]] = Section
    """Its tables in the spec."""

    selected_by: ClassVar[str | None] = None
    """A table whose presence in a spec selects this problem."""

    file_keys: ClassVar[tuple[str, ...]] = ()
    """The dotted keys that say where a file is. A resume allows them to change."""

    may_know_target: ClassVar[bool] = True
    """False if no trial has a truth, so that the metrics which need one are refused at once."""

    has_finite_sample: ClassVar[bool] = False
    """Whether all trials come from one sample, whose own error more trials cannot remove."""

    noise_axis: str | None = None
    """Its last shared axis, if that is the variance of a noise that is added to y."""

    tail_traits: ClassVar[TailTraits] = TailTraits()

    panels: ClassVar[tuple[Panel, ...]] = ()
    """Its own figure, which is drawn where all of the panels' axes vary."""

    overfit_maps: ClassVar[tuple[Panel, ...]] = ()
    """Its own maps of the overfit measure against the number of points."""

    overfit_limit: ClassVar[float | None] = None
    """Where the colours of those maps end."""

    code: UserCode | None = None  # if it is a user's own
    loss: Loss | None = SQUARED  # None until a problem that infers it has read its files
    settings: Any
    grid: dict[str, list[Any]]

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        """Check the problem's tables and axes. Paths in them start from `folder`."""
        self.settings = self.Settings.read(dict(tables))
        self.grid = read_grid(self.axes, grid)

    def under(self, loss: Loss | None) -> Self:
        """The problem with the loss that the spec names, if any. Refuses one with no meaning."""
        scored = copy(self)
        scored.loss = loss or SQUARED
        return scored

    def with_code(self, change: Callable[[UserCode], UserCode]) -> Self:
        """The problem with `change` applied to the user's object, if it has one."""
        changed = copy(self)
        changed.code = self.code and change(self.code)
        return changed

    def placed(self, cells: Cells) -> Cells:
        """Cells that have labels on the grid's dimensions, with those that a scenario adds."""
        return cells

    def at(self, cells: Cells) -> "Problem":
        """The problem of these cells' scenario, which is the one to ask about their draws."""
        return self

    def corners(self) -> Iterator[dict[str, Any]]:
        """The extreme labels of the axes that are not shared, in every combination.

        Text has no order, so each of its labels may be an extreme.
        """
        shared = {axis.name for axis in self.axes if axis.shared}
        ends = {
            axis: labels if isinstance(labels[0], str) else sorted({labels[0], labels[-1]})
            for axis, labels in self.grid.items()
            if axis not in shared
        }
        return (dict(zip(ends, each, strict=True)) for each in product(*ends.values()))

    def extreme_sizes(self) -> list[Size]:
        """The shapes of Z at the corners of the grid, where they are known in advance."""
        return [size for size in map(self.size, self.corners()) if size]

    @abstractmethod
    def size(self, labels: Mapping[str, Any]) -> Size | None:
        """The shape of Z at a label on each axis that is not shared, if it is known in advance."""

    @abstractmethod
    def draw(self, cells: Cells, trials: Trials, plain: bool) -> Draws:
        """Draw the first of these trials: at least one, and as many as are quick to hold.

        A trial depends on the seed, its number and a cell's own labels, and on nothing else.
        Unless it must be `plain`, it may be an importance sample, and its score may have known
        expectations in place of drawn values.
        """

    def fits(self, cells: Cells, trials: Trials, plain: bool = False) -> Iterator[Fits]:
        """All of these trials, a few at a time, without those whose draw fails."""
        problem = self.at(cells)
        while trials:
            try:
                draws = problem.draw(cells, trials, plain)
            except FitFailed:
                trials = trials[1:]
            else:
                yield Fits(draws, problem.redraw)
                trials = trials[len(draws.trials) :]

    def first_trial(self, cells: Cells, seed: int) -> Draws | None:
        """The first plain trial whose draw does not fail, if one comes soon."""
        for number in range(_TRIES_FOR_ONE_TRIAL):
            for fits in self.fits(cells, Trials(seed, range(number, number + 1)), plain=True):
                return fits.draws
        return None

    def redraw(self, draws: Draws, data_set: int) -> Draws:
        """Another data set of the same targets."""
        return self.draw(draws.cells, replace(draws.trials, data_set=data_set), plain=False)

    def size_of(self, draws: Draws) -> Size:
        """The shape of some trials, for a problem that does not know it in advance."""
        return Size(draws.points, draws.columns)

    def training_data(self, draws: Draws, trial: int, response: int) -> tuple[Floats, Floats]:
        """The Z and y of one trial."""
        assert isinstance(draws, DesignDraws)
        return draws.design[trial].T, draws.y[trial, response]

    def fold_order(self, draws: Draws, shuffled: Ints) -> Ints:
        """Each trial's points in the order that is cut into folds, given a random one."""
        return shuffled

    def held_out_loss(self, draws: Draws, rows: Ints) -> Floats:
        """Fit each trial without some `rows` (trial, row), and sum its losses on them.

        The sum is NaN where that fit failed.
        """
        assert isinstance(draws, DesignDraws)
        is_held_out = np.zeros((len(rows), draws.points), bool)
        np.put_along_axis(is_held_out, rows, True, axis=1)
        kept = np.nonzero(~is_held_out)[1].reshape(len(rows), -1)
        fitted, scored = (
            [kernels.points.take(values, points) for values in (draws.design, draws.y)]
            for points in (kept, rows)
        )
        rest = replace(draws.without_ein(), design=fitted[0], y=fitted[1], points=kept.shape[1])
        fold = Observations(scored[0], scored[1])
        paths = rest.fit()
        loss = paths.predictors.total_loss(draws.cells.regularizer.loss, fold)
        loss[paths.failed] = np.nan
        return loss

    def validation(self, draws: Draws) -> Validation:
        """Fresh points of the same targets."""
        fresh = self.redraw(draws, VALIDATION_SET)
        assert isinstance(fresh, DesignDraws)
        return Validation(lambda fits: fresh.total_loss(fits) / fresh.points, draws)

    def prepared(self) -> Self:
        """The problem with its files read, and with whatever they settle filled in."""
        return self

    def prepared_like(self, other: Self) -> Self:
        """The same, given another scenario that has read those files already."""
        return self.prepared()

    def beside_y(self) -> list[str]:
        """Which of a "weight" and an "offset" its rows have."""
        return []

    def notes(self) -> list[str]:
        """What the user should know of how the files were read."""
        return []

    def record(self) -> dict[str, Any]:
        """Its part of the spec as plain data, apart from the grid."""
        return {"problem": self.name} | self.settings.record()

    def coordinates(self) -> dict[str, tuple[str, list[float], str]]:
        """Coordinates beside the axes, each as its dimension, values and long name."""
        return {}

    def has_shortcut(self, regularizer: Method) -> bool:
        """Whether there is a fast path for this regularizer."""
        return False

    def shortcut(self, cells: Cells) -> Shortcut:
        """The fast path for cells of such a regularizer."""
        raise NotImplementedError

    def tails(self, cells: Cells, trials: int) -> Tails:
        """Which means are infinite, and which this many trials cannot be trusted to find."""
        is_linear = cells.regularizer.is_linear_regression
        return self.linear_tails(cells, trials) if is_linear else Tails()

    def linear_tails(self, cells: Cells, trials: int) -> Tails:
        """The same for a linear regression, which is what theory knows of."""
        return Tails()

    def usual_place(self, axis: str, grid: Mapping[str, Any]) -> int | None:
        """Where on an axis of some selection a figure should be held, if the problem has a view."""
        return None

    def deterministic_noise_axes(self) -> list[str]:
        """The axes that the deterministic noise depends on, or none if it is not known."""
        return []

    def deterministic_noise(self, labels: Mapping[str, Any]) -> Floats:
        """The energy of the target that the model cannot fit, at arrays of labels on those axes."""
        raise NotImplementedError
