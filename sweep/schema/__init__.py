"""The parts from which problems and regularizers declare their share of a spec."""

from .axis import LAM, REGULARIZER, Axis, Role, read_grid
from .section import Listed, Lowercase, Section, Whole, listed
from .values import Numbers

__all__ = [
    "LAM",
    "REGULARIZER",
    "Axis",
    "Listed",
    "Lowercase",
    "Numbers",
    "Role",
    "Section",
    "Whole",
    "listed",
    "read_grid",
]
