"""The part of a model that is plain data, which is saved, summarized and shown on its page."""

from dataclasses import dataclass, field, fields
from typing import Any

SCORE_NAMES = {"rmse": "RMSE", "r2": "R²"}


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
    coefficients: dict[str, float]
    ein: float
    omega: float
    d_eff: float
    rows_used: int
    rows_dropped: int
    baseline_error: float
    cv_error: float | None = None
    cv_error_se: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    cv_error_least: float | None = None
    cv_error_unregularized: float | None = None  # at λ = 0 and the chosen degree
    cv_error_forward: float | None = None
    cv_error_forward_se: float | None = None
    reliable: bool | None = None
    why_unreliable: str | None = None
    test_error: float | None = None
    test_rows_used: int | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def fields_of(outcome: Outcome) -> dict[str, Any]:
    """These fields by name, without those that a `Model` adds."""
    return {each.name: getattr(outcome, each.name) for each in fields(Outcome)}
