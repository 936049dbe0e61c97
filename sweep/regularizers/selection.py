"""Regularizers that pick some columns, and fit those by least squares."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.observations import Observations
from sweep.predictors import Path, Paths, Weights
from sweep.schema import LAM, Axis, Numbers

from .base import Regularizer, Shrinkage
from .method import Columns

SIZE = Axis("size", "subset size", "k", "k", expand=Numbers(0, 1e9, whole=True), optional=True)


class Selection(Regularizer):
    """Ω(w) = the number of non-zero weights. A subclass says which subset has each size.

    In a grid that has `size`, its path runs along that, and it has no λ.
    """

    takes_weights = False

    @abstractmethod
    def of_sizes(self, data: Observations, sizes: Ints, factors: Floats) -> Paths:
        """Fit the free columns and at most so many others. No size is over the count of columns."""

    def along(self, grid: Collection[str]) -> Self:
        return replace(self, parameters=(SIZE,) if SIZE.name in grid else ())

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.parameters or (LAM,)

    @property
    def starts_simple(self) -> bool:
        return SIZE in self.axes

    def at_each(self, grid: Mapping[str, Iterable[Any]]) -> list[Self]:
        return [self]  # Its only axis is its path.

    def fit(self, tuning: Mapping[str, Any], data: Observations, columns: Columns) -> Paths:
        if SIZE not in self.axes:
            return super().fit(tuning, data, columns)
        sizes = np.minimum(tuning[SIZE.name], columns.size).astype(int)
        return self.of_sizes(data, sizes, self.factors(columns))

    def constrained(self, data: Observations, budget: Floats, factors: Floats) -> Path:
        return self.of_sizes(data, np.minimum(budget, len(factors)).astype(int), factors).first()

    def lam_for_budget(self, data: Observations, budget: Floats, factors: Floats) -> Floats:
        raise InputError(f"{self.name} is not convex, so a budget need not amount to any λ")

    def shrinkage(self, factors: Floats) -> Shrinkage:
        return Shrinkage(np.zeros(len(factors)), np.zeros(len(factors)), selects=True)

    def unshrunk(self, factors: Floats, lam: float) -> Bools:
        return np.ones(len(factors), bool)


def counted(weights: Weights, rss: Floats, factors: Floats) -> Paths:
    """The paths of fits whose Ω and effective dimension are counts of their weights."""
    is_penalized = np.broadcast_to(factors > 0, (*rss.shape[:2], len(factors)))
    used = weights.count()
    return Paths(weights, rss, used if factors.all() else weights.count(is_penalized), used)
