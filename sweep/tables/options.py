"""What a user can say about a table, where its cells do not settle it."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from sweep import losses
from sweep.discovery import look_up
from sweep.errors import InputError
from sweep.schema import Help, Listed, Lowercase, Section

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


def _known_loss(name: str) -> str:
    return look_up("loss", name, losses.built_in()).name


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], Listed]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Doubts = Annotated[list[Annotated[Doubt, Lowercase]], Listed]


def _columns(text: str) -> Help:
    return Help(text, "COLUMN")


class Dialect(Section):
    """How a table is written. What is not given is found from the table, or else asked for."""

    sheet: Annotated[Text | None, Help("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[
        Encoding | None,
        Help("That of a text file, such as cp1250. Default: Unicode, or Windows-1252.", "NAME"),
    ] = None
    quotes: Annotated[StrictBool | None, Help("Whether double quotes enclose cells.")] = None
    comments: Annotated[StrictBool | None, Help("Whether a leading # marks a comment.")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("The decimal mark: . or ,", "MARK")] = None
    date_format: Annotated[str | None, Help("Such as %d/%m/%Y.", "FORMAT")] = None
    missing: Annotated[
        Texts | None, Help("A text or number that marks a missing value, as NA does.", "VALUE")
    ] = None
    accept: Annotated[
        Doubts | None, Help("What a refusal doubts, such as totals, is right as written.", "DOUBT")
    ] = None


class Options(Dialect):
    """The keywords of `sweep.fit` and of `[data]` that bear on reading a table."""

    y: Annotated[Text, _columns("The column to predict.")]
    x: Annotated[
        Annotated[Texts, Field(min_length=1)] | None,
        _columns("An input. Default: every other column of numbers or categories but identifiers."),
    ] = None
    loss: Annotated[
        Annotated[str, AfterValidator(_known_loss)] | None,
        Help(
            "squared, logistic, multinomial or poisson. Default: logistic for a y with two values, "
            "multinomial for text with more, poisson with an exposure, and else squared.",
            "LOSS",
        ),
    ] = None
    weight: Annotated[Text | None, _columns("How many times each row counts.")] = None
    exposure: Annotated[
        Text | None, _columns("The time or size to which each row's count is proportional.")
    ] = None
    offset: Annotated[
        Text | None, _columns("A known part of each prediction, such as of the log-odds.")
    ] = None
    ignore: Annotated[Texts | None, _columns("A column to leave out.")] = None
    id: Annotated[Texts | None, _columns("A column to keep beside predictions, unfitted.")] = None
    category: Annotated[Texts | None, _columns("A column whose values are levels.")] = None
    group: Annotated[Text | None, _columns("Keep each group on one side of a split.")] = None
    time: Annotated[Text | None, _columns("Train on the past, and score the future.")] = None
    impute: Annotated[
        StrictBool | None,
        Help(
            "Put the training rows' mean in place of a missing number, and so keep its row. "
            "Default: if over a tenth of the rows would be dropped."
        ),
    ] = None
    split_copies: Annotated[
        StrictBool | None,
        Help("Let copies, and rows that share an identifier, fall on both sides of a split."),
    ] = None

    @model_validator(mode="after")
    def _without_clashes(self) -> Self:
        if self.group and self.time:
            raise InputError("give at most one of `group` and `time`")
        if self.exposure and self.offset:
            raise InputError("give at most one of `exposure` and `offset`")
        if self.exposure and self.loss not in (None, losses.POISSON.name):
            raise InputError(f"`exposure` is for the poisson loss; the {self.loss} loss takes none")
        return self
