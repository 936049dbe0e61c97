"""Trials on a table: fitting the training rows of each split, and scoring the others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Paths, Weights
from sweep.tables import Table
from sweep.trials import Draws, SampleNoise, Trial, View

from .features import Features, Terms, chunks, learn
from .sample_noise import score_round

_MOST_POINTS_SHOWN = 1_000


@dataclass(frozen=True, eq=False)
class Splits(Draws):
    """Rows are turned into features one split at a time, since a table can be large."""

    training: Bools  # (trial, row)
    held_out: Bools  # (trial, row of the table that scores)
    table: Table
    scored: Table
    terms: Terms
    standardize: bool
    learnt: list[Features] | None = None  # those of the splits that these were made from

    @cached_property
    def _fitted(self) -> tuple[list[Features], Paths]:
        """The features that each split learns, and its fits."""
        regularizer, learnt, paths = self.cells.regularizer, [], []
        penalty, condense = regularizer.penalty(self.columns), not regularizer.needs_rows
        for rows in map(np.flatnonzero, self.training):
            features, z, y = learn(self.table, rows, self.terms, self.standardize, condense)
            learnt.append(features)
            paths.append(
                self.cells.solve(np.ascontiguousarray(z.T)[None], np.array([[y]]), penalty)
            )
        return learnt, Paths.joined(paths, axis=0)

    @property
    def features(self) -> list[Features]:
        return self.learnt or self._fitted[0]

    def scored_on(self, table: Table, held_out: Bools) -> "Splits":
        """The same fits, with other rows to score them."""
        return replace(self, scored=table, held_out=held_out, learnt=self.features)

    def fit(self) -> Paths:
        return self._fitted[1]

    def _residuals(self, w: Floats) -> "list[_Residuals]":
        return [_Residuals(self.scored, *each) for each in zip(self.features, w[:, 0], strict=True)]

    def eout(self, weights: Weights) -> Floats:
        w = weights.dense()
        errors = np.zeros(w.shape[:3])
        for error, residuals, held_out in zip(
            errors, self._residuals(w), self.held_out, strict=True
        ):
            for rows in chunks(np.flatnonzero(held_out), max(w.shape[2:])):
                error += (residuals(rows) ** 2).sum(axis=0)
        return errors / self.held_out.sum(axis=1)[:, None, None]

    def eout_and_sample_noise(self, weights: Weights) -> tuple[Floats, SampleNoise]:
        w = weights.dense()
        training_share = self.points / len(self.table.y)
        residuals, first = self._residuals(w), self.trials.numbers[0]
        return score_round(residuals, self.held_out, training_share, first, w.shape[2:])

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
        return "feature", self.terms.names(self.table.columns)

    def data(self) -> dict[str, Any]:
        return {"train": (("trial", "point"), np.array([*map(np.flatnonzero, self.training)]))}

    def common_data(self) -> dict[str, Any]:
        table = self.table
        return {"x": (("row", "column"), table.x), "y": ("row", table.y), "column": table.columns}

    def view(self) -> View:
        features, table, scored = self.features[0], self.table, self.scored
        train, test = _some(self.training[0]), _some(self.held_out[0])
        if len(table.columns) > 1:
            z = features.scaled(scored.x, test)
            return View.of_predictions(table.response, z, scored.y[test], "held-out rows")
        along = np.linspace(table.x.min(), table.x.max(), 200)
        return View(
            is_curve=True,
            labels=(table.columns[0], table.response),
            points=np.array([table.x[train, 0], table.y[train]]),
            held_out=np.array([scored.x[test, 0], scored.y[test]]),
            target=np.empty((2, 0)),
            along=along,
            design=features.scaled(along[:, None], np.arange(len(along))),
        )


class _Residuals:
    """The residuals (row, setting) of one split's fits, on any rows of a table."""

    def __init__(self, table: Table, features: Features, w: Floats) -> None:
        self._table, self._features = table, features
        self._weights = np.vstack([features.unscale(w).T, np.full(len(w), -1.0)])

    def __call__(self, rows: Ints) -> Floats:
        return self._features.unscaled(self._table.x, rows, self._table.y) @ self._weights


def _some(chosen: Bools) -> Ints:
    """Evenly spaced rows of those chosen, few enough to draw."""
    rows = np.flatnonzero(chosen)
    return rows[:: -(-len(rows) // _MOST_POINTS_SHOWN)]
