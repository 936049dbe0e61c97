"""Forward stepwise selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.predictors import Path, Paths, Weights

from .selection import Selection, counted


class Stepwise(Selection):
    """Each step adds the column that lowers the residual most. Each λ picks among the steps."""

    def paths(self, design: Floats, y: Floats, lam: Floats, factors: Floats) -> Paths:
        return _steps(design, y, factors, lam, np.empty(0, int))

    def constrained(self, z: Floats, y: Floats, budget: Floats, factors: Floats) -> Path:
        sizes = np.minimum(budget, len(factors)).astype(int)
        return _steps(z.T[None], y[None, None], factors, np.empty(0), sizes).first()

    def numbers_held(self, points: int, columns: int, paths: int) -> int:
        return min(points, columns)


def _steps(design: Floats, y: Floats, factors: Floats, lam: Floats, sizes: Ints) -> Paths:
    w, support, rss = kernels.forward.select(design, y, factors == 0, lam, sizes)
    return counted(Weights(w, support, len(factors)), rss, factors)


REGULARIZER = Stepwise("stepwise")
