"""Best-subset selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

from .base import Paths, Regularizer

MOST_COLUMNS = 21


class BestSubset(Regularizer):
    """Ω(w) = the number of non-zero weights. Each λ picks among the best subsets of each size."""

    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        free = self.penalty(orders) == 0
        w, rss = kernels.subsets.best(design, y, free)
        sizes = np.arange(rss.shape[2])
        return _pick(w, rss, free, (rss[:, :, None] + lam[:, None] * sizes).argmin(axis=3))

    def constrained(self, z: Floats, y: Floats, budget: Floats, orders: Ints) -> Paths:
        free = self.penalty(orders) == 0
        w, rss = kernels.subsets.best(z.T[None], y[None, None], free)
        sizes = np.minimum(budget, rss.shape[2] - 1).astype(int)
        return Paths(*(part[0, 0] for part in _pick(w, rss, free, sizes[None, None])))

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, orders: Ints) -> Floats:
        raise InputError("l0 is not convex, so a budget need not amount to any λ")

    def unshrunk(self, orders: Ints, lam: float) -> Bools:
        return np.ones(len(orders), bool)

    def check(self, orders: Ints) -> None:
        if len(orders) > MOST_COLUMNS:
            raise InputError(
                f"l0 searches subsets of at most {MOST_COLUMNS} weights "
                f"(degree {MOST_COLUMNS - 1}), not {len(orders)}"
            )

    def seconds(self, n: int, p: int, lam: Floats) -> float:
        return 5e-6 + 2e-7 * (2.0 if n < p else 1.6) ** p


def _pick(w: Floats, rss: Floats, free: Bools, sizes: Ints) -> Paths:
    w = np.take_along_axis(w, sizes[..., None], axis=2)
    used = w != 0
    omega, d_eff = used[..., ~free].sum(axis=3, dtype=float), used.sum(axis=3, dtype=float)
    return Paths(w, np.take_along_axis(rss, sizes, axis=2), omega, d_eff)


REGULARIZER = BestSubset("l0")
