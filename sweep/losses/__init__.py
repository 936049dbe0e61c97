"""What a wrong prediction costs. A file that defines `LOSS` is a built-in of that name."""

from sweep.discovery import declared

from .base import ClassLoss, Likelihood, Loss
from .logistic import LOSS as LOGISTIC
from .multinomial import LOSS as MULTINOMIAL
from .poisson import LOSS as POISSON
from .squared import LOSS as SQUARED
from .squared import Squared

__all__ = [
    "LOGISTIC",
    "MULTINOMIAL",
    "POISSON",
    "SQUARED",
    "ClassLoss",
    "Likelihood",
    "Loss",
    "Squared",
    "built_in",
]


def built_in() -> dict[str, Loss]:
    """The built-in losses by name."""
    return declared(__name__, "LOSS")
