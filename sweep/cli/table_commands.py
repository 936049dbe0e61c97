"""The commands for a user's table: `fit` and `predict`."""

import math
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sweep import fitting, tables
from sweep.analysis.curves import ROUNDING_NOISE
from sweep.analysis.wording import PLUS_MINUS, with_error
from sweep.engine.progress import say
from sweep.errors import TableWarning
from sweep.files import check_output, local_path
from sweep.fitting import Model
from sweep.fitting.model import SCORE_NAMES

from .output import aligned, to_json, write_csv

_MOST_TERMS_SHOWN = 200


class Format(StrEnum):
    table = "table"
    json = "json"


def _column(help: str) -> object:
    return Option(metavar="COLUMN", help=help)


Table = Annotated[Path, Argument(metavar="TABLE", help="A text file, workbook or Parquet.")]
Identifiers = Annotated[
    list[str] | None, _column("Keep this beside predictions, and never fit it.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1250.")]
Quotes = Annotated[bool | None, Option(help="Whether double quotes enclose cells.")]
Comments = Annotated[bool | None, Option(help="Whether lines that start with # are comments.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y.")]
Missing = Annotated[list[str] | None, Option(metavar="VALUE", help="A code for a missing value.")]
Accept = Annotated[
    list[str] | None, Option(metavar="DOUBT", help="What a refusal doubts is right as written.")
]


def fit(
    table: Table,
    y: Annotated[str, _column("The column to predict.")],
    x: Annotated[list[str] | None, _column("An input. Default: numbers and categories.")] = None,
    ignore: Annotated[list[str] | None, _column("Leave this out.")] = None,
    id: Identifiers = None,
    category: Annotated[list[str] | None, _column("Take its values as levels.")] = None,
    group: Annotated[str | None, _column("Keep each group on one side of a split.")] = None,
    time: Annotated[str | None, _column("Train on the past, and score the future.")] = None,
    split_copies: Annotated[
        bool, Option("--split-copies", help="Split copies, and rows that share an identifier.")
    ] = False,
    impute: Annotated[
        bool | None, Option(help="Fill a missing number with the mean. Default: if many lack one.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    quotes: Quotes = None,
    comments: Comments = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    missing: Missing = None,
    accept: Accept = None,
    degree: Annotated[list[int] | None, Option(help="A degree to try. Default: 1.")] = None,
    regularizer: Annotated[
        list[str] | None, Option(help="A regularizer to try. Default: ridge and lasso.")
    ] = None,
    lam: Annotated[float | None, Option(help="Fix λ.")] = None,
    budget: Annotated[float | None, Option(help="Fix the budget C on Ω(w).")] = None,
    one_se: Annotated[
        bool, Option("--one-se", help="The largest λ within one standard error of the best.")
    ] = False,
    l1_ratio: Annotated[
        list[float] | None, Option(help="The elastic net's share of L1 to try.")
    ] = None,
    gamma: Annotated[list[float] | None, Option(help="The relaxed lasso's γ to try.")] = None,
    basis: Annotated[str, Option(help="legendre, orthonormal or monomial.")] = "legendre",
    standardize: Annotated[bool, Option(help="Scale features to mean 0, variance 1.")] = True,
    penalize_intercept: Annotated[
        bool, Option("--penalize-intercept", help="Shrink the intercept too.")
    ] = False,
    test: Annotated[Path | None, Option(metavar="TABLE", help="Score the model on this.")] = None,
    predict: Annotated[
        Path | None, Option(metavar="TABLE", help="Print predictions for this, as CSV.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the model as JSON.")] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="Write the λ explorer.")] = None,
    format: Annotated[Format, Option(case_sensitive=False)] = Format.table,
) -> None:
    """Choose λ for your own table by cross-validation, and print the model."""
    if report:
        check_output(local_path(report), ".html", ".htm")
    if save:
        check_output(local_path(save), ".json")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # The summary says the same.
        model = fitting.fit(
            table,
            y,
            x or None,
            ignore=ignore or None,
            id=id or None,
            category=category or None,
            group=group,
            time=time,
            split_copies=split_copies,
            impute=impute,
            sheet=sheet,
            encoding=encoding,
            quotes=quotes,
            comments=comments,
            decimal=decimal,
            date_format=date_format,
            accept=accept or None,
            missing=missing or None,
            degree=degree or 1,
            regularizer=regularizer or None,
            lam=lam,
            budget=budget,
            one_se=one_se,
            l1_ratio=l1_ratio or None,
            gamma=gamma or None,
            basis=basis,
            standardize=standardize,
            penalize_intercept=penalize_intercept,
            test=test,
            cross_validate=bool(report),
            progress=True,
        )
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


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="What `sweep fit --save` wrote.")],
    table: Table,
    id: Identifiers = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    quotes: Quotes = None,
    comments: Comments = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    missing: Missing = None,
    accept: Accept = None,
) -> None:
    """Print a saved model's predictions for a table, as CSV."""
    of_the_file = {"sheet": sheet, "encoding": encoding, "quotes": quotes, "comments": comments}
    of_cells = {"decimal": decimal, "date_format": date_format, "missing": missing}
    dialect = tables.Dialect.read(of_the_file | of_cells | {"accept": accept})
    loaded = fitting.load(model)
    _print_predictions(loaded, tables.read_new(table, loaded.schema, dialect, id))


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
    rows = {
        "training error": shown(model.ein),
        "cross-validated error": shown(model.cv_error, model.cv_error_se) + doubt,
        **{f"  as {SCORE_NAMES[name]}": f"{value:.4g}" for name, value in model.scores.items()},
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
