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


@dataclass(frozen=True)
class GroupLengths(Penalty):
    """Ω(w) = Σ factor·√(size of g)·‖w_g‖. A group's columns have one factor."""

    groups: tuple[int, ...]  # of each column, counted from 0

    @property
    def root_sizes(self) -> Floats:
        """√(size) of each column's group."""
        return np.sqrt(np.bincount(self.groups))[list(self.groups)]

    def _lengths(self, w: Floats) -> tuple[Floats, Floats]:
        """‖w_g‖ and √(size) of each weight's group, which holds all outputs of its columns."""
        outputs = w.shape[-1] // len(self.groups)
        groups, squares = (
            np.tile(self.groups, outputs),
            np.zeros((max(self.groups) + 1, *w.T.shape[1:])),
        )
        np.add.at(squares, groups, w.T**2)
        return np.sqrt(squares[groups].T), np.tile(self.root_sizes, outputs)

    def omega(self, w: Floats, factors: Floats) -> Floats:
        lengths, roots = self._lengths(w)
        return w**2 / np.where(lengths > 0, lengths, 1.0) @ (factors * roots)

    def proximal(self, w: Floats, factors: Floats) -> Floats:
        lengths, roots = self._lengths(w)
        return w * np.maximum(lengths - factors * roots, 0.0) / np.where(lengths > 0, lengths, 1.0)


L1, L2 = ElasticNet(1.0), Quadratic()
