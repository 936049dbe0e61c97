"""K-fold cross-validation, with the same λ in every fold."""

import re
from dataclasses import dataclass, replace

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.problems import Size
from sweep.regularizers import Need

from .base import Evidence, Rule, simplest


@dataclass(frozen=True)
class CrossValidation(Rule):
    """The least mean loss on held-out points."""

    folds: int = 0

    def named(self, name: str) -> Rule | None:
        if not (match := re.fullmatch(self.name.replace("K", "([0-9]{1,9})"), name)):
            return None
        if int(match[1]) < 2:
            raise InputError(f"rule {name!r} needs at least 2 folds")
        return replace(self, name=name, folds=int(match[1]))

    def check_size(self, size: Size) -> None:
        if size.points < self.folds:
            raise InputError(f"rule {self.name!r} has more folds than the {size.points} points")

    def criterion(self, evidence: Evidence) -> Floats:
        return evidence.fold_errors(self.folds).mean


class OneStandardError(CrossValidation):
    """The simplest fit whose error is within one standard error of the least."""

    needs = (Need.SIMPLER_END,)

    def choose(self, evidence: Evidence) -> Ints:
        best = super().choose(evidence)[..., None]
        criterion, standard_error = evidence.fold_errors(self.folds)
        criterion = evidence.fits.where_fitted(criterion)
        limit = np.fmax(criterion + standard_error, criterion)  # An infinite mean has no error.
        allowed = criterion <= np.take_along_axis(limit, best, axis=2)
        return simplest(allowed, criterion, evidence.fits.draws.cells)


RULE = [CrossValidation("cvK"), OneStandardError("cvK_1se")]
