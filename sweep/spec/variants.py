"""Named variants: a built-in regularizer with weights or parameters of the user's choice."""

from dataclasses import replace
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from sweep.errors import InputError, unknown
from sweep.regularizers import Method, Regularizer, built_in, parameter_axes
from sweep.schema import Lowercase, Section


def _weight(value: float) -> float:
    if value < 0:
        raise InputError(f"the weight {value:g} is negative")
    if value and not 1e-60 <= value <= 1e60:
        raise InputError(f"a weight is 0 or between 1e-60 and 1e60, not {value:g}")
    return value


class Variant(Section):
    """One table under `[regularizers]`. Its further keys are parameters of its kind."""

    model_config = ConfigDict(extra="allow")

    kind: Annotated[str, Lowercase]
    weights: tuple[Annotated[float, AfterValidator(_weight)], ...] | None = None
    groups: Annotated[tuple[int | str, ...], Field(min_length=1)] | None = None

    @classmethod
    def allowed_keys(cls) -> list[str]:
        return [*cls.model_fields, *parameter_axes()]

    @model_validator(mode="before")
    @classmethod
    def _checked_parameters(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        checked = dict(written)
        for key, axis in parameter_axes().items():
            if (value := written.get(key)) is not None:
                if not isinstance(value, Real):
                    raise InputError(f"{key} must be one number, not {value!r}")
                (checked[key],) = axis.expand(value)
        return checked

    def build(self, name: str) -> Method:
        where = f"regularizers.{name}"
        kinds = {kind: method for kind, method in built_in().items() if _options_of(method)}
        if self.kind not in kinds:
            raise InputError(f"{where}: {unknown('kind', self.kind, kinds)}")
        kind, options = kinds[self.kind], self.model_dump(exclude={"kind"}, exclude_none=True)
        if refused := options.keys() - _options_of(kind):
            raise InputError(f"{where}: {self.kind} takes no {min(refused)}")
        still_open = tuple(axis for axis in kind.parameters if axis.name not in options)
        lists = {key: options.pop(key) for key in ("weights", "groups") if key in options}
        return replace(kind.at(**options), name=name, parameters=still_open, **lists)


def _options_of(method: Method) -> list[str]:
    """What a variant of a method may set."""
    options = [axis.name for axis in method.parameters]
    if isinstance(method, Regularizer) and method.takes_weights:
        options.append("weights")
    if hasattr(method, "groups"):
        options.append("groups")
    return options
