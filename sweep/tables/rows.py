"""Which rows of a sheet can be used, and the table that they make, to train on or to score on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sweep.arrays import Bools, Floats
from sweep.errors import InputError, listing

from .codes import refuse_missing_codes
from .column import Column
from .encoding import encoded
from .levels import distinct_labels
from .options import Options
from .response import offsets
from .roles import FEW_ROWS
from .schema import Field, Kind, Schema, Use
from .sheets import Sheet
from .table import Table
from .totals import refuse_totals

_MOST_DROPPED = 0.1  # of the rows. Past that, missing inputs are imputed.


class Rows:
    """A sheet's rows, checked. `used` marks those that have every value that they need.

    `values` has the numbers of the columns in use, with the response first. A row needs the
    `needed` ones and its group, and all the others too unless they are imputed. `settled` is the
    options for a first table, and its schema for a later one.
    """

    def __init__(
        self,
        sheet: Sheet,
        settled: Options | Schema,
        fields: Mapping[Column, Field],
        values: dict[Column, Floats],
        needed: list[Column],
    ) -> None:
        self.sheet = sheet = _without_void_rows(sheet, settled, values)
        _check_values(sheet, values, fields)
        self.values, self._group = values, None
        gaps = {column: np.isnan(each) for column, each in values.items()}
        if settled.group and sheet.has(settled.group):
            self._group = sheet.find(settled.group)
            gaps[self._group] = distinct_labels(sheet, self._group) < 0
            needed = [*needed, self._group]
        self._gaps = {column: each & ~sheet.is_blank for column, each in gaps.items()}
        self.imputes = self._would_lose_much(needed) if settled.impute is None else settled.impute
        self.used = self._having(needed if self.imputes else list(gaps))

    def _having(self, needed: list[Column]) -> Bools:
        rows = ~self.sheet.is_blank & ~np.any([self._gaps[column] for column in needed], axis=0)
        if not rows.any():
            raise InputError(
                f"too few rows: {self.sheet.origin} has none without a missing value; try `impute`"
            )
        return rows

    def _would_lose_much(self, needed: list[Column]) -> bool:
        usable = self._having(needed)
        lost = np.count_nonzero(usable & np.any(list(self._gaps.values()), axis=0))
        return bool(lost > max(_MOST_DROPPED * usable.sum(), FEW_ROWS))

    def table(self, schema: Schema) -> Table:
        """The rows that are used, with an account of the others."""
        sheet, used, group = self.sheet, self.used, self._group
        x, unseen = encoded(sheet, schema, self.values, used)
        y, offset = self._y(schema), offsets(sheet, schema, self.values)
        return Table(
            schema,
            x,
            y,
            weight=self.values[sheet.find(schema.weight)][used] if schema.weight else None,
            offset=None if offset is None else offset[used],
            groups=pd.factorize(distinct_labels(sheet, group)[used])[0] if group else None,
            grouped_by=group.name if group else None,
            dropped=int(np.count_nonzero(~sheet.is_blank) - len(y)),
            gaps={
                column.name: int(each.sum()) for column, each in self._gaps.items() if each.any()
            },
            unseen=unseen,
            file_notes=sheet.notes(),
        )

    def _y(self, schema: Schema) -> Floats:
        """With each class as its number. Text is numbered already."""
        column = self.sheet.find(schema.response.name)
        y = self.values[column]
        if schema.classes:
            known = range(len(schema.classes)) if schema.response.levels else schema.classes
            names = listing([*map(str, schema.classes)], 10)
            problem = f"is not one of the classes, which are {names}"
            self.sheet.refuse_any(self.used & ~np.isin(y, known), problem, column)
            return np.searchsorted(np.array(known), y[self.used]).astype(float)
        if fault := schema.loss.fault(y[self.used]):
            raise InputError(f"in {self.sheet.origin}, column {column.name!r}: {fault}")
        return y[self.used]


def _without_void_rows(
    sheet: Sheet, named: Options | Schema, values: dict[Column, Floats]
) -> Sheet:
    """Skip the rows that say nothing: those of weight 0, and those of no exposure and no count."""
    if named.weight:
        column = sheet.find(named.weight)
        sheet.refuse_any(values[column] < 0, "is negative, which a weight cannot be", column)
        sheet = sheet.without(values[column] == 0, "rows of weight 0")
    if named.exposure:
        column, count = sheet.find(named.exposure), next(iter(values.values()))
        is_impossible = (values[column] == 0) & (count > 0) & ~sheet.is_blank
        sheet.refuse_any(is_impossible, "is no exposure, and yet the row has a count", column)
        sheet = sheet.without(values[column] == 0, "rows of no exposure")
    if sheet.void is not None and sheet.void.all():
        raise InputError(f"every row of {sheet.origin} has a weight or an exposure of 0")
    return sheet


def _check_values(
    sheet: Sheet, values: dict[Column, Floats], fields: Mapping[Column, Field]
) -> None:
    """Refuse numbers that are not measurements of a row.

    Weights show no row of totals, since one of them may well equal the sum of the others.
    """
    for column, each in values.items():
        if np.isnan(each).all():
            raise InputError(f"too few rows: in {sheet.origin}, column {column.name!r} is empty")
    values = {
        column: each for column, each in values.items() if fields[column].kind != Kind.CATEGORY
    }
    numbers = [
        each
        for column, each in values.items()
        if fields[column].kind != Kind.DATE and fields[column].use != Use.WEIGHT
    ]
    refuse_totals(sheet, numbers, [column for column in sheet.columns if column not in values])
    for column, each in values.items():
        refuse_missing_codes(sheet, column, each)
