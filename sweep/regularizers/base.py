"""What a regularizer is.

Solvers take many problems at once. `design` is (trial, column, point), the transpose of each Z,
and `y` is (trial, response, point). `lam` rises strictly, and `penalty` is the weight of each
column's term in Ω.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.schema import Axis
from sweep.user_code import UserCode

from .weights import Weights

_PROBES = 16  # A search for a budget's λ cuts its bracket into this many parts, this many times.


class Columns(NamedTuple):
    """What a problem says of the columns of its Z."""

    size: int
    orders: Ints | None = None  # the polynomial order of each, where that has a meaning
    free_intercept: bool = False  # column 0 is constant, and no penalty applies to it

    @classmethod
    def by_order(cls, size: int, free_intercept: bool = False) -> "Columns":
        """Columns of which number q has order q."""
        return cls(size, np.arange(size), free_intercept)


class Shrinkage(NamedTuple):
    """What holds each weight down at λ = 1: Σ absolute·|w| + square·w².

    A weight with neither is fitted by least squares. A problem judges its heavy tails from this.
    """

    absolute: Floats
    square: Floats
    selects: bool = False  # it picks columns, and then fits them freely

    @property
    def is_sparse(self) -> bool:
        """Whether it sets weights to exactly zero."""
        return self.selects or bool(self.absolute.any())

    @property
    def refits(self) -> bool:
        """Whether the lasso picks its columns."""
        return self.selects and bool(self.absolute.any())

    @property
    def selects_by_direction(self) -> bool:
        """Whether it takes a column however large its weight. A selection by the lasso does not."""
        return self.selects and not self.refits

    @property
    def weakest_absolute(self) -> float:
        """The least L1 penalty that is not zero."""
        return float(self.absolute[self.absolute > 0].min())


class Path(NamedTuple):
    """The solutions of one problem, with a first axis over λ or the budget."""

    weights: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats


class Paths(NamedTuple):
    """Solutions, shaped (trial, response, setting).

    A setting is a λ, together with a value of each parameter that is swept. λ varies fastest.
    """

    weights: Weights
    rss: Floats
    omega: Floats
    d_eff: Floats

    @classmethod
    def joined(cls, parts: list["Paths"], axis: int) -> "Paths":
        """The solutions of several calls, side by side along an axis."""
        if len(parts) == 1:
            return parts[0]
        weights, *measures = zip(*parts, strict=True)
        return cls(Weights.joined([*weights], axis), *(np.concatenate(m, axis) for m in measures))

    def first(self) -> "Path":
        """The solutions of the first response of the first trial."""
        return Path(self.weights.of(0, 0), self.rss[0, 0], self.omega[0, 0], self.d_eff[0, 0])


@dataclass(frozen=True)
class Regularizer(ABC):
    """A penalty Ω(w) = Σ weight·term(w), with the solver of ‖Zw − y‖² + λΩ(w)."""

    name: str
    weights: tuple[float, ...] | None = None  # a named variant's, by order or else by column
    fixed: frozenset[str] = frozenset()  # the parameters that a named variant has set
    code: UserCode | None = None  # if it is a user's own

    parameters: ClassVar[tuple[Axis, ...]] = ()
    """Its fields that may be axes of the grid, or be set by a named variant."""

    takes_weights: ClassVar[bool] = False
    """Whether a named variant may weigh its terms."""

    needs_orders: ClassVar[bool] = False
    """Whether it has a meaning only where each column has a polynomial order."""

    needs_rows: ClassVar[bool] = False
    """Whether it needs the very rows, and not just any Z and y with the same ‖Zw − y‖²."""

    is_quadratic: ClassVar[bool] = False
    """Whether Ω = Σ weight·w², so that the fit is linear in y."""

    @abstractmethod
    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        """Solve every problem at every λ. λ = 0 means the limit from above."""

    def swept(self, grid: Mapping[str, object]) -> list[str]:
        """The axes of a grid that are this regularizer's parameters, and so change its fit."""
        open_to_the_grid = {axis.name for axis in self.parameters} - self.fixed
        return [name for name in grid if name in open_to_the_grid]

    def at_each(self, values: Mapping[str, Iterable[float]]) -> list[Self]:
        """The regularizer at every combination of these values of its parameters."""
        if not values:
            return [self]
        choices: list[dict[str, Any]] = [
            dict(zip(values, each, strict=True)) for each in product(*values.values())
        ]
        return [replace(self, **choice) for choice in choices]

    def paths_over(
        self, values: Mapping[str, Floats], design: Floats, y: Floats, lam: Floats, penalty: Floats
    ) -> Paths:
        """Solve at every combination of these values of its parameters, and every λ."""
        solved = [each.paths(design, y, lam, penalty) for each in self.at_each(values)]
        return Paths.joined(solved, axis=2)

    def weights_held(self, points: int, columns: int, combinations: int) -> int:
        """About how many numbers the weights of one response take at each λ.

        `combinations` counts those of the values of its parameters.
        """
        return combinations * columns

    def term_weights(self, orders: Ints) -> Floats:
        """The weight in Ω of a term of each order."""
        return np.ones(len(orders)) if self.weights is None else np.array(self.weights)[orders]

    def penalty(self, columns: Columns) -> Floats:
        """The weight of each column's term in Ω."""
        self.check(columns)
        orders = np.arange(columns.size) if columns.orders is None else columns.orders
        weights = self.term_weights(orders)
        if columns.free_intercept:
            weights[0] = 0.0
        return weights

    def shrinkage(self, penalty: Floats) -> Shrinkage:
        """The form of the penalty. One whose form is not known counts as quadratic."""
        return Shrinkage(np.zeros(len(penalty)), penalty)

    def unshrunk(self, penalty: Floats, lam: float) -> Bools:
        """The columns that are known to be fitted by plain least squares at this λ."""
        return (penalty == 0) | (lam == 0)

    def check(self, columns: Columns) -> None:
        """Refuse columns that this regularizer cannot fit."""
        if self.needs_orders and columns.orders is None:
            raise InputError(
                f"regularizer {self.name!r} depends on polynomial orders, "
                "and this problem's columns have none"
            )
        if self.weights is None:
            return
        has = f"regularizer {self.name!r} has {len(self.weights)} weights"
        if columns.orders is None and len(self.weights) != columns.size:
            raise InputError(f"{has}, but needs one for each of {columns.size} columns")
        if columns.orders is not None and len(self.weights) <= (top := columns.orders.max()):
            raise InputError(f"{has}, but degree {top} needs {top + 1}")

    def path(self, z: Floats, y: Floats, lam: Floats, penalty: Floats) -> Path:
        """Solve one problem, with Z as (point, column), at λ in any order, ∞ included."""
        distinct, places = np.unique(lam, return_inverse=True)
        design, responses = np.ascontiguousarray(z.T)[None], np.array([[y]])
        parts = []
        if (finite := distinct[distinct < np.inf]).size:
            parts.append(self.paths(design, responses, finite, penalty))
        if distinct[-1] == np.inf:
            only_free = design * (penalty == 0)[:, None]
            parts.append(self.paths(only_free, responses, np.ones(1), penalty))
        return Path(*(part[places] for part in Paths.joined(parts, axis=2).first()))

    def constrained(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Path:
        """Minimize ‖Zw − y‖² subject to Ω(w) <= each budget."""
        return self.path(z, y, self.lam_for_budget(z, y, budget, penalty), penalty)

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Floats:
        """The least λ whose solution is within each budget. Ω never rises with λ, so bisect."""
        low, high = np.full(len(budget), 1e-150), np.full(len(budget), 1e150)
        unconstrained, tightest = self.path(z, y, np.array([0.0, high[0]]), penalty).omega
        each, steps = np.arange(len(budget)), np.linspace(0, 1, _PROBES + 1)
        for _ in range(_PROBES):
            probes = np.minimum(low[:, None] * (high / low)[:, None] ** steps, high[:, None])
            omega = self.path(z, y, probes.ravel(), penalty).omega.reshape(probes.shape)
            within = omega[:, 1:] <= budget[:, None]
            first = np.where(within.any(axis=1), within.argmax(axis=1) + 1, _PROBES)
            low, high = probes[each, first - 1], probes[each, first]
        high *= 1 + 1e-12  # clear of a kink, where rounding could let one more weight in
        return np.select([unconstrained <= budget, tightest > budget], [0.0, np.inf], high)
