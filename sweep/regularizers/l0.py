"""Best-subset selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

from .base import Columns, Path, Paths, Regularizer, Shrinkage
from .weights import Weights

MOST_COLUMNS = 21


class BestSubset(Regularizer):
    """Ω(w) = the number of non-zero weights. Each λ picks among the best subsets of each size."""

    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        free = penalty == 0
        w, rss = kernels.subsets.best(design, y, free)
        sizes = np.arange(rss.shape[2])
        return _pick(w, rss, free, (rss[:, :, None] + lam[:, None] * sizes).argmin(axis=3))

    def constrained(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Path:
        free = penalty == 0
        w, rss = kernels.subsets.best(z.T[None], y[None, None], free)
        sizes = np.minimum(budget, rss.shape[2] - 1).astype(int)
        return _pick(w, rss, free, sizes[None, None]).first()

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Floats:
        raise InputError("l0 is not convex, so a budget need not amount to any λ")

    def shrinkage(self, penalty: Floats) -> Shrinkage:
        return Shrinkage(np.zeros(len(penalty)), np.zeros(len(penalty)), selects=True)

    def unshrunk(self, penalty: Floats, lam: float) -> Bools:
        return np.ones(len(penalty), bool)

    def check(self, columns: Columns) -> None:
        if columns.size > MOST_COLUMNS:
            raise InputError(
                f"l0 searches subsets of at most {MOST_COLUMNS} weights "
                f"(degree {MOST_COLUMNS - 1}), not {columns.size}"
            )


def _pick(w: Floats, rss: Floats, free: Bools, sizes: Ints) -> Paths:
    w = np.take_along_axis(w, sizes[..., None], axis=2)
    used = w != 0
    omega, d_eff = used[..., ~free].sum(axis=3, dtype=float), used.sum(axis=3, dtype=float)
    return Paths(Weights(w), np.take_along_axis(rss, sizes, axis=2), omega, d_eff)


REGULARIZER = BestSubset("l0")
