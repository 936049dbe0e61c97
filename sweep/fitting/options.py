"""The options of `sweep.fit`, which the command and the estimator share, and the spec they make.

Those that a spec can hold too are declared with its `[data]` and `[model]`. The rest are here.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from sweep import spec as specs
from sweep import tables
from sweep.errors import InputError
from sweep.problems.table.problem import Data, Model
from sweep.regularizers import UserRegularizer, checked_parameters, parameter_axes
from sweep.schema import Help, options_of
from sweep.solving import strengths
from sweep.spec import Spec


class _Grid(NamedTuple):
    """What the search chooses among, beside λ. The spec checks these."""

    regularizer: Annotated[
        str | UserRegularizer | list[str | UserRegularizer] | None,
        Help(
            "A regularizer to try. Default: ridge and lasso.", types="str, object or list of them"
        ),
    ] = None
    degree: Annotated[int | list[int], Help("A degree to try. Default: 1.")] = 1
    l1_ratio: Annotated[
        float | list[float] | None, Help("The elastic net's share of L1 to try.")
    ] = None
    gamma: Annotated[float | list[float] | None, Help("The relaxed lasso's γ to try.")] = None
    concavity: Annotated[float | list[float] | None, Help("That of MCP or SCAD to try.")] = None


class Request(NamedTuple):
    """What is asked for, apart from how to read the table and what to choose among."""

    lam: Annotated[float | None, Help("Fix λ for one regularizer, in place of a search.")] = None
    budget: Annotated[float | None, Help("Fix the budget C on Ω(w) for one regularizer.")] = None
    one_se: Annotated[bool, Help("Take the largest λ within one standard error of the best.")] = (
        False
    )
    test: Annotated[
        tables.Source | None,
        Help(
            "Score the model on this. It never sways the choice.",
            "TABLE",
            "str, path or data frame",
        ),
    ] = None
    save: Annotated[
        str | os.PathLike[str] | None, Help("Save the model as JSON.", "MODEL", "str or path")
    ] = None
    cross_validate: Annotated[bool, Help("Cross-validate even with nothing to choose.")] = False
    seed: Annotated[int, Help("Decides the splits.")] = 0
    client: Annotated[Any, Help("A running cluster to search on.", types="distributed.Client")] = (
        None
    )
    progress: Annotated[bool, Help("Report on standard error.")] = False


_DATA, _MODEL, _GRID, _REQUEST = map(options_of, (Data, Model, _Grid, Request))
OPTIONS = {name: _DATA[name] for name in ("y", "x")} | _GRID | _MODEL | _DATA | _REQUEST


def planned(options: Mapping[str, Any], path: object) -> tuple[Spec, Request]:
    """The spec of a search, before its range of λ is known, and the rest of the options."""
    data, model, grid, asked = (
        {name: value for name, value in options.items() if name in part}
        for part in (_DATA, _MODEL, _GRID, _REQUEST)
    )
    if grid["regularizer"] is None:
        grid["regularizer"] = ["ridge", "lasso"]
    request = Request(**asked)
    written = {"grid": grid | {"lam": 0}, "model": model, "data": data | {"path": path}}
    spec = specs.load({"seed": request.seed} | written)
    checked_parameters(
        {k: grid[k] for k in grid.keys() & parameter_axes()}, spec.regularizers.values()
    )
    return spec, _checked(spec, request)


def _checked(spec: Spec, request: Request) -> Request:
    """The request with any fixed strength as one float, unless its options clash."""
    given = {"lam": request.lam, "budget": request.budget, "one_se": request.one_se or None}
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise InputError(f"give at most one of `{names[0]}` and `{names[1]}`")
    if request.lam is None and request.budget is None:
        return request
    (name,) = names
    values: Any = strengths(name, given[name])
    if len(values) > 1:
        raise InputError(f"`{name}` takes one value")
    if len(spec.regularizers) != 1:
        raise InputError(
            f"`{name}` needs exactly one `regularizer`, since its units differ between them"
        )
    if name == "budget" and (several := open_choices(spec)):
        raise InputError(f"`budget` needs exactly one `{several[0]}`, since the search runs over λ")
    return request._replace(**{name: values.item()})


def open_choices(spec: Spec) -> list[str]:
    """The axes that have several labels to choose among."""
    return [axis for axis, labels in spec.grid.items() if len(labels) > 1]
