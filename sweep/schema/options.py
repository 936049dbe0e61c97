"""Options that are declared once, as a record's fields, for every function that takes them.

A field is an option if its annotation has a `Help`. Signatures, docstrings and the command line are
all made from the field, so they cannot disagree.
"""

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Help:
    """What a user is told of an option, in Python and at the command line alike."""

    text: str
    metavar: str | None = None  # what stands for its value after a flag
    types: str | None = None  # for docstrings, if it takes objects as well as plain values


class Option(NamedTuple):
    name: str
    default: Any
    kind: type  # of one plain value: bool, int, float or str
    takes_several: bool
    help: Help

    def as_keyword(self) -> Parameter:
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=self.default)

    def documented(self) -> str:
        """Its entry under a docstring's Parameters."""
        kind = self.kind.__name__
        types = self.help.types or (f"{kind} or list of {kind}" if self.takes_several else kind)
        optional = ", optional" if self.default is None else ""
        return f"{self.name} : {types}{optional}\n    {self.help.text}"


def options_of(record: type) -> dict[str, Option]:
    """The options among the fields of a `Section` or a named tuple."""
    options = {}
    for name, field in inspect.signature(record).parameters.items():
        parts = list(_parts(field.annotation))
        if helps := [part for part in parts if isinstance(part, Help)]:
            kind = next((part for part in parts if part in (bool, int, float, str)), str)
            takes_several = any(get_origin(part) is list for part in parts)
            options[name] = Option(name, field.default, kind, takes_several, helps[0])
    return options


def _parts(annotation: Any) -> Iterator[Any]:
    """An annotation, and all that is nested in it."""
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def takes(
    options: Collection[Option], as_parameter: Callable[[Option], Parameter] = Option.as_keyword
) -> Callable[[Function], Function]:
    """Spell out a function's `**options`, in its signature and where its docstring has that word.

    The function is then given each of them, with its default if need be, and no other.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [as_parameter(each) for each in options if each.name not in signature.parameters]
        positional_first = sorted([*added, *own], key=lambda parameter: parameter.kind)
        signature = signature.replace(parameters=positional_first)

        @wraps(function)
        def with_options(*args: Any, **keywords: Any) -> Any:
            given = signature.bind(*args, **keywords)
            given.apply_defaults()
            return function(*given.args, **given.kwargs)

        with_options.__signature__ = signature  # type: ignore[attr-defined]
        if function.__doc__:
            entries = "\n".join(each.documented() for each in options)
            with_options.__doc__ = inspect.cleandoc(function.__doc__).replace("**options", entries)
        return cast(Function, with_options)

    return decorate
