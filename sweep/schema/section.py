"""A table of a spec, checked by pydantic, with errors that name the key."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from sweep.errors import InputError, unknown


@contextmanager
def within(where: str) -> Iterator[None]:
    """Say in which part of a spec some input is bad."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error.__cause__


def check_keys(written: Iterable[str], allowed: Collection[str], kind: str = "key") -> None:
    """Refuse the first key that is not allowed."""
    for key in written:
        if key not in allowed:
            raise InputError(unknown(kind, key, allowed))


def listed(value: Any) -> list[Any]:
    """A list of several things, or of the one thing that was written in its place."""
    is_several = isinstance(value, list | tuple) or np.ndim(value) == 1  # such as a pandas Index
    return list(value) if is_several else [value]


def _with_plain_truth(written: Any) -> Any:
    """What was written, with Python's booleans in place of NumPy's at any depth."""
    if isinstance(written, dict):
        return {key: _with_plain_truth(value) for key, value in written.items()}
    if isinstance(written, list):
        return [_with_plain_truth(value) for value in written]
    return bool(written) if isinstance(written, np.bool_) else written


def _not_text_or_truth(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise InputError(f"{value!r} is not a number")
    return value


Lowercase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(listed)
Whole = Annotated[int, BeforeValidator(_not_text_or_truth)]


class Section(BaseModel):
    """A table whose keys are the fields. Any other key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def allowed_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if isinstance(written, dict):
            check_keys(written, cls.allowed_keys())
        return written

    @classmethod
    def read(cls, written: Any) -> Self:
        """Check what the user wrote, and raise `InputError` for its first fault."""
        try:
            return cls.model_validate(_with_plain_truth(written))
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    def record(self) -> dict[str, Any]:
        """The table as plain data, which `read` takes back."""
        return self.model_dump(mode="json", exclude_none=True)


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    where = ".".join(part for part in first["loc"] if isinstance(part, str))
    if first["type"] == "missing":
        return f"{where} is missing"
    if first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    elif first["type"] in ("model_type", "dict_type"):
        cause = f"should be a table, not {first['input']!r:.80}"
    else:
        cause = f"{first['msg'].removeprefix('Input ')}, not {first['input']!r:.80}"
    return f"{where}: {cause}" if where else cause
