"""The data of many trials at once, as a problem hands them to solvers and metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints, fair_sample
from sweep.errors import listing
from sweep.losses import SQUARED, ClassLoss, Loss
from sweep.observations import Observations
from sweep.predictors import Paths, Predictors, Weights, as_weights
from sweep.regularizers import Columns
from sweep.scores import Predicted

from .cells import Cells
from .streams import BATCHES, Trials
from .trial import Trial

COMPONENTS = 64
"""The error that a finite sample leaves is kept in this many parts, which fixes it within 9%."""

_MOST_ROWS_SHOWN = 300
_BAND = 0.3  # The rows of a class are drawn up to this far to either side of its number.


class View(NamedTuple):
    """One trial, ready to draw. Unless it is a curve, it shows predicted against measured y."""

    is_curve: bool
    labels: tuple[str, str]  # of the two axes
    points: Floats  # (2, point): the rows that were fitted
    held_out: Floats  # (2, point): the rows that score the fit
    target: Floats  # (2, point): a line, which is empty if it is unknown
    along: Floats  # the horizontal places at which a fit is drawn
    design: Floats  # (along, column): the rows of Z at those places
    rows: str = ""  # which rows those are, unless it is a curve
    in_own_units: Callable[[Floats], Floats] | None = None  # from weights to a table's coefficients
    heights: Callable[[Floats], Floats] = SQUARED.mean  # from predictions to what is drawn
    span: tuple[float, ...] = ()  # heights that must be in sight, beside the data and the target

    @classmethod
    def of_predictions(
        cls,
        name: str,
        z: Floats,
        y: Floats,
        rows: str,
        loss: Loss = SQUARED,
        offset: Floats | None = None,
        classes: Sequence[object] = (),
    ) -> "View":
        """Predicted against measured values of the response `name`, on some of these rows.

        Each class is a band of rows, at the probability that is given to their own class.
        """
        some = fair_sample(len(y), _MOST_ROWS_SHOWN)
        z, y, known = z[some], y[some], None if offset is None else offset[some]

        def heights(prediction: Floats) -> Floats:
            prediction = prediction if known is None else prediction + known
            if isinstance(loss, ClassLoss):
                return np.exp(-loss.value(y, prediction))
            return loss.mean(prediction)

        none, ends = np.empty((2, 0)), [y.min(), y.max()]
        if not isinstance(loss, ClassLoss):
            labels, diagonal = (name, f"predicted {name}"), np.tile(ends, (2, 1))
            return cls(False, labels, none, none, diagonal, y, z, rows, heights=heights)
        key = listing([f"{number} = {label}" for number, label in enumerate(classes)], most=8)
        labels = f"{name} ({key})" if key else name, "probability of the true class"
        along = y + np.linspace(-_BAND, _BAND, len(y))
        certain = np.array([[ends[0] - _BAND, ends[1] + _BAND], [1, 1]])
        return cls(False, labels, none, none, certain, along, z, rows, None, heights, span=(0,))


class SampleNoise(NamedTuple):
    """The error that comes from all trials sharing one finite sample, summed over some trials.

    Each is shaped (response, setting, component). Once they are averaged, the squares of the
    components add up to a variance, also for any linear combination of cells.
    """

    scoring: Floats  # from which rows there are to score a fit; averaged over T trials
    training: Floats  # from which rows there are to train on; divided by √T


@dataclass(frozen=True, eq=False)
class Draws(ABC):
    """Consecutive trials of some cells. The first axis of every array and list is the trial."""

    cells: Cells
    trials: Trials
    columns: Columns
    points: int
    weight: Floats  # (trial, response): how much more often plain sampling would draw this

    scores_on_support: ClassVar[bool] = False
    """Whether it scores sparse weights without making them dense."""

    def __getitem__(self, part: slice) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        by_trial = np.ndarray, list, Trials
        cut: dict[str, Any] = {k: v[part] for k, v in values.items() if isinstance(v, by_trial)}
        return replace(self, **cut)

    @property
    def scores_exactly(self) -> bool:
        """Whether the fits' weights give their scores over all new rows."""
        return False

    @property
    def wants_d_eff(self) -> Bools:
        """The trials whose d_eff is worth more than the fit costs."""
        return np.array(self.trials.numbers) % BATCHES < self.cells.batches_with_d_eff

    @property
    def seeds(self) -> Ints | None:
        """Those of the method's random choices. A method with weights makes none."""
        return None if self.cells.have_weights else self.trials.seeds()

    def without_ein(self) -> Self:
        """The same trials, for fits that are only asked to predict."""
        return replace(self, cells=replace(self.cells, needs_ein=False))

    @abstractmethod
    def fit(self) -> Paths:
        """Solve every trial at every setting of the cells."""

    @abstractmethod
    def eout(self, fits: Predictors) -> Floats:
        """The out-of-sample error of each fit. Ask `Fits.eout_of`, which serves any method."""

    @abstractmethod
    def trial(self, trial: int, response: int) -> Trial:
        """One of the trials, counted from 0, as a user's metric sees it, in new arrays."""

    def eout_and_sample_noise(self, fits: Predictors) -> tuple[Floats, SampleNoise]:
        """For one round of trials of a problem that has a finite sample."""
        raise NotImplementedError

    def predicted(self, fits: Predictors, trial: int) -> Predicted:
        """The predictions of a trial's fits on the rows that score them, where it has such rows."""
        raise NotImplementedError

    def column_names(self) -> tuple[str, list[Any]]:
        """What a column of Z is called, and the label of each weight."""
        if self.columns.outputs > 1:
            entries = np.ndindex(self.columns.outputs, self.columns.size)
            return "feature", [f"class {k}: column {j}" for k, j in entries]
        return "column", list(range(self.columns.size))

    def data(self) -> dict[str, Any]:
        """The data of the first response, as variables of a Dataset with a `trial` dimension."""
        trials = [self.trial(i, 0) for i in range(len(self.trials))]
        column = self.column_names()[0] if self.columns.outputs == 1 else "column"
        data = {
            "Z": (("trial", "point", column), np.array([trial.Z for trial in trials])),
            "y": (("trial", "point"), np.array([trial.y for trial in trials])),
        }
        if trials[0].truth is not None:
            data["truth"] = ("trial", column), np.array([trial.truth for trial in trials])
        return data

    def common_data(self) -> dict[str, Any]:
        """Variables that are the same in every trial."""
        return {}

    def view(self) -> View:
        """The first response of the first trial, ready to draw."""
        trial, loss = self.trial(0, 0), self.cells.regularizer.loss
        if trial.Z_test is None:
            return View.of_predictions("y", trial.Z, trial.y, "training rows", loss)
        return View.of_predictions("y", trial.Z_test, trial.y_test, "held-out rows", loss)


