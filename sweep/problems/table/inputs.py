"""A table's encoded columns as they are, for a method that makes its own features."""

from dataclasses import dataclass
from typing import Any

from sweep.arrays import Ints
from sweep.observations import Observations
from sweep.tables import Table

from .imputation import Imputation


@dataclass(frozen=True)
class Inputs:
    """Takes the place of `Features`. All that it learns is how to fill gaps."""

    imputation: Imputation | None

    powers = None  # There are no weights to put in the table's own units.

    @classmethod
    def learnt(cls, table: Table, rows: Ints) -> tuple["Inputs", Observations]:
        """The inputs of a split that trains on `rows`, and what a method is to fit."""
        inputs = cls(Imputation.learnt(table, rows))
        return inputs, table.observations(rows, inputs.scaled(table.x, rows))

    def scaled(self, x: Any, rows: Ints) -> Any:
        """Some rows as they are fitted. Sparse ones stay so."""
        return self.imputation.filled(x[rows]) if self.imputation else x[rows]
