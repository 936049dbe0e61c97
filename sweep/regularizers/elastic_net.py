"""A blend of the L1 and L2 penalties."""

from dataclasses import dataclass

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.schema import Axis, Numbers

from .base import Paths, Regularizer, Shrinkage
from .weights import Weights

L1_RATIO = Axis("l1_ratio", "share of the L1 penalty", expand=Numbers(0, 1), optional=True)


@dataclass(frozen=True)
class ElasticNet(Regularizer):
    """Ω(w) = ρ Σ |w| + (1 − ρ) Σ w², with ρ = `l1_ratio`."""

    l1_ratio: float = 0.5

    parameters = (L1_RATIO,)
    takes_weights = True

    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        l1, l2, _ = self.shrinkage(penalty)
        w = np.empty((*y.shape[:2], len(lam), len(penalty)))
        measures = np.empty((3, *w.shape[:3]))
        unsolved = np.full(y.shape[:2], len(lam))
        kernels.active_set.finish(design, y, lam, l1, l2, unsolved, w, measures)
        return Paths(Weights(w), *measures)

    def shrinkage(self, penalty: Floats) -> Shrinkage:
        return Shrinkage(self.l1_ratio * penalty, (1 - self.l1_ratio) * penalty)


REGULARIZER = ElasticNet("elastic_net")
