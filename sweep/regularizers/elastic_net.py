"""A blend of the L1 and L2 penalties."""

from dataclasses import dataclass

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

from .base import Paths, Regularizer


@dataclass(frozen=True)
class ElasticNet(Regularizer):
    """Ω(w) = ρ Σ |w| + (1 − ρ) Σ w², with ρ = `l1_ratio`."""

    l1_ratio: float = 0.5

    variant_options = ("weights", "l1_ratio")

    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        penalty = self.penalty(orders)
        l1, l2 = self.l1_ratio * penalty, (1 - self.l1_ratio) * penalty
        w = np.empty((*y.shape[:2], len(lam), len(penalty)))
        measures = np.empty((3, *w.shape[:3]))
        unsolved = np.full(y.shape[:2], len(lam))
        kernels.active_set.finish(design, y, lam, l1, l2, unsolved, w, measures)
        return Paths(w, *measures)

    def seconds(self, n: int, p: int, lam: Floats) -> float:
        return (len(lam) + 2) * (1e-6 + 1e-9 * p * p * (p + 16))


REGULARIZER = ElasticNet("elastic_net")
