"""What a model holds, for the modules that save it, word it and show it on its page."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from pydantic import GetPydanticSchema

from sweep.arrays import Floats
from sweep.problems.table.features import Features
from sweep.tables import Schema

_ByTermOrClass = dict[str, float] | dict[str, dict[str, float]]
Coefficients = Annotated[dict[str, Any], GetPydanticSchema(lambda _, of: of(_ByTermOrClass))]
"""By term, or for several classes by class and then by term."""

Band = dict[str, int | float]
"""The `rows` that were given a probability from `low` to `high`, the mean of those `predicted`
probabilities, and the share of the rows in which the class was `observed`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outcome:
    """What was chosen, and how well it did. Predictions need none of it.

    `Model` describes the fields. They are keys of a saved model, and `saving` lists the new ones.
    """

    regularizer: str
    degree: int
    lam: float | None  # None for a budget of a penalty that is not convex
    budget: float | None = None  # if one was given
    parameters: dict[str, float] = field(default_factory=dict)
    coefficients: Coefficients
    ein: float
    omega: float
    d_eff: float
    rows_used: int
    rows_dropped: int
    baseline_error: float
    cv_error: float | None = None
    cv_error_se: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    baseline_scores: dict[str, float] = field(default_factory=dict)
    calibration: list[Band] = field(default_factory=list)
    calibration_slope: float | None = None
    cv_error_least: float | None = None
    cv_error_unregularized: float | None = None  # at λ = 0 and the chosen degree
    cv_error_forward: float | None = None
    cv_error_forward_se: float | None = None
    reliable: bool | None = None
    why_unreliable: str | None = None
    test_error: float | None = None
    test_scores: dict[str, float] = field(default_factory=dict)
    test_rows_used: int | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Outcome):
    """An outcome with what predictions need. `Model` adds the methods that users call."""

    schema: Schema
    features: Features
    weights: Floats  # of the features as fitted


def fields_of(outcome: Outcome) -> dict[str, Any]:
    """The fields of `Outcome` by name, without those that a subclass adds."""
    return {each.name: getattr(outcome, each.name) for each in fields(Outcome)}
