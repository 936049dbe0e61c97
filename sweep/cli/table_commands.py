"""The commands for a user's table: `fit` and `predict`."""

import sys
import warnings
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from sweep import fitting, schema, tables
from sweep.engine.progress import say
from sweep.errors import TableWarning
from sweep.files import check_output, local_path, write_csv
from sweep.fitting import Model, account
from sweep.fitting.options import OPTIONS

from .app import with_flags
from .output import aligned, to_json

_MOST_TERMS_SHOWN = 200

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
    format: Annotated[Literal["table", "json"], Option(case_sensitive=False)] = "table",
    **options: Any,
) -> None:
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
    identifiers = options.pop("id")
    dialect = tables.Dialect.read(options)
    loaded = fitting.load(model)
    _print_predictions(loaded, tables.read_new(table, loaded.schema, dialect, identifiers))


def _print_predictions(model: Model, new: tables.NewRows) -> None:
    """One line for each row, with an empty prediction where a number is missing."""
    for note in new.notes:
        say(with_flags(note))
    if new.unseen:
        say(
            f"rows with an unseen level, predicted at the average one: {tables.counted(new.unseen)}"
        )
    if lacking := int((~new.can_predict).sum()):
        say(f"rows with no prediction, for a missing value: {lacking:,}; --impute would fill them")
    columns = [*new.columns(), fitting.predictions(model, new).tolist()]
    header = [*(name for name, _ in new.shown), f"predicted_{model.schema.response.name}"]
    if model.classes:
        columns += fitting.probabilities(model, new).T.tolist()
        header += [f"probability_{label}" for label in model.classes]
    rows = zip(*columns, strict=True)
    write_csv(sys.stdout, header, (["" if cell != cell else cell for cell in row] for row in rows))


def described(model: Model) -> str:
    alerts = [f"warning: {each}" for each in model.warnings]
    sections = [
        with_flags("\n".join(model.notes + alerts)),
        f"{account.title(model)}\n{aligned(account.errors(model))}",
        "\n".join(account.remarks(model)),
        aligned(account.class_scores(model)),
        f"{aligned(account.calibration(model))}\n{account.calibration_note(model)}",
        _coefficients(model),
    ]
    return "\n\n".join(filter(None, map(str.rstrip, sections)))


def _coefficients(model: Model) -> str:
    """A row for each term, with a column for each class if the classes have their own."""
    columns = (
        model.coefficients if model.schema.outputs > 1 else {"coefficient": model.coefficients}
    )
    names = next(iter(columns.values()))
    terms, rest = [(name, [each[name] for each in columns.values()]) for name in names], ""
    if len(terms) > _MOST_TERMS_SHOWN:
        used = [(name, values) for name, values in terms if any(values)]
        rest = f"\n{len(used):,} of {len(terms):,} terms are not 0; --format json gives them all."
        terms = used[:_MOST_TERMS_SHOWN]
    if meaning := account.words(model.schema).coefficients:
        rest += f"\nThe coefficients add up to the {meaning}."
    digits = 10 if len(columns) == 1 else 5
    rows = [(name, *(f"{value: .{digits}g}" for value in values)) for name, values in terms]
    return aligned([("term", *(f" {label}" for label in columns)), *rows]) + rest
