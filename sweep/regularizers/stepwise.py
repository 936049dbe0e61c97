"""Forward stepwise selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .selection import Selection, counted


class Stepwise(Selection):
    """Each step adds the column that lowers the residual most. Each λ picks among the steps."""

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        return _steps(data, factors, lam, np.empty(0, int))

    def of_sizes(self, data: Observations, sizes: Ints, factors: Floats) -> Paths:
        return _steps(data, factors, np.empty(0), sizes)

    def numbers_held(self, points: int, columns: int, paths: int) -> int:
        return min(points, columns)


def _steps(data: Observations, factors: Floats, lam: Floats, sizes: Ints) -> Paths:
    w, support, rss = kernels.forward.select(*data.least_squares(), factors == 0, lam, sizes)
    return counted(Weights(w, support, len(factors)), rss, factors)


REGULARIZER = Stepwise("stepwise")
