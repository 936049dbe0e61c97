"""A validation set."""

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.problems import Size
from sweep.trials import Draws

from .base import Evidence, Rule


class ValidationSet(Rule):
    """The least mean loss on N fresh points."""

    sees_fresh_points = True

    def check_size(self, size: Size) -> None:
        if size.spare_points < size.points:
            raise InputError(
                f"rule {self.name!r} needs {size.points} fresh points, but beside those that train "
                f"and score there are only {size.spare_points:.0f}"
            )

    def criterion(self, evidence: Evidence) -> Floats:
        return evidence.validation.error(evidence.fits.paths.predictors)

    def scorer(self, evidence: Evidence) -> Draws:
        return evidence.validation.scorer


RULE = ValidationSet("validation")
