"""The L1 penalty."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

from .base import Paths, Regularizer


class Lasso(Regularizer):
    """Ω(w) = Σ |w|. The quick homotopy goes first, and a stable method does what it cannot."""

    variant_options = ("weights",)

    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        l1 = self.penalty(orders)
        w = np.empty((*y.shape[:2], len(lam), len(l1)))
        measures = np.empty((3, *w.shape[:3]))
        unsolved = kernels.homotopy.follow(design, y, lam, l1, w, measures)
        kernels.active_set.finish(design, y, lam, l1, 0 * l1, unsolved, w, measures)
        return Paths(w, *measures)

    def seconds(self, n: int, p: int, lam: Floats) -> float:
        stable = 3.0 if lam[0] < 1e-4 else 0.0  # So small a λ usually needs the slower method.
        return 5e-7 + 4e-10 * p * (
            (1 + stable) * p * min(n, p) + stable * 200 + 2 * len(lam) + n / 4
        )


REGULARIZER = Lasso("lasso")
