"""Summing trials: by drawing, fitting and measuring each one, or by the problem's shortcut."""

from collections.abc import Iterator

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.errors import FitError
from sweep.spec import Spec
from sweep.trials import (
    BATCHES,
    NUMBERS_AT_ONCE,
    Cells,
    Draws,
    Fits,
    Sums,
    SumTree,
    Trials,
    aligned_blocks,
    power_of_two,
)

from .choosing import choose
from .variables import (
    COSTLIEST,
    METRIC_WEIGHT,
    RULE,
    SCORING_NOISE,
    TRAINING_NOISE,
    WEIGHT,
    measures,
)

_FITTED_NUMBERS = 4 * NUMBERS_AT_ONCE  # They are written once and read once, so may be more.
_NUMBERS_BESIDE_WEIGHTS = 5  # for each fit: its errors, its penalty and the like


class Summation:
    """Sums the trials of some cells, in blocks whose bits do not depend on who asks for which."""

    def __init__(self, spec: Spec, cells: Cells) -> None:
        self._spec, self._problem, self.cells = spec, spec.problem, cells
        has_shortcut = self._problem.has_shortcut(cells.regularizer)
        self._shortcut = self._problem.shortcut(cells) if has_shortcut else None

    @property
    def shortest_block(self) -> int:
        """How many trials are computed together. Work is cut only at multiples of this."""
        if self._shortcut:  # A user's metric may be slow, so then it is given few at a time.
            return BATCHES if any(self._spec.user_code()) else self._shortcut.trials_at_once
        return BATCHES if self._problem.has_finite_sample else 1

    def sum(self, block: range) -> Sums:
        """The sums of one block of trials."""
        if not self._shortcut:
            return _merged(self._drawn_sums(block))
        parts = aligned_blocks(block, self.shortest_block)
        sums = _merged((part, self._shortcut.sums(Trials(self._spec.seed, part))) for part in parts)
        return sums.beside(_merged(self._drawn_sums(block))) if self._spec.needs_fits else sums

    def expand(self, sums: Sums) -> Sums:
        """Sums as `sum` gives them, which may be in a shortcut's own form, as the tallies."""
        return sums.beside(self._shortcut.expand(sums)) if self._shortcut else sums

    def _drawn_sums(self, block: range) -> Iterator[tuple[range, Sums]]:
        trials = Trials(self._spec.seed, block)
        while trials:
            draws = self._problem.draw(self.cells, trials, plain=False)
            drawn = draws.trials.numbers
            for part in aligned_blocks(drawn, self._fitted_at_once(draws)):
                some = draws[part.start - drawn.start : part.stop - drawn.start]
                yield part, self._measure(Fits(some, self._problem.redraw))
            trials = trials[len(drawn) :]

    def _fitted_at_once(self, draws: Draws) -> int:
        cells, columns = self.cells, draws.columns.size
        weights = cells.settings * columns
        if draws.scores_on_support:
            held = cells.regularizer.numbers_held(draws.points, columns, cells.paths)
            weights = cells.path_length * held
        numbers = cells.responses * (weights + cells.settings * _NUMBERS_BESIDE_WEIGHTS)
        fewest = BATCHES if self._problem.has_finite_sample else 1
        return max(power_of_two(_FITTED_NUMBERS / numbers), fewest)

    def _measure(self, fits: Fits) -> Sums:
        sums = Sums.empty() if self._shortcut else self._errors(fits)
        weight = fits.draws.weight
        for metric in self._spec.metrics.values():
            metric.check(fits.draws)
        if self._spec.needs_fits:
            sums.by_batch[METRIC_WEIGHT] = _total_weight(weight)
        measured = {
            name: measure.compute(fits).reshape(*weight.shape, -1)
            for name, measure in measures(self._spec).items()
        }
        if self._spec.rules:
            choices = choose(self._spec, fits, measured)
            measured |= choices.by_batch
            sums.pooled.update({name: _tree_sum(v, weight) for name, v in choices.pooled.items()})
            sums.pooled.update(choices.summed)
            sums.largest.update(self._costliest(RULE, choices.by_batch[f"{RULE}eout"]))
        sums.by_batch.update({name: _by_batch(v, weight) for name, v in measured.items()})
        return sums

    def _errors(self, fits: Fits) -> Sums:
        """The sums that every cube has."""
        weight, paths = fits.draws.weight, fits.paths
        pooled = {
            "ein": _tree_sum(paths.loss, weight / fits.draws.points),
            "omega": _tree_sum(paths.omega, weight),
            "d_eff": _tree_sum(paths.d_eff, weight),
        }
        if self._problem.has_finite_sample:
            eout, noise = fits.draws.eout_and_sample_noise(paths.predictors)
            pooled |= {SCORING_NOISE: noise.scoring, TRAINING_NOISE: noise.training}
        else:
            eout = fits.eout
        by_batch = {"eout": _by_batch(eout, weight), WEIGHT: _total_weight(weight)}
        if np.isnan(by_batch["eout"].sum()):
            raise FitError("the fit overflowed")
        return Sums(by_batch, pooled, self._costliest("", eout))

    def _costliest(self, prefix: str, eout: Floats) -> dict[str, Floats]:
        return {} if self._spec.knows_its_tails else {prefix + COSTLIEST: eout.max(axis=0)}


def _merged(parts: Iterator[tuple[range, Sums]]) -> Sums:
    """The sums of a block, from those of the smaller blocks that make it up."""
    tree = SumTree()
    for part in parts:
        tree.add(*part)
    (whole,) = tree.blocks.values()
    return whole


def _tree_sum(values: Floats, weight: Floats) -> Floats:
    """Sum weight·values over the trials, from (trial, response, setting) to (response, setting)."""
    partial = np.empty((len(values).bit_length(), *values.shape[1:]))
    kernels.scoring.tree_sum(np.ascontiguousarray(values), np.ascontiguousarray(weight), partial)
    return partial[0].copy() if len(partial) > 1 else partial[0]  # A view would hold all levels.


def _by_batch(values: Floats, weight: Floats) -> Floats:
    """The same sum for each batch that the trials belong to, as (batch, response, setting)."""
    rounds = max(len(values) // BATCHES, 1)
    sums = _tree_sum(values.reshape(rounds, -1, values.shape[2]), weight.reshape(rounds, -1))
    return sums.reshape(-1, *values.shape[1:])


def _total_weight(weight: Floats) -> Floats:
    return _by_batch(np.ones((*weight.shape, 1)), weight)
