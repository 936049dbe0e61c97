"""What a regularizer is.

Solvers take many problems at once: `design` is (trial, column, point), the transpose of each Z,
and `y` is (trial, response, point). `orders` gives each column's polynomial order, and `lam` rises
strictly.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError


class Paths(NamedTuple):
    """Solutions, shaped (trial, response, λ), with one more axis for the weights."""

    weights: Floats
    rss: Floats
    omega: Floats
    d_eff: Floats


@dataclass(frozen=True)
class Regularizer(ABC):
    """A penalty Ω(w) = Σ weight·term(w), with the solver of ‖Zw − y‖² + λΩ(w)."""

    name: str
    weights: tuple[float, ...] | None = None  # by order, for a named variant
    penalize_intercept: bool = True

    variant_options: ClassVar[tuple[str, ...]] = ()
    """The fields that a named variant of this kind may set."""

    @abstractmethod
    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        """Solve every problem at every λ. λ = 0 means the limit from above."""

    @abstractmethod
    def seconds(self, n: int, p: int, lam: Floats) -> float:
        """Roughly what one path costs. This sizes tasks, so it must not depend on the machine."""

    def order_weights(self, orders: Ints) -> Floats:
        """The weight of each order's term in Ω."""
        return np.ones(len(orders)) if self.weights is None else np.array(self.weights)[orders]

    def penalty(self, orders: Ints) -> Floats:
        """The weight of each column's term in Ω, with the model's say on the intercept."""
        return self.order_weights(orders) * ((orders > 0) | self.penalize_intercept)

    def unshrunk(self, orders: Ints, lam: float) -> Bools:
        """The columns that are known to be fitted by plain least squares at this λ."""
        return (self.penalty(orders) == 0) | (lam == 0)

    def check(self, orders: Ints) -> None:
        """Refuse a model that this regularizer cannot fit."""
        if self.weights is not None and len(self.weights) <= orders.max():
            raise InputError(
                f"regularizer {self.name!r} has {len(self.weights)} weights, "
                f"but degree {orders.max()} needs {orders.max() + 1}"
            )

    def path(self, z: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        """Solve one problem, with Z as (point, column), at λ in any order, ∞ included."""
        distinct, places = np.unique(lam, return_inverse=True)
        design, responses = np.ascontiguousarray(z.T)[None], np.array([[y]])
        parts = []
        if (finite := distinct[distinct < np.inf]).size:
            parts.append(self.paths(design, responses, finite, orders))
        if distinct[-1] == np.inf:
            only_free = design * (self.penalty(orders) == 0)[:, None]
            parts.append(self.paths(only_free, responses, np.ones(1), orders))
        return Paths(*(np.concatenate(part, 2)[0, 0, places] for part in zip(*parts, strict=True)))

    def constrained(self, z: Floats, y: Floats, budget: Floats, orders: Ints) -> Paths:
        """Minimize ‖Zw − y‖² subject to Ω(w) <= each budget."""
        return self.path(z, y, self.lam_for_budget(z, y, budget, orders), orders)

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, orders: Ints) -> Floats:
        """The least λ whose solution is within each budget. Ω never rises with λ, so bisect."""
        low, high = np.full(len(budget), 1e-150), np.full(len(budget), 1e150)
        unconstrained, tightest = self.path(z, y, np.array([0.0, high[0]]), orders).omega
        each = np.arange(len(budget))
        for _ in range(16):
            probes = np.minimum(
                low[:, None] * (high / low)[:, None] ** np.linspace(0, 1, 17), high[:, None]
            )
            within = (
                self.path(z, y, probes.ravel(), orders).omega.reshape(probes.shape)
                <= budget[:, None]
            )
            first = np.where(within[:, 1:].any(axis=1), within[:, 1:].argmax(axis=1) + 1, 16)
            low, high = probes[each, first - 1], probes[each, first]
        high *= 1 + 1e-12  # clear of a kink, where rounding could let one more weight in
        return np.select([unconstrained <= budget, tightest > budget], [0.0, np.inf], high)
