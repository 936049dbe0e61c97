"""Probes: some trials of some curves, by which a cube knows a user's objects again.

A cube keeps the fingerprints of its probes. Objects that give them again behave as they did,
whatever has happened to their source. A probe names its curve by labels, so it applies in any grid.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError, RunError
from sweep.observations import Observations
from sweep.predictors import Paths
from sweep.regularizers import Columns
from sweep.spec import Spec
from sweep.trials import Cells
from sweep.user_code import UserCode

from .fingerprints import Fingerprint, codes_at, discrepancy, fingerprints
from .threads import numerical_work

T = TypeVar("T")

MOST_CURVES = 64
MOST_TRIALS = 1024  # in all the probes together

_SINGLE_PRECISION = 1e-7
_TOLERANCE = 10 * _SINGLE_PRECISION
_JITTERS, _JITTER_MARGIN = 4, 30
"""One normal number passes 30 times the largest of 4 others about four times in a million."""


@dataclass(frozen=True)
class Probe:
    """Some trials of one curve, and what each object gave in them."""

    labels: dict[str, Any]  # the regularizer, and one on each of the problem's axes
    tuning: dict[str, list[float]]
    numbers: range
    results: dict[str, Fingerprint]

    def cells(self, spec: Spec) -> Cells:
        return spec.curve(self.labels, self.tuning)

    def run(self, spec: Spec, only: list[str] | None = None) -> dict[str, Fingerprint]:
        """What the objects of this spec give in its trials."""
        return fingerprints(spec, self.cells(spec), self.numbers, only)

    def extended(self, spec: Spec, numbers: range) -> "Probe":
        """The probe with the trials that follow its own."""
        more = replace(self, numbers=numbers).run(spec)
        results = {name: self.results.get(name, 0) + more[name] for name in more}
        return replace(self, numbers=range(self.numbers.start, numbers.stop), results=results)


def as_record(probes: list[Probe]) -> dict[str, Any]:
    """The probes of one spec, as plain data."""

    def rounded(fingerprint: Fingerprint) -> list[list[float]]:
        return [[float(f"{value:.10g}") for value in row] for row in fingerprint]

    curves = [
        {
            "labels": probe.labels,
            "trials": [probe.numbers.start, probe.numbers.stop],
            "results": {name: rounded(each) for name, each in probe.results.items()},
        }
        for probe in probes
    ]
    return {"tuning": probes[0].tuning, "curves": curves}


def from_record(record: dict[str, Any]) -> list[Probe]:
    """The inverse of `as_record`. An empty record has no probes."""
    return [
        Probe(
            curve["labels"],
            record["tuning"],
            range(*curve["trials"]),
            {name: np.array(each) for name, each in curve["results"].items()},
        )
        for curve in record.get("curves", [])
    ]


def while_cheap(steps: Iterable[T], at_least: int, seconds: float) -> Iterator[T]:
    """The first few steps, which may have to compile, and then as many as fit in the time."""
    deadline = math.inf
    for done, step in enumerate(steps):
        if done == at_least:
            deadline = time.monotonic() + seconds
        if time.monotonic() > deadline:
            return
        yield step


def curves_to_probe(spec: Spec) -> list[dict[str, Any]]:
    """The labels of every curve that runs a user's code, or of some that spread over the grid."""
    regularizers = [name for name in spec.regularizers if codes_at(spec, name)]
    grid, count = spec.problem.grid, max(MOST_CURVES // len(regularizers), 2)
    if math.prod(map(len, grid.values())) <= count:
        rows = [list(product(*grid.values()))] * len(regularizers)
    else:
        rng = np.random.default_rng(0)
        rows = [_spread(grid, count, rng) for _ in regularizers]
    return [
        {"regularizer": name} | dict(zip(grid, row, strict=True))
        for turn in zip(*rows, strict=True)
        for name, row in zip(regularizers, turn, strict=True)
    ]


def _spread(grid: dict[str, list[Any]], count: int, rng: np.random.Generator) -> list[Any]:
    """A Latin hypercube, after the first and last labels. It has all labels of a short axis."""
    columns = []
    for labels in grid.values():
        first, *middle, last = np.linspace(0, len(labels) - 1, count).round().astype(int)
        columns.append([labels[int(place)] for place in (first, last, *rng.permutation(middle))])
    return list(zip(*columns, strict=True))


def refuse_changed(spec: Spec, probes: list[Probe], cube: str, remedy: str) -> None:
    """Raise `InputError` if one of the spec's objects no longer gives what the probes recorded."""
    for probe in probes:
        try:
            with numerical_work():
                changed = _changed_in(spec, probe)
        except (RunError, LookupError):
            labels = {axis: [label] for axis, label in probe.labels.items()} | probe.tuning
            if all({*labels[axis]} <= {*spec.grid[axis]} for axis in labels):
                raise
            continue  # The code need not work at labels that the spec does not have.
        if changed:
            raise InputError(
                f"{changed} has changed since it filled {cube}: it gives other results at "
                f"{probe.cells(spec).describe()}. {remedy}"
            )


def _changed_in(spec: Spec, probe: Probe) -> UserCode | None:
    """The first object that gives other results, by more than rounding can explain."""
    codes = _comparable(spec, probe)
    if not codes:
        return None

    def run(jitter: np.random.Generator | None = None) -> dict[str, Fingerprint]:
        copy = spec.with_code(UserCode.private_copy)
        cells = _JitteredCells.of(probe.cells(copy), jitter) if jitter else probe.cells(copy)
        return fingerprints(copy, cells, probe.numbers, [code.identity for code in codes])

    now = run()
    unexplained = {name: discrepancy(probe.results[name], now[name], _TOLERANCE) for name in now}

    def differing() -> list[UserCode]:
        return [code for code in codes if (unexplained[code.identity] > 0).any()]

    if not differing():
        return None
    # An ill-conditioned fit magnifies rounding, so see how far a little jitter moves the results.
    # That would also excuse code that has become random, so it must first repeat itself.
    again = run()
    if any((discrepancy(now[name], again[name], _TOLERANCE) > 0).any() for name in now):
        return differing()[0]
    for seed in range(_JITTERS):
        jittered = run(np.random.default_rng(seed))
        for name, gap in unexplained.items():
            gap[gap <= _JITTER_MARGIN * discrepancy(now[name], jittered[name], 0.0)] = 0.0
        if not differing():
            return None
    return differing()[0]


def _comparable(spec: Spec, probe: Probe) -> list[UserCode]:
    """The objects at hand that the probe knows, and that would be given the same arguments."""
    if probe.labels["regularizer"] not in spec.regularizers:
        return []
    found = []
    for code in codes_at(spec, probe.labels["regularizer"]):
        if code.instance is not None and code.identity in probe.results:
            found.append(code)
        elif code.kind in ("problem", "regularizer"):
            break
    return found


@dataclass(frozen=True, kw_only=True)
class _JitteredCells(Cells):
    """Cells whose every fit is to data that are off by a rounding in single precision."""

    rng: np.random.Generator

    @classmethod
    def of(cls, cells: Cells, rng: np.random.Generator) -> Cells:
        return cls(**{field.name: getattr(cells, field.name) for field in fields(Cells)}, rng=rng)

    def fit(self, data: Observations, columns: Columns, scales: Floats | None = None) -> Paths:
        def jittered(values: Floats) -> Floats:
            return values * (1 + _SINGLE_PRECISION * self.rng.standard_normal(values.shape))

        is_whole = (data.y % 1 == 0).all()  # Classes and counts have no rounding.
        y = data.y if is_whole else jittered(data.y)
        return super().fit(data._replace(design=jittered(data.dense()), y=y), columns, scales)
