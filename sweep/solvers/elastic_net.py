"""The elastic net with squared error."""

from sweep import kernels
from sweep.arrays import Floats
from sweep.observations import Observations
from sweep.penalties import ElasticNet
from sweep.predictors import Paths, Weights

from .base import Solver

_FEW_COLUMNS = 4  # With no more, the stable method is as quick as Newton's.


class Newton(Solver):
    """Quick Newton steps go first, and a stable method does what they cannot."""

    penalty: ElasticNet

    def applies(self) -> bool:
        return 0 < self.l1_ratio < 1

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        solve = _wide_paths if is_wide(data.columns, data.points) else _dense_paths
        return solve(*data.least_squares(), lam, *self.penalty.parts(factors))


def is_wide(columns: int, points: int) -> bool:
    """Whether a path is likely to use few of the columns, and a p × p matrix would be a burden."""
    return columns > max(2 * points, 64)


def _dense_paths(design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats) -> Paths:
    p = len(l1)
    kernels.compilers.rehearse(kernels.active_set.rehearse)
    if p > _FEW_COLUMNS and lam[-1] > 0:
        listed = kernels.newton.follow(design, y, lam, l1, l2, dense=True)
    else:
        listed = kernels.sparse.Listed.dense((*y.shape[:2], len(lam)), p)
    w = listed.values
    kernels.active_set.finish(design, y, lam, l1, l2, listed.unsolved, w, listed.measures)
    return Paths(Weights(w), *listed.measures)


def _wide_paths(design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats) -> Paths:
    p = len(l1)
    listed = kernels.newton.follow(design, y, lam, l1, l2)
    listed = kernels.working_set.finish(design, y, lam, l1, l2, listed)
    support = listed.support(l1 == 0)
    return Paths(Weights(listed.laid_out(listed.values, support, p), support, p), *listed.measures)
