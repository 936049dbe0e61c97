"""Forward stepwise selection."""

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

from .base import Path, Paths
from .selection import Selection, counted
from .weights import Weights


class Stepwise(Selection):
    """Each step adds the column that lowers the residual most. Each λ picks among the steps."""

    def paths(self, design: Floats, y: Floats, lam: Floats, penalty: Floats) -> Paths:
        return _steps(design, y, penalty, lam, np.empty(0, int))

    def constrained(self, z: Floats, y: Floats, budget: Floats, penalty: Floats) -> Path:
        sizes = np.minimum(budget, len(penalty)).astype(int)
        return _steps(z.T[None], y[None, None], penalty, np.empty(0), sizes).first()

    def weights_held(self, points: int, columns: int, combinations: int) -> int:
        return min(points, columns)


def _steps(design: Floats, y: Floats, penalty: Floats, lam: Floats, sizes: Ints) -> Paths:
    w, support, rss = kernels.forward.select(design, y, penalty == 0, lam, sizes)
    return counted(Weights(w, support, len(penalty)), rss, penalty)


REGULARIZER = Stepwise("stepwise")
