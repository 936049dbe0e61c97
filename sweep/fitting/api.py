"""`sweep.fit`: read a table, cross-validate, refit the best on all rows, and judge the result."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sweep import spec as specs
from sweep import tables
from sweep.engine.task import numerical_work
from sweep.errors import InputError, TableWarning, listing
from sweep.problems.table import TableProblem
from sweep.regularizers import UserRegularizer, checked_parameters
from sweep.solving import strengths
from sweep.spec import Spec

from .assessment import assess
from .leaks import leak_warnings
from .model import Model
from .search import MOST_SPLITS, Choice, choose, forward_score, search
from .whole import WholeTable

if TYPE_CHECKING:
    from distributed import Client

Names = str | int | Sequence[str | int]


class Request(NamedTuple):
    """What is asked for, apart from how to read the table. The fields are options of `fit`."""

    lam: float | None = None
    budget: float | None = None
    one_se: bool = False
    cross_validate: bool = False
    client: "Client | None" = None
    progress: bool = False


def fit(
    table: tables.Source,
    y: str | int,
    x: Names | None = None,
    *,
    degree: int | Sequence[int] = 1,
    regularizer: str | UserRegularizer | Sequence[str | UserRegularizer] | None = None,
    lam: float | None = None,
    budget: float | None = None,
    l1_ratio: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    one_se: bool = False,
    basis: str = "legendre",
    standardize: bool = True,
    penalize_intercept: bool = False,
    ignore: Names | None = None,
    id: Names | None = None,
    category: Names | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    split_copies: bool = False,
    impute: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    quotes: bool | None = None,
    comments: bool | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    accept: str | Sequence[str] | None = None,
    test: tables.Source | None = None,
    save: str | os.PathLike[str] | None = None,
    cross_validate: bool = False,
    seed: int = 0,
    client: "Client | None" = None,
    progress: bool = False,
) -> Model:
    """Choose a regularizer, degree and λ by cross-validation, and refit on all rows.

    Parameters
    ----------
    table : str, path or data frame
        A text file, a workbook, a Parquet file or folder, or a table of pandas, polars or pyarrow.
    y : str
        The column to predict.
    x : str or list of str, optional
        The inputs. By default, every other column of numbers or categories but identifiers.
    degree : int or list of int
        One, or several to choose among.
    regularizer : str, object or list of them, optional
        One, or several to choose among. By default, ridge and lasso.
    lam, budget : float, optional
        Fix λ or C for one regularizer, in place of searching for it.
    l1_ratio, gamma : float or list of float, optional
        The parameter of the elastic net or of the relaxed lasso: one, or several to choose among.
    one_se : bool
        Take the largest λ whose error is within one standard error of the least.
    basis : str
        "legendre", "orthonormal" or "monomial".
    standardize : bool
        Scale each feature to mean 0 and variance 1 on the training rows.
    penalize_intercept : bool
        Shrink the intercept like any other weight.
    ignore, id, category : str or list of str, optional
        Columns to leave out, to keep beside predictions, and to take as categories.
    group, time : str, optional
        Keep the rows of each group on one side of a split, or train on the past of this column.
    split_copies : bool
        Let copies of a row, and rows that share an identifier, fall on both sides of a split.
    impute : bool, optional
        Put the training rows' mean in place of a missing number, and so keep its row. By default,
        that is done if over a tenth of the rows would be dropped.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        That of a text file, such as "cp1250". By default Unicode, or else Windows-1252.
    quotes, comments : bool, optional
        Whether double quotes enclose cells, and whether lines that start with # are comments.
    decimal : str, optional
        The decimal mark, "." or ",".
    date_format : str, optional
        How dates are written, such as "%d/%m/%Y".
    missing : str, float or list of them, optional
        Codes for a missing value, beside the usual ones.
    accept : str or list of str, optional
        What a refusal has doubted, but is right as it is written, such as "totals".
    test : str, path or data frame, optional
        Another table to score the model on. It never influences the choice.
    save : str or path, optional
        A JSON file to save the model in.
    cross_validate : bool
        Cross-validate even if there is nothing to choose.
    seed : int
        Decides the splits.
    client : distributed.Client, optional
        A running cluster to search on.
    progress : bool
        Report on standard error.

    Returns
    -------
    Model
        The choice, refitted on all rows.

    Warns
    -----
    TableWarning
        If a column is left out or imputed unasked, or an input gives y away.

    Examples
    --------
    >>> model = sweep.fit(table, y="y", degree=[1, 2])
    >>> model.cv_error < model.baseline_error / 100
    True
    """
    data = {
        "path": table if isinstance(table, str | os.PathLike) else "DataFrame",
        "y": y,
        "x": x,
        "ignore": ignore,
        "id": id,
        "category": category,
        "group": group,
        "time": time,
        "split_copies": split_copies or None,
        "impute": impute,
        "sheet": sheet,
        "encoding": encoding,
        "quotes": quotes,
        "comments": comments,
        "decimal": decimal,
        "date_format": date_format,
        "missing": missing,
        "accept": accept,
        "standardize": standardize,
    }
    grid = {"regularizer": regularizer, "degree": degree, "l1_ratio": l1_ratio, "gamma": gamma}
    spec = table_spec(grid, {"basis": basis, "penalize_intercept": penalize_intercept}, data, seed)
    request = checked(spec, Request(lam, budget, one_se, cross_validate, client, progress))
    rows = tables.read(table, spec.problem.settings.data)
    held_out = None if test is None else tables.read_test(test, rows.schema)
    model = fit_rows(spec, rows, request)
    if held_out:
        model = _tested(model, held_out)
    if save is not None:
        model.save(save)
    for message in _done_unasked(rows, impute) + model.warnings:
        warnings.warn(message, TableWarning, stacklevel=2)
    return model


def _done_unasked(rows: tables.Table, impute: bool | None) -> list[str]:
    """What a caller in Python, who sees no summary, should know of the defaults."""
    left_out = [f"{f.name} ({f.reason})" for f in rows.schema.left_out if not f.is_as_asked]
    messages = {
        f"columns left out: {listing(left_out)}": left_out,
        f"values imputed: {tables.counted(rows.imputed)}": rows.imputed and not impute,
    }
    return [message for message, applies in messages.items() if applies]


def table_spec(
    grid: dict[str, Any], model: dict[str, Any], data: dict[str, Any], seed: int
) -> Spec:
    """The spec of a search, before its range of λ is known."""
    choices = ["ridge", "lasso"] if grid["regularizer"] is None else grid["regularizer"]
    written = grid | {"regularizer": choices, "lam": 0}
    spec = specs.load({"seed": seed, "grid": written, "model": model, "data": data})
    checked_parameters({k: grid[k] for k in ("l1_ratio", "gamma")}, spec.regularizers.values())
    return spec


def checked(spec: Spec, request: Request) -> Request:
    """The request with any fixed strength as one float, unless its options clash."""
    given = {"lam": request.lam, "budget": request.budget, "one_se": request.one_se or None}
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise InputError(f"give at most one of `{names[0]}` and `{names[1]}`")
    if names in ([], ["one_se"]):
        return request
    (name,) = names
    values: Any = strengths(name, given[name])
    if len(values) > 1:
        raise InputError(f"`{name}` takes one value")
    if len(spec.regularizers) != 1:
        raise InputError(
            f"`{name}` needs exactly one `regularizer`, since its units differ between them"
        )
    if name == "budget" and (several := _open_choices(spec)):
        raise InputError(f"`budget` needs exactly one `{several[0]}`, since the search runs over λ")
    return request._replace(**{name: values.item()})


def _open_choices(spec: Spec) -> list[str]:
    """The axes that have several labels to choose among."""
    return [axis for axis, labels in spec.grid.items() if len(labels) > 1]


def fit_rows(spec: Spec, rows: tables.Table, request: Request) -> Model:
    """Fit a table that has been read."""
    if len(rows.y) < 2:
        raise InputError("too few rows: only 1 is complete, and a fit needs 2")
    whole = WholeTable(spec, rows)
    is_fixed = request.lam is not None or request.budget is not None
    if request.cross_validate or _open_choices(spec) or not is_fixed:
        model = _searched(spec, whole, request)
    else:
        only_choice = {axis: labels[0] for axis, labels in spec.grid.items()}
        model = whole.model(only_choice, request.lam, request.budget)
    return replace(model, warnings=leak_warnings(rows, model.ein, model.d_eff))


def _searched(spec: Spec, whole: WholeTable, request: Request) -> Model:
    model, lam = None, request.lam
    if request.budget is not None:
        only_choice = {axis: labels[0] for axis, labels in spec.grid.items()}
        model = whole.model(only_choice, budget=request.budget)
        lam = model.lam
    with numerical_work():
        lams = sorted({*whole.lam_range(), lam or 0.0} - {np.inf})
    found = search(spec, whole.table, lams, request.client, request.progress)
    choice = choose(found.cube, lam, request.one_se)
    assert isinstance(found.spec.problem, TableProblem)
    if not choice.score.is_settled or found.spec.problem.has_few_groups:
        found = search(
            spec, whole.table, lams, request.client, request.progress, MOST_SPLITS, found
        )
        choice = choose(found.cube, lam, request.one_se)
    if model and lam is None:  # The search over λ says nothing of such a budget's own error.
        return replace(model, search=found, cv_error=np.nan, cv_error_se=np.nan)
    model = model or whole.model(choice.labels, choice.lam)
    with numerical_work():
        assessment = assess(whole, found, choice, model.d_eff)
    model = replace(
        model,
        search=found,
        cv_error_least=choice.least_error,
        cv_error_unregularized=choice.unregularized_error,
        **assessment._asdict(),
    )
    return _with_forward_error(
        model, spec, whole.table, choice._replace(lam=min(choice.lam, lams[-1])), request
    )


def _with_forward_error(
    model: Model, spec: Spec, table: tables.Table, choice: Choice, request: Request
) -> Model:
    if table.times:
        return replace(
            model, cv_error_forward=model.cv_error, cv_error_forward_se=model.cv_error_se
        )
    times = table.likely_times
    if not (times or table.grouped_by or tables.is_sorted(table.y)):
        residuals = table.y - model.features.predict(table.x, model.weights)
        if model.ein > 1e-20 * table.y.var() and tables.follow_each_other(residuals):
            times = tables.Times("their order in the table", np.arange(len(table.y), dtype=float))
    if not times:
        return model
    forward = forward_score(spec, table, times, choice, request.client)
    notes = [*model.notes, f"the rows may follow each other in time, by {times.name}"]
    return replace(
        model, cv_error_forward=forward.error, cv_error_forward_se=forward.se, notes=notes
    )


def _tested(model: Model, test: tables.Table) -> Model:
    error = np.mean((model.features.predict(test.x, model.weights) - test.y) ** 2)
    notes = [*model.notes, *(f"test table: {note}" for note in test.row_notes())]
    return replace(model, test_error=float(error), test_rows_used=len(test.y), notes=notes)
