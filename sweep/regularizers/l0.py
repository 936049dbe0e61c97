"""Best-subset selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .method import Columns
from .selection import Selection, counted

MOST_COLUMNS = 21


class BestSubset(Selection):
    """Each λ picks among the best subsets of each size."""

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        w, rss = kernels.subsets.best(*data.least_squares(), factors == 0)
        costs = rss[:, :, None] + lam[:, None] * np.arange(rss.shape[2])
        return _of_sizes(w, rss, factors, costs.argmin(axis=3))

    def of_sizes(self, data: Observations, sizes: Ints, factors: Floats) -> Paths:
        w, rss = kernels.subsets.best(*data.least_squares(), factors == 0)
        return _of_sizes(w, rss, factors, np.minimum(sizes, rss.shape[2] - 1)[None, None])

    def check(self, columns: Columns) -> None:
        if columns.size > MOST_COLUMNS:
            raise InputError(
                f"l0 searches subsets of at most {MOST_COLUMNS} weights, not {columns.size}; "
                "stepwise has no such limit"
            )


def _of_sizes(w: Floats, rss: Floats, factors: Floats, sizes: Ints) -> Paths:
    weights = Weights(np.take_along_axis(w, sizes[..., None], axis=2))
    return counted(weights, np.take_along_axis(rss, sizes, axis=2), factors)


REGULARIZER = BestSubset("l0")
