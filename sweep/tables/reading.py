"""Reading the table that settles a schema, and later tables by that schema."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

from . import dependence, suspects
from .dates import read_dates
from .levels import learn_levels, level_codes, spellings
from .numbers import Numerals, decimal_marks
from .options import Options
from .schema import MISSING_LEVEL, Field, Kind, Schema, Use
from .settling import Settlement, names_a_time, names_an_identifier
from .sheets import MOST_CELLS, Cells, Sheet
from .sources import Source, open_sheet
from .table import Table, Times

_FEWEST_TIMES = 10  # distinct ones, for a column to suggest an order


def read(source: Source, options: Options) -> Table:
    """Read a table to train on."""
    sheet = open_sheet(source, options.y, options.sheet)
    settled = Settlement(sheet, options)
    fields, missing = settled.fields, settled.missing
    values = {}
    for cells in settled.response, *settled.inputs, *filter(None, [settled.time]):
        sheet.find(cells.name)  # A later table could not tell two of one name apart.
        if fields[cells].kind == Kind.DATE:
            values[cells] = read_dates(sheet, cells, missing)
        elif fields[cells].kind != Kind.CATEGORY or cells is settled.time:
            values[cells] = settled.values(cells)
    numbers = [values[cells] for cells in settled.inputs if fields[cells].kind == Kind.NUMBER]
    labels = [c for c in sheet.columns if c not in values and c not in settled.categories]
    _refuse_suspects(sheet, values, missing, labels, settled.response, numbers)

    needed = [settled.response, *filter(None, [settled.time])] if options.impute else list(values)
    groups = _group_codes(settled.group, missing) if settled.group else None
    rows, gaps = _usable_rows(sheet, values, needed, settled.group, groups)
    for cells in settled.inputs:
        if fields[cells].kind == Kind.CATEGORY:
            levels = learn_levels(sheet, cells, rows, missing, cells in settled.categories)
            fields[cells] = replace(fields[cells], levels=levels)
    others = [field for field in fields.values() if field.use != Use.INPUT]
    schema = Schema(
        fields=(*(fields[cells] for cells in settled.inputs), *others),
        group=settled.group.name if settled.group else None,
        time=settled.time.name if settled.time else None,
        impute=bool(options.impute),
        missing=missing,
        sheet=sheet.name,
        has_header=sheet.has_header,
    )
    x, _ = _encoded(sheet, schema, settled.inputs, values, rows)
    y = values[settled.response][rows]
    table = Table(schema, x, y, dropped=_dropped(sheet, rows), gaps=gaps, comments=sheet.comments)
    if settled.time:
        return replace(table, times=Times(settled.time.name, values[settled.time][rows]))
    if groups is not None:
        groups = pd.factorize(groups[rows])[0]
    elif not options.split_copies:
        groups = dependence.copies(x, y)
    return replace(table, groups=groups, likely_times=_likely_times(sheet, settled, rows))


def read_test(source: Source, schema: Schema) -> Table:
    """Read a table to score a model on."""
    sheet = open_sheet(source, schema.response.name, schema.sheet, must_have_sheet=False)
    response, *inputs = (sheet.find(each.name) for each in (schema.response, *schema.inputs))
    values = _values(sheet, schema, [schema.response, *schema.inputs])
    labels = [cells for cells in sheet.columns if cells not in values]
    numbers = [values[cells] for cells in inputs if cells in values]
    _refuse_suspects(sheet, values, schema.missing, labels, response, numbers)
    group = sheet.find(schema.group) if schema.group and sheet.has(schema.group) else None
    groups = _group_codes(group, schema.missing) if group else None
    needed = [response] if schema.impute else list(values)
    rows, gaps = _usable_rows(sheet, values, needed, group, groups)
    x, unseen = _encoded(sheet, schema, inputs, values, rows)
    return Table(
        schema,
        x,
        values[response][rows],
        groups=None if groups is None else pd.factorize(groups[rows])[0],
        dropped=_dropped(sheet, rows),
        gaps=gaps,
        unseen=unseen,
        comments=sheet.comments,
    )


class NewRows(NamedTuple):
    """Every row of a table to predict for."""

    x: Floats
    can_predict: Bools
    unseen: dict[str, int]
    shown: list[tuple[str, Cells | Floats]]  # the identifiers, and then the inputs

    def columns(self) -> list[list[Any]]:
        """The values to print beside the predictions."""
        return [c.as_written() if isinstance(c, Cells) else c.tolist() for _, c in self.shown]


def read_new(
    source: Source,
    schema: Schema,
    identifiers: list[str] | None = None,
    sheet_name: str | None = None,
) -> NewRows:
    """Read a table to predict for. It need not have the response."""
    sheet = open_sheet(source, schema.inputs[0].name, sheet_name or schema.sheet, bool(sheet_name))
    if not (schema.has_header or sheet.has_header) and len(sheet.columns) == len(schema.fields) - 1:
        for place, cells in enumerate(sheet.columns, 1):  # The response is what it lacks.
            cells.name = str(place + (place >= int(schema.response.name)))
    inputs = [sheet.find(each.name) for each in schema.inputs]
    values = _values(sheet, schema, schema.inputs)
    for cells, each in values.items() if schema.missing is None else ():
        suspects.refuse_codes(sheet, cells, each)
    can_predict = np.ones(len(sheet.lines), bool)
    x, unseen = _encoded(sheet, schema, inputs, values, can_predict)
    for each in () if schema.impute else values.values():
        can_predict &= ~np.isnan(each)

    known = [each.name for each in schema.fields if each.use == Use.IDENTIFIER]
    kept = {*map(sheet.find, identifiers or []), *map(sheet.find, filter(sheet.has, known))}
    kept |= {cells for cells in sheet.columns if names_an_identifier(cells.name)}
    shown: list[tuple[str, Cells | Floats]] = [
        (cells.name, cells) for cells in sheet.columns if cells in kept and cells not in inputs
    ]
    for field, cells in zip(schema.inputs, inputs, strict=True):
        shown.append((field.name, values[cells] if field.kind == Kind.NUMBER else cells))
    return NewRows(x, can_predict, unseen, shown)


def _values(sheet: Sheet, schema: Schema, fields: list[Field]) -> dict[Cells, Floats]:
    """The numbers and dates of a later table. It is read as the first was, unless it shows not."""
    numeric = [field for field in fields if field.kind == Kind.NUMBER]
    numerals = [Numerals(sheet, sheet.find(field.name), schema.missing) for field in numeric]
    marks = decimal_marks(numerals, [field.decimal for field in numeric])
    values = {
        each.cells: each.values(mark, field.unit or each.unit.strip("%"))
        for field, each, mark in zip(numeric, numerals, marks, strict=True)
    }
    for field in fields:
        if field.kind == Kind.DATE:
            cells = sheet.find(field.name)
            values[cells] = read_dates(sheet, cells, schema.missing, field.date_format)
    return values


def _refuse_suspects(
    sheet: Sheet,
    values: dict[Cells, Floats],
    missing: tuple[str, ...] | None,
    labels: list[Cells],
    response: Cells,
    inputs: list[Floats],
) -> None:
    for cells, each in values.items():
        if np.isnan(each).all():
            raise InputError(f"too few rows: in {sheet.origin}, column {cells.name!r} is empty")
        if missing is None:
            suspects.refuse_codes(sheet, cells, each)
    suspects.refuse_totals(sheet, values[response], labels, inputs)


def _group_codes(cells: Cells, missing: tuple[str, ...] | None) -> Ints:
    """A number for each row's group, or -1 if it is missing."""
    places, labels = spellings(cells, missing)
    keys = [None if label == MISSING_LEVEL else label.casefold() for label in labels]
    return pd.factorize(np.array(keys, object))[0][places]


