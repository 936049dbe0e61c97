"""The commands for a user's table: `fit` and `predict`."""

import math
import warnings
from enum import StrEnum
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sweep import fitting, schema, tables
from sweep.analysis.curves import ROUNDING_NOISE
from sweep.analysis.wording import PLUS_MINUS, with_error
from sweep.engine.progress import say
from sweep.errors import TableWarning
from sweep.files import check_output, local_path
from sweep.fitting import Model
from sweep.fitting.options import OPTIONS
from sweep.fitting.outcome import SCORE_NAMES

from .output import aligned, to_json, write_csv

_MOST_TERMS_SHOWN = 200


class Format(StrEnum):
    table = "table"
    json = "json"


Table = Annotated[Path, Argument(metavar="TABLE", help="A text file, workbook or Parquet.")]
_ONLY_IN_PYTHON = "cross_validate", "seed", "client", "progress"


def _as_flag(option: schema.Option) -> Parameter:
    """The parameter from which Typer makes an option's flag. One that takes several is repeated."""
    # A switch that is off unless it is given needs no `--no-` form.
    names = ["--" + option.name.replace("_", "-")] if option.default is False else []
    by_kind = {str: "NAME", int: "INTEGER", float: "NUMBER"}.get(option.kind)
    flag = Option(*names, metavar=option.help.metavar or by_kind, help=option.help.text)
    kind: Any = option.kind
    if option.takes_several:
        return option.as_keyword().replace(annotation=Annotated[list[kind], flag], default=None)
    return option.as_keyword().replace(annotation=Annotated[kind, flag])


@schema.takes([each for each in OPTIONS.values() if each.name not in _ONLY_IN_PYTHON], _as_flag)
def fit(
    table: Table,
    *,
    predict: Annotated[
        Path | None, Option(metavar="TABLE", help="Print predictions for this, as CSV.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="Write the λ explorer.")] = None,
    format: Annotated[Format, Option(case_sensitive=False)] = Format.table,
    **options: Any,
) -> None:
    """Choose λ for your own table by cross-validation, and print the model."""
    given = {name: value for name, value in options.items() if value is not None}
    save = given.pop("save", None)
    if report:
        check_output(local_path(report), ".html", ".htm")
    if save:
        check_output(local_path(save), ".json")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # The summary says the same.
        model = fitting.fit(table, **given, cross_validate=bool(report), progress=True)
    new = tables.read_new(predict, model.schema, tables.Dialect()) if predict else None
    for path, write in (save, model.save), (report, model.report):
        if path:
            write(path)
            say(f"wrote {path}")
    text = to_json(model.summary()) if format == "json" else described(model)
    if new is None:
        print(text)
    else:
        say(text)
        _print_predictions(model, new)


@schema.takes([OPTIONS[name] for name in ("id", *tables.Dialect.model_fields)], _as_flag)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="What `sweep fit --save` wrote.")],
    table: Table,
    **options: Any,
) -> None:
    """Print a saved model's predictions for a table, as CSV."""
    identifiers = options.pop("id")
    dialect = tables.Dialect.read(options)
    loaded = fitting.load(model)
    _print_predictions(loaded, tables.read_new(table, loaded.schema, dialect, identifiers))


def _print_predictions(model: Model, new: tables.NewRows) -> None:
    """One line for each row, with an empty prediction where a number is missing."""
    for note in new.notes:
        say(_with_flags(note))
    if new.unseen:
        say(
            f"rows with an unseen level, predicted at the average one: {tables.counted(new.unseen)}"
        )
    if lacking := int((~new.can_predict).sum()):
        say(f"rows with no prediction, for a missing value: {lacking:,}; --impute would fill them")
    rows = zip(*new.columns(), fitting.predictions(model, new).tolist(), strict=True)
    header = [*(name for name, _ in new.shown), f"predicted_{model.schema.response.name}"]
    write_csv(header, (["" if cell != cell else cell for cell in row] for row in rows))


def described(model: Model) -> str:
    strength = "a budget" if model.lam is None else f"λ = {model.lam:.4g}"
    strength += "".join(f" and {name} = {value:g}" for name, value in model.parameters.items())
    title = f"{model.regularizer} at degree {model.degree} with {strength}; errors are mean squared"
    alerts = [f"warning: {each}" for each in model.warnings]
    sections = [
        _with_flags("\n".join(model.notes + alerts)),
        f"{title}\n{aligned(_errors(model))}",
        _remarks(model),
        _coefficients(model),
    ]
    return "\n\n".join(filter(None, sections))


def _with_flags(text: str) -> str:
    return text.replace("`ignore`", "--ignore").replace("`encoding`", "--encoding")


def _errors(model: Model) -> list[tuple[str, str]]:
    noise = ROUNDING_NOISE * (model.baseline_error + model.coefficients["intercept"] ** 2)

    def shown(error: float | None, se: float | None = None) -> str:
        if error is None or math.isnan(error):
            return ""
        return "0" if error <= noise else with_error(error, se) if se else f"{error:.5g}"

    doubt = " (unreliable)" * (model.reliable is False)
    forward = "" if model.schema.time else shown(model.cv_error_forward, model.cv_error_forward_se)
    scores = {} if shown(model.cv_error) == "0" else model.scores  # They would be rounding noise.
    rows = {
        "training error": shown(model.ein),
        "cross-validated error": shown(model.cv_error, model.cv_error_se) + doubt,
        **{f"  as {SCORE_NAMES[name]}": f"{value:.4g}" for name, value in scores.items()},
        "on later rows": forward,
        "lowest point of the search": shown(model.cv_error_least),
        "with no regularization": shown(model.cv_error_unregularized),
        "always predicting the mean": shown(model.baseline_error),
        "test error": shown(model.test_error),
        "Ω(w)": f"{model.omega:.5g}",
        "effective dimension": f"{model.d_eff:.4g}",
    }
    return [(name, value) for name, value in rows.items() if value]


def _remarks(model: Model) -> str:
    if model.reliable is None:
        return ""
    remarks = ["The cross-validated error is for this model, and counts the cost of searching."]
    if model.cv_error and model.cv_error_se:
        high = model.cv_error + 2 * model.cv_error_se
        low = model.cv_error * (model.cv_error / high)  # as many times below as `high` is above
        remarks.append(f"{PLUS_MINUS} The true error is likely between {low:.3g} and {high:.3g}.")
    if model.why_unreliable:
        remarks.append(f"It is unreliable because {model.why_unreliable}.")
    if model.cv_error_forward is not None and not model.schema.time:
        remarks.append(
            "The cross-validated error is for new rows from among these, and that on later rows\n"
            "is for the future. To choose the model by the second, use --time."
        )
    return "\n".join(remarks)


def _coefficients(model: Model) -> str:
    terms, rest = list(model.coefficients.items()), ""
    if len(terms) > _MOST_TERMS_SHOWN:
        shown = [(name, value) for name, value in terms if value][:_MOST_TERMS_SHOWN]
        used = sum(value != 0 for _, value in terms)
        rest = f"\n{used:,} of {len(terms):,} terms are not 0; --format json gives them all."
        terms = shown
    return aligned([("term", " coefficient"), *((n, f"{v: .10g}") for n, v in terms)]) + rest
