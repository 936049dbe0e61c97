"""A model in words and small tables, which the terminal and the page both show."""

import math
from typing import NamedTuple

from sweep.analysis.curves import ROUNDING_NOISE
from sweep.analysis.wording import PLUS_MINUS, with_error
from sweep.losses import LOGISTIC, MULTINOMIAL, POISSON, SQUARED
from sweep.tables import Schema

from .outcome import Fitted

Rows = list[tuple[str, ...]]

_SCORE_NAMES = {
    "rmse": "RMSE",
    "r2": "R²",
    "error_rate": "error rate",
    "brier": "Brier score",
    "auc": "AUC",
}


class Words(NamedTuple):
    """What to call things under one loss."""

    error: str
    baseline: str = "always predicting the mean"
    coefficients: str = ""

    @property
    def full_name(self) -> str:
        """That of the error, as a noun."""
        return self.error.replace("mean squared", "mean squared error")


def words(schema: Schema) -> Words:
    y, shares = schema.response.name, "always predicting the classes' shares"
    if schema.loss == LOGISTIC:
        first, later = schema.classes
        found = Words("mean log loss", shares, f"log-odds that {y} is {later}, and not {first}")
    elif schema.loss == MULTINOMIAL:
        found = Words(
            "mean log loss", shares, "log of each class's probability, plus a common term"
        )
    elif schema.loss == POISSON:
        per_unit = f" per unit of {schema.exposure}" if schema.exposure else ""
        found = Words("mean Poisson half-deviance")
        found = found._replace(coefficients=f"log of the expected {y}{per_unit}")
    else:
        found = Words("mean squared" if schema.loss == SQUARED else f"mean {schema.loss.name} loss")
    if schema.exposure or schema.offset:
        alone = "one rate for all rows" if schema.exposure else "the offset and an intercept alone"
        return found._replace(baseline=alone)
    return found


def title(model: Fitted) -> str:
    strength = "a budget" if model.lam is None else f"λ = {model.lam:.4g}"
    strength += "".join(f" and {name} = {value:g}" for name, value in model.parameters.items())
    choice = f"{model.regularizer} at degree {model.degree} with {strength}"
    return f"{choice}; errors are {words(model.schema).error}"


def score(name: str, value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "unknown"
    return f"{100 * value:.3g}%" if name == "error_rate" else f"{value:.{digits}g}"


def scores_in_words(scores: dict[str, float]) -> str:
    return ", ".join(f"{_SCORE_NAMES[name]} {score(name, v, 3)}" for name, v in scores.items())


def errors(model: Fitted) -> Rows:
    intercept = model.coefficients["intercept"] if model.schema.loss == SQUARED else 1.0
    noise = ROUNDING_NOISE * (model.baseline_error + intercept**2)

    def shown(error: float | None, se: float | None = None) -> str:
        if error is None or math.isnan(error):
            return ""
        return "0" if error <= noise else with_error(error, se) if se else f"{error:.5g}"

    doubt = " (unreliable)" * (model.reliable is False)
    forward = "" if model.schema.time else shown(model.cv_error_forward, model.cv_error_forward_se)
    is_noise = shown(model.cv_error) == "0"
    scores = {} if is_noise or model.schema.classes else model.scores
    rows = {
        "training error": shown(model.ein),
        "cross-validated error": shown(model.cv_error, model.cv_error_se) + doubt,
        **{f"  as {_SCORE_NAMES[name]}": score(name, value) for name, value in scores.items()},
        "on later rows": forward,
        "lowest point of the search": shown(model.cv_error_least),
        "with no regularization": shown(model.cv_error_unregularized),
        words(model.schema).baseline: shown(model.baseline_error),
        "test error": shown(model.test_error),
        "Ω(w)": f"{model.omega:.5g}",
        "effective dimension": "" if math.isnan(model.d_eff) else f"{model.d_eff:.4g}",
    }
    return [(name, value) for name, value in rows.items() if value]


def remarks(model: Fitted) -> list[str]:
    if model.reliable is None:
        return []
    found = ["The cross-validated error is for this model, and counts the cost of searching."]
    if model.cv_error and model.cv_error_se:
        high = model.cv_error + 2 * model.cv_error_se
        low = model.cv_error * (model.cv_error / high)  # as many times below as `high` is above
        found.append(f"{PLUS_MINUS} The true error is likely between {low:.3g} and {high:.3g}.")
    if model.why_unreliable:
        found.append(f"It is unreliable because {model.why_unreliable}.")
    if model.cv_error_forward is not None and not model.schema.time:
        found.append(
            "The cross-validated error is for new rows from among these, and that on later rows\n"
            "is for the future. To choose the model by the second, use --time."
        )
    return found


def class_scores(model: Fitted) -> Rows:
    """A classifier's scores beside those of guessing, under a header."""
    guess = "offset alone" if model.schema.offset else "always guessing the commonest class"
    rows = {"cross-validated": model.scores, guess: model.baseline_scores}
    rows = {name: each for name, each in (rows | {"test": model.test_scores}).items() if each}
    if not (model.schema.classes and rows):
        return []
    header = "", *(_SCORE_NAMES[name] for name in next(iter(rows.values())))
    return [header, *((label, *map(score, each, each.values())) for label, each in rows.items())]


def calibration(model: Fitted) -> Rows:
    """The probabilities that were given to held-out rows against what came true, under a header."""
    if not model.calibration:
        return []
    named = model.schema.classes[1] if len(model.schema.classes) == 2 else "the likeliest class"
    rows: Rows = [(f"probability of {named}", "rows", "predicted", "came true")]
    for band in model.calibration:
        shares = f"{band['predicted']:.1%}", f"{band['observed']:.1%}"
        rows.append((f"{band['low']:.0%} to {band['high']:.0%}", f"{band['rows']:,}", *shares))
    return rows


def calibration_note(model: Fitted) -> str:
    if not model.calibration:
        return ""
    note = "The model is well calibrated if the last two columns agree on these held-out rows."
    if (slope := model.calibration_slope) is not None:
        note += (
            f"\nThe calibration slope is {slope:.2f}: under 1 is too sure, and over 1 too timid."
        )
    return note
