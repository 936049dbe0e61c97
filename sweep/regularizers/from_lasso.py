"""What the regularizers share that are built on the lasso's fit."""

from dataclasses import dataclass, replace
from typing import ClassVar

from sweep.losses import Likelihood

from .base import Regularizer
from .lasso import REGULARIZER as LASSO
from .penalized import Penalized


@dataclass(frozen=True)
class FromLasso(Regularizer):
    """It takes every built-in loss."""

    takes_losses = Likelihood

    acts_as_the_lasso: ClassVar[bool] = True
    """Whether a λ selects about as many columns as it does in the lasso."""

    @property
    def likelihood(self) -> Likelihood:
        assert isinstance(self.loss, Likelihood)
        return self.loss

    @property
    def lasso(self) -> Penalized:
        return replace(LASSO, loss=self.loss)
