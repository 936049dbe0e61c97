"""Reading the table that a model is trained on. It settles the schema."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

from . import dependence
from .levels import class_codes, distinct_labels, learn_levels, refuse_stray_marks
from .options import Options
from .response import with_loss
from .roles import Roles, names_a_time, names_an_identifier
from .rows import Rows
from .schema import Kind, Schema, Use
from .sources import Source, open_sheet
from .table import Table, Times

_FEWEST_TIMES = 10  # distinct ones, for a column to suggest an order


def read(source: Source, options: Options) -> Table:
    """Read a table to train on."""
    sheet = open_sheet(source, options.y, options)
    roles = Roles(sheet, options)
    needed = list(filter(None, [roles.response, roles.time, *roles.beside_y.values()]))
    for column in *needed, *roles.inputs:
        sheet.find(column.name)  # A later table could not tell two of one name apart.
    numeric = [column for column in roles.inputs if roles.fields[column].kind != Kind.CATEGORY]
    values = {column: roles.values(column) for column in (*needed, *numeric)}
    rows = Rows(sheet, options, roles.fields, values, needed)
    _learn_categories(roles, rows)
    y = values[roles.response][rows.used]
    table = rows.table(with_loss(_schema(roles, rows, options), y, roles.loss, sheet.origin))
    if roles.time:
        return replace(table, times=Times(roles.time.name, values[roles.time][rows.used]))
    table = replace(table, likely_times=_likely_times(roles, rows.used))
    return table if roles.group or options.split_copies else _with_groups_found(table, roles, rows)


def _learn_categories(roles: Roles, rows: Rows) -> None:
    """Give each category the levels of the rows in use, and number a response of text by them."""
    sheet, fields, response = rows.sheet, roles.fields, roles.response
    for column in *roles.inputs, response:
        if fields[column].kind == Kind.CATEGORY:
            levels = learn_levels(sheet, column, rows.used, keep_case=column in roles.categories)
            fields[column] = replace(fields[column], levels=levels)
    if classes := fields[response].levels:
        if response not in roles.categories:
            refuse_stray_marks(sheet, response, classes)
        rows.values[response] = class_codes(sheet, response, classes)


def _schema(roles: Roles, rows: Rows, options: Options) -> Schema:
    others = [field for field in roles.fields.values() if field.use != Use.INPUT]
    beside_y = {use: column.name for use, column in roles.beside_y.items()}
    return Schema(
        fields=(*(roles.fields[column] for column in roles.inputs), *others),
        group=roles.group.name if roles.group else None,
        time=roles.time.name if roles.time else None,
        impute=rows.imputes,
        missing=None if options.missing is None else tuple(options.missing),
        sheet=rows.sheet.name,
        has_header=rows.sheet.has_header,
        code_page=rows.sheet.code_page,
        quotes=options.quotes,
        comments=options.comments,
        accept=tuple(options.accept or ()),
        weight=beside_y.get(Use.WEIGHT),
        exposure=beside_y.get(Use.EXPOSURE),
        offset=beside_y.get(Use.OFFSET),
    )


def of_arrays(schema: Schema, x: Any, y: Floats, weight: Floats | None = None) -> Table:
    """A table of finite numbers, with classes as their numbers. x may be any sparse matrix."""
    x = copied(x)
    if weight is not None:
        if (weight < 0).any() or not weight.any():
            raise InputError("weights cannot be negative, or all zero")
        counts = np.flatnonzero(weight)
        x, y, weight = x[counts], y[counts], weight[counts]
    if fault := schema.loss.fault(y):
        raise InputError(fault)
    table = Table(schema, x, y, weight)
    return replace(table, groups=dependence.copies_in(table))


def copied(x: Any) -> Any:
    """An array or any sparse matrix, in the form that a table's x has."""
    if isinstance(x, np.ndarray):
        return np.array(x)
    from scipy.sparse import csr_array

    x = csr_array(x, dtype=float, copy=True)
    x.sum_duplicates()
    return x


def _with_groups_found(table: Table, roles: Roles, rows: Rows) -> Table:
    """Keep together the rows of an identifier that repeats, or else the copies of a row.

    Of several identifiers, the one whose rows are most alike in y would flatter a model most.
    """
    found: dict[str, Ints] = {}
    for column, field in roles.fields.items():
        if field.use == Use.IDENTIFIER and field.kind != Kind.DATE:
            is_surely_one = names_an_identifier(column.name) or column in roles.set_aside
            labels = distinct_labels(rows.sheet, column)[rows.used]
            groups = dependence.repeats(labels, is_surely_one)
            found |= {} if groups is None else {column.name: groups}
    if not found:
        return replace(table, groups=dependence.copies_in(table))
    name = min(found, key=lambda name: dependence.variance_within(found[name], table.y))
    return replace(table, groups=found[name], grouped_by=name)


def _likely_times(roles: Roles, rows: Bools) -> Times | None:
    """A column of dates, or else one that is named as a time and by which the rows are sorted."""

    def suggests_an_order(values: Floats) -> bool:
        return not np.isnan(values).any() and len(np.unique(values)) >= _FEWEST_TIMES

    fields = {column: f for column, f in roles.fields.items() if column is not roles.response}
    dates = [column for column, field in fields.items() if field.kind == Kind.DATE]
    named = [c for c, f in fields.items() if f.kind == Kind.NUMBER and names_a_time(f.name)]
    for column in *dates, *named:
        with suppress(InputError):  # A column that is not in use may be as messy as it likes.
            values = roles.values(column)[rows]
            if suggests_an_order(values) and (column in dates or dependence.is_sorted(values)):
                return Times(column.name, values)
    return None
