"""Reading the table that a model is trained on. It settles the schema."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

from . import dependence
from .cells import Cells
from .levels import class_codes, distinct_labels, learn_levels, refuse_stray_marks
from .options import Options
from .response import with_loss, without_void_rows
from .roles import FEW_ROWS, Roles, names_a_time, names_an_identifier
from .rows import check_values, encoded, gaps_of, usable_rows
from .schema import Kind, Schema, Use
from .sheets import Sheet
from .sources import Source, open_sheet
from .table import Table, Times

_MOST_DROPPED = 0.1  # of the rows. Past that, missing inputs are imputed.
_FEWEST_TIMES = 10  # distinct ones, for a column to suggest an order


def read(source: Source, options: Options) -> Table:
    """Read a table to train on."""
    sheet = open_sheet(source, options.y, options)
    roles = Roles(sheet, options)
    fields, inputs = roles.fields, roles.inputs
    always_needed = list(filter(None, [roles.response, roles.time, *roles.beside_y.values()]))
    for cells in *always_needed, *inputs:
        sheet.find(cells.name)  # A later table could not tell two of one name apart.
    numeric = [cells for cells in inputs if fields[cells].kind != Kind.CATEGORY]
    values = {cells: roles.values(cells) for cells in (*always_needed, *numeric)}
    sheet = without_void_rows(sheet, options, values)
    check_values(sheet, values, fields)

    gaps = gaps_of(sheet, values, roles.group)
    always_needed += filter(None, [roles.group])
    imputes = options.impute
    if imputes is None:
        imputes = _would_lose_much(sheet, gaps, always_needed)
    rows = usable_rows(sheet, gaps, always_needed if imputes else list(gaps))
    for cells in *inputs, roles.response:
        if fields[cells].kind == Kind.CATEGORY:
            levels = learn_levels(sheet, cells, rows, keep_case=cells in roles.categories)
            fields[cells] = replace(fields[cells], levels=levels)
    if classes := fields[roles.response].levels:
        if roles.response not in roles.categories:
            refuse_stray_marks(sheet, roles.response, classes)
        values[roles.response] = class_codes(sheet, roles.response, classes)

    others = [field for field in fields.values() if field.use != Use.INPUT]
    beside_y = {use: cells.name for use, cells in roles.beside_y.items()}
    schema = Schema(
        fields=(*(fields[cells] for cells in inputs), *others),
        group=roles.group.name if roles.group else None,
        time=roles.time.name if roles.time else None,
        impute=imputes,
        missing=None if options.missing is None else tuple(options.missing),
        sheet=sheet.name,
        has_header=sheet.has_header,
        code_page=sheet.code_page,
        quotes=options.quotes,
        comments=options.comments,
        accept=tuple(options.accept or ()),
        weight=beside_y.get(Use.WEIGHT),
        exposure=beside_y.get(Use.EXPOSURE),
        offset=beside_y.get(Use.OFFSET),
    )
    schema = with_loss(schema, values[roles.response][rows], roles.loss, sheet.origin)
    x, _ = encoded(sheet, schema, inputs, values, rows)
    table = Table.of(sheet, schema, x, values, rows, gaps)
    if roles.time:
        return replace(table, times=Times(roles.time.name, values[roles.time][rows]))
    table = replace(table, likely_times=_likely_times(roles, rows))
    if roles.group:
        groups = pd.factorize(distinct_labels(sheet, roles.group)[rows])[0]
        return replace(table, groups=groups, grouped_by=roles.group.name)
    return table if options.split_copies else _with_groups_found(table, sheet, roles, rows)


def of_arrays(schema: Schema, x: Any, y: Floats, weight: Floats | None = None) -> Table:
    """A table of finite numbers, with classes as their numbers. x may be any sparse matrix."""
    if not isinstance(x, np.ndarray):
        from scipy.sparse import csr_array

        x = csr_array(x, dtype=float, copy=True)
        x.sum_duplicates()
    if weight is not None:
        if (weight < 0).any() or not weight.any():
            raise InputError("weights cannot be negative, or all zero")
        counts = np.flatnonzero(weight)
        x, y, weight = x[counts], y[counts], weight[counts]
    if fault := schema.loss.fault(y):
        raise InputError(fault)
    table = Table(schema, x, y, weight)
    return replace(table, groups=dependence.copies_in(table))


def _would_lose_much(sheet: Sheet, gaps: dict[Cells, Bools], always_needed: list[Cells]) -> bool:
    usable = usable_rows(sheet, gaps, always_needed)
    lost = np.count_nonzero(usable & np.any(list(gaps.values()), axis=0))
    return bool(lost > max(_MOST_DROPPED * usable.sum(), FEW_ROWS))


def _with_groups_found(table: Table, sheet: Sheet, roles: Roles, rows: Bools) -> Table:
    """Keep together the rows of an identifier that repeats, or else the copies of a row.

    Of several identifiers, the one whose rows are most alike in y would flatter a model most.
    """
    found: dict[str, Ints] = {}
    for cells, field in roles.fields.items():
        if field.use == Use.IDENTIFIER and field.kind != Kind.DATE:
            is_surely_one = names_an_identifier(cells.name) or cells in roles.set_aside
            groups = dependence.repeats(distinct_labels(sheet, cells)[rows], is_surely_one)
            found |= {} if groups is None else {cells.name: groups}
    if not found:
        return replace(table, groups=dependence.copies_in(table))
    name = min(found, key=lambda name: dependence.variance_within(found[name], table.y))
    return replace(table, groups=found[name], grouped_by=name)


def _likely_times(roles: Roles, rows: Bools) -> Times | None:
    """A column of dates, or else one that is named as a time and by which the rows are sorted."""

    def suggests_an_order(values: Floats) -> bool:
        return not np.isnan(values).any() and len(np.unique(values)) >= _FEWEST_TIMES

    fields = {cells: f for cells, f in roles.fields.items() if cells is not roles.response}
    dates = [cells for cells, field in fields.items() if field.kind == Kind.DATE]
    named = [c for c, f in fields.items() if f.kind == Kind.NUMBER and names_a_time(f.name)]
    for cells in *dates, *named:
        with suppress(InputError):  # A column that is not in use may be as messy as it likes.
            values = roles.values(cells)[rows]
            if suggests_an_order(values) and (cells in dates or dependence.is_sorted(values)):
                return Times(cells.name, values)
    return None
