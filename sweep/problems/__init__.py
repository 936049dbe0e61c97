"""Where trials come from, and how a fit is scored."""

from sweep.spec import Spec

from .base import Cells, Means, Picture, Problem
from .splits import TableSplits
from .targets import RandomTargets

__all__ = ["Cells", "Means", "Picture", "Problem", "RandomTargets", "TableSplits", "create"]


def create(spec: Spec) -> Problem:
    """The problem that a spec describes."""
    return TableSplits.read(spec) if spec.data else RandomTargets(spec)
