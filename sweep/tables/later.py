"""Reading a later table, to score a model on or to predict for, by the first one's schema."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.errors import InputError

from .codes import refuse_missing_codes
from .column import Column
from .dates import read_dates
from .encoding import encoded
from .levels import class_codes
from .numbers import Numerals, decimal_marks
from .options import Dialect
from .response import offsets
from .roles import names_an_identifier
from .rows import Rows
from .schema import Field, Kind, Schema, Use
from .sheets import Sheet
from .sources import Source, open_sheet
from .table import Table


def read_test(source: Source, schema: Schema) -> Table:
    """Read a table to score a model on."""
    sheet = open_sheet(source, schema.response.name, schema.dialect(Dialect()), schema)
    response = sheet.find(schema.response.name)
    beside_y = schema.named(schema.weight, schema.exposure, schema.offset)
    fields = _matched(sheet, [schema.response, *schema.inputs, *beside_y])
    values = _values(sheet, fields)
    if schema.response.levels:
        values[response] = class_codes(sheet, response, schema.response.levels)
    needed = [response, *(sheet.find(f.name) for f in beside_y)]
    return Rows(sheet, schema, fields, values, needed).table(schema)


class NewRows(NamedTuple):
    """Every row of a table to predict for."""

    x: Any  # as in `Table`
    can_predict: Bools
    unseen: dict[str, int]
    notes: list[str]  # on the file
    shown: list[tuple[str, Column | Floats]]  # the identifiers, and then the inputs
    offset: Floats | None = None  # the log of any exposure

    def columns(self) -> list[list[Any]]:
        """The values to print beside the predictions."""
        return [c.as_written() if isinstance(c, Column) else c.tolist() for _, c in self.shown]


def read_new(
    source: Source, schema: Schema, dialect: Dialect, identifiers: list[str] | None = None
) -> NewRows:
    """Read a table to predict for. It need not have the response or the weight."""
    sheet = open_sheet(source, schema.inputs[0].name, schema.dialect(dialect), schema)
    if not (schema.has_header or sheet.has_header):
        _number_as_before(sheet, schema)
    known_part = schema.named(schema.exposure, schema.offset)
    fields = _matched(sheet, [*schema.inputs, *known_part])
    values, can_predict = _values(sheet, fields), np.ones(sheet.rows, bool)
    x, unseen = encoded(sheet, schema, values, can_predict)
    for column, each in values.items():
        refuse_missing_codes(sheet, column, each)
        can_predict &= (schema.impute and fields[column] not in known_part) | ~np.isnan(each)

    known = [each.name for each in schema.fields if each.use == Use.IDENTIFIER]
    kept = {*map(sheet.find, identifiers or []), *map(sheet.find, filter(sheet.has, known))}
    kept |= {column for column in sheet.columns if names_an_identifier(column.name)}
    shown: list[tuple[str, Column | Floats]] = [
        (column.name, column) for column in sheet.columns if column in kept and column not in fields
    ]
    for column, field in fields.items():
        is_quantity = field.kind == Kind.NUMBER and not Numerals(sheet, column).is_code
        shown.append((field.name, values[column] if is_quantity else column))
    return NewRows(x, can_predict, unseen, sheet.notes(), shown, offsets(sheet, schema, values))


def _number_as_before(sheet: Sheet, schema: Schema) -> None:
    """Without a header, fewer columns mean that y is left out, and then the weight too."""
    lacking = [schema.response.name, schema.weight][: len(schema.fields) - len(sheet.columns)]
    names = sorted((each.name for each in schema.fields if each.name not in lacking), key=int)
    if lacking and len(names) == len(sheet.columns):
        for column, name in zip(sheet.columns, names, strict=True):
            column.name = name


def _matched(sheet: Sheet, fields: list[Field]) -> dict[Column, Field]:
    """The column of each field. One column cannot serve two whose names differ in letter case."""
    found: dict[Column, Field] = {}
    for field in fields:
        if (other := found.setdefault(sheet.find(field.name), field)) != field:
            raise InputError(f"{sheet.origin} needs both columns {other.name!r} and {field.name!r}")
    return found


def _values(sheet: Sheet, fields: dict[Column, Field]) -> dict[Column, Floats]:
    """The numbers and dates. They are read as the first table's were, unless they show not."""
    numerals = [Numerals(sheet, column) for column, f in fields.items() if f.kind == Kind.NUMBER]
    earlier = [sheet.dialect.decimal or fields[each.column].decimal for each in numerals]
    values = {}
    for each, mark in zip(numerals, decimal_marks(numerals, earlier), strict=True):
        own_unit = "" if each.unit == "%" else each.unit  # A percentage would change the scale.
        values[each.column] = each.values(mark, fields[each.column].unit or own_unit)
    for column, field in fields.items():
        if field.kind == Kind.DATE:
            values[column] = read_dates(sheet, column, field)
    return values
