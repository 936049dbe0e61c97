"""Regularizers that pick some columns, and fit those by least squares."""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.errors import InputError
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .base import Regularizer, Shrinkage


class Selection(Regularizer):
    """Ω(w) = the number of non-zero weights. A subclass says which subset has each size."""

    takes_weights = False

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
