"""What a problem is: it declares its own axes, and turns a block of trials into means."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Floats, Ints
from sweep.errors import InputError, RunError
from sweep.regularizers import Paths, Regularizer
from sweep.regularizers.custom import FitError
from sweep.spec import BATCHES, Spec

MOST_REPLAYED = 10**8

Means = dict[str, Floats]
"""Variables by name. One whose name ends in `_batch` has a last axis over the batches."""


@dataclass(frozen=True)
class Cells:
    """Cells that share their trials: one model, some of the problem's own axes, and λ."""

    regularizer: Regularizer
    degree: int
    n: int
    own: dict[str, Any]
    lam: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.own.values()), len(self.lam))

    def describe(self, response: int = 0) -> str:
        """Name one combination of the problem's own axes, counted in row-major order."""
        places = np.unravel_index(response, self.shape[:-1])
        own = {axis: values[i] for (axis, values), i in zip(self.own.items(), places, strict=True)}
        labels = {"degree": self.degree, "n": self.n} | own
        rest = ", ".join(f"{axis}={value:g}" for axis, value in labels.items())
        return f"regularizer={self.regularizer.name}, {rest}"

    def solve(self, design: Floats, y: Floats, orders: Ints) -> Paths:
        """Fit, and name the cell if that fails."""
        try:
            return self.regularizer.paths(design, y, self.lam, orders)
        except RunError as error:
            response = error.response if isinstance(error, FitError) else 0
            raise RunError(f"at {self.describe(response)}: {error}") from error


class Picture(NamedTuple):
    """One trial, ready to draw. Where there are several inputs, the x axis is y itself."""

    labels: tuple[str, str]  # of the two axes
    points: Floats  # (2, point): the rows that were fitted
    held_out: Floats  # (2, point): the rows that scored the fit
    target: Floats  # (2, point): a line, which is empty if it is unknown
    along: Floats  # where `fits` are evaluated
    fits: Floats  # (λ, along)
    is_curve: bool
    features: list[str]
    weights: Floats  # (λ, feature)
    ein: Floats
    omega: Floats


class Problem(ABC):
    """A source of trials. A trial is named by its batch and its index within that batch."""

    own_axes: dict[str, str]
    """The dimensions between `n` and `lam`, each with its long name."""

    extra_variables: dict[str, str]
    """Variables beyond those of every cube, each with its long name."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @abstractmethod
    def sums(self, cells: Cells, batches: range, indices: range) -> dict[str, Floats]:
        """Each variable summed over `indices`, shaped (batch, *cells.shape)."""

    @abstractmethod
    def trials_at_once(self, cells: Cells) -> int:
        """How many trials to ask of `sums` in one call."""

    @abstractmethod
    def seconds(self, cells: Cells) -> float:
        """Roughly what a trial costs. This sizes tasks, so it must not depend on the machine."""

    @abstractmethod
    def replay(self, cells: Cells, trials: range) -> xr.Dataset:
        """Single trials of cells that differ only in λ. Trials are dealt to the batches in turn."""

    @abstractmethod
    def picture(self, cells: Cells, trial: int) -> Picture:
        """One trial of cells that differ only in λ."""

    def notes(self) -> list[str]:
        """What the user should know of how the input was read."""
        return []

    def holdout(self) -> list[float] | None:
        """For each n, test rows over training rows, if all trials share one finite sample."""
        return None

    def means(self, cells: Cells, start: int, stop: int) -> Means:
        """Average trials `start:stop` of every batch."""
        totals: dict[str, Floats] = {}
        for batches, indices in _rectangles(start, stop, self.trials_at_once(cells)):
            for name, values in self.sums(cells, batches, indices).items():
                if name not in totals:
                    totals[name] = np.zeros((BATCHES, *cells.shape))
                totals[name][batches.start : batches.stop] += values
        if np.isnan(totals["eout_batch"]).any():
            raise RunError(f"at {cells.describe()}: the fit overflowed")
        return {
            name: np.ascontiguousarray(np.moveaxis(total, 0, -1)) / (stop - start)
            if name.endswith("_batch")
            else total.mean(axis=0) / (stop - start)
            for name, total in totals.items()
        }


def check_replay_size(numbers: int) -> None:
    if numbers > MOST_REPLAYED:
        raise InputError(f"a replay holds at most {MOST_REPLAYED:,} numbers; ask for fewer trials")


def _rectangles(start: int, stop: int, most: int) -> Iterator[tuple[range, range]]:
    depth = max(1, min(stop - start, most))
    width = max(1, most // depth)
    for batch, index in product(range(0, BATCHES, width), range(start, stop, depth)):
        yield range(batch, min(batch + width, BATCHES)), range(index, min(index + depth, stop))
