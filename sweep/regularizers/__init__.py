"""Penalties, one to a file. A file that defines `REGULARIZER` is a built-in of that name."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from sweep.errors import InputError, unknown

from .base import Paths, Regularizer
from .custom import Custom, UserRegularizer

__all__ = ["Custom", "Paths", "Regularizer", "UserRegularizer", "built_in", "resolve"]


@cache
def built_in() -> dict[str, Regularizer]:
    """The built-in regularizers by name."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    found = (module.REGULARIZER for module in modules if hasattr(module, "REGULARIZER"))
    return {regularizer.name: regularizer for regularizer in found}


def resolve(choice: object, variants: dict[str, Regularizer] | None = None) -> Regularizer:
    """The regularizer that a name, in any letter case, or a user's object stands for."""
    if isinstance(choice, Regularizer):
        return choice
    if not isinstance(choice, str):
        return Custom.wrap(choice)
    known = built_in() | (variants or {})
    for name, regularizer in known.items():
        if name.lower() == choice.strip().lower():
            return regularizer
    raise InputError(unknown("regularizer", choice, known))
