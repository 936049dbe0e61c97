"""How good some predictions of a table's rows are, and the prediction that uses no input."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from sweep import scores, tables
from sweep.arrays import Floats, Ints
from sweep.losses import LOGISTIC, ClassLoss
from sweep.observations import Observations
from sweep.problems.table.absent import with_every_outcome
from sweep.scores import Predicted

from .outcome import Band, Fitted

_BAND_EDGES = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])


class Scored(NamedTuple):
    """Predictions of some rows, with any offset in them. A row may be there several times."""

    table: tables.Table
    rows: Ints
    prediction: Floats  # (row, any classes)

    @classmethod
    def of(cls, table: tables.Table, rows: Ints, without_offset: Floats) -> Self:
        offset = 0.0 if table.offset is None else table.offset[rows]
        return cls(table, rows, without_offset + offset)

    @classmethod
    def by(cls, model: Fitted, table: tables.Table) -> Self:
        """Every row, as a model predicts it."""
        prediction = model.features.predict(table.x, model.weights)
        return cls.of(table, np.arange(len(table.y)), prediction)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        (table, *_), rows, predictions = zip(*parts, strict=True)
        return cls(table, np.concatenate(rows), np.concatenate(predictions))

    @property
    def y(self) -> Floats:
        return self.table.y[self.rows]

    @property
    def weight(self) -> Floats:
        """Each row's own weight, shared among the times that it is there."""
        return self.table.weights[self.rows] / np.bincount(self.rows)[self.rows]

    def parts_of_error(self) -> Floats:
        """What each row of the table adds to the error."""
        losses, weight = self.table.schema.loss.value(self.y, self.prediction), self.weight
        return np.bincount(self.rows, weight * losses) / weight.sum()

    def error(self) -> float:
        """The mean loss."""
        return float(self.parts_of_error().sum())

    def rmse(self) -> float:
        expected = self.table.schema.loss.mean(self.prediction)
        return float(np.sqrt(np.average((expected - self.y) ** 2, weights=self.weight)))

    def class_scores(self) -> dict[str, float]:
        each = scores.error_rate, scores.brier, scores.auc
        return {score.__name__: score(*self._of_classes()).item() for score in each}

    def calibration_slope(self) -> float | None:
        if self.table.schema.loss != LOGISTIC:
            return None
        slope = scores.calibration_slope(*self._of_classes()).item()
        return None if np.isnan(slope) else slope

    def calibration(self) -> list[Band]:
        """How often a class came true, by the probability that it was given.

        That class is the later one of two, or the likeliest of several.
        """
        chances, weight = self._of_classes()[0].probabilities(self.prediction), self.weight
        named = np.ones(len(chances), int) if chances.shape[1] == 2 else chances.argmax(axis=1)
        given, came_true = chances[np.arange(len(chances)), named], named == self.y
        band_of_row, bands = np.digitize(given, _BAND_EDGES[1:-1]), []
        for band in np.unique(band_of_row):
            low, high = _BAND_EDGES[band : band + 2].tolist()
            is_in = band_of_row == band
            predicted, observed = (
                float(np.average(each[is_in], weights=weight[is_in])) for each in (given, came_true)
            )
            rows = len(np.unique(self.rows[is_in]))
            bands.append(
                Band(low=low, high=high, rows=rows, predicted=predicted, observed=observed)
            )
        return bands

    def _of_classes(self) -> tuple[ClassLoss, Predicted]:
        loss = self.table.schema.loss
        assert isinstance(loss, ClassLoss)
        return loss, Predicted(self.y, self.prediction[None], self.weight)


def baseline(table: tables.Table, training: Ints, scored: Ints) -> Scored:
    """Some rows as they are predicted by an intercept alone, which is fitted to `training`."""
    data = table.observations(training, np.ones((len(training), 1)))
    intercept = _intercept(with_every_outcome(data, table.schema), table.schema)
    return Scored.of(table, scored, np.broadcast_to(intercept, (len(scored), *intercept.shape)))


def _intercept(data: Observations, schema: tables.Schema) -> Floats:
    """The one whose predictions have the mean of y, or the shares of its classes."""
    loss, y, weight = schema.loss, data.y[0, 0], data.weights[0]
    if isinstance(loss, ClassLoss):
        level = loss.from_probabilities(np.bincount(y.astype(int), weight) / weight.sum())
    else:
        level = loss.link(np.average(y, weights=weight))
    if data.offset is None or not np.ptp(offset := data.offset[0]):
        return np.asarray(level if data.offset is None else level - offset[0])
    from scipy.optimize import brentq

    def excess(intercept: float) -> float:
        return float(weight @ (loss.mean(intercept + offset) - y))

    spread = np.ptp(offset)  # The root is between the levels that the extreme offsets ask for.
    low, high = level - offset.max() - spread, level - offset.min() + spread
    with np.errstate(over="ignore"):
        is_rounding = not excess(low) < 0 < excess(high)
        return np.asarray(low if is_rounding else brentq(excess, low, high, xtol=1e-14 * spread))
