"""A checked description of a sweep."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sweep import metrics
from sweep.errors import InputError, listing
from sweep.losses import SQUARED, Loss
from sweep.metrics import Metric
from sweep.problems import Problem
from sweep.regularizers import Method, Need, tuning_axes
from sweep.rules import Rule
from sweep.schema import REGULARIZER, Axis
from sweep.trials import BATCHES
from sweep.trials.cells import Cells, path_length
from sweep.user_code import UserCode

from .coefficients import most_coefficients

MOST_CELLS = 200_000_000
MOST_DESIGNS = 1_000_000
MOST_SETTINGS = 100_000

LAM_PER_DECADE = 8
"""How closely λ is spaced where the sweep finds it."""

Region = dict[str, Sequence[int]]
"""Some cells, by their places on the regularizer's and the problem's axes, and maybe on others."""


def lam_between(low: float, high: float) -> list[float]:
    """The λ of a fixed, evenly spaced log scale that lie from 10^low to 10^high."""
    steps = range(math.ceil(low * LAM_PER_DECADE), math.floor(high * LAM_PER_DECADE) + 1)
    return [float(f"{10 ** (step / LAM_PER_DECADE):.3g}") for step in steps]


@dataclass(frozen=True, eq=False)
class Spec:
    """A sweep with its axes expanded and its defaults filled in.

    The cube's dimensions are the regularizer, the problem's axes, and then the *tuning* axes: the
    methods' parameters that are swept, and λ.
    """

    problem: Problem
    regularizers: dict[str, Method]
    variants: dict[str, dict[str, Any]]  # as they were written
    tuning: dict[str, list[Any]]
    metrics: dict[str, Metric]
    rules: dict[str, Rule]
    trials: int  # the cap, if there is a precision
    seed: int
    precision: float | None = None
    finds_lam: bool = False  # `lam` was left out, so its values are only a start
    coefficients: int = 0  # the most that a fit has, once it is prepared, if a metric is of each
    batches_with_d_eff: int = 1  # It varies little, so where it is dear one batch gives its mean.

    def __post_init__(self) -> None:
        if loss := self.problem.loss:
            methods = {name: replace(each, loss=loss) for name, each in self.regularizers.items()}
            object.__setattr__(self, "regularizers", methods)
            for method in methods.values():
                method.check_data(self.problem.beside_y())
            self._check_needs()
        for size in self.problem.extreme_sizes():
            for regularizer in self.regularizers.values():
                regularizer.check(size.columns)
            for rule in self.rules.values():
                rule.check_size(size)
        for metric in self.metrics.values():
            if metric.needs_target and not self.problem.may_know_target:
                raise InputError(
                    f"metric {metric.name!r} needs a known target, "
                    f"and the {self.problem.name} problem has none"
                )
        designs, tuning = ["regularizer", *self.unshared_axes], list(self.tuning)
        self._check_count(list(self.grid), "cells", MOST_CELLS)
        self._check_count(designs, f"combinations of {listing(designs)}", MOST_DESIGNS)
        self._check_count(tuning, f"combinations of {listing(tuning)}", MOST_SETTINGS)

    def _check_needs(self) -> None:
        """A rule must serve every method. A metric must serve one, and is NaN for the others."""
        methods = self.regularizers.values()
        for rule, method in product(self.rules.values(), methods):
            self._check_offers(method, f"rule {rule.name!r}", rule.needs)
        for metric in self.metrics.values():
            if not any(map(metric.applies_to, methods)):
                self._check_offers(next(iter(methods)), f"metric {metric.name!r}", metric.needs)

    def _check_offers(self, method: Method, user: str, needs: Iterable[Need]) -> None:
        if lacking := [need for need in needs if need not in method.offers()]:
            lack = f"regularizer {method.name!r} has none"
            if lacking[0].is_of_the_loss:
                lack = f"the spec's `loss` is {self.loss.name}"
            raise InputError(f"{user} needs {lacking[0]}, and {lack}")

    def _check_count(self, axes: list[str], what: str, limit: int) -> None:
        if (count := math.prod(len(self.grid[axis]) for axis in axes)) > limit:
            raise InputError(f"the grid has {count:,} {what}; the limit is {limit:,}")

    @property
    def loss(self) -> Loss:
        """What every method minimizes, and is scored by."""
        return self.problem.loss or SQUARED

    @cached_property
    def grid(self) -> dict[str, list[Any]]:
        """The labels along each dimension of the cube, in order."""
        return {"regularizer": list(self.regularizers)} | self.problem.grid | self.tuning

    @cached_property
    def axes(self) -> dict[str, Axis]:
        """The declaration of each dimension."""
        tuning = tuning_axes(self.regularizers.values()).values()
        by_name = {axis.name: axis for axis in (REGULARIZER, *tuning, *self.problem.axes)}
        return {name: by_name[name] for name in self.grid}

    @property
    def shared_axes(self) -> list[str]:
        return [name for name in self.problem.grid if self.axes[name].shared]

    @property
    def unshared_axes(self) -> list[str]:
        return [name for name in self.problem.grid if not self.axes[name].shared]

    @property
    def needs_fits(self) -> bool:
        """Whether single fits are looked at, so that a shortcut alone will not do."""
        return bool(self.metrics or self.rules)

    @property
    def knows_its_tails(self) -> bool:
        """Whether theory says which means rest on rare trials."""
        is_linear = all(method.is_linear_regression for method in self.regularizers.values())
        return self.problem.tail_traits.are_known and is_linear

    @property
    def path_length(self) -> int:
        """That of the cube's last tuning axis, along which an optimum is sought."""
        return path_length(self.tuning)

    def cells(self, labels: Mapping[str, Any]) -> Cells:
        """The cells with a list of labels on each shared or tuning axis, and one on each other.

        A tuning axis that is left out has all of the spec's labels.
        """
        regularizer = self.regularizers[labels["regularizer"]]

        def along(axis: str) -> Any:
            return np.asarray(labels.get(axis, self.grid[axis]))

        cells = Cells(
            regularizer,
            labels={axis: labels[axis] for axis in self.unshared_axes},
            shared={axis: along(axis) for axis in self.shared_axes},
            tuning={axis: along(axis) for axis in regularizer.swept(self.tuning)},
        )
        return self.problem.placed(cells)

    def curve(self, labels: Mapping[str, Any], path: Mapping[str, Any]) -> Cells:
        """The cells at the labels in `path`, and at one label on each other axis that matters."""
        plain = {axis: np.asarray(labels[axis]).item() for axis in labels if axis not in path}
        as_lists = {
            axis: [plain[axis]] for axis in plain.keys() & {*self.shared_axes, *self.tuning}
        }
        return self.cells(plain | as_lists | dict(path))

    def labels_of(self, cells: Cells, response: int) -> dict[str, Any]:
        """The labels that pick one response's cells, without those that the spec itself gives."""
        labels = {a: label for a, label in cells.labels_at(response).items() if a in self.grid}
        if "lam" in cells.tuning and (self.finds_lam or [*cells.lam] != self.tuning["lam"]):
            labels["lam"] = cells.lam.tolist()
        return labels

    def cells_in(self, region: Region) -> Cells:
        """The cells of a region that has one place on each axis that is not shared."""
        labels = {axis: [self.grid[axis][i] for i in places] for axis, places in region.items()}
        single = {axis: labels[axis][0] for axis in ("regularizer", *self.unshared_axes)}
        uses_d_eff = any(Need.D_EFF in rule.needs or rule.code for rule in self.rules.values())
        batches = BATCHES if uses_d_eff else self.batches_with_d_eff
        return replace(self.cells(labels | single), batches_with_d_eff=batches)

    def with_lam(self, lam: list[float]) -> "Spec":
        return replace(self, tuning=self.tuning | {"lam": lam})

    def prepared(self) -> "Spec":
        """The spec once the problem has read its files, and its fits' sizes are known."""
        spec = replace(self, problem=self.problem.prepared())
        if not any(metric.per_coefficient for metric in self.metrics.values()):
            return replace(spec, coefficients=0) if self.coefficients else spec
        return replace(spec, coefficients=self.coefficients or most_coefficients(spec))

    def user_code(self) -> Iterator[UserCode]:
        """The user's own objects."""
        parts: tuple[Any, ...] = (
            self.problem,
            *self.regularizers.values(),
            *self.metrics.values(),
            *self.rules.values(),
        )
        return (part.code for part in parts if part.code)

    def with_code(self, change: Callable[[UserCode], UserCode]) -> "Spec":
        """The spec with `change` applied to each of the user's objects."""
        if not any(self.user_code()):
            return self
        return replace(
            self,
            problem=self.problem.with_code(change),
            regularizers={
                name: replace(each, code=change(each.code)) if each.code else each
                for name, each in self.regularizers.items()
            },
            metrics={
                name: metrics.wrap(change(each.code)) if each.code else each
                for name, each in self.metrics.items()
            },
            rules={
                name: replace(each, code=change(each.code)) if each.code else each
                for name, each in self.rules.items()
            },
        )

    def record(self) -> dict[str, Any]:
        """The spec as plain data. A user's object leaves only its name and version."""
        definitions = {
            name: each.record() if each.code else self.variants[name]
            for name, each in self.regularizers.items()
            if each.code or name in self.variants
        }
        goal = {"precision": self.precision} if self.precision else {}
        loss = {} if self.loss == SQUARED else {"loss": self.loss.name}
        return (
            self.problem.record()
            | loss
            | goal
            | {
                "trials": self.trials,
                "seed": self.seed,
                "metrics": [m.code.record() if m.code else m.name for m in self.metrics.values()],
                "rules": [r.code.record() if r.code else r.name for r in self.rules.values()],
                "grid": self.grid,
                "regularizers": definitions,
            }
        )
