"""What a user can say about a table, where its cells do not settle it."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sweep.errors import InputError
from sweep.schema import Listed, Lowercase, Section

Doubt = Literal["codes", "commas", "formulas", "ragged", "totals", "years"]
"""What a table can be refused for, though it may be just as it is written."""


def _as_text(value: Any) -> Any:
    """A code for a missing value, or a column of a file with no header, may be a number."""
    is_number = hasattr(value, "__float__") and not isinstance(value, bool | str)
    return str(value) if is_number else value


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"{name!r} is not an encoding, such as cp1250 or shift_jis") from None
    return codecs.lookup(name).name


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], Listed]


class Dialect(Section):
    """How a table is written. What is not given is found from the table, or else asked for."""

    sheet: Text | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    quotes: StrictBool | None = None
    comments: StrictBool | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing: Texts | None = None
    accept: Annotated[list[Annotated[Doubt, Lowercase]], Listed] | None = None


class Options(Dialect):
    """The keywords of `sweep.fit` and of `[data]` that bear on reading a table."""

    y: Text
    x: Annotated[Texts, Field(min_length=1)] | None = None
    ignore: Texts | None = None
    id: Texts | None = None
    category: Texts | None = None
    group: Text | None = None
    time: Text | None = None
    impute: StrictBool | None = None
    split_copies: StrictBool | None = None

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if self.group and self.time:
            raise InputError("give at most one of `group` and `time`")
        return self
