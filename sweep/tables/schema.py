"""What reading a table settles. Every later table is read by the same schema."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from sweep import losses
from sweep.arrays import Ints
from sweep.discovery import look_up
from sweep.losses import Loss

from .options import Dialect, Doubt

MISSING_LEVEL = "(missing)"

Label = bool | int | float | str
"""A class, as the user wrote it."""


def _loss(name: Any) -> Loss:
    return name if isinstance(name, Loss) else look_up("loss", str(name), losses.built_in())


_SavedByName = Annotated[Loss, PlainValidator(_loss), PlainSerializer(lambda loss: loss.name)]


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    EMPTY = "empty"


class Use(StrEnum):
    RESPONSE = "response"
    INPUT = "input"
    WEIGHT = "weight"
    EXPOSURE = "exposure"
    OFFSET = "offset"
    IDENTIFIER = "identifier"  # not fitted, but kept beside predictions
    IGNORED = "ignored"


@dataclass(frozen=True)
class Field:
    """One column's type and role, and how its values are written."""

    name: str
    kind: Kind
    use: Use
    reason: str = ""  # why it is not an input
    is_as_asked: bool = False  # whether an option, and not a default, left it out
    decimal: str = ""  # "." or ",", or nothing if no cell showed one
    unit: str = ""  # such as a currency sign, "%" or "mm"
    date_format: str = ""
    first_year: int = 1969  # of the hundred in which years of two digits lie
    levels: tuple[str, ...] = ()

    @property
    def indicated_levels(self) -> tuple[str, ...]:
        """The levels that have a 0/1 feature. Of two levels, the second says it all."""
        return self.levels[1:] if len(self.levels) == 2 else self.levels

    @property
    def encoded_names(self) -> list[str]:
        """The names of the columns of numbers that it becomes."""
        if self.kind != Kind.CATEGORY:
            return [self.name]
        return [f"{self.name}={level}" for level in self.indicated_levels]


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]  # the inputs in their order, and then the other columns
    group: str | None = None
    time: str | None = None
    impute: bool = False
    missing: tuple[str, ...] | None = None  # codes for a missing value, if the user has said
    sheet: str | None = None
    has_header: bool = True
    code_page: str | None = None  # for a text file that is not Unicode
    quotes: bool | None = None
    comments: bool | None = None
    accept: tuple[Doubt, ...] = ()
    loss: _SavedByName = losses.SQUARED
    classes: tuple[Label, ...] = ()  # in sorted order, or none if y is a quantity
    weight: str | None = None  # Each of these three is the name of a field.
    exposure: str | None = None
    offset: str | None = None

    @property
    def outputs(self) -> int:
        """How many numbers one prediction has."""
        return len(self.classes) if self.loss == losses.MULTINOMIAL else 1

    def named(self, *names: str | None) -> list[Field]:
        """The fields of those names that are given."""
        return [field for field in self.fields if field.name in names]

    def dialect(self, given: Dialect) -> Dialect:
        """What was said of the first table, together with what is `given` for a later one."""
        added = {
            "missing": [*(self.missing or ()), *(given.missing or ())],
            "accept": [*self.accept, *(given.accept or ())],
        }
        return Dialect.read(
            {"quotes": self.quotes, "comments": self.comments} | given.record() | added
        )

    @cached_property
    def inputs(self) -> list[Field]:
        return [field for field in self.fields if field.use == Use.INPUT]

    @cached_property
    def response(self) -> Field:
        return next(field for field in self.fields if field.use == Use.RESPONSE)

    @cached_property
    def has_categories(self) -> bool:
        return any(field.kind == Kind.CATEGORY for field in self.inputs)

    @cached_property
    def left_out(self) -> list[Field]:
        return [field for field in self.fields if field.use in (Use.IDENTIFIER, Use.IGNORED)]

    @cached_property
    def encoded_names(self) -> list[str]:
        return [name for field in self.inputs for name in field.encoded_names]

    @cached_property
    def places(self) -> list[slice]:
        """Where each input lies among the encoded columns."""
        places, start = [], 0
        for field in self.inputs:
            places.append(slice(start, start := start + len(field.encoded_names)))
        return places

    @cached_property
    def input_numbers(self) -> Ints:
        """Which input each encoded column is of."""
        return np.arange(len(self.places)).repeat([each.stop - each.start for each in self.places])

    @cached_property
    def category_places(self) -> list[slice]:
        """The places of the categories that have a feature for every level."""
        return [place for place in self.places if place.stop - place.start > 1]
