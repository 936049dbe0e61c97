"""What a regularizer is: a method whose fits are linear, and are held back by λ."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.losses import Squared
from sweep.observations import Observations
from sweep.predictors import Path, Paths
from sweep.schema import LAM, Axis

from .method import Columns, Method, Need

_PROBES = 16  # A search for a budget's λ cuts its bracket into this many parts, this many times.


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


@dataclass(frozen=True)
class Regularizer(Method):
    """Weights w that make a summed loss + λΩ(w) small, with Ω(w) = Σ factor·term(w)."""

    weights: tuple[float, ...] | None = None  # a named variant's factors, by order or by column

    takes_weights: ClassVar[bool] = True
    """Whether a named variant may weigh its terms."""

    takes_losses: ClassVar[type] = Squared
    """The kind of loss that `paths` can minimize."""

    needs_orders: ClassVar[bool] = False
    """Whether it has a meaning only where each column has a polynomial order."""

    why_no_budget: ClassVar[str] = ""
    """Why a budget on Ω amounts to no λ, if it does not."""

    def __post_init__(self) -> None:
        if not isinstance(self.loss, self.takes_losses):
            raise InputError(f"regularizer {self.name!r} cannot fit the {self.loss.name} loss")

    @abstractmethod
    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        """Solve every problem at every λ. λ = 0 means the limit from above."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return *self.parameters, LAM

    def offers(self) -> set[Need]:
        return super().offers() | {Need.WEIGHTS, Need.D_EFF}

    def fit(self, tuning: Mapping[str, Any], data: Observations, columns: Columns) -> Paths:
        factors = self.factors(columns)
        solved = [each.paths(data, tuning["lam"], factors) for each in self.at_each(tuning)]
        return Paths.joined(solved, axis=2)

    def term_weights(self, orders: Ints) -> Floats:
        """The penalty factor of a term of each order."""
        return np.ones(len(orders)) if self.weights is None else np.array(self.weights)[orders]

    def factors(self, columns: Columns) -> Floats:
        """The penalty factor of each column."""
        self.check(columns)
        orders = columns.is_input.cumsum() - 1 if columns.orders is None else columns.orders
        weights = self.term_weights(orders)
        if columns.free_intercept:
            weights[0] = 0.0
        return weights

    def shrinkage(self, factors: Floats) -> Shrinkage:
        """The form of the penalty. One whose form is not known counts as quadratic."""
        return Shrinkage(np.zeros(len(factors)), factors)

    def unshrunk(self, factors: Floats, lam: float) -> Bools:
        """The columns that are known to be fitted by plain least squares at this λ."""
        return (factors == 0) | (lam == 0)

    def check(self, columns: Columns) -> None:
        if self.needs_orders and columns.orders is None:
            raise InputError(
                f"regularizer {self.name!r} depends on polynomial orders, "
                "and this problem's columns have none"
            )
        if self.weights is None:
            return
        has = f"regularizer {self.name!r} has {len(self.weights)} weights"
        if columns.orders is None and len(self.weights) != (inputs := columns.is_input.sum()):
            raise InputError(f"{has}, but needs one for each of {inputs} columns")
        if columns.orders is not None and len(self.weights) <= (top := columns.orders.max()):
            raise InputError(f"{has}, but degree {top} needs {top + 1}")

    def path(self, data: Observations, lam: Floats, factors: Floats) -> Path:
        """Solve one problem at λ in any order, ∞ included."""
        distinct, places = np.unique(lam, return_inverse=True)
        parts = []
        if (finite := distinct[distinct < np.inf]).size:
            parts.append(self.paths(data, finite, factors))
        if distinct[-1] == np.inf:
            parts.append(self.paths(data.scaled(factors == 0), np.ones(1), factors))
        return Path(*(part[places] for part in Paths.joined(parts, axis=2).first()))

    def constrained(self, data: Observations, budget: Floats, factors: Floats) -> Path:
        """Minimize the summed loss subject to Ω(w) <= each budget."""
        return self.path(data, self.lam_for_budget(data, budget, factors), factors)

    def lam_for_budget(self, data: Observations, budget: Floats, factors: Floats) -> Floats:
        """The least λ whose solution is within each budget. Ω never rises with λ, so bisect."""
        if self.why_no_budget:
            raise InputError(
                f"{self.name} {self.why_no_budget}, so it takes no budget; give λ instead"
            )
        low, high = np.full(len(budget), 1e-150), np.full(len(budget), 1e150)
        unconstrained, tightest = self.path(data, np.array([0.0, high[0]]), factors).omega
        each, steps = np.arange(len(budget)), np.linspace(0, 1, _PROBES + 1)
        for _ in range(_PROBES):
            probes = np.minimum(low[:, None] * (high / low)[:, None] ** steps, high[:, None])
            omega = self.path(data, probes.ravel(), factors).omega.reshape(probes.shape)
            within = omega[:, 1:] <= budget[:, None]
            first = np.where(within.any(axis=1), within.argmax(axis=1) + 1, _PROBES)
            low, high = probes[each, first - 1], probes[each, first]
        high *= 1 + 1e-12  # clear of a kink, where rounding could let one more weight in
        return np.select([unconstrained <= budget, tightest > budget], [0.0, np.inf], high)
