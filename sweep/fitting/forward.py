"""The error on later rows, for a table whose rows may be in an order of time."""

from dataclasses import replace
from typing import Any

import numpy as np

from sweep import tables
from sweep.spec import Spec
from sweep.tables import Table, Times
from sweep.tails.error_bars import FEWEST_TRIALS

from .model import Model
from .scoring import Scored
from .search import Choice, score_of, search, table_problem


def with_forward_error(
    model: Model, spec: Spec, table: Table, choice: Choice, client: Any
) -> Model:
    """Train the choice on the past and score it on the future, unless the search did just that."""
    if table.times:
        error, se = model.cv_error, model.cv_error_se
        return replace(model, cv_error_forward=error, cv_error_forward_se=se)
    if not (times := table.likely_times or _order_of_rows(model, table)):
        return model
    name, labels = choice.labels["regularizer"], choice.labels
    only_the_choice = replace(
        spec,
        problem=table_problem(spec).at_degree(labels["degree"]),
        regularizers={name: spec.regularizers[name]},
        tuning={axis: [choice.lam if axis == "lam" else labels[axis]] for axis in spec.tuning},
    )
    in_time = replace(table, groups=None, times=times)
    found = search(only_the_choice, in_time, [choice.lam], client, False, FEWEST_TRIALS)
    error, se, _ = score_of(found.cube)
    notes = [*model.notes, f"the rows may follow each other in time, by {times.name}"]
    return replace(model, cv_error_forward=error, cv_error_forward_se=se, notes=notes)


def _order_of_rows(model: Model, table: Table) -> Times | None:
    """The rows' own order, if their residuals follow each other and nothing else explains that."""
    runs = 1 + np.count_nonzero(np.diff(table.y))
    is_ordered_by_y = tables.is_sorted(table.y) or runs <= len(table.schema.classes)
    is_exact = not model.ein > 1e-20 * table.y.var()
    if table.grouped_by or is_ordered_by_y or is_exact:
        return None
    residuals = table.schema.loss.slope(table.y, Scored.by(model, table).prediction)
    if not tables.follow_each_other(residuals.reshape(len(table.y), -1)[:, 0]):
        return None
    return Times("their order in the table", np.arange(len(table.y), dtype=float))
