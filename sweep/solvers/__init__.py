"""Ways to minimize a summed loss + λΩ(w). A loss and a penalty take the first that applies."""

from sweep.losses import Loss
from sweep.penalties import Penalty

from .base import Solver
from .elastic_net import Newton
from .general import ProximalGradient
from .groups import GroupedNewton
from .lasso import Homotopy
from .likelihood import QuasiNewton
from .quadratic import Spectral

__all__ = ["Solver", "fastest"]

_FASTEST_FIRST: tuple[type[Solver], ...] = (
    Spectral,
    Homotopy,
    Newton,
    QuasiNewton,
    GroupedNewton,
    ProximalGradient,
)


def fastest(loss: Loss, penalty: Penalty, is_sparse: bool = False) -> Solver:
    """The fastest solver of this pair, on dense or on sparse designs."""
    solvers = (kind(loss, penalty) for kind in _FASTEST_FIRST if kind.suits_sparse or not is_sparse)
    return next(solver for solver in solvers if solver.applies())
