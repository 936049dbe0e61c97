"""The L1 penalty."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats

from .base import Paths, Regularizer, Shrinkage
from .weights import Weights


class Lasso(Regularizer):
    """Ω(w) = Σ |w|. The quick homotopy goes first, and a stable method does what it cannot."""

    takes_weights = True

    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        w = np.empty((*y.shape[:2], len(lam), len(penalty)))
        measures = np.empty((3, *w.shape[:3]))
        unsolved = kernels.homotopy.follow(design, y, lam, penalty, w, measures)
        kernels.active_set.finish(design, y, lam, penalty, 0 * penalty, unsolved, w, measures)
        return Paths(Weights(w), *measures)

    def shrinkage(self, penalty: Floats) -> Shrinkage:
        return Shrinkage(penalty, np.zeros(len(penalty)))


REGULARIZER = Lasso("lasso")
