"""Yuan and Lin's group lasso: Ω(w) = Σ √(size of g)·‖w_g‖, over groups g of columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from sweep import solvers
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.observations import Observations
from sweep.penalties import GroupLengths
from sweep.predictors import Paths

from .base import Shrinkage
from .from_lasso import FromLasso
from .method import Columns


@dataclass(frozen=True)
class GroupLasso(FromLasso):
    """With several classes, a group holds its columns' weights for all of them."""

    groups: tuple[Hashable, ...] | None = None
    """A label for each column. By default, a table's inputs are the groups, or else the columns."""

    takes_weights = False

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        labels: Sequence[Hashable] = self.groups or data.inputs or range(data.columns)
        labels = [*[None] * (data.columns - len(labels)), *labels]  # An intercept needs no label.
        numbers: dict[Hashable, int] = {}
        groups = [
            numbers.setdefault((label, factor > 0), len(numbers))
            for label, factor in zip(labels, factors, strict=True)
        ]
        if len(numbers) == data.columns and data.outputs == 1:
            return self.lasso.paths(data, lam, factors)
        return solvers.fastest(self.loss, GroupLengths(tuple(groups))).paths(data, lam, factors)

    def check(self, columns: Columns) -> None:
        counts = columns.size - columns.free_intercept, columns.size
        if self.groups is not None and len(self.groups) not in counts:
            raise InputError(
                f"regularizer {self.name!r} has {len(self.groups)} labels in `groups`, "
                f"but needs one for each of {counts[0]} columns"
            )

    @property
    def may_fail(self) -> bool:
        return True  # A descent may not reach its minimum.

    def shrinkage(self, factors: Floats) -> Shrinkage:
        return Shrinkage(factors, np.zeros(len(factors)))


REGULARIZER = GroupLasso("group_lasso")
