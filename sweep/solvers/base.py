"""What a solver is.

Solvers take many problems at once. `lam` rises strictly, and `factors` are the penalty factors.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from sweep.arrays import Floats
from sweep.losses import SQUARED, Loss
from sweep.observations import Observations
from sweep.penalties import ElasticNet, Penalty
from sweep.predictors import Paths


@dataclass(frozen=True)
class Solver(ABC):
    """Minimizes Σ loss(y, zᵀw) + λΩ(w)."""

    loss: Loss
    penalty: Penalty

    gives_d_eff: ClassVar[bool] = True
    suits_sparse: ClassVar[bool] = False

    @abstractmethod
    def applies(self) -> bool:
        """Whether it can solve its loss with its penalty."""

    @abstractmethod
    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        """Solve every problem at every λ. λ = 0 means the limit from above."""

    def weights_held(self, points: int, columns: int, paths: int) -> int:
        """About how many numbers the weights of one response take, at one λ of so many paths."""
        return paths * columns

    @property
    def l1_ratio(self) -> float:
        """That of the penalty, if the pair is squared error with an elastic net, or else NaN."""
        if self.loss == SQUARED and isinstance(self.penalty, ElasticNet):
            return self.penalty.l1_ratio
        return math.nan
