"""What a penalty is, and the family that ridge and the lasso belong to.

A *penalty factor* is the weight of one column's term in Ω. A column whose factor is 0 is free.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats


@dataclass(frozen=True)
class Penalty(ABC):
    """A function Ω of the weights, which need not be convex. Its fields are its parameters."""

    @abstractmethod
    def omega(self, w: Floats, factors: Floats) -> Floats:
        """Ω of each weight vector along the last axis."""

    @abstractmethod
    def proximal(self, w: Floats, factors: Floats) -> Floats:
        """The v that minimizes ½‖v − w‖² + Ω(v). Each vector has its own factors."""


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """Ω(w) = Σ factor·(ρ|w| + (1 − ρ)w²), with ρ = `l1_ratio`."""

    l1_ratio: float

    def parts(self, factors: Floats) -> tuple[Floats, Floats]:
        """The factors of |w|, and those of w²."""
        return self.l1_ratio * factors, (1 - self.l1_ratio) * factors

    def omega(self, w: Floats, factors: Floats) -> Floats:
        l1, l2 = self.parts(factors)
        return abs(w) @ l1 + w**2 @ l2

    def proximal(self, w: Floats, factors: Floats) -> Floats:
        l1, l2 = self.parts(factors)
        return np.sign(w) * np.maximum(abs(w) - l1, 0.0) / (1 + 2 * l2)


@dataclass(frozen=True)
class Quadratic(ElasticNet):
    """Ω(w) = Σ factor·w². With squared error the fit is linear in y, which fast paths rest on."""

    l1_ratio: float = 0.0


L1, L2 = ElasticNet(1.0), Quadratic()
