"""`sweep.fit`: read a table, cross-validate, refit the best on all rows, and judge the result."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sweep import tables
from sweep.engine.compiling import compiling_aside
from sweep.engine.threads import numerical_work
from sweep.errors import InputError, TableWarning, listing
from sweep.schema import takes
from sweep.spec import Spec

from .assessment import assess
from .forward import with_forward_error
from .leaks import leak_warnings
from .model import Model
from .options import OPTIONS, Request, open_choices, planned
from .scoring import Scored
from .search import MOST_SPLITS, choose, search
from .whole import WholeTable, no_fit


@takes(OPTIONS.values())
def fit(
    table: tables.Source,
    y: str | int,
    x: str | int | Sequence[str | int] | None = None,
    **options: Any,
) -> Model:
    """Choose a regularizer, degree and λ by cross-validation, and refit on all rows.

    y may be an amount, a class or a count; see `loss`.

    Parameters
    ----------
    table : str, path or data frame
        A text file, a workbook, a Parquet file or folder, or a table of pandas, polars or pyarrow.
    **options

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
    path = table if isinstance(table, str | os.PathLike) else "DataFrame"
    spec, request = planned({"y": y, "x": x} | options, path)
    rows = tables.read(table, spec.problem.settings.data)
    held_out = None if request.test is None else tables.read_test(request.test, rows.schema)
    with compiling_aside(request.progress):
        model = fit_rows(spec, rows, request)
    if held_out:
        model = _tested(model, held_out)
    if request.save is not None:
        model.save(request.save)
    for message in _done_unasked(rows, options["impute"]) + model.warnings:
        warnings.warn(message, TableWarning, stacklevel=3)  # past the wrapper of `takes`
    return model


def _done_unasked(rows: tables.Table, impute: bool | None) -> list[str]:
    """What a caller in Python, who sees no summary, should know of the defaults."""
    left_out = [f"{f.name} ({f.reason})" for f in rows.schema.left_out if not f.is_as_asked]
    messages = {
        f"columns left out: {listing(left_out)}": left_out,
        f"values imputed: {tables.counted(rows.imputed)}": rows.imputed and not impute,
    }
    return [message for message, applies in messages.items() if applies]


def fit_rows(spec: Spec, rows: tables.Table, request: Request) -> Model:
    """Fit a table that has been read."""
    if len(rows.y) < 2:
        raise InputError("too few rows: only 1 is complete, and a fit needs 2")
    whole = WholeTable(spec, rows)
    only_choice = {axis: labels[0] for axis, labels in spec.grid.items()}
    is_fixed = request.lam is not None or request.budget is not None
    if is_fixed and not (request.cross_validate or open_choices(spec)):
        model = whole.model(only_choice, request.lam, request.budget)
    elif request.budget is not None:
        at_budget = whole.model(only_choice, budget=request.budget)
        model = _searched(spec, whole, request._replace(lam=at_budget.lam), at_budget)
    else:
        model = _searched(spec, whole, request)
    return replace(model, warnings=leak_warnings(rows, model.ein, model.d_eff))


def _searched(
    spec: Spec, whole: WholeTable, request: Request, at_budget: Model | None = None
) -> Model:
    """The search's choice, or else the model at a given budget, with its errors."""
    table, lam = whole.table, request.lam
    with numerical_work():
        lams = sorted(whole.lam_range() | ({lam} - {np.inf} if lam is not None else set()))
    found = search(spec, table, lams, request.client, request.progress)
    choice = choose(found.cube, lam, request.one_se)
    if choice and (not choice.score.is_settled or found.problem.has_few_groups):
        found = search(spec, table, lams, request.client, request.progress, MOST_SPLITS, found)
        choice = choose(found.cube, lam, request.one_se)
    if choice is None:
        name = listing(list(spec.regularizers))
        raise no_fit(table.schema, name, lam, "the training rows of some splits")
    found = found._replace(is_fixed=bool(at_budget) or lam is not None, one_se=request.one_se)
    if at_budget and lam is None:  # The search over λ says nothing of such a budget's own error.
        return replace(at_budget, search=found, cv_error=np.nan, cv_error_se=np.nan)
    model = at_budget or whole.model(choice.labels, choice.lam)
    with numerical_work():
        model = replace(model, search=found, **assess(whole, found, choice, model.d_eff))
    on_the_grid = choice._replace(lam=min(choice.lam, lams[-1]))
    return with_forward_error(model, spec, table, on_the_grid, request.client)


def _tested(model: Model, test: tables.Table) -> Model:
    scored = Scored.by(model, test)
    return replace(
        model,
        test_error=scored.error(),
        test_scores=scored.class_scores() if model.classes else {},
        test_rows_used=len(test.y),
        notes=[*model.notes, *(f"test table: {note}" for note in test.row_notes())],
    )
