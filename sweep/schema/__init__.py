"""The parts from which problems and regularizers declare their share of a spec."""

from .axis import LAM, REGULARIZER, SCENARIO, Axis, Role, read_grid
from .options import Help, Option, options_of, takes
from .section import Listed, Lowercase, Section, Whole, listed
from .values import Numbers, any_labels, value_of_label

__all__ = [
    "LAM",
    "REGULARIZER",
    "SCENARIO",
    "Axis",
    "Help",
    "Listed",
    "Lowercase",
    "Numbers",
    "Option",
    "Role",
    "Section",
    "Whole",
    "any_labels",
    "listed",
    "options_of",
    "read_grid",
    "takes",
    "value_of_label",
]
