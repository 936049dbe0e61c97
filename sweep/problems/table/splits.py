"""Trials on a table: fitting the training rows of each split, and scoring the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.observations import Observations
from sweep.predictors import Paths, Predictors, Weights
from sweep.tables import Table
from sweep.trials import NUMBERS_AT_ONCE, Cells, Draws, SampleNoise, Trial, View
from sweep.trials.slabs import solve_in_slabs

from .features import Features, Terms, chunks, learn
from .sample_noise import score_round

MOST_WEIGHTS = 2**21
"""A split's weights are held whole up to this many. The 16 splits of a round then take 268 MB."""

_MOST_POINTS_SHOWN = 1_000


@dataclass(frozen=True, eq=False)
class Splits(Draws):
    """Rows are turned into features one split at a time, since a table can be large."""

    training: Bools  # (trial, row)
    held_out: Bools  # (trial, row of the table that scores)
    units: Ints | None  # of the rows that score; see `score_round`
    table: Table
    scored: Table
    terms: Terms
    standardize: bool
    learnt: list[Features] | None = None  # those of the splits that these were made from

    def __getitem__(self, part: slice) -> Self:
        return replace(super().__getitem__(part), units=self.units)  # They are not by trial.

    @cached_property
    def _fitted(self) -> tuple[list[Features], Paths]:
        """The features that each split learns, and its fits."""
        learnt: list[Features] = []

        def solve(slab: Cells) -> Paths:
            learnt[:], paths = self._learn_and_solve(slab)
            return paths

        paths = solve_in_slabs(self.cells, solve, self.points, self.columns.size, MOST_WEIGHTS)
        return learnt, paths

    def _learn_and_solve(self, cells: Cells) -> tuple[list[Features], Paths]:
        condense, paths = not cells.regularizer.needs_rows, []
        learnt: list[Features] = []
        held = self.columns.size * (
            min(self.points, self.columns.size) if condense else self.points
        )
        can_be_stacked = not np.ptp(self.training.sum(axis=1))  # Folds of groups differ in size.
        step = max(NUMBERS_AT_ONCE // held, 1) if can_be_stacked else 1
        for start in range(0, len(self.training), step):
            some = map(np.flatnonzero, self.training[start : start + step])
            problems = [
                learn(self.table, rows, self.terms, self.standardize, condense) for rows in some
            ]
            features, z, y = zip(*problems, strict=True)
            learnt.extend(features)
            design = np.ascontiguousarray(np.array(z).mT)
            paths.append(cells.fit(Observations(design, np.array(y)[:, None]), self.columns))
        return learnt, Paths.joined(paths, axis=0)

    @property
    def features(self) -> list[Features]:
        return self.learnt or self._fitted[0]

    def scored_on(self, table: Table, held_out: Bools) -> "Splits":
        """The same fits, with other rows to score them."""
        return replace(self, scored=table, held_out=held_out, learnt=self.features)

    def fit(self) -> Paths:
        return self._fitted[1]

    def _residuals(self, fits: Predictors) -> list[Callable[[Ints], Floats]]:
        """For each split, a function from rows that score to their residuals (row, setting)."""
        loss, y = self.cells.regularizer.loss, self.scored.y

        def of_rows(predict: Callable[[Ints], Floats], rows: Ints) -> Floats:
            return loss.residual(y[rows, None], predict(rows))

        return [partial(of_rows, self._predictor(fits, t)) for t in range(len(self.trials))]

    def _predictor(self, fits: Predictors, trial: int) -> Callable[[Ints], Floats]:
        features, x = self.features[trial], self.scored.x
        if isinstance(fits, Weights):
            return _LinearPredictor(x, features, fits, trial)
        return lambda rows: fits.predict(trial, 0, features.scaled(x, rows)).T

    def eout(self, fits: Predictors) -> Floats:
        return fits.each(self._mean_loss)

    def _mean_loss(self, fits: Predictors) -> Floats:
        errors = np.zeros((len(self.trials), 1, fits.settings))
        each = zip(errors, self._residuals(fits), self.held_out, strict=True)
        for error, residuals, held_out in each:
            for rows in chunks(np.flatnonzero(held_out), max(error.size, self.columns.size)):
                error += (residuals(rows) ** 2).sum(axis=0)
        return errors / self.held_out.sum(axis=1)[:, None, None]

    def eout_and_sample_noise(self, fits: Predictors) -> tuple[Floats, SampleNoise]:
        eouts, noises = zip(*map(self._score_round, fits.slabs()), strict=True)
        noise = (fits.in_order([*parts], axis=1) for parts in zip(*noises, strict=True))
        return fits.in_order([*eouts]), SampleNoise(*noise)

    def _score_round(self, fits: Predictors) -> tuple[Floats, SampleNoise]:
        training_share, first = self.points / len(self.table.y), self.trials.numbers[0]
        residuals, shape = self._residuals(fits), (fits.settings, self.columns.size)
        return score_round(residuals, self.held_out, self.units, training_share, first, shape)

    def trial(self, trial: int, response: int) -> Trial:
        features, table, scored = self.features[trial], self.table, self.scored
        train, test = np.flatnonzero(self.training[trial]), np.flatnonzero(self.held_out[trial])
        return Trial(
            features.scaled(table.x, train),
            table.y[train],
            Z_test=features.scaled(scored.x, test),
            y_test=scored.y[test],
        )

    def column_names(self) -> tuple[str, list[Any]]:
        return "feature", self.terms.names(self.table.schema.encoded_names)

    def data(self) -> dict[str, Any]:
        data = {"train": (("trial", "point"), np.array([*map(np.flatnonzero, self.training)]))}
        return data | (
            {"held_out": (("trial", "row"), self.held_out)} if self.scored is self.table else {}
        )

    def common_data(self) -> dict[str, Any]:
        table, names = self.table, self.table.schema.encoded_names
        return {"x": (("row", "column"), table.x), "y": ("row", table.y), "column": names}

    def view(self) -> View:
        features, table, scored = self.features[0], self.table, self.scored
        train, test = _some(self.training[0]), _some(self.held_out[0])
        if table.x.shape[1] > 1 or table.has_gaps or table.schema.inputs[0].levels:
            z = features.scaled(scored.x, test)
            view = View.of_predictions(table.response, z, scored.y[test], "held-out rows")
            return view._replace(in_own_units=features.powers)
        along = np.linspace(table.x.min(), table.x.max(), 200)
        return View(
            is_curve=True,
            labels=(table.columns[0], table.response),
            points=np.array([table.x[train, 0], table.y[train]]),
            held_out=np.array([scored.x[test, 0], scored.y[test]]),
            target=np.empty((2, 0)),
            along=along,
            design=features.scaled(along[:, None], np.arange(len(along))),
            in_own_units=features.powers,
        )


class _LinearPredictor:
    """One split's predictions (row, setting). It scales the weights, which are fewer than rows."""

    def __init__(self, x: Floats, features: Features, weights: Weights, trial: int) -> None:
        self._x, self._features = x, features
        columns = weights.column_at_each_place()[trial, 0]
        self._used = columns[columns < weights.columns]
        w = weights.values[trial, 0, :, : len(self._used)]
        self._weights = (w * features.scale[self._used]).T
        self._offset = features.mean[self._used] @ self._weights

    def __call__(self, rows: Ints) -> Floats:
        z = self._features.unscaled(self._x, rows)
        predictions = (z if len(self._used) == z.shape[1] else z[:, self._used]) @ self._weights
        predictions -= self._offset
        return predictions


def _some(chosen: Bools) -> Ints:
    """Evenly spaced rows of those chosen, few enough to draw."""
    rows = np.flatnonzero(chosen)
    return rows[:: -(-len(rows) // _MOST_POINTS_SHOWN)]
