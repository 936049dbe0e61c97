"""Trials on a table: fitting the training rows of each split, and scoring the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints, fair_sample
from sweep.caching import cached_property
from sweep.observations import Observations
from sweep.predictors import Paths, Predictors, Weights
from sweep.scores import Predicted
from sweep.tables import Table, dense
from sweep.trials import NUMBERS_AT_ONCE, Cells, Draws, SampleNoise, Trial, View
from sweep.trials.slabs import Slabs, cut, solve_in_slabs

from .condensing import chunks
from .features import Features
from .inputs import Inputs
from .learning import learn
from .sample_noise import score_round
from .terms import Terms

MOST_WEIGHTS = 2**21
"""A split's weights are held whole up to this many. The 16 splits of a round then take 268 MB."""

_MOST_POINTS_SHOWN = 1_000
_SPARSE_SAVING = 8  # Sparse rows save more than this factor, unless their levels are unseen.


class _Fitted(NamedTuple):
    features: list[Features]  # that each split learns
    paths: Paths
    predictions: list[Floats] | None = None  # (setting, held-out row), if weights are not held


@dataclass(frozen=True, eq=False)
class Splits(Draws):
    """Rows are turned into features one split at a time, since a table can be large."""

    training: Bools  # (trial, row)
    held_out: Bools  # (trial, row of the table that scores)
    units: Ints | None  # of the rows that score; see `score_round`
    optimism: float  # of their mean loss; see `Splitting.optimism`
    table: Table
    scored: Table
    terms: Terms
    standardize: bool
    learnt: list[Features] | None = None  # those of the splits that these were made from
    is_fold: bool = False  # of a rule, which asks only for the held-out loss

    def __getitem__(self, part: slice) -> Self:
        return replace(super().__getitem__(part), units=self.units)  # They are not by trial.

    @property
    def _weights(self) -> int:
        """How many each fit has."""
        return self.columns.size * self.columns.outputs

    @property
    def _width(self) -> int:
        """About how many numbers a row of features takes, which decides how many are held."""
        return max(self.columns.size // (_SPARSE_SAVING if self.scored.is_sparse else 1), 1)

    @cached_property
    def _fitted(self) -> _Fitted:
        learnt: list[Features] = []

        def solve(slab: Cells) -> Paths:
            learnt[:], paths = self._learn_and_solve(slab)
            return paths

        limits = self.points, self._weights, MOST_WEIGHTS
        settings, slabs = zip(*cut(self.cells, *limits), strict=True)
        predictions = self.held_out.sum(axis=1).max() * self.cells.settings * self.columns.outputs
        if len(slabs) == 1 or predictions > MOST_WEIGHTS:
            return _Fitted(learnt, solve_in_slabs(self.cells, solve, *limits))
        # Predictions are all that most runs want, so the weights are solved again only on request.
        each = [self[t : t + 1]._without_weights() for t in range(len(self.trials))]
        features, measures, predicted = zip(*each, strict=True)
        sources: list[Any] = [lambda slab=slab: solve(slab).weights for slab in slabs]
        weights = Slabs([*settings], sources, self._weights)
        return _Fitted([*features], Paths(weights, *np.concatenate(measures, axis=1)), [*predicted])

    def _without_weights(self) -> tuple[Features, Floats, Floats]:
        """The features of the one split, the measures of its fits, and their predictions."""
        learnt, (fits, *measures) = self._learn_and_solve(self.cells)
        predicted = replace(self, learnt=learnt).predicted(fits, 0)
        return learnt[0], np.array(measures), predicted.prediction

    def _predictions_of(self, fits: Predictors) -> list[Floats] | None:
        """Those that were kept, if these are the splits' own fits and rows."""
        is_own = self.learnt is None and fits is self._fitted.paths.predictors
        return self._fitted.predictions if is_own else None

    def _learn_and_solve(self, cells: Cells) -> tuple[list[Features], Paths]:
        """As many splits are fitted at once as memory allows, if they are of one shape."""
        condense = not cells.regularizer.needs_rows
        held_rows = min(self.points, self.columns.size) if condense else self.points
        at_once = max(NUMBERS_AT_ONCE // (held_rows * self.columns.size), 1)
        learnt, paths = [], []
        for start in range(0, len(self.training), at_once):
            by_shape = []
            for trial in range(len(self.training))[start : start + at_once]:
                rows = np.flatnonzero(self.training[trial])  # Folds of groups differ in size.
                features, data = self._learn(rows, condense)
                learnt.append(features)
                by_shape.append(((len(rows), data.points, data.is_sparse), trial, data))
            for _, alike in groupby(by_shape, key=itemgetter(0)):
                _, trials, sets = zip(*alike, strict=True)
                paths.append(self._solve(cells, list(trials), sets))
        return learnt, Paths.joined(paths, axis=0)

    def _learn(self, rows: Ints, condense: bool) -> tuple[Any, Observations]:
        if self.cells.regularizer.takes_inputs:
            return Inputs.learnt(self.table, rows)
        free_intercept = self.columns.free_intercept
        return learn(self.table, rows, self.terms, self.standardize, condense, free_intercept)

    def _solve(self, cells: Cells, trials: list[int], sets: Sequence[Observations]) -> Paths:
        """Fit training sets of one size. Their loss is that of weights whose mean is 1."""
        data = _stacked(sets)._replace(wants_d_eff=self.wants_d_eff[trials] & (not self.is_fold))
        if (seeds := self.seeds) is not None:
            data = data._replace(seed=seeds[trials])
        paths, rows = cells.fit(data, self.columns), self.training[trials[0]].sum()
        loss = paths.loss
        if data.points > rows and data.weight is not None:  # See `with_every_outcome`.
            own = data._replace(weight=data.weight * (np.arange(data.points) < rows))
            own_loss = paths.predictors.total_loss(cells.regularizer.loss, own)
            loss = np.where(paths.failed, np.nan, own_loss)
        return paths._replace(loss=loss / self.mean_weight[trials, None, None])

    @cached_property
    def mean_weight(self) -> Floats:
        """That of each split's training rows."""
        if self.table.weight is None:
            return np.ones(len(self.training))
        return total_weight(self.table, self.training) / self.training.sum(axis=1)

    @property
    def features(self) -> list[Features]:
        return self.learnt or self._fitted.features

    def scored_on(self, table: Table, held_out: Bools) -> "Splits":
        """The same fits, with other rows to score them."""
        return replace(self, scored=table, held_out=held_out, learnt=self.features)

    def fit(self) -> Paths:
        return self._fitted.paths

    def _residuals(self, fits: Predictors) -> list[Callable[[Ints], Floats]]:
        """For each split, from rows that score to the roots of their weighted losses."""
        loss, y, weight = self.cells.regularizer.loss, self.scored.y, self.scored.weight

        def of_rows(predict: Callable[[Ints], Floats], rows: Ints) -> Floats:
            residuals = loss.residual(y[rows, None], predict(rows))
            return residuals if weight is None else residuals * np.sqrt(weight[rows, None])

        return [partial(of_rows, self._predictor(fits, t)) for t in range(len(self.trials))]

    def _predictor(self, fits: Predictors, trial: int) -> Callable[[Ints], Floats]:
        """From rows that score to their predictions (row, setting, any classes)."""
        if kept := self._predictions_of(fits):
            held_out, by_row = np.flatnonzero(self.held_out[trial]), kept[trial].swapaxes(0, 1)
            return lambda rows: np.ascontiguousarray(by_row[held_out.searchsorted(rows)])
        features, x, offset = self.features[trial], self.scored.x, self.scored.offset

        def of_any_fit(rows: Ints) -> Floats:
            return fits.predict(trial, 0, features.scaled(x, rows)).swapaxes(0, 1)

        predict: Callable[[Ints], Floats] = of_any_fit
        if isinstance(fits, Weights):
            predict = _linear_predictor(x, features, fits, trial)
        return predict if offset is None else lambda rows: predict(rows) + offset[rows, None]

    def predicted(self, fits: Predictors, trial: int) -> Predicted:
        rows, scored = np.flatnonzero(self.held_out[trial]), self.scored

        def of_slab(slab: Predictors) -> Floats:
            parts = map(self._predictor(slab, trial), chunks(rows, self._width))
            return np.concatenate([*parts]).swapaxes(0, 1)

        prediction = fits.in_order([*map(of_slab, fits.slabs())], axis=0)
        weight = None if scored.weight is None else scored.weight[rows]
        return Predicted(scored.y[rows], prediction, weight)

    def eout(self, fits: Predictors) -> Floats:
        return self._mean_loss(fits) if self._predictions_of(fits) else fits.each(self._mean_loss)

    def _mean_loss(self, fits: Predictors) -> Floats:
        errors = np.zeros((len(self.trials), 1, fits.settings))
        each = zip(errors, self._residuals(fits), self.held_out, strict=True)
        for error, residuals, held_out in each:
            width = max(error.size * self.columns.outputs, self._width)
            for rows in chunks(np.flatnonzero(held_out), width):
                error += (residuals(rows) ** 2).sum(axis=0)
        return errors / total_weight(self.scored, self.held_out)[:, None, None]

    def eout_and_sample_noise(self, fits: Predictors) -> tuple[Floats, SampleNoise]:
        if self._predictions_of(fits):
            return self._score_round(fits)
        eouts, noises = zip(*map(self._score_round, fits.slabs()), strict=True)
        noise = (fits.in_order([*parts], axis=1) for parts in zip(*noises, strict=True))
        return fits.in_order([*eouts]), SampleNoise(*noise)

    def _score_round(self, fits: Predictors) -> tuple[Floats, SampleNoise]:
        training_share, first = self.points / len(self.table.y), self.trials.numbers[0]
        width = max(fits.settings * self.columns.outputs, self._width)
        return score_round(
            self._residuals(fits),
            self.held_out,
            self.units,
            training_share,
            first,
            fits.settings,
            width,
            self.scored.weights,
            self.optimism,
        )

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
        schema = self.table.schema
        names = self.terms.names(schema.encoded_names)
        if schema.outputs > 1:
            names = [f"{label}: {name}" for label in schema.classes for name in names]
        return "feature", names

    def data(self) -> dict[str, Any]:
        data = {"train": (("trial", "point"), np.array([*map(np.flatnonzero, self.training)]))}
        return data | (
            {"held_out": (("trial", "row"), self.held_out)} if self.scored is self.table else {}
        )

    def common_data(self) -> dict[str, Any]:
        table, names = self.table, self.table.schema.encoded_names
        beside = {"weight": table.weight, "offset": table.offset}
        data: dict[str, Any] = {"x": (("row", "column"), dense(table.x)), "y": ("row", table.y)}
        data["column"] = names
        if table.schema.classes:
            data["class"] = list(table.schema.classes)  # y is a place among them.
        return data | {name: ("row", each) for name, each in beside.items() if each is not None}

    def view(self) -> View:
        features, table, scored = self.features[0], self.table, self.scored
        train, test = _some(self.training[0]), _some(self.held_out[0])
        schema, loss = table.schema, table.schema.loss
        has_one_number = table.x.shape[1] == 1 and not (table.is_sparse or schema.has_categories)
        if not has_one_number or table.has_gaps or table.offset is not None or schema.outputs > 1:
            offset = None if scored.offset is None else scored.offset[test]
            rows = features.scaled(scored.x, test), scored.y[test], "held-out rows"
            view = View.of_predictions(table.response, *rows, loss, offset, schema.classes)
            return view._replace(in_own_units=features.powers)
        along = np.linspace(table.x.min(), table.x.max(), 200)
        chance_of = f": probability of {schema.classes[1]}" if schema.classes else ""
        return View(
            is_curve=True,
            labels=(table.columns[0], table.response + chance_of),
            points=np.array([table.x[train, 0], table.y[train]]),
            held_out=np.array([scored.x[test, 0], scored.y[test]]),
            target=np.empty((2, 0)),
            along=along,
            design=features.scaled(along[:, None], np.arange(len(along))),
            in_own_units=features.powers,
            heights=loss.mean,
        )


def _linear_predictor(
    x: Any, features: Features, weights: Weights, trial: int
) -> Callable[[Ints], Floats]:
    """One split's predictions, from only the features that its path uses."""
    every = np.arange(len(features.scale))
    if (outputs := features.terms.outputs) > 1:  # Each class of each setting is then one fit.
        predict = features.predictor(x, weights.of(trial, 0).reshape(-1, len(every)), every)
        return lambda rows: predict(rows).reshape(len(rows), weights.settings, outputs)
    places = every if weights.support is None else weights.support[trial, 0]
    used = places[places < weights.columns]
    return features.predictor(x, weights.values[trial, 0, :, : len(used)], used)


def total_weight(table: Table, chosen: Bools) -> Floats:
    """That of the rows which each trial has chosen."""
    return np.einsum("tr,r->t", chosen, table.weights)


def _stacked(sets: Sequence[Observations]) -> Observations:
    """Training sets of one size as one record."""
    if len(sets) == 1:
        return sets[0]
    designs = [each.design[0] for each in sets]
    stacked: dict[str, Any] = {"design": designs if sets[0].is_sparse else np.array(designs)}
    for name in "y", "weight", "offset", "condensed_from":
        if getattr(sets[0], name) is not None:
            stacked[name] = np.concatenate([getattr(each, name) for each in sets])
    return sets[0]._replace(**stacked)


def _some(chosen: Bools) -> Ints:
    """A fair sample of the chosen rows, few enough to draw."""
    rows = np.flatnonzero(chosen)
    return rows[fair_sample(len(rows), _MOST_POINTS_SHOWN)]
