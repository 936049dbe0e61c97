"""Named scenarios of any problem, in place of a full cross product of its axes.

Each scenario is a whole problem of its own, so it is checked, drawn and judged exactly as a spec
that had only its labels would be. Whatever is asked about some draws is asked of `at(cells)`.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sweep.arrays import Floats
from sweep.losses import Loss
from sweep.regularizers import Method
from sweep.schema import SCENARIO
from sweep.schema.section import within
from sweep.tails import Tails
from sweep.trials import Cells, Draws, Trials
from sweep.user_code import UserCode

from .base import Problem, Size

_COMMON_TRAITS = (
    *("name", "code", "loss", "file_keys", "may_know_target", "has_finite_sample"),
    *("tail_traits", "panels", "overfit_maps", "overfit_limit"),
)


class Scenarios(Problem):
    """Several problems of one kind, along the axis `scenario`."""

    def __init__(
        self, problems: dict[str, Problem], set_by_any: set[str], tables: dict[str, Any]
    ) -> None:
        """`tables` are those that a scenario may change, as recorded before any has."""
        self._set_by_any, self._tables = set_by_any, tables
        self._hold(problems)

    def _hold(self, problems: dict[str, Problem]) -> None:
        self._problems, self._first = problems, next(iter(problems.values()))
        for trait in _COMMON_TRAITS:
            setattr(self, trait, getattr(self._first, trait))
        common = {a: labels for a, labels in self._first.grid.items() if a not in self._set_by_any}
        self.axes = SCENARIO, *self._first.axes
        self.grid = {SCENARIO.name: list(problems)} | common

    def _with_each(self, change: Callable[[Problem], Problem]) -> Self:
        problems = {}
        for name, problem in self._problems.items():
            with within(f"scenario {name!r}"):
                problems[name] = change(problem)
        changed = copy(self)
        changed._hold(problems)
        return changed

    def under(self, loss: Loss | None) -> Self:
        return self._with_each(lambda problem: problem.under(loss))

    def with_code(self, change: Callable[[UserCode], UserCode]) -> Self:
        code = self.code and change(self.code)
        return self._with_each(lambda problem: problem.with_code(lambda old: code or old))

    def prepared(self) -> Self:
        first = self._first.prepared()
        return self._with_each(lambda problem: problem.prepared_like(first))

    def placed(self, cells: Cells) -> Cells:
        name = cells.labels[SCENARIO.name]
        problem, labels, shared = self._problems[name], {}, {}
        for axis in (axis for axis in problem.axes if axis.name in problem.grid):
            own = problem.grid[axis.name]
            if axis.shared:
                shared[axis.name] = cells.shared.get(axis.name, np.array(own))
            else:
                labels[axis.name] = cells.labels.get(axis.name, own[0])
        return replace(cells, labels=labels, shared=shared, scenario=name)

    def at(self, cells: Cells) -> Problem:
        assert cells.scenario
        return self._problems[cells.scenario]

    def _labels(self, name: str) -> dict[str, Any]:
        """A scenario's label on each axis that is no dimension."""
        grid = self._problems[name].grid
        return {axis: labels[0] for axis, labels in grid.items() if axis in self._set_by_any}

    def extreme_sizes(self) -> list[Size]:
        return [size for problem in self._problems.values() for size in problem.extreme_sizes()]

    def size(self, labels: Mapping[str, Any]) -> Size | None:
        name = labels[SCENARIO.name]
        return self._problems[name].size({**labels, **self._labels(name)})

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> Draws:
        return self.at(cells).draw(cells, trials, plain)

    def tails(self, cells: Cells, trials: int) -> Tails:
        return self.at(cells).tails(cells, trials)

    def has_shortcut(self, regularizer: Method) -> bool:
        return all(problem.has_shortcut(regularizer) for problem in self._problems.values())

    def beside_y(self) -> list[str]:
        return self._first.beside_y()

    def notes(self) -> list[str]:
        return self._first.notes()

    def usual_place(self, axis: str, grid: Mapping[str, Any]) -> int | None:
        return self._first.usual_place(axis, grid)

    def record(self) -> dict[str, Any]:
        """The names are the grid's labels, and `scenarios` says what each stands for."""
        record = self._first.record() | self._tables
        if self.code:  # A scenario may leave out an optional axis that another sets.
            used = {axis for problem in self._problems.values() for axis in problem.grid}
            record["problem"]["axes"] = [axis.name for axis in self.axes if axis.name in used]
        common = {key: table for key, table in record.items() if table is not None}
        return common | {"scenarios": {name: self._definition(name) for name in self._problems}}

    def _definition(self, name: str) -> dict[str, Any]:
        own = self._problems[name].settings.record()
        changes: dict[str, Any] = {}
        for table, common in self._tables.items():
            changes |= {k: v for k, v in own.get(table, {}).items() if v != (common or {}).get(k)}
        return changes | self._labels(name)

    def coordinates(self) -> dict[str, tuple[str, list[float], str]]:
        """One that lay along an axis which the scenarios set now lies along them."""
        of_each = [problem.coordinates() for problem in self._problems.values()]
        found = dict(of_each[0])
        for name, (dim, _, title) in of_each[0].items():
            if dim in self._set_by_any:
                found[name] = SCENARIO.name, [each[name][1][0] for each in of_each], title
        return found

    def deterministic_noise_axes(self) -> list[str]:
        needed = self._first.deterministic_noise_axes()
        return [SCENARIO.name, *(axis for axis in needed if axis in self.grid)] if needed else []

    def deterministic_noise(self, labels: Mapping[str, Any]) -> Floats:
        noise: Floats = np.zeros(np.broadcast_shapes(*map(np.shape, labels.values())))
        for name, problem in self._problems.items():
            own = {axis: np.asarray(label) for axis, label in self._labels(name).items()}
            of_this_one = problem.deterministic_noise({**labels, **own})
            noise = np.where(labels[SCENARIO.name] == name, of_this_one, noise)
        return noise