@dataclass(frozen=True, eq=False)
class DesignDraws(Draws):
    """Trials that hold their Z and y as arrays."""

    design: Floats  # (trial, column, point)
    y: Floats  # (trial, response, point)

    @property
    def observations(self) -> Observations:
        return Observations(
            self.design, self.y, outputs=self.columns.outputs, wants_d_eff=self.wants_d_eff
        )

    @property
    def scales(self) -> Floats | None:
        """What each column (trial, column) is divided by before it is fitted, if by anything."""
        return None

    def fit(self) -> Paths:
        data = self.observations._replace(seed=self.seeds)
        return self.cells.fit(data, self.columns, self.scales)

    def total_loss(self, fits: Predictors) -> Floats:
        """Each fit's summed loss on these points."""
        return fits.total_loss(self.cells.regularizer.loss, self.observations)

    def trial(self, trial: int, response: int) -> Trial:
        return Trial(self.design[trial].T.copy(), self.y[trial, response].copy())


@dataclass(frozen=True, eq=False)
class TargetDraws(DesignDraws):
    """Trials that can tell their target from their noise, at least on the rows that score."""

    noise: Floats  # (trial, response): the variance of the noise
    signal: Floats  # (trial, response): the mean square of the target


@dataclass(frozen=True, eq=False)
class KnownTargetDraws(TargetDraws):
    """Trials whose target is known, so that the Eout of a linear regression is exact."""

    truth: Floats  # (trial, response, column): the weights nearest to the target

    @property
    def scores_exactly(self) -> bool:
        return self.cells.regularizer.is_linear_regression

    def exact_score(self, fits: Predictors, name: str) -> Floats:
        """One of `sweep.scores` for each fit, where a classifier is scored exactly."""
        raise NotImplementedError

    @abstractmethod
    def excess(self, w: Weights) -> Floats:
        """E_x[(g − f)²] of each fit g and its target f."""

    @abstractmethod
    def mean_square(self, w: Weights) -> Floats:
        """E_x[g²] of each fit g."""

    @abstractmethod
    def covariance(self, trial: int) -> Floats | None:
        """E[zzᵀ] of a new row z, or its diagonal, or None for the identity."""

    def eout(self, fits: Predictors) -> Floats:
        eout = self.excess(as_weights(fits))
        eout += self.noise[..., None]
        return eout

    def trial(self, trial: int, response: int) -> Trial:
        return replace(
            super().trial(trial, response),
            truth=self.truth[trial, response].copy(),
            sigma2=float(self.noise[trial, response]),
            covariance=self.covariance(trial),
        )