def _usable_rows(
    sheet: Sheet,
    values: dict[Cells, Floats],
    needed: list[Cells],
    group: Cells | None,
    groups: Ints | None,
) -> tuple[Bools, dict[str, int]]:
    """The rows that have every needed value, and how many values each column lacks."""
    rows, gaps, is_needed = ~sheet.is_blank, {}, {*needed, group}
    is_missing = {cells: np.isnan(each) for cells, each in values.items()}
    if group and groups is not None:
        is_missing[group] = groups < 0
    for cells, each in is_missing.items():
        if count := int((each & ~sheet.is_blank).sum()):
            gaps[cells.name] = count
            rows = rows & ~each if cells in is_needed else rows
    if not rows.any():
        raise InputError(
            f"too few rows: {sheet.origin} has none without a missing value; try `impute`"
        )
    return rows, gaps


def _dropped(sheet: Sheet, rows: Bools) -> int:
    return int((~rows & ~sheet.is_blank).sum())


def _encoded(
    sheet: Sheet, schema: Schema, inputs: list[Cells], values: dict[Cells, Floats], rows: Bools
) -> tuple[Floats, dict[str, int]]:
    """The inputs of some rows as numbers, and how many rows have an unseen level in each column."""
    shape = int(rows.sum()), len(schema.encoded_names)
    if shape[0] * shape[1] > MOST_CELLS:
        raise InputError(
            f"{sheet.origin}: with their levels, the inputs make {shape[1]:,} columns on "
            f"{shape[0]:,} rows, and the limit is {MOST_CELLS:,} cells; leave some out by `ignore`"
        )
    x, unseen = np.empty(shape), {}
    for field, cells, place in zip(schema.inputs, inputs, schema.places, strict=True):
        if field.kind != Kind.CATEGORY:
            x[:, place.start] = values[cells][rows]
            continue
        codes = level_codes(cells, field.levels, schema.missing)[rows]
        indicated = np.arange(len(field.levels))[-len(field.indicated_levels) :]
        x[:, place] = codes[:, None] == indicated
        x[codes < 0, place] = np.nan
        if (codes < 0).any():
            unseen[field.name] = int((codes < 0).sum())
    return x, unseen


def _likely_times(sheet: Sheet, settled: Settlement, rows: Bools) -> Times | None:
    """A column of dates, or else one that is named as a time and by which the rows are sorted."""
    candidates = []
    for cells, field in settled.fields.items():
        with suppress(InputError):  # A column that is not in use may be as messy as it likes.
            is_time = field.use != Use.RESPONSE and names_a_time(field.name)
            if field.kind == Kind.DATE:
                candidates.append((0, cells, read_dates(sheet, cells, settled.missing)[rows]))
            elif field.kind == Kind.NUMBER and is_time:
                values = settled.values(cells)[rows]
                candidates += [(1, cells, values)] * dependence.is_sorted(values)
    for _, cells, values in sorted(candidates, key=lambda candidate: candidate[0]):
        if not np.isnan(values).any() and len(np.unique(values)) >= _FEWEST_TIMES:
            return Times(cells.name, values)
    return None
