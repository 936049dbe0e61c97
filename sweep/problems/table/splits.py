"""Trials on a table: fitting the training rows of each split, and scoring the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Paths, Weights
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
        regularizer, paths = cells.regularizer, []
        learnt: list[Features] = []
        penalty, condense = regularizer.penalty(self.columns), not regularizer.needs_rows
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
            paths.append(cells.solve(design, np.array(y)[:, None], penalty))
        return learnt, Paths.joined(paths, axis=0)

    @property
    def features(self) -> list[Features]:
        return self.learnt or self._fitted[0]

    def scored_on(self, table: Table, held_out: Bools) -> "Splits":
        """The same fits, with other rows to score them."""
        return replace(self, scored=table, held_out=held_out, learnt=self.features)

    def fit(self) -> Paths:
        return self._fitted[1]

    def _residuals(self, weights: Weights) -> "list[_Residuals]":
        columns = weights.column_at_each_place()[:, 0]
        each = zip(self.features, weights.values[:, 0], columns, strict=True)
        return [_Residuals(self.scored, *arguments) for arguments in each]

    def eout(self, weights: Weights) -> Floats:
        return weights.each(self._mean_loss)

    def _mean_loss(self, weights: Weights) -> Floats:
        errors = np.zeros(weights.values.shape[:3])
        each = zip(errors, self._residuals(weights), self.held_out, strict=True)
        for error, residuals, held_out in each:
            for rows in chunks(np.flatnonzero(held_out), max(error.size, weights.columns)):
                error += (residuals(rows) ** 2).sum(axis=0)
        return errors / self.held_out.sum(axis=1)[:, None, None]

    def eout_and_sample_noise(self, weights: Weights) -> tuple[Floats, SampleNoise]:
        eouts, noises = zip(*map(self._score_round, weights.slabs()), strict=True)
        noise = (weights.in_order([*parts], axis=1) for parts in zip(*noises, strict=True))
        return weights.in_order([*eouts]), SampleNoise(*noise)

    def _score_round(self, weights: Weights) -> tuple[Floats, SampleNoise]:
        training_share, first = self.points / len(self.table.y), self.trials.numbers[0]
        residuals, shape = self._residuals(weights), (weights.values.shape[2], weights.columns)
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


class _Residuals:
    """The residuals (row, setting) of one split's fits, on any rows of a table."""

    def __init__(self, table: Table, features: Features, w: Floats, columns: Ints) -> None:
        """`w` is (setting, place), and `columns` gives the feature at each place."""
        self._table, self._features = table, features
        self._used = columns[columns < len(features.scale)]
        self._weights = (w[:, : len(self._used)] * features.scale[self._used]).T
        self._offset = features.mean[self._used] @ self._weights

    def __call__(self, rows: Ints) -> Floats:
        z = self._features.unscaled(self._table.x, rows)
        residuals = (z if len(self._used) == z.shape[1] else z[:, self._used]) @ self._weights
        residuals -= self._offset
        residuals -= self._table.y[rows, None]
        return residuals


def _some(chosen: Bools) -> Ints:
    """Evenly spaced rows of those chosen, few enough to draw."""
    rows = np.flatnonzero(chosen)
    return rows[:: -(-len(rows) // _MOST_POINTS_SHOWN)]
