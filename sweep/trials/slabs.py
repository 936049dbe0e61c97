"""Paths whose weights are too many to hold, and so are solved a *slab* of settings at a time.

10,000 λ on 50,000 columns are 4 GB of weights, and yet only a few numbers of each fit are wanted.
Slabs that fit in memory are kept. The others are solved again whenever something is asked of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sweep.arrays import Bools, Floats, Ints, blocks
from sweep.caching import cached_property
from sweep.predictors import Paths, Weights, as_weights

if TYPE_CHECKING:
    from .cells import Cells


def solve_in_slabs(
    cells: "Cells", solve: Callable[["Cells"], Paths], points: int, columns: int, most: int
) -> Paths:
    """`solve(cells)`, in slabs of at `most` about so many weights for each trial and response."""
    slabs = list(cut(cells, points, columns, most))
    if len(slabs) == 1:
        return solve(cells)
    sources: list[Weights | Callable[[], Weights]] = []
    measures, held = [], 0.0
    for _, slab in slabs:
        fits, *measured = solve(slab)
        weights = as_weights(fits)
        trials, responses, _ = measured[0].shape
        held += weights.size / (trials * responses)
        sources.append(weights if held <= most else partial(_weights, solve, slab))
        del fits, weights  # They are freed before the next slab is solved.
        measures.append(np.array(measured))
    whole = Slabs([settings for settings, _ in slabs], sources, columns)
    return Paths(whole, *whole.in_order(measures, axis=3))


def _weights(solve: Callable[["Cells"], Paths], slab: "Cells") -> Weights:
    return solve(slab).weights


def cut(cells: "Cells", points: int, columns: int, most: int) -> Iterator[tuple[Ints, "Cells"]]:
    """Each slab's settings and cells. The cut depends on neither the trials nor the responses."""
    method, length = cells.regularizer, cells.path_length
    held = partial(method.numbers_held, points, columns)
    settings = np.arange(cells.settings).reshape(-1, length)  # (path, place along it)
    can_be_cut = cells.have_weights and not method.code  # A user's path is one call.
    if not can_be_cut or cells.settings * held(1) <= most:
        yield settings.ravel(), cells
        return
    *across, along = cells.tuning
    groups = [(settings, cells.tuning)]
    if held(len(settings)) > held(1):  # The paths share no work, so they are parted.
        combinations = product(*(cells.tuning[axis][:, None] for axis in across))
        single = (cells.tuning | dict(zip(across, each, strict=True)) for each in combinations)
        groups = list(zip(settings[:, None], single, strict=True))
    for group, tuning in groups:
        for (part,) in blocks((length,), most / (len(group) * held(1))):
            slab = replace(cells, tuning=tuning | {along: tuning[along][part]})
            yield group[:, part].ravel(), slab


class Slabs(Weights):
    """Weights in slabs. All of them are in memory at once only if `values` or `support` is read."""

    def __init__(
        self, settings: list[Ints], sources: list[Weights | Callable[[], Weights]], columns: int
    ) -> None:
        self._settings, self._sources, self.columns = settings, sources, columns
        self._places = np.argsort(np.concatenate(settings))  # of each setting, slab after slab

    def _slab(self, number: int) -> Weights:
        source = self._sources[number]
        return source if isinstance(source, Weights) else source()

    def slabs(self) -> Iterator[Weights]:
        return map(self._slab, range(len(self._sources)))

    def in_order(self, parts: list[Floats], axis: int = 2) -> Floats:
        return np.concatenate(parts, axis).take(self._places, axis)

    @cached_property
    def _whole(self) -> Weights:
        joined = Weights.joined(list(self.slabs()), axis=2)
        return joined.with_values(joined.values.take(self._places, axis=2))

    @property
    def settings(self) -> int:
        return len(self._places)

    @property
    def values(self) -> Floats:  # type: ignore[override]
        return self._whole.values

    @property
    def support(self) -> Ints | None:  # type: ignore[override]
        return self._whole.support

    def of(self, trial: int, response: int) -> Floats:
        path = np.empty((len(self._places), self.columns))
        for settings, slab in zip(self._settings, self.slabs(), strict=True):
            path[settings] = slab.of(trial, response)
        return path

    def pick(self, settings: Ints) -> Weights:
        starts = np.cumsum([0, *map(len, self._settings)])
        places = self._places[settings]
        numbers = np.searchsorted(starts, places, side="right") - 1
        needed = np.unique(numbers)
        # Each slab that is needed gives its own picks, and its first fit in place of the others.
        parts = [self._slab(n).pick(np.where(numbers == n, places - starts[n], 0)) for n in needed]
        picks = settings.shape[2]
        among_parts = np.searchsorted(needed, numbers) * picks + np.arange(picks)
        return Weights.joined(parts, axis=2).pick(among_parts)

    def count(self, among: Bools | None = None) -> Floats:
        return self.each(lambda slab: slab.count(among))

    def quadratic(self, score: Callable[[Weights], Floats]) -> Floats:
        return self.each(lambda slab: slab.quadratic(score))

    def squared_error(self, design: Floats, y: Floats) -> Floats:
        return self.each(lambda slab: slab.squared_error(design, y))

    def minus(self, other: Weights) -> Weights:
        assert isinstance(other, Slabs)

        def difference(number: int) -> Weights:
            return self._slab(number).minus(other._slab(number))

        differences = [partial(difference, number) for number in range(len(self._sources))]
        return Slabs(self._settings, [*differences], self.columns)
