"""What a user can say about a table, where its cells do not settle it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from sweep.errors import InputError
from sweep.schema import Listed, Section


def _as_text(value: Any) -> Any:
    """A code for a missing value, or a column of a file with no header, may be a number."""
    is_number = hasattr(value, "__float__") and not isinstance(value, bool | str)
    return str(value) if is_number else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], Listed]


class Options(Section):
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
    sheet: Text | None = None
    decimal: Literal[".", ","] | None = None
    missing: Texts | None = None

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if self.group and self.time:
            raise InputError("give at most one of `group` and `time`")
        return self
