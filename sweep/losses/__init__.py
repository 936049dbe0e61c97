"""What a wrong prediction costs. A file that defines `LOSS` is a built-in of that name."""

from sweep.discovery import declared

from .base import Loss
from .squared import LOSS as SQUARED

__all__ = ["SQUARED", "Loss", "built_in"]


def built_in() -> dict[str, Loss]:
    """The built-in losses by name."""
    return declared(__name__, "LOSS")
