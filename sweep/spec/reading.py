"""From what the user wrote to a `Spec`. Each part is checked by whoever owns it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator

from sweep import losses, metrics, problems, regularizers, rules
from sweep.discovery import look_up
from sweep.errors import InputError
from sweep.metrics import Metric
from sweep.problems import Problem, WrappedProblem
from sweep.regularizers import Method
from sweep.rules import Rule
from sweep.schema import LAM, REGULARIZER, SCENARIO, Axis, Listed, Section, Whole, listed, read_grid
from sweep.schema.section import check_keys, within
from sweep.trials import BATCHES

from . import scenarios, sources, user_files
from .estimators import EstimatorTable
from .scenarios import Kind
from .spec import Spec, lam_between
from .variants import Variant

MOST_TRIALS = 2**34
DEFAULT_CAP = 2**24  # on the trials, where a precision is asked for
DEFAULT_PROBLEM = "polynomial"

_RESERVED = {
    "problem": "polynomial|gaussian|table",
    "regularizer": "ridge|lasso|elastic_net|relaxed_lasso|l0|stepwise|symmetry|low_order",
    "metric": "bias2|variance|relative_risk|nonzeros|true_positives|false_positives|f1",
    "rule": r"loo|gcv|aic|bic|validation|cv[0-9]+(_1se)?",
}
"""Names that a user's object may not take. Any other built-in gives way to one of its name, so that
adding a built-in breaks no program and no cube."""


def _whole_rounds(trials: int) -> int:
    return -(-trials // BATCHES) * BATCHES


def _definition(table: Any) -> Variant | EstimatorTable:
    """One table under `[regularizers]`."""
    is_estimator = isinstance(table, dict) and table.keys() & {"estimator", "tune"}
    return (EstimatorTable if is_estimator else Variant).model_validate(table)


_Definition = Annotated[Variant | EstimatorTable, PlainValidator(_definition)]


class _Written(Section):
    """The keys that every spec has. The others are the problem's tables."""

    model_config = ConfigDict(extra="allow")

    problem: Any = None
    loss: str | None = None
    trials: Annotated[Whole, Field(ge=1, le=MOST_TRIALS), AfterValidator(_whole_rounds)] = 4096
    precision: Annotated[float, Field(gt=0, lt=1, strict=True)] | None = None
    seed: Annotated[Whole, Field(ge=0)] = 0
    metrics: Annotated[list[Any], Listed, Field(default_factory=list)]
    rules: Annotated[list[Any], Listed, Field(default_factory=list)]
    grid: dict[str, Any]
    regularizers: Annotated[dict[str, _Definition], Field(default_factory=dict)]

    @classmethod
    def allowed_keys(cls) -> list[str]:
        tables = (
            key for kind in problems.built_in().values() for key in kind.Settings.model_fields
        )
        return [*cls.model_fields, *dict.fromkeys(tables)]

    @property
    def variants(self) -> dict[str, Variant]:
        return {name: each for name, each in self.regularizers.items() if isinstance(each, Variant)}

    @property
    def tables(self) -> dict[str, Any]:
        return {key: table for key, table in (self.model_extra or {}).items() if table is not None}


def load(source: sources.Source, trials: int | None = None, precision: float | None = None) -> Spec:
    """Read and check a spec. `trials` and `precision` take the place of its own."""
    tables, folder = sources.read(source)
    given = {"trials": trials, "precision": precision}
    tables |= {key: value for key, value in given.items() if value is not None}
    if tables.get("precision") is not None:
        tables.setdefault("trials", DEFAULT_CAP)
    return _checked(user_files.with_objects(tables, folder), folder)


def _checked(tables: dict[str, Any], folder: Path) -> Spec:
    written = _Written.read(tables)
    methods = _regularizers(written)
    loss = None if written.loss is None else look_up("loss", written.loss, losses.built_in())
    problem = _problem(written, _along(methods, written.grid), folder).under(loss)
    methods = _along(methods, written.grid.keys() - {axis.name for axis in problem.axes})
    needs_lam = any(LAM in method.axes for method in methods.values())
    finds_lam = needs_lam and written.grid.get("lam") is None
    lam = lam_between(-2, 2) if finds_lam else written.grid["lam"] if needs_lam else None
    return Spec(
        problem=problem,
        regularizers=methods,
        variants={name: variant.record() for name, variant in written.variants.items()},
        tuning=read_grid(_tuning_axes(problem.axes, methods), written.grid | {"lam": lam}),
        metrics=_by_name("metrics", map(metrics.resolve, written.metrics), "metric"),
        rules=_by_name("rules", map(rules.resolve, written.rules), "rule"),
        trials=written.trials,
        seed=written.seed,
        precision=written.precision,
        finds_lam=finds_lam,
    )


