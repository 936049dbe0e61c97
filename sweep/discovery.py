"""Finding the built-in problems, regularizers and metrics, so that adding one edits no list."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

from sweep.errors import InputError, unknown

T = TypeVar("T")


@cache
def declared(package: str, attribute: str) -> dict[str, Any]:
    """What the modules of a package define under `attribute`, each one thing or a list, by name."""
    found: dict[str, Any] = {}
    for module in iter_modules(import_module(package).__path__):
        value = getattr(import_module(f"{package}.{module.name}"), attribute, [])
        found |= {each.name: each for each in (value if isinstance(value, list) else [value])}
    return found


def look_up(kind: str, name: str, known: Mapping[str, T]) -> T:
    """The one of `known` with this name, or else the only one that differs just in letter case."""
    if name in known:
        return known[name]
    similar = [key for key in known if key.lower() == name.strip().lower()]
    if len(similar) > 1:
        raise InputError(f"the {kind} {name!r} could be {' or '.join(map(repr, similar))}")
    if not similar:
        raise InputError(unknown(kind, name, known))
    return known[similar[0]]
