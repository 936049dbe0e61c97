"""The tables of a spec, and the rules that hold across them."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from sweep.errors import InputError, unknown
from sweep.regularizers import Custom, Regularizer, built_in, resolve

from .axes import Axis

BATCHES = 16
MOST_CELLS = 200_000_000
MOST_SLICES = 100_000
MOST_DRAWN_POINTS = 100_000
MOST_MONOMIAL_DEGREE = 30


def _listed(value: Any) -> Any:
    several = isinstance(value, list | tuple) or np.ndim(value) == 1  # such as a pandas Index
    return list(value) if several else [value]


def _whole(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise InputError(f"{value!r} is not a number")
    return value


def _weight(value: float) -> float:
    if value < 0:
        raise InputError(f"the weight {value:g} is negative")
    if value and not 1e-60 <= value <= 1e60:
        raise InputError(f"a weight is 0 or between 1e-60 and 1e60, not {value:g}")
    return value


Lowercase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(_listed)
Whole = Annotated[int, BeforeValidator(_whole)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                raise InputError(unknown("key", key, cls.model_fields))
        return written


class Grid(Section):
    regularizer: Annotated[list[Any], Listed]
    degree: Annotated[list[int], BeforeValidator(Axis(0, 200, whole=True))] = []
    n: Annotated[list[int], BeforeValidator(Axis(1, 10_000_000, whole=True))] = []
    qf: Annotated[list[int], BeforeValidator(Axis(0, 2_000, whole=True))] = []
    sigma2: Annotated[list[float], BeforeValidator(Axis(0, 1e30))] = []
    lam: Annotated[list[float], BeforeValidator(Axis(0, 1e100))]


class Model(Section):
    basis: Annotated[Literal["legendre", "orthonormal", "monomial"], Lowercase] = "legendre"
    penalize_intercept: StrictBool = True


class Target(Section):
    parity: Annotated[Literal["any", "even", "odd"], Lowercase] = "any"
    density: Annotated[float, Field(gt=0, le=1)] = 1.0


class Data(Section):
    path: Path
    y: str
    x: Annotated[list[str], Listed, Field(min_length=1)] | None = None
    test: Path | None = None
    standardize: StrictBool = True
    sha256: str | None = None  # of the numbers in use; a run fills it in


class Variant(Section):
    kind: Annotated[str, Lowercase]
    weights: tuple[Annotated[float, AfterValidator(_weight)], ...] | None = None
    l1_ratio: Annotated[float, Field(ge=0, le=1)] | None = None

    def build(self, name: str) -> Regularizer:
        if name.lower() in built_in():
            raise InputError(f"regularizers.{name}: that is a built-in's name; choose another")
        kinds = {kind: r for kind, r in built_in().items() if r.variant_options}
        if self.kind not in kinds:
            raise InputError(f"regularizers.{name}: {unknown('kind', self.kind, kinds)}")
        options = self.model_dump(exclude={"kind"}, exclude_none=True)
        if extra := set(options) - set(kinds[self.kind].variant_options):
            raise InputError(f"regularizers.{name}: {self.kind} takes no {extra.pop()}")
        return replace(kinds[self.kind], name=name, **options)


class Spec(Section):
    """A checked description of a sweep, with its axes expanded and its defaults filled in."""

    trials: Annotated[
        Whole, Field(ge=1, le=2**34), AfterValidator(lambda t: -(-t // BATCHES) * BATCHES)
    ] = 4096
    seed: Annotated[Whole, Field(ge=0)] = 0
    grid: Grid
    model: Model = Model()
    target: Target = Target()
    data: Data | None = None
    regularizers: dict[str, Variant] = {}

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        drawn = written.get("data") is None
        defaults = {"grid": {"degree": 15 if drawn else 1}, "model": {"penalize_intercept": drawn}}
        written = {"model": {}} | written
        return written | {
            key: default | written[key]
            for key, default in defaults.items()
            if isinstance(written.get(key), dict)
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data:
            self._check_table()
        else:
            self._check_targets()
        for regularizer in self.penalties().values():
            regularizer.check(np.arange(self.grid.degree[-1] + 1))
        if self.model.basis == "monomial" and self.grid.degree[-1] > MOST_MONOMIAL_DEGREE:
            raise InputError(
                f"grid.degree: the limit for the monomial basis is {MOST_MONOMIAL_DEGREE}, "
                "since doubles cannot tell higher powers apart"
            )
        sizes = [max(len(values), 1) for values in self.axes().values()]
        for what, count, limit in (
            ("cells", math.prod(sizes), MOST_CELLS),
            ("combinations of regularizer, degree and n", math.prod(sizes[:3]), MOST_SLICES),
        ):
            if count > limit:
                raise InputError(f"the grid has {count:,} {what}; the limit is {limit:,}")
        return self

    def _check_table(self) -> None:
        if self.grid.sigma2 or self.grid.qf or "target" in self.model_fields_set:
            raise InputError("[data] takes the place of [target], grid.sigma2 and grid.qf")

    def _check_targets(self) -> None:
        for axis in "sigma2", "qf", "n":
            if not getattr(self.grid, axis):
                raise InputError(f"grid.{axis} is missing")
        if self.grid.n[-1] > MOST_DRAWN_POINTS:
            raise InputError(f"grid.n: {self.grid.n[-1]} is past the limit of {MOST_DRAWN_POINTS}")
        if self.target.parity == "odd" and self.grid.qf[0] == 0:
            raise InputError("an odd target needs qf of at least 1, since order 0 is even")

    def penalties(self) -> dict[str, Regularizer]:
        """The grid's regularizers by name, in the order given."""
        variants = {name: variant.build(name) for name, variant in self.regularizers.items()}
        chosen: dict[str, Regularizer] = {}
        for choice in self.grid.regularizer:
            found = resolve(choice, variants)
            if isinstance(found, Custom) and found.name.lower() in built_in():
                raise InputError(f"{found.name!r} is a built-in's name; give yours another")
            found = replace(found, penalize_intercept=self.model.penalize_intercept)
            if chosen.setdefault(found.name, found) != found:
                raise InputError(f"grid.regularizer: two regularizers are named {found.name!r}")
        if not chosen:
            raise InputError("grid.regularizer: the axis is empty")
        return chosen

    def axes(self) -> dict[str, list[Any]]:
        """The labels along each dimension of the cube, in order."""
        axes = {name: values for name, values in self.grid if values or name == "n"}
        return axes | {"regularizer": list(self.penalties())}

    def record(self) -> dict[str, Any]:
        """The spec as plain data. A user's regularizer leaves only its name and version."""
        unused = {"grid", "regularizers", "target" if self.data else "data"}
        record = self.model_dump(mode="json", exclude=unused, exclude_none=True)
        definitions = {}
        for name, regularizer in self.penalties().items():
            if isinstance(regularizer, Custom):
                definitions[name] = {"version": regularizer.version}
            elif name in self.regularizers:
                definitions[name] = self.regularizers[name].model_dump(
                    mode="json", exclude_none=True
                )
        return record | {"grid": self.axes(), "regularizers": definitions}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `record`."""
        defined = record["regularizers"]
        own = {n: Custom(n, version=d["version"]) for n, d in defined.items() if "version" in d}
        grid = record["grid"] | {
            "regularizer": [own.get(n, n) for n in record["grid"]["regularizer"]]
        }
        variants = {name: variant for name, variant in defined.items() if name not in own}
        return cls.model_validate(record | {"grid": grid, "regularizers": variants})
