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
from sweep.trials.fits import FRESH_POINTS

from .choosing import choose, measure_all
from .variables import (
    COEFFICIENT,
    COSTLIEST,
    LOST,
    METRIC_WEIGHT,
    RULE,
    SCORING_NOISE,
    TRAINING_NOISE,
    WEIGHT,
    may_fail,
    measures,
    tallies,
)

_FITTED_NUMBERS = 4 * NUMBERS_AT_ONCE  # They are written once and read once, so may be more.
_NUMBERS_BESIDE_WEIGHTS = 5  # for each fit: its errors, its penalty and the like


class Summation:
    """Sums the trials of some cells, in blocks whose bits do not depend on who asks for which."""

    def __init__(self, spec: Spec, cells: Cells) -> None:
        self._spec, self._problem, self.cells = spec, spec.problem.at(cells), cells
        has_shortcut = self._problem.has_shortcut(cells.regularizer)
        self._shortcut = self._problem.shortcut(cells) if has_shortcut else None
        offered = self._shortcut.measures if self._shortcut else ()
        built_in = (each for m in spec.metrics.values() if not m.code for each in m.measures)
        # The tally of each measure that the shortcut sums, by the measure's name.
        self._without_fits = {each.name: each.tally() for each in built_in if each.name in offered}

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
        spec, shortcut = self._spec, self._shortcut
        needs_draws = spec.rules or len(measures(spec)) > len(self._without_fits)
        asked = self._without_fits
        if asked and not needs_draws:
            asked = asked | {WEIGHT: METRIC_WEIGHT}
        sums = _merged((part, shortcut.sums(Trials(spec.seed, part), asked)) for part in parts)
        return sums.beside(_merged(self._drawn_sums(block))) if needs_draws else sums

    def expand(self, sums: Sums) -> Sums:
        """Sums as `sum` gives them, which may be in a shortcut's own form, as the tallies."""
        return sums.beside(self._shortcut.expand(sums)) if self._shortcut else sums

    def _drawn_sums(self, block: range) -> Iterator[tuple[range, Sums]]:
        done = block.start
        for fits in self._problem.fits(self.cells, Trials(self._spec.seed, block)):
            drawn = fits.draws.trials.numbers
            yield from self._of_failed_draws(range(done, drawn.start))
            for part in aligned_blocks(drawn, self._fitted_at_once(fits.draws)):
                yield part, self._measure(fits[part.start - drawn.start : part.stop - drawn.start])
            done = drawn.stop
        yield from self._of_failed_draws(range(done, block.stop))

    def _of_failed_draws(self, numbers: range) -> Iterator[tuple[range, Sums]]:
        """The sums of each trial that has no data, and so is lost to every mean."""
        spec, weight = self._spec, np.ones((1, self.cells.responses))
        lengths = {"rule": len(spec.rules), COEFFICIENT: spec.coefficients or 1}
        lengths |= {axis: len(labels) for axis, labels in self.cells.tuning.items()}
        for number in numbers:
            sums = Sums.empty()
            for tally in tallies(spec):
                if tally.weight:
                    shape = *weight.shape, *(lengths.get(dim, 1) for dim in tally.inner_dims)
                    sums.by_batch[tally.weight] = _total_weight(weight)
                    _add(sums, {tally.name: np.full(shape, np.nan)}, weight, tally.by_batch)
            yield range(number, number + 1), sums

    def _fitted_at_once(self, draws: Draws) -> int:
        cells, columns = self.cells, draws.columns.size
        weights = cells.settings * columns
        if draws.scores_on_support:
            held = cells.regularizer.numbers_held(draws.points, columns, cells.paths)
            weights = cells.path_length * held
        weights += cells.settings * self._spec.coefficients
        numbers = cells.responses * (weights + cells.settings * _NUMBERS_BESIDE_WEIGHTS)
        if not draws.scores_exactly or any(each.code for each in self._spec.metrics.values()):
            numbers += FRESH_POINTS * (columns + cells.responses * cells.settings)
        fewest = BATCHES if self._problem.has_finite_sample else 1
        return max(power_of_two(_FITTED_NUMBERS / numbers), fewest)

    def _measure(self, fits: Fits) -> Sums:
        sums = Sums.empty() if self._shortcut else self._errors(fits)
        weight = fits.draws.weight
        measured = measure_all(self._spec, fits, but=self._without_fits.values())
        if self._spec.needs_fits:
            sums.by_batch[METRIC_WEIGHT] = _total_weight(weight)
        if self._spec.rules:
            choices = choose(self._spec, fits, measured, self._problem.has_finite_sample)
            measured |= choices.by_batch
            _add(sums, choices.pooled, weight, by_batch=False)
            sums.pooled.update(choices.summed)
            sums.largest.update(self._costliest(RULE, choices.by_batch[f"{RULE}eout"]))
        _add(sums, measured, weight, by_batch=True)
        return sums

    def _errors(self, fits: Fits) -> Sums:
        """The sums that every cube has."""
        weight, paths, sums = fits.draws.weight, fits.paths, Sums.empty()
        if self._problem.has_finite_sample:
            eout, noise = fits.eout_and_sample_noise()
            sums.pooled.update({SCORING_NOISE: noise.scoring, TRAINING_NOISE: noise.training})
        else:
            eout = fits.eout
        sums.by_batch[WEIGHT] = _total_weight(weight)
        sums.largest.update(self._costliest("", eout))
        _add(sums, {"eout": eout}, weight, by_batch=True)
        self._check_overflow(fits, eout, sums)
        _add(sums, {"omega": paths.omega, "d_eff": paths.d_eff}, weight, by_batch=False)
        _add(sums, {"ein": paths.loss}, weight, by_batch=False, divisor=fits.draws.points)
        return sums

    def _check_overflow(self, fits: Fits, eout: Floats, sums: Sums) -> None:
        """A linear regression always has an Eout. Another method may fail as it predicts."""
        if LOST + "eout" not in sums.by_batch:  # `_add` has found no NaN.
            return
        is_sound = not np.isnan(sums.by_batch["eout"].sum())
        if self.cells.regularizer.is_linear_regression:
            is_sound &= may_fail(self._spec) and np.array_equal(np.isnan(eout), fits.failed)
        if not is_sound:
            raise FitError("the fit overflowed")

    def _costliest(self, prefix: str, eout: Floats) -> dict[str, Floats]:
        return {} if self._spec.knows_its_tails else {prefix + COSTLIEST: np.fmax.reduce(eout)}


def _add(
    sums: Sums, measured: dict[str, Floats], weight: Floats, by_batch: bool, divisor: int = 1
) -> None:
    """Sum some values (trial, response, setting). Where one is NaN, its trial's weight is lost."""
    found, summed = (sums.by_batch, _by_batch) if by_batch else (sums.pooled, _tree_sum)
    for name, of_each_fit in measured.items():
        values = of_each_fit.reshape(*weight.shape, -1)  # Coefficients count as settings.
        found[name] = summed(values, weight / divisor)
        if np.isnan(found[name].max()):  # the quickest way to find any NaN
            is_lost = np.isnan(values)
            found[name] = summed(np.where(is_lost, 0.0, values), weight / divisor)
            found[LOST + name] = summed(is_lost.astype(float), weight)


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
