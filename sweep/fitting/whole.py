"""Fits on all of a table's rows, or nearly: to find the range of λ, the model, and its error."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from sweep import tables
from sweep.arrays import Floats, Ints
from sweep.engine.threads import numerical_work
from sweep.errors import InputError
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.problems.table.features import Features, checked_terms
from sweep.problems.table.learning import learn
from sweep.problems.table.splitting import Split, splitting_of
from sweep.problems.table.terms import Terms
from sweep.regularizers import Regularizer, built_in, linear
from sweep.spec import Spec
from sweep.trials import Trials

from .lam_range import lams_that_matter, probes
from .model import Model
from .scoring import Scored, baseline
from .search import table_problem

_PILOT_FOLDS = 5
_PILOT_ROWS = 500  # Folds are scored until this many rows have been held out.


class WholeTable:
    """A table with the regularizers and features that a spec offers.

    A *choice* has a label on each axis of the search but λ, such as its regularizer and degree.
    """

    def __init__(self, spec: Spec, table: tables.Table) -> None:
        settings, degrees = spec.problem.settings, spec.grid["degree"]
        self.table, self.standardize = table, settings.data.standardize
        self.free_intercept = table_problem(spec).has_free_intercept
        self.regularizers = {
            name: replace(linear(method), loss=table.schema.loss)
            for name, method in spec.regularizers.items()
        }
        self._tuning, self._seed, self._rows = spec.tuning, spec.seed, np.arange(len(table.y))
        terms = checked_terms(table, settings.model.basis, degrees[-1])
        self.terms = {degree: terms[degree] for degree in degrees}
        for regularizer in self.regularizers.values():
            self._factors(regularizer, terms[degrees[-1]])
        names = Counter(terms[degrees[-1]].names(table.schema.encoded_names))
        if clash := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two coefficients would be named {clash[0]!r}; rename that column")

    def _factors(self, regularizer: Regularizer, terms: Terms) -> Floats:
        return regularizer.factors(terms.as_columns(self.free_intercept))

    def _learn(
        self, rows: Ints, terms: Terms, method: Regularizer
    ) -> tuple[Features, Observations]:
        condense = not method.needs_rows
        return learn(self.table, rows, terms, self.standardize, condense, self.free_intercept)

    def lam_range(self) -> set[float]:
        """Every λ on a log scale that matters to some choice, and 0 if that has a fit."""
        found: set[float] = set()
        candidates = [each for r in self.regularizers.values() for each in r.at_each(self._tuning)]
        tried = [probe for candidate in candidates for probe in probes(candidate)]
        most_demanding = max(tried, key=lambda probe: probe.needs_rows)  # Its data suit them all.
        for terms in self.terms.values():
            _, data = self._learn(self._rows, terms, most_demanding)
            for probe in tried:
                held_out = cache(partial(self._rough_error, probe, terms))
                found.update(lams_that_matter(probe, data, self._factors(probe, terms), held_out))
        return found if found - {0.0} else found | {1.0}

    def _rough_error(self, regularizer: Regularizer, terms: Terms, lam: float) -> float:
        folds = splitting_of(self.table).folds(Trials(self._seed, range(1)), _PILOT_FOLDS)
        enough = islice(folds, -(-_PILOT_FOLDS * _PILOT_ROWS // len(self._rows)))
        scored = list(self._held_out(regularizer, terms, lam, enough))
        return Scored.joined(scored).error() if scored else np.inf

    def _chosen(self, choice: Mapping[str, Any]) -> tuple[Regularizer, Terms]:
        regularizer = self.regularizers[choice["regularizer"]]
        (regularizer,) = regularizer.at_each({axis: [label] for axis, label in choice.items()})
        return regularizer, self.terms[choice["degree"]]

    def held_out(
        self, choice: Mapping[str, Any], lam: float, folds: Iterable[Split]
    ) -> list[Scored]:
        """The rows that each fold holds out, as its fit with this choice predicts them."""
        return list(self._held_out(*self._chosen(choice), lam, folds))

    def _held_out(
        self, regularizer: Regularizer, terms: Terms, lam: float, folds: Iterable[Split]
    ) -> Iterator[Scored]:
        """A fold that has no fit is left out."""
        factors = self._factors(regularizer, terms)
        for fold in folds:
            training, rows = map(np.flatnonzero, fold)
            features, data = self._learn(training, terms, regularizer)
            data = data.without_d_eff()
            found = regularizer.path(data, np.array([lam]), factors)
            if not np.isnan(found.loss.item()):
                prediction = features.predict(self.table.x[rows], found.weights[0])
                yield Scored.of(self.table, rows, prediction)

    @numerical_work()
    def model(
        self, choice: Mapping[str, Any], lam: float | None = None, budget: float | None = None
    ) -> Model:
        """The fit of a choice to all rows, at a λ or within a budget."""
        name, degree = choice["regularizer"], choice["degree"]
        regularizer, terms = self._chosen(choice)
        is_built_in, factors = not regularizer.code, self._factors(regularizer, terms)
        features, data = self._learn(self._rows, terms, regularizer)
        if budget is None:
            found = regularizer.path(data, np.array([lam]), factors)
        else:
            found = regularizer.constrained(data, np.array([budget]), factors)
            with suppress(InputError):  # No λ need amount to the budget of a non-convex penalty.
                lam = regularizer.lam_for_budget(data, np.array([budget]), factors).item()
        if np.isnan(found.loss.item()):
            raise no_fit(self.table.schema, name, lam, "the table")
        powers = features.powers(found.weights[0])
        if lam == 0 and terms.basis == "monomial" and is_built_in and regularizer.loss == SQUARED:
            powers = self._least_squares(terms, otherwise=powers)
        return Model(
            regularizer=name,
            degree=degree,
            lam=lam,
            budget=budget,
            coefficients=self._coefficients(powers, terms, degree),
            ein=found.loss.item() / float(self.table.weights.sum()),
            omega=found.omega.item(),
            d_eff=found.d_eff.item(),
            rows_used=len(self.table.y),
            rows_dropped=self.table.dropped,
            baseline_error=baseline(self.table, self._rows, self._rows).error(),
            notes=self.table.notes(),
            schema=self.table.schema,
            features=features,
            weights=found.weights[0],
            parameters={
                axis.name: regularizer.value_of(axis.name) for axis in regularizer.parameters
            },
        )

    def _coefficients(self, powers: Floats, terms: Terms, degree: int) -> dict[str, Any]:
        """By column and then by power, with 0 for a column that is constant."""
        schema, by_class = self.table.schema, powers.reshape(terms.outputs, -1) + 0.0
        places = {name: place for place, name in enumerate(terms.names(schema.encoded_names))}
        keys = ["intercept"] + [
            key
            for column in schema.encoded_names
            for key in (column, *(f"{column}^{q}" for q in range(2, degree + 1)))
            if key == column or key in places
        ]
        if terms.outputs > 1 and self.free_intercept:  # A common term changes no probability.
            by_class[:, 0] -= by_class[:, 0].mean()
        named = [
            {key: values[places[key]] if key in places else 0.0 for key in keys}
            for values in by_class.tolist()
        ]
        if terms.outputs == 1:
            return named[0]
        return dict(zip(map(str, schema.classes), named, strict=True))

    def _least_squares(self, terms: Terms, otherwise: Floats) -> Floats:
        """A unique least-squares fit is the same in any basis, and raw powers cost it digits."""
        ridge = linear(built_in()["ridge"])
        features, data = self._learn(self._rows, replace(terms, basis="legendre"), ridge)
        found = ridge.path(data, np.zeros(1), self._factors(ridge, terms))
        unique = round(found.d_eff.item()) == len(terms.orders)
        return features.powers(found.weights[0]) if unique else otherwise


def no_fit(schema: tables.Schema, name: str, lam: float | None, rows: str) -> InputError:
    """The refusal of a choice whose loss has no minimum on some rows."""
    what = "some classes from the others" if schema.classes else "some counts of 0 from the others"
    remedy = "use a `lam` above 0" if lam == 0 else "use a regularizer that shrinks every weight"
    at = "" if lam is None else f" at λ = {lam:g}"
    return InputError(
        f"{name} has no fit{at}, because of separation: in {rows}, the inputs tell {what} "
        f"without error, so the weights would grow without bound; {remedy}, or let the search "
        "choose by giving neither `regularizer` nor `lam`"
    )
