"""What a spec's trials are summed into, and the variables that its cube then has."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sweep.cube import Coordinate, Variable
from sweep.errors import InputError
from sweep.metrics import Measure, Metric
from sweep.regularizers import Method
from sweep.schema import Axis
from sweep.spec import Spec
from sweep.trials import BATCHES, COMPONENTS

WEIGHT = "weight"
"""The sum of the importance weights, by which every other sum is divided."""

METRIC_WEIGHT = "metric_weight"
"""The same for metrics and rules, which need whole trials even where Eout takes a shortcut."""

SCORING_NOISE, TRAINING_NOISE = "eout_scoring_noise", "eout_training_noise"

COSTLIEST = "eout_costliest"
"""The largest Eout of any trial. It is kept where nothing else is known of the tails.

A cube that was started without it goes on without it, and then it is NaN."""

LOST = "lost_"
"""Starts the name of the weight of the trials in which a tally's value was undefined (NaN).

Such a trial adds nothing to that tally, and its weight is taken off the divisor."""

FAILED = "failed"
"""The share of the trials that have no Eout."""

COEFFICIENT = "coefficient"
"""The last dimension of a metric that has a number for each weight."""

RULE = "rule_"
"""Starts the name of what is measured of the rules' choices."""

LOG_LAM, POSITIVE_LAM = "rule_log_lam", "rule_positive_lam"

RESULT_NAMES = frozenset(
    {"lam_opt", "lam_low", "lam_high", "at_edge", "contender", "decided", "winner", "tuning"}
    | {"difference", "difference_se", "regret", "regret_se", "rule", "component", "why"}
    | {"Z", "y", "truth", "weights", "point", "column"}  # of a replay
)
"""What queries and their CSV call their results, beside `best_AXIS`. No user's axis may."""

FIGURE_NAMES = frozenset(
    {"eaug", "lam_opt", "winner", "regret", "median", "overfit", "overfit_median", "overfit_chance"}
)
"""What figures can show beside a cube's variables. No metric may have such a name."""

BETTER = {True: "more", False: "less", None: "neither"}
"""The attribute `better` of a metric, by its `greater_is_better`."""

_OF_A_MEASURE = "a mean that metrics are made from, in one batch"
_RESERVED = ("ledger", "trial")
_NAME = re.compile(r"[^\W_][\w-]{0,99}")  # It must do as a folder's name on any system.


class Tally(NamedTuple):
    """A sum over trials. The cube stores it as a mean, from which a later run can go on."""

    name: str
    inner_dims: tuple[str, ...]  # after those of a curve, and before `batch`
    by_batch: bool
    weight: str | None  # the tally to divide by, or None to divide by the count of trials
    long_name: str = ""  # none if only a later run needs it
    is_largest: bool = False  # whether it is the largest value, in place of a sum

    @property
    def stored_as(self) -> str:
        return f"{self.name}_batch" if self.by_batch else self.name

    @property
    def lost(self) -> "Tally":
        return Tally(LOST + self.name, self.inner_dims, self.by_batch, None)


def may_fail(spec: Spec) -> bool:
    """Whether a trial may have no fit, no choice by a rule or no value of a metric."""
    return any(spec.user_code()) or any(method.may_fail for method in spec.regularizers.values())


def _kept_losses(spec: Spec) -> list[Tally]:
    """The lost weights that a cube has room for. They would double one in which nothing fails."""
    means = [tally for tally in tallies(spec) if tally.weight]
    if may_fail(spec):
        return [tally.lost for tally in means]
    has_every_d_eff = all(method.is_quadratic for method in spec.regularizers.values())
    has_every_d_eff &= not spec.problem.has_finite_sample  # A table may be sparse.
    return [tally.lost for tally in means if tally.name == "d_eff" and not has_every_d_eff]


def measures(spec: Spec, method: Method | None = None) -> dict[str, Measure]:
    """What the metrics measure in each trial, or in those of one method, by its tally's name."""
    metrics = (each for each in spec.metrics.values() if not method or each.applies_to(method))
    used = (measure for metric in metrics for measure in metric.measures)
    return {measure.tally(): measure for measure in used}


def measures_of_one_fit(spec: Spec) -> dict[str, Measure]:
    """Those of the measures that a rule's chosen fit has a value of."""
    used = (
        each for metric in spec.metrics.values() if metric.of_one_fit for each in metric.measures
    )
    return {each.tally(): each for each in used if each.of_each_fit}


def _inner_dims(dims: tuple[str, ...], of: Measure | Metric) -> tuple[str, ...]:
    return (*dims, COEFFICIENT) if of.per_coefficient else dims


def tallies(spec: Spec) -> list[Tally]:
    """Every sum of a spec. A weight comes before the sums that it divides."""
    tuning = tuple(spec.tuning)
    found = [
        Tally(WEIGHT, (), True, None),
        *_eout_tallies(spec, "", tuning, WEIGHT),
        Tally("ein", tuning, False, WEIGHT, "expected Ein"),
        Tally("omega", tuning, False, WEIGHT, "expected penalty Ω(w), the budget C"),
        Tally("d_eff", tuning, False, WEIGHT, "expected effective dimension"),
    ]
    if spec.needs_fits:
        found.append(Tally(METRIC_WEIGHT, (), True, None))
    for name, measure in measures(spec).items():
        dims = _inner_dims(tuning, measure) if measure.of_each_fit else ()
        found.append(Tally(name, dims, True, METRIC_WEIGHT, _OF_A_MEASURE))
    if spec.rules:
        found += _eout_tallies(spec, RULE, ("rule",), METRIC_WEIGHT)
        found += [Tally(name, ("rule",), False, METRIC_WEIGHT) for name in (LOG_LAM, POSITIVE_LAM)]
        found += [
            Tally(RULE + name, _inner_dims(("rule",), each), True, METRIC_WEIGHT, _OF_A_MEASURE)
            for name, each in measures_of_one_fit(spec).items()
        ]
    return found


