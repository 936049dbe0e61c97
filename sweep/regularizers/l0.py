"""Best-subset selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError

from .base import Columns, Path, Paths
from .selection import Selection, counted
from .weights import Weights

MOST_COLUMNS = 21


class BestSubset(Selection):
    """Each λ picks among the best subsets of each size."""

    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        w, rss = kernels.subsets.best(design, y, penalty == 0)
        costs = rss[:, :, None] + lam[:, None] * np.arange(rss.shape[2])
        return _of_sizes(w, rss, penalty, costs.argmin(axis=3))

    def constrained(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Path:
        w, rss = kernels.subsets.best(z.T[None], y[None, None], penalty == 0)
        sizes = np.minimum(budget, rss.shape[2] - 1).astype(int)
        return _of_sizes(w, rss, penalty, sizes[None, None]).first()

    def check(self, columns: Columns) -> None:
        if columns.size > MOST_COLUMNS:
            raise InputError(
                f"l0 searches subsets of at most {MOST_COLUMNS} weights, not {columns.size}; "
                "stepwise has no such limit"
            )


def _of_sizes(w: Floats, rss: Floats, penalty: Floats, sizes: Ints) -> Paths:
    weights = Weights(np.take_along_axis(w, sizes[..., None], axis=2))
    return counted(weights, np.take_along_axis(rss, sizes, axis=2), penalty)


REGULARIZER = BestSubset("l0")
