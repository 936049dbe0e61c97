"""The λ explorer of a fitted model."""

import math
import os
from dataclasses import replace

from sweep.analysis.wording import UNRELIABLE, with_error
from sweep.losses import SQUARED
from sweep.plots import report
from sweep.plots.style import capitalized

from . import account
from .outcome import Fitted
from .search import Search


def write_page(path: str | os.PathLike[str], model: Fitted, search: Search) -> None:
    at_budget = None
    if model.lam is None and model.budget is not None:
        at_budget = report.AtBudget(model.budget, model.weights, model.ein)
    total = account.words(model.schema).coefficients
    chosen = report.Chosen(
        labels={"regularizer": model.regularizer, "degree": model.degree} | model.parameters,
        lam=model.lam,
        at_budget=at_budget,
        whole=replace(search.spec, problem=search.problem.on_all_rows()),
        sentence=_sentence(model),
        meaning=f"{_meaning(model)} {_how_chosen(model, search)}",
        coefficients_note=f"They add up to the {total}." if total else "",
        error_title=capitalized(account.words(model.schema).full_name),
        facts=_facts(model),
        notes=model.notes,
        warnings=model.warnings,
    )
    report.write(search.cube, path, search.spec, chosen)


def _how_chosen(model: Fitted, search: Search) -> str:
    least = f"the least error over {search.spec.trials:,} splits of the rows"
    if search.is_fixed:
        aim = f"Its {'λ' if model.budget is None else 'budget'} was given, and not chosen."
    elif search.one_se:
        aim = f"Its λ is the largest within one standard error of {least}."
    else:
        aim = f"It was chosen for {least}."
    return " ".join([aim, *(f"The {note}." for note in search.problem.table.split_notes())])


def _facts(model: Fitted) -> list[report.Facts]:
    """What the terminal says too."""
    errors = [("", "value"), *account.errors(model)]
    calibration = account.calibration(model)
    return [
        report.Facts("How well it classifies", account.class_scores(model)),
        report.Facts("Its calibration", calibration, account.calibration_note(model)),
        report.Facts("The chosen model's errors", errors, " ".join(account.remarks(model))),
    ]


def _sentence(model: Fitted) -> str:
    strengths = {"a budget of": model.budget, "λ =": model.lam}
    strengths |= {f"{name} =": value for name, value in model.parameters.items()}
    given = " and ".join(f"{name} {v:.4g}" for name, v in strengths.items() if v is not None)
    text = f"The model for {model.schema.response.name} is {model.regularizer}"
    text += f" at degree {model.degree} with {given}"
    if model.cv_error is None or math.isnan(model.cv_error):
        return f"{text}."
    error = with_error(model.cv_error, model.cv_error_se or 0.0)
    doubt = "" if model.reliable else f", which is {UNRELIABLE}"
    scores = account.scores_in_words(model.scores)
    return f"{text}, for a cross-validated error of {error} ({scores}){doubt}."


def _meaning(model: Fitted) -> str:
    words = account.words(model.schema)
    if model.cv_error is None or math.isnan(model.cv_error):
        return f"Errors are {words.error}, on rows that the fit did not see."
    rows = "later rows" if model.schema.time else "rows that the fit did not see"
    if model.schema.loss == SQUARED:
        text = (
            f"That is the mean squared error on {rows}: a typical prediction is off by about "
            f"{model.scores['rmse']:.3g}, against {math.sqrt(model.baseline_error):.3g}"
        )
    else:
        text = f"That is the {words.error} on {rows}, against {model.baseline_error:.3g}"
    text += f" for {words.baseline}. It counts the cost of searching, which the curves do not."
    if model.schema.classes and not model.schema.offset:
        rate = account.score("error_rate", model.baseline_scores["error_rate"])
        text += f" Always guessing the commonest class has an error rate of {rate}."
    if not model.reliable:
        text += f" The error is {UNRELIABLE} because {model.why_unreliable}."
    if model.cv_error_forward is not None and not model.schema.time:
        forward = with_error(model.cv_error_forward, model.cv_error_forward_se or 0.0)
        text += f" The rows may be in time order, and on later ones the error is {forward}."
    return text