def _eout_tallies(spec: Spec, prefix: str, dims: tuple[str, ...], weight: str) -> list[Tally]:
    found = [Tally(f"{prefix}eout", dims, True, weight, "expected Eout, from one batch")]
    if not spec.knows_its_tails:
        found.append(Tally(prefix + COSTLIEST, dims, False, None, is_largest=True))
    if spec.problem.has_finite_sample:
        dims, title = (*dims, "component"), "components of the error from which rows there are to"
        found.append(Tally(prefix + SCORING_NOISE, dims, False, None, f"{title} score"))
        found.append(Tally(prefix + TRAINING_NOISE, dims, False, None, f"{title} train on"))
    return found


def coordinates(spec: Spec) -> dict[str, Coordinate]:
    """The cube's coordinates."""
    return dict(_coordinates(spec))


def _coordinates(spec: Spec) -> list[tuple[str, Coordinate]]:
    def along(dim: str, labels: Iterable[Any], long_name: str) -> tuple[str, Coordinate]:
        return dim, Coordinate(dim, list(labels), {"long_name": long_name})

    found = [(a, Coordinate(a, each, spec.axes[a].attributes())) for a, each in spec.grid.items()]
    found.append(along("batch", range(BATCHES), "independent batch of trials"))
    if spec.rules:
        found.append(along("rule", spec.rules, "rule that chooses λ from the data"))
    if spec.coefficients:
        numbers, axis = [*range(spec.coefficients)], Axis(COEFFICIENT, "number of the weight")
        found.append((COEFFICIENT, Coordinate(COEFFICIENT, numbers, axis.attributes())))
    if spec.problem.has_finite_sample:
        found.append(along("component", range(COMPONENTS), "part of an error"))
    for name, (dim, values, long_name) in spec.problem.coordinates().items():
        found.append((name, Coordinate(dim, values, {"long_name": long_name})))
    return found


def variables(spec: Spec) -> dict[str, Variable]:
    """The cube's variables. Refuses a user's axis or metric whose name a cube cannot hold."""
    tuning = tuple(spec.tuning)
    found = [
        *_estimates("", tuning, spec.metrics.values()),
        ("trials", Variable(tuning[:-1], {"long_name": "trials so far"}, "int64")),
    ]
    if spec.rules:
        of_one_fit = (metric for metric in spec.metrics.values() if metric.of_one_fit)
        found += _estimates(RULE, ("rule",), of_one_fit)
        mean_lam = {"long_name": "geometric mean of the chosen λ, where it is above 0"}
        found.append((f"{RULE}lam", Variable(("rule",), mean_lam)))
    noise = [SCORING_NOISE, TRAINING_NOISE] if spec.problem.has_finite_sample else []
    # A query refuses a selection that has dropped one of these.
    companions = {
        "eout": ["reliable", "ein", "omega", "eout", "eout_se", *noise],
        f"{RULE}eout": [RULE + name for name in ("reliable", "eout", "eout_se", *noise)],
    }
    for tally in *tallies(spec), *_kept_losses(spec):
        dims = (*tally.inner_dims, "batch") if tally.by_batch else tally.inner_dims
        attributes = {"long_name": tally.long_name}
        if tally.name in companions:
            attributes["ancillary_variables"] = " ".join(companions[tally.name])
        found.append((tally.stored_as, Variable(dims, attributes, is_state=not tally.long_name)))
    _check_names([*_RESERVED, *(name for name, _ in (*_coordinates(spec), *found))])
    _check_against_results(spec)
    return dict(found)


def _estimates(
    prefix: str, dims: tuple[str, ...], metrics: Iterable[Metric]
) -> Iterator[tuple[str, Variable]]:
    """Eout and the metrics, each with its standard error."""
    trusted = {"long_name": "Eout is finite, and its error bar can be trusted"}
    described = [
        (m.name, m.title, _inner_dims(dims, m), {"better": BETTER[m.greater_is_better]})
        for m in metrics
    ]
    for name, title, own_dims, direction in ("eout", "expected Eout", dims, {}), *described:
        attributes = {"long_name": title, "ancillary_variables": f"{prefix}{name}_se"}
        yield prefix + name, Variable(own_dims, attributes | direction)
        yield f"{prefix}{name}_se", Variable(own_dims, {"long_name": f"standard error of {title}"})
    yield f"{prefix}reliable", Variable(dims, trusted, "bool")
    yield prefix + FAILED, Variable(dims, {"long_name": "share of trials that have no fit"})


def _check_against_results(spec: Spec) -> None:
    """Refuse now the names that would clash only once the run is done and is asked a question."""
    of_best = {f"best_{axis}" for axis in (*spec.grid, "rule")}
    for kind, names, taken in (
        ("axis", spec.grid, RESULT_NAMES | of_best),
        ("metric", spec.metrics, FIGURE_NAMES),
    ):
        for name in names:
            if name in taken or name.startswith(RULE):
                raise InputError(f"a cube's answers use the name {name!r}; rename your {kind}")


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
