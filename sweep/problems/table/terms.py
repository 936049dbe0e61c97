"""Which polynomial of which column each feature is."""

from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.caching import cached_property
from sweep.regularizers import Columns
from sweep.tables import Schema

from ..polynomial.bases import Basis

ROUNDING = 1e-13  # A column that varies by no more than this share is constant.


def inverse_spread(mean: Floats, variance: Floats) -> Floats:
    """What standardizes each feature: 1 for the intercept, and 0 for another that is constant."""
    spread = np.sqrt(variance)
    scale = 1 / np.where(spread > ROUNDING * abs(mean), spread, np.inf)
    scale[0] = 1.0
    return scale


@dataclass(frozen=True, eq=False)
class Terms:
    """Which column and which order each feature is. Feature 0 is the intercept."""

    basis: Basis
    columns: Ints
    orders: Ints
    width: int  # columns of the table, with those that have no feature
    outputs: int = 1  # weights of each feature
    inputs: tuple[int, ...] = ()  # The columns of a category's levels are one input.

    @classmethod
    def of(cls, basis: Basis, degree: int, distinct: Ints, schema: Schema) -> "Terms":
        """Orders 1 to `degree`, but for those that a column has too few values to tell apart."""
        orders, columns = np.nonzero(np.arange(1, degree + 1)[:, None] < distinct)
        inputs = -1, *schema.input_numbers[columns].tolist()
        columns, orders = np.r_[0, columns], np.r_[0, orders + 1]
        return cls(basis, columns, orders, len(distinct), schema.outputs, inputs)

    @cached_property
    def recurrence(self) -> Floats:
        """Row q gives a and b of P[q+1] = a·u·P[q] − b·P[q−1]."""
        q = np.arange(self.orders[-1])
        if self.basis == "monomial":
            return np.column_stack([np.ones(len(q)), np.zeros(len(q))])
        a, b = (2 * q + 1) / (q + 1), q / (q + 1)
        if self.basis == "orthonormal":
            a, b = a * np.sqrt((2 * q + 3) / (2 * q + 1)), b * np.sqrt((2 * q + 3) / abs(2 * q - 1))
        return np.column_stack([a, b])

    def polynomial(self, u: Floats, orders: Ints) -> Floats:
        """P[order](u) of each pair."""
        before, current = np.zeros(u.shape), np.ones(u.shape)
        for order, (a, b) in enumerate(self.recurrence):
            following = a * u * current - b * before
            before, current = current, np.where(orders > order, following, current)
        return current

    @cached_property
    def places(self) -> Ints:
        """Where each feature lies in (P[−1], P[0], P[1], …) of all the columns, flattened."""
        return ((self.orders[1:] + 1) * self.width + self.columns[1:]).view(np.uint64)

    def as_columns(self, free_intercept: bool) -> Columns:
        return Columns(len(self.orders), self.orders, free_intercept, self.outputs)

    def names(self, columns: list[str]) -> list[str]:
        powers = zip(self.columns[1:], self.orders[1:], strict=True)
        return ["intercept", *(columns[c] + (f"^{q}" if q > 1 else "") for c, q in powers)]
