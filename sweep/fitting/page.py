"""The λ explorer of a fitted model."""

import math
import os
from dataclasses import replace

from sweep.analysis.wording import UNRELIABLE, with_error
from sweep.arrays import Floats
from sweep.losses import SQUARED
from sweep.plots import report
from sweep.plots.style import capitalized
from sweep.problems.table import TableProblem
from sweep.tables import Schema, Table

from . import account
from .outcome import Outcome
from .search import Search


def write_page(
    path: str | os.PathLike[str], model: Outcome, schema: Schema, weights: Floats, search: Search
) -> None:
    problem, at_budget = search.spec.problem, None
    assert isinstance(problem, TableProblem)
    if model.lam is None and model.budget is not None:
        at_budget = report.AtBudget(model.budget, weights, model.ein)
    total = account.words(schema).coefficients
    chosen = report.Chosen(
        labels={"regularizer": model.regularizer, "degree": model.degree} | model.parameters,
        lam=model.lam,
        at_budget=at_budget,
        whole=replace(search.spec, problem=problem.on_all_rows()),
        sentence=_sentence(model, schema),
        meaning=f"{_meaning(model, schema)} {_how_chosen(model, search, problem.table)}",
        coefficients_note=f"They add up to the {total}." if total else "",
        error_title=capitalized(account.words(schema).full_name),
        facts=_facts(model, schema),
        notes=model.notes,
        warnings=model.warnings,
    )
    report.write(search.cube, path, search.spec, chosen)


def _how_chosen(model: Outcome, search: Search, table: Table) -> str:
    least = f"the least error over {search.spec.trials:,} splits of the rows"
    if search.is_fixed:
        aim = f"Its {'λ' if model.budget is None else 'budget'} was given, and not chosen."
    elif search.one_se:
        aim = f"Its λ is the largest within one standard error of {least}."
    else:
        aim = f"It was chosen for {least}."
    return " ".join([aim, *(f"The {note}." for note in table.split_notes())])


def _facts(model: Outcome, schema: Schema) -> list[report.Facts]:
    """What the terminal says too."""
    errors = [("", "value"), *account.errors(model, schema)]
    calibration = account.calibration(model, schema)
    return [
        report.Facts("How well it classifies", account.class_scores(model, schema)),
        report.Facts("Its calibration", calibration, account.calibration_note(model)),
        report.Facts("The chosen model's errors", errors, " ".join(account.remarks(model, schema))),
    ]


def _sentence(model: Outcome, schema: Schema) -> str:
    strengths = {"a budget of": model.budget, "λ =": model.lam}
    strengths |= {f"{name} =": value for name, value in model.parameters.items()}
    given = " and ".join(f"{name} {v:.4g}" for name, v in strengths.items() if v is not None)
    text = f"The model for {schema.response.name} is {model.regularizer}"
    text += f" at degree {model.degree} with {given}"
    if model.cv_error is None or math.isnan(model.cv_error):
        return f"{text}."
    error = with_error(model.cv_error, model.cv_error_se or 0.0)
    doubt = "" if model.reliable else f", which is {UNRELIABLE}"
    scores = account.scores_in_words(model.scores)
    return f"{text}, for a cross-validated error of {error} ({scores}){doubt}."


def _meaning(model: Outcome, schema: Schema) -> str:
    words = account.words(schema)
    if model.cv_error is None or math.isnan(model.cv_error):
        return f"Errors are {words.error}, on rows that the fit did not see."
    rows = "later rows" if schema.time else "rows that the fit did not see"
    if schema.loss == SQUARED:
        text = (
            f"That is the mean squared error on {rows}: a typical prediction is off by about "
            f"{model.scores['rmse']:.3g}, against {math.sqrt(model.baseline_error):.3g}"
        )
    else:
        text = f"That is the {words.error} on {rows}, against {model.baseline_error:.3g}"
    text += f" for {words.baseline}. It counts the cost of searching, which the curves do not."
    if schema.classes and not schema.offset:
        rate = account.score("error_rate", model.baseline_scores["error_rate"])
        text += f" Always guessing the commonest class has an error rate of {rate}."
    if not model.reliable:
        text += f" The error is {UNRELIABLE} because {model.why_unreliable}."
    if model.cv_error_forward is not None and not schema.time:
        forward = with_error(model.cv_error_forward, model.cv_error_forward_se or 0.0)
        text += f" The rows may be in time order, and on later ones the error is {forward}."
    return text
