"""Fits on all of a table's rows, or nearly: to find the range of λ, the model, and its error."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sweep import tables
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.observations import Observations
from sweep.problems.table import TableProblem
from sweep.problems.table.features import Features, Terms, checked_terms, learn
from sweep.problems.table.splitting import Split
from sweep.regularizers import Regularizer, built_in, linear
from sweep.spec import Spec, lam_between

from .model import Model

_DECADES = np.arange(-60.0, 61)  # The powers of ten at which λ is probed.


class WholeTable:
    def __init__(self, spec: Spec, table: tables.Table) -> None:
        settings, degrees = spec.problem.settings, spec.grid["degree"]
        self.table, self.standardize = table, settings.data.standardize
        assert isinstance(spec.problem, TableProblem)
        self.free_intercept = spec.problem.has_free_intercept
        self.regularizers = {name: linear(method) for name, method in spec.regularizers.items()}
        self._tuning = spec.tuning
        terms = checked_terms(table, settings.model.basis, degrees[-1])
        self.terms = {degree: terms[degree] for degree in degrees}
        for regularizer in self.regularizers.values():
            self._factors(regularizer, terms[degrees[-1]])
        names = Counter(terms[degrees[-1]].names(table.schema.encoded_names))
        if clash := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two coefficients would be named {clash[0]!r}; rename that column")

    def _factors(self, regularizer: Regularizer, terms: Terms) -> Floats:
        return regularizer.factors(terms.as_columns(self.free_intercept))

    def _problem(self, terms: Terms, condense: bool = True) -> tuple[Features, Observations]:
        rows = np.arange(len(self.table.y))
        return learn(self.table, rows, terms, self.standardize, condense, self.free_intercept)

    def lam_range(self) -> set[float]:
        """0, and every λ on a log scale between least squares and an all but constant fit."""
        found: set[float] = set()
        choices = (r.at_each(self._tuning) for r in self.regularizers.values())
        probes = [probe for each in chain(*choices) for probe in _probes(each)]
        lams = np.r_[0, 10**_DECADES, np.inf]
        for terms in self.terms.values():
            _, data = self._problem(terms)
            for probe in probes:
                rss = probe.path(data, lams, self._factors(probe, terms)).loss
                found.update(_lams_that_matter(rss, float((data.y**2).sum())))
        return {0.0, *(found or [1.0])}

    def _chosen(self, choice: Mapping[str, Any]) -> tuple[Regularizer, Terms]:
        regularizer = self.regularizers[choice["regularizer"]]
        (regularizer,) = regularizer.at_each({axis: [label] for axis, label in choice.items()})
        return regularizer, self.terms[choice["degree"]]

    def held_out_losses(
        self, choice: Mapping[str, Any], lam: float, folds: Iterable[Split]
    ) -> Floats:
        """The mean loss of each row that the folds hold out, under fits with this choice."""
        (regularizer, terms), table = self._chosen(choice), self.table
        factors, condense = self._factors(regularizer, terms), not regularizer.needs_rows
        total, times = np.zeros((2, len(table.y)))
        for training, held_out in folds:
            features, data = learn(
                table,
                np.flatnonzero(training),
                terms,
                self.standardize,
                condense,
                self.free_intercept,
            )
            (weights,) = regularizer.path(data, np.array([lam]), factors).weights
            total[held_out] += (
                features.predict(table.x[held_out], weights) - table.y[held_out]
            ) ** 2
            times += held_out
        return total[times > 0] / times[times > 0]

    def model(
        self, choice: Mapping[str, Any], lam: float | None = None, budget: float | None = None
    ) -> Model:
        """The fit at a label on each axis of the search but λ."""
        name, degree = choice["regularizer"], choice["degree"]
        regularizer, terms = self._chosen(choice)
        is_built_in, factors = not regularizer.code, self._factors(regularizer, terms)
        features, data = self._problem(terms, condense=not regularizer.needs_rows)
        if budget is None:
            found = regularizer.path(data, np.array([lam]), factors)
        else:
            found = regularizer.constrained(data, np.array([budget]), factors)
            with suppress(InputError):  # No λ need amount to the budget of a non-convex penalty.
                lam = regularizer.lam_for_budget(data, np.array([budget]), factors).item()
        powers = features.powers(found.weights[0])
        if lam == 0 and terms.basis == "monomial" and is_built_in:
            powers = self._least_squares(terms, otherwise=powers)
        columns = self.table.schema.encoded_names
        named = dict(zip(terms.names(columns), powers.tolist(), strict=True))
        keys = ["intercept"] + [
            key
            for column in columns
            for key in (column, *(f"{column}^{q}" for q in range(2, degree + 1)))
            if key == column or key in named
        ]
        return Model(
            regularizer=name,
            degree=degree,
            lam=lam,
            budget=budget,
            coefficients={key: named.get(key, 0.0) + 0.0 for key in keys},
            ein=found.loss.item() / len(self.table.y),
            omega=found.omega.item(),
            d_eff=found.d_eff.item(),
            rows_used=len(self.table.y),
            rows_dropped=self.table.dropped,
            baseline_error=float(self.table.y.var()),
            notes=self.table.notes(),
            schema=self.table.schema,
            features=features,
            weights=found.weights[0],
            parameters={
                axis.name: regularizer.value_of(axis.name) for axis in regularizer.parameters
            },
        )

    def _least_squares(self, terms: Terms, otherwise: Floats) -> Floats:
        """A unique least-squares fit is the same in any basis, and raw powers cost it digits."""
        features, data = self._problem(replace(terms, basis="legendre"))
        ridge = linear(built_in()["ridge"])
        found = ridge.path(data, np.zeros(1), self._factors(ridge, terms))
        unique = round(found.d_eff.item()) == len(terms.orders)
        return features.powers(found.weights[0]) if unique else otherwise


def _lams_that_matter(rss: Floats, sum_of_squares: float) -> list[float]:
    """The λ over which the fit changes, from its RSS at 0, at each of the decades and at ∞."""
    rise, whole_rise = rss[1:-1] - rss[0], rss[-1] - rss[0]
    if not whole_rise > 1e-24 * sum_of_squares:  # The penalty changes nothing but the rounding.
        return []
    # A rise counts from 1e-5 of the least RSS. An exact fit has none, so rounding sets a floor,
    # and a weak signal may rise by little more in all, so a thousandth of that is enough.
    least_rise = min(1e-5 * rss[0] + 1e-11 * whole_rise, 1e-3 * whole_rise)
    last_unchanged = np.argmax(rise > least_rise) - 1
    first_flat = np.flatnonzero(rise < 0.995 * whole_rise).max(initial=0) + 1
    return lam_between(_DECADES[0] + last_unchanged, _DECADES[0] + first_flat + 0.2)


def _probes(regularizer: Regularizer) -> list[Regularizer]:
    """The regularizers to find the range of λ with.

    The search tries λ from 1e-60 to 1e60. A user's code might fail on those, so ridge and lasso
    are tried in its place.
    """
    safe = [linear(built_in()[name]) for name in ("ridge", "lasso")]
    return safe if regularizer.code else [regularizer]
