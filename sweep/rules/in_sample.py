"""Rules that correct the training error by the effective dimension, and fit nothing again.

Each is undefined for a fit that interpolates. In a trial where every fit does, each takes the
largest λ, which is the nearest to having a criterion. That is part of the rule, as a tie is.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Need

from .base import Evidence, Rule

_NO_FREEDOM = 1e-9  # A fit that leaves this share of N as degrees of freedom interpolates.


class GeneralizedCrossValidation(Rule):
    """RSS / (1 − d_eff/N)², which is undefined once d_eff reaches N."""

    needs = Need.D_EFF, Need.SQUARED_LOSS

    def criterion(self, evidence: Evidence) -> Floats:
        paths = evidence.fits.paths
        freedom = 1 - paths.d_eff / evidence.fits.draws.points
        undefined = np.full(freedom.shape, np.inf)
        return np.divide(paths.loss, freedom**2, out=undefined, where=freedom > _NO_FREEDOM)


@dataclass(frozen=True)
class InformationCriterion(Rule):
    """The deviance + price·d_eff. For squared error it is undefined at an exact fit."""

    price: Callable[[int], float] = float

    needs = (Need.D_EFF,)

    def criterion(self, evidence: Evidence) -> Floats:
        paths, draws = evidence.fits.paths, evidence.fits.draws
        deviance = draws.cells.regularizer.loss.deviance(paths.loss, draws.points)
        return deviance + self.price(draws.points) * paths.d_eff


RULE = [
    GeneralizedCrossValidation("gcv"),
    InformationCriterion("aic", price=lambda n: 2.0),
    InformationCriterion("bic", price=np.log),
]
