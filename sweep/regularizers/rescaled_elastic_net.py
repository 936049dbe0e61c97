"""The elastic net as Zou and Hastie proposed it, with the shrinking of its L2 part undone."""

from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats
from sweep.losses import SQUARED, Squared
from sweep.observations import Observations
from sweep.penalties import ElasticNet
from sweep.predictors import Paths, Weights

from .elastic_net import L1_RATIO
from .penalized import Penalized


@dataclass(frozen=True)
class RescaledElasticNet(Penalized):
    """Each weight is multiplied by 1 + λ(1 − ρ)/‖z‖², which is 1 + λ₂ for columns of length 1.

    A column's length is taken apart from the free columns, whose weights are then fitted again.
    d_eff is the elastic net's.
    """

    takes_losses = Squared
    why_no_budget = "minimizes no objective"

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        assert isinstance(self.penalty, ElasticNet)
        naive, (design, y), is_free = (
            super().paths(data, lam, factors),
            data.least_squares(),
            factors == 0,
        )
        to_free = np.linalg.pinv(design[:, is_free])
        apart = design - design @ to_free @ design[:, is_free]
        squares = np.vecdot(apart, apart)
        _, l2 = self.penalty.parts(factors)
        undone = np.divide(l2, squares, out=np.zeros(squares.shape), where=squares > 0)
        w = naive.weights.dense() * (1 + lam[:, None] * undone[:, None, None]) * ~is_free
        w[..., is_free] = (y[:, :, None] - w @ design[:, None]) @ to_free[:, None]
        weights = Weights(w)
        return Paths(
            weights, weights.total_loss(SQUARED, data), self.penalty.omega(w, factors), naive.d_eff
        )

    @property
    def is_quadratic(self) -> bool:
        return False


REGULARIZER = RescaledElasticNet(
    "rescaled_elastic_net", penalty=ElasticNet(0.5), parameters=(L1_RATIO,)
)