def from_record(record: dict[str, Any]) -> Spec:
    """The inverse of `Spec.record`. A user's objects come back as their names and versions.

    So do estimators, and nothing that the record names is imported.
    """
    defined = record["regularizers"]
    users = {name: {"name": name} | entry for name, entry in defined.items() if "version" in entry}
    for name, entry in defined.items():
        if "estimator" in entry:
            users[name] = {"name": name, "version": entry["estimator"], "tune": entry["tune"]}
    choices = [users.get(name, name) for name in record["grid"]["regularizer"]]
    variants = {name: entry for name, entry in defined.items() if name not in users}
    tables = record | {"grid": record["grid"] | {"regularizer": choices}, "regularizers": variants}
    return _checked(scenarios.as_written(tables), Path())


def _along(methods: dict[str, Method], grid: Collection[str]) -> dict[str, Method]:
    return {name: method.along(grid) for name, method in methods.items()}


def _tuning_axes(problem_axes: Iterable[Axis], methods: dict[str, Method]) -> list[Axis]:
    """The methods' parameters and λ. An optional one gives way to a problem's axis of its name."""
    taken = {REGULARIZER.name, *(axis.name for axis in problem_axes)}
    declared = regularizers.tuning_axes(methods.values())
    for method in methods.values():
        for name in (axis.name for axis in method.parameters if not axis.optional):
            if name in taken:
                raise InputError(
                    f"regularizer {method.name!r} cannot be tuned along {name!r}, which is an "
                    "axis already; give its own axis another name"
                )
            declared[name] = replace(declared[name], optional=False)
    return [axis for axis in declared.values() if axis.name not in taken or axis == LAM]


def _problem(written: _Written, methods: dict[str, Method], folder: Path) -> Problem:
    kind = _kind_of_problem(written, folder)
    if foreign := written.tables.keys() - kind.settings.model_fields:
        raise InputError(f"the {kind.name} problem takes no [{min(foreign)}]")
    names = [axis.name for axis in (REGULARIZER, *kind.axes, *_tuning_axes(kind.axes, methods))]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise InputError(f"the {kind.name} problem cannot have another axis named {repeated[0]!r}")
    with within("grid"):
        check_keys(written.grid, dict.fromkeys([*names, SCENARIO.name]))
    # A user's own axis may have that name.
    if SCENARIO.name in names or written.grid.get(SCENARIO.name) is None:
        return kind.build(written.tables, written.grid)
    return scenarios.read(kind, written.tables, written.grid)


def _kind_of_problem(written: _Written, folder: Path) -> Kind:
    choice, known = written.problem, problems.built_in()
    if choice is None:
        selected = (name for name, kind in known.items() if kind.selected_by in written.tables)
        choice = next(selected, DEFAULT_PROBLEM)
    if isinstance(choice, str):
        found = look_up("problem", choice, known)
        return Kind(found.name, found.Settings, found.axes, partial(found, folder=folder))
    code, axes = WrappedProblem.declarations(choice)
    _check_not_reserved("problem", code.name)
    return Kind(code.name, Section, axes, lambda _, grid: WrappedProblem(code, axes, grid))


def _regularizers(written: _Written) -> dict[str, Method]:
    """The grid's regularizers by name, in the order given."""
    if "regularizer" not in written.grid:
        raise InputError("grid.regularizer is missing")
    choices, defined = listed(written.grid["regularizer"]), {}
    for name, table in written.regularizers.items():
        _check_not_reserved("regularizer", name)
        if isinstance(table, Variant):
            defined[name] = table.build(name)
        elif name in choices:  # The library of another estimator need not be installed.
            defined[name] = regularizers.resolve(table.build(name))
    chosen = [regularizers.resolve(each, defined) for each in choices]
    if not chosen:
        raise InputError("grid.regularizer: the axis is empty")
    return _by_name("grid.regularizer", chosen, "regularizer")


def _by_name(key: str, chosen: Iterable[Method | Metric | Rule], kind: str) -> dict[str, Any]:
    """Merge repeats of one thing, and refuse two things of one name."""
    found: dict[str, Any] = {}
    for each in chosen:
        if each.code:
            _check_not_reserved(kind, each.name)
        if found.setdefault(each.name, each) != each:
            raise InputError(f"{key}: two different ones are named {each.name!r}")
    return found


def _check_not_reserved(kind: str, name: str) -> None:
    if re.fullmatch(_RESERVED[kind], name.lower()):
        raise InputError(f"{name!r} is a built-in's name; give yours another")
