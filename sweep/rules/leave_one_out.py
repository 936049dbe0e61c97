"""Leave-one-out cross-validation.

A quadratic penalty's errors come from leverages, with no refit. Where those would lose their
digits, as at a leverage of 1, the point is really left out.
"""

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.problems import Size
from sweep.solvers.leverages import by_leverages
from sweep.trials import DesignDraws

from .base import Evidence, Rule


class LeaveOneOut(Rule):
    def check_size(self, size: Size) -> None:
        if size.points < 2:
            raise InputError(f"rule {self.name!r} needs at least 2 points")

    def criterion(self, evidence: Evidence) -> Floats:
        draws, cells = evidence.fits.draws, evidence.fits.draws.cells
        loss: Floats = np.zeros((len(draws.trials), cells.responses, cells.settings))
        # Scales that are learnt anew in each fold leave no one design to take leverages of.
        is_quadratic = cells.regularizer.is_quadratic
        if not (is_quadratic and isinstance(draws, DesignDraws) and draws.scales is None):
            for point in range(draws.points):
                loss += evidence.problem.held_out_loss(draws, np.full((len(loss), 1), point))
            return loss / draws.points
        factors = cells.linear.factors(draws.columns)
        loss, doubtful = by_leverages(draws.design, draws.y, cells.lam, factors)
        for point in np.flatnonzero(doubtful.any(axis=0)).tolist():
            for trial in np.flatnonzero(doubtful[:, point]):
                one = draws[trial : trial + 1]
                loss[trial] += evidence.problem.held_out_loss(one, np.array([[point]]))[0]
        return loss / draws.points


RULE = LeaveOneOut("loo")
