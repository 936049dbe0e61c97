"""Where trials come from. A file or folder that defines `PROBLEM` is a built-in of that name."""

from sweep.discovery import declared

from .base import Panel, Problem, Shortcut, Size, Validation
from .scenarios import Scenarios
from .user import UserProblem, WrappedProblem

__all__ = [
    "Panel",
    "Problem",
    "Scenarios",
    "Shortcut",
    "Size",
    "UserProblem",
    "Validation",
    "WrappedProblem",
    "built_in",
]


def built_in() -> dict[str, type[Problem]]:
    """The built-in problems by name."""
    return declared(__name__, "PROBLEM")
