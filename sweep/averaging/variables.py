"""What a spec's trials are summed into, and the variables that its cube then has."""

import re
from typing import NamedTuple

from sweep.cube import Coordinate, Variable
from sweep.errors import InputError
from sweep.metrics import Measure
from sweep.spec import Spec
from sweep.trials import BATCHES, COMPONENTS

WEIGHT = "weight"
"""The sum of the importance weights, by which every other sum is divided."""

METRIC_WEIGHT = "metric_weight"
"""The same for the metrics, whose trials are drawn in full even where Eout takes a shortcut."""

SCORING_NOISE, TRAINING_NOISE = "eout_scoring_noise", "eout_training_noise"

_RESERVED = ("ledger", "trial", "rule")
_NAME = re.compile(r"[^\W_][\w-]{0,99}")  # It must do as a folder's name on any system.


class Tally(NamedTuple):
    """A sum over trials. The cube stores it as a mean, from which a later run can go on."""

    name: str
    inner_dims: tuple[str, ...]  # after those of a curve, and before `batch`
    by_batch: bool
    weight: str | None  # the tally to divide by, or None to divide by the count of trials
    long_name: str = ""  # none if only a later run needs it

    @property
    def stored_as(self) -> str:
        return f"{self.name}_batch" if self.by_batch else self.name


def measures(spec: Spec) -> dict[str, Measure]:
    """What the metrics measure in each trial, by the name of its tally."""
    used = (measure for metric in spec.metrics.values() for measure in metric.measures)
    return {f"measure_{measure.name}": measure for measure in used}


def tallies(spec: Spec) -> list[Tally]:
    """Every sum of a spec. A weight comes before the sums that it divides."""
    tuning = tuple(spec.tuning)
    found = [
        Tally(WEIGHT, (), True, None),
        Tally("eout", tuning, True, WEIGHT, "expected Eout, from one batch"),
        Tally("ein", tuning, False, WEIGHT, "expected Ein"),
        Tally("omega", tuning, False, WEIGHT, "expected penalty Ω(w), the budget C"),
        Tally("d_eff", tuning, False, WEIGHT, "expected effective dimension"),
    ]
    if spec.problem.has_finite_sample:
        dims, title = (*tuning, "component"), "components of the error from which rows there are to"
        found.append(Tally(SCORING_NOISE, dims, False, None, f"{title} score"))
        found.append(Tally(TRAINING_NOISE, dims, False, None, f"{title} train on"))
    if spec.metrics:
        found.append(Tally(METRIC_WEIGHT, (), True, None))
    for name, measure in measures(spec).items():
        found.append(Tally(name, tuning if measure.of_each_fit else (), True, METRIC_WEIGHT))
    return found


def coordinates(spec: Spec) -> dict[str, Coordinate]:
    """The cube's coordinates."""
    return dict(_coordinates(spec))


def _coordinates(spec: Spec) -> list[tuple[str, Coordinate]]:
    def along(dim: str, labels: list[float], long_name: str) -> Coordinate:
        return Coordinate(dim, labels, {"long_name": long_name})

    found = [
        (a, Coordinate(a, labels, spec.axes[a].attributes())) for a, labels in spec.grid.items()
    ]
    found.append(("batch", along("batch", [*range(BATCHES)], "independent batch of trials")))
    if spec.problem.has_finite_sample:
        found.append(("component", along("component", [*range(COMPONENTS)], "part of an error")))
    return found + [(name, along(*each)) for name, each in spec.problem.coordinates().items()]


def variables(spec: Spec) -> dict[str, Variable]:
    """The cube's variables. Refuses a user's axis or metric whose name a cube cannot hold."""
    tuning = tuple(spec.tuning)

    def of_each_cell(long_name: str, dtype: str = "float64") -> Variable:
        return Variable(tuning, {"long_name": long_name}, dtype)

    found = [
        ("eout", of_each_cell("expected Eout")),
        ("eout_se", of_each_cell("standard error of the expected Eout")),
        ("reliable", of_each_cell("Eout is finite, and its error bar can be trusted", "bool")),
        ("trials", Variable(tuning[:-1], {"long_name": "trials so far"}, "int64")),
    ]
    for tally in tallies(spec):
        dims = tally.inner_dims + ("batch",) * tally.by_batch
        attributes = {"long_name": tally.long_name}
        if tally.name == "eout":  # A query refuses a selection that has dropped one of these.
            noise = [SCORING_NOISE, TRAINING_NOISE] * spec.problem.has_finite_sample
            attributes["ancillary_variables"] = " ".join(["reliable", "ein", "omega", *noise])
        found.append((tally.stored_as, Variable(dims, attributes, is_state=not tally.long_name)))
    for name, metric in spec.metrics.items():
        found.append(
            (
                name,
                Variable(tuning, {"long_name": metric.title, "ancillary_variables": f"{name}_se"}),
            )
        )
        found.append((f"{name}_se", of_each_cell(f"standard error of {metric.title}")))
    _check_names([*_RESERVED, *(name for name, _ in (*_coordinates(spec), *found))])
    return dict(found)


def _check_names(names: list[str]) -> None:
    taken = set()
    for name in names:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name an axis or metric; use letters, digits, _ and -"
            )
        if name.casefold() in taken:
            raise InputError(f"a cube already uses the name {name!r}; rename your axis or metric")
        taken.add(name.casefold())
