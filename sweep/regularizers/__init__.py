"""Penalties, one to a file. A file that defines `REGULARIZER` is a built-in of that name."""

from collections.abc import Iterable, Mapping

from sweep.discovery import declared, look_up
from sweep.errors import InputError
from sweep.schema import Axis, read_grid

from .base import Columns, Path, Paths, Regularizer, Shrinkage
from .user import UserRegularizer, WrappedRegularizer
from .weights import Weights

__all__ = [
    "Columns",
    "Path",
    "Paths",
    "Regularizer",
    "Shrinkage",
    "UserRegularizer",
    "Weights",
    "WrappedRegularizer",
    "built_in",
    "checked_parameters",
    "parameter_axes",
    "resolve",
]


def built_in() -> dict[str, Regularizer]:
    """The built-in regularizers by name."""
    return declared(__name__, "REGULARIZER")


def parameter_axes() -> dict[str, Axis]:
    """The parameters that any built-in regularizer takes, each of which may be an axis."""
    return {axis.name: axis for each in built_in().values() for axis in each.parameters}


def resolve(choice: object, variants: dict[str, Regularizer] | None = None) -> Regularizer:
    """The regularizer that a name or a user's object stands for."""
    if isinstance(choice, Regularizer):
        return choice
    if isinstance(choice, str):
        return look_up("regularizer", choice, built_in() | (variants or {}))
    return WrappedRegularizer.wrap(choice)


def checked_parameters(
    given: Mapping[str, object], takers: Iterable[Regularizer]
) -> dict[str, list[float]]:
    """The values of the parameters that are given. Refuses one that none of these takes."""
    values = read_grid(parameter_axes().values(), given)
    taken = {name for regularizer in takers for name in regularizer.swept(values)}
    for name in values.keys() - taken:
        owners = [each.name for each in built_in().values() if each.swept({name: None})]
        raise InputError(f"`{name}` is a parameter of {' and '.join(owners)} only")
    return values
