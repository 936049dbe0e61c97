"""Regularizers that are a loss, a penalty, and the solver that the pair selects."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from sweep import solvers
from sweep.arrays import Floats
from sweep.caching import cached_property
from sweep.losses import Loss
from sweep.observations import Observations
from sweep.penalties import L2, ElasticNet, Penalty
from sweep.predictors import Paths

from .base import Regularizer, Shrinkage
from .method import Need


@dataclass(frozen=True)
class Penalized(Regularizer):
    """Minimizes Σ loss(y, zᵀw) + λΩ(w). Its parameters are the fields of its penalty."""

    penalty: Penalty = field(kw_only=True)

    takes_losses: ClassVar[type] = Loss

    @cached_property
    def solver(self) -> solvers.Solver:
        return solvers.fastest(self.loss, self.penalty)

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        return solvers.fastest(self.loss, self.penalty, data.is_sparse).paths(data, lam, factors)

    def at(self, **values: Any) -> Self:
        return replace(self, penalty=replace(self.penalty, **values)) if values else self

    def value_of(self, parameter: str) -> Any:
        return getattr(self.penalty, parameter)

    def offers(self) -> set[Need]:
        return super().offers() - (set() if self.solver.gives_d_eff else {Need.D_EFF})

    @property
    def is_quadratic(self) -> bool:
        return self.is_linear_regression and self.penalty == L2

    def numbers_held(self, points: int, columns: int, paths: int) -> int:
        return self.solver.weights_held(points, columns, paths)

    def shrinkage(self, factors: Floats) -> Shrinkage:
        if isinstance(self.penalty, ElasticNet):
            return Shrinkage(*self.penalty.parts(factors))
        return super().shrinkage(factors)
