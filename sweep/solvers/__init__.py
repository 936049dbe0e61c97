"""Ways to minimize a summed loss + λΩ(w). A loss and a penalty take the first that applies."""

from sweep.losses import Loss
from sweep.penalties import Penalty

from .base import Solver
from .elastic_net import Newton
from .general import ProximalGradient
from .lasso import Homotopy
from .quadratic import Spectral

__all__ = ["Solver", "fastest"]

_FASTEST_FIRST: tuple[type[Solver], ...] = Spectral, Homotopy, Newton, ProximalGradient


def fastest(loss: Loss, penalty: Penalty) -> Solver:
    """The fastest solver of this pair."""
    solvers = (kind(loss, penalty) for kind in _FASTEST_FIRST)
    return next(solver for solver in solvers if solver.applies())
