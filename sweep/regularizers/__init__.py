"""Methods, one to a file. A file that defines `REGULARIZER` is a built-in of that name."""

from collections.abc import Iterable, Mapping

from sweep.discovery import declared, look_up
from sweep.errors import InputError, unknown
from sweep.schema import LAM, Axis, read_grid

from .base import Regularizer, Shrinkage
from .estimator import Estimator, WrappedEstimator
from .method import Columns, Learner, Method, Need
from .penalized import Penalized
from .user import UserRegularizer, WrappedRegularizer

__all__ = [
    "Columns",
    "Estimator",
    "Learner",
    "Method",
    "Need",
    "Penalized",
    "Regularizer",
    "Shrinkage",
    "UserRegularizer",
    "WrappedRegularizer",
    "built_in",
    "checked_parameters",
    "linear",
    "parameter_axes",
    "resolve",
    "tuning_axes",
]


def built_in() -> dict[str, Method]:
    """The built-in methods by name."""
    return declared(__name__, "REGULARIZER")


def parameter_axes() -> dict[str, Axis]:
    """The parameters that any built-in regularizer takes, each of which may be an axis."""
    return {axis.name: axis for each in built_in().values() for axis in each.parameters}


def tuning_axes(methods: Iterable[Method]) -> dict[str, Axis]:
    """The axes that a grid of these methods may have, in the order of a cube's dimensions.

    Where a built-in shares an axis with an estimator, the labels are those that it allows.
    """
    users_last = sorted(methods, key=lambda method: bool(method.code))
    declared = {axis.name: axis for method in users_last[::-1] for axis in method.parameters}
    declared.pop(LAM.name, None)
    return parameter_axes() | dict(sorted(declared.items())) | {LAM.name: LAM}


def resolve(choice: object, variants: Mapping[str, Method] | None = None) -> Method:
    """The method that a name or a user's object stands for."""
    if isinstance(choice, str):
        return look_up("regularizer", choice, {**built_in(), **(variants or {})})
    if isinstance(choice, Estimator) or (isinstance(choice, Mapping) and "tune" in choice):
        return WrappedEstimator.wrap(choice)
    if hasattr(choice, "get_params") and not hasattr(choice, "path"):
        raise InputError(f"list {choice!r:.80} as sweep.Estimator(name, estimator, tune)")
    return WrappedRegularizer.wrap(choice)


def linear(method: Method) -> Regularizer:
    """The method, for whatever needs weights along λ."""
    if not isinstance(method, Regularizer):
        raise InputError(f"this needs weights along λ, and regularizer {method.name!r} has none")
    return method


def checked_parameters(
    given: Mapping[str, object], takers: Iterable[Method]
) -> dict[str, list[float]]:
    """The values of the parameters that are given. Refuses one that none of these takes."""
    takers = list(takers)
    axes = tuning_axes(takers)
    del axes[LAM.name]
    if strangers := given.keys() - axes.keys():
        raise InputError(unknown("parameter", min(strangers), axes))
    values = read_grid((axis for name, axis in axes.items() if given.get(name) is not None), given)
    taken = {name for regularizer in takers for name in regularizer.swept(values)}
    for name in values.keys() - taken:
        owners = [each.name for each in built_in().values() if each.swept([name])]
        raise InputError(f"`{name}` is a parameter of {' and '.join(owners)} only")
    return values
