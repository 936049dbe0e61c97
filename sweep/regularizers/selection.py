"""Regularizers that pick some columns, and fit those by least squares."""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.errors import InputError

from .base import Paths, Regularizer, Shrinkage
from .weights import Weights


class Selection(Regularizer):
    """Ω(w) = the number of non-zero weights. A subclass says which subset has each size."""

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Floats:
        raise InputError(f"{self.name} is not convex, so a budget need not amount to any λ")

    def shrinkage(self, penalty: Floats) -> Shrinkage:
        return Shrinkage(np.zeros(len(penalty)), np.zeros(len(penalty)), selects=True)

    def unshrunk(self, penalty: Floats, lam: float) -> Bools:
        return np.ones(len(penalty), bool)


def counted(weights: Weights, rss: Floats, penalty: Floats) -> Paths:
    """The paths of fits whose Ω and effective dimension are counts of their weights."""
    is_penalized = np.broadcast_to(penalty > 0, (*rss.shape[:2], len(penalty)))
    used = weights.count()
    return Paths(weights, rss, used if penalty.all() else weights.count(is_penalized), used)
