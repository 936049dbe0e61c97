"""Which rows of a sheet can be used, and the table that they make, to train on or to score on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sweep.arrays import Bools, Floats
from sweep.errors import InputError, listing

from .cells import Cells
from .codes import refuse_missing_codes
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
        fields: Mapping[Cells, Field],
        values: dict[Cells, Floats],
        needed: list[Cells],
    ) -> None:
        self.sheet = sheet = _without_void_rows(sheet, settled, values)
        _check_values(sheet, values, fields)
        self.values, self._group = values, None
        gaps = {cells: np.isnan(each) for cells, each in values.items()}
        if settled.group and sheet.has(settled.group):
            self._group = sheet.find(settled.group)
            gaps[self._group] = distinct_labels(sheet, self._group) < 0
            needed = [*needed, self._group]
        self._gaps = {cells: each & ~sheet.is_blank for cells, each in gaps.items()}
        self.imputes = self._would_lose_much(needed) if settled.impute is None else settled.impute
        self.used = self._having(needed if self.imputes else list(gaps))

    def _having(self, needed: list[Cells]) -> Bools:
        rows = ~self.sheet.is_blank & ~np.any([self._gaps[cells] for cells in needed], axis=0)
        if not rows.any():
            raise InputError(
                f"too few rows: {self.sheet.origin} has none without a missing value; try `impute`"
            )
        return rows

    def _would_lose_much(self, needed: list[Cells]) -> bool:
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
            gaps={cells.name: int(each.sum()) for cells, each in self._gaps.items() if each.any()},
            unseen=unseen,
            file_notes=sheet.notes(),
        )

    def _y(self, schema: Schema) -> Floats:
        """With each class as its number. Text is numbered already."""
        cells = self.sheet.find(schema.response.name)
        y = self.values[cells]
        if schema.classes:
            known = range(len(schema.classes)) if schema.response.levels else schema.classes
            names = listing([*map(str, schema.classes)], 10)
            problem = f"is not one of the classes, which are {names}"
            self.sheet.refuse_any(self.used & ~np.isin(y, known), problem, cells)
            return np.searchsorted(np.array(known), y[self.used]).astype(float)
        if fault := schema.loss.fault(y[self.used]):
            raise InputError(f"in {self.sheet.origin}, column {cells.name!r}: {fault}")
        return y[self.used]


def _without_void_rows(sheet: Sheet, named: Options | Schema, values: dict[Cells, Floats]) -> Sheet:
    """Skip the rows that say nothing: those of weight 0, and those of no exposure and no count."""
    if named.weight:
        cells = sheet.find(named.weight)
        sheet.refuse_any(values[cells] < 0, "is negative, which a weight cannot be", cells)
        sheet = sheet.without(values[cells] == 0, "rows of weight 0")
    if named.exposure:
        cells, count = sheet.find(named.exposure), next(iter(values.values()))
        is_impossible = (values[cells] == 0) & (count > 0) & ~sheet.is_blank
        sheet.refuse_any(is_impossible, "is no exposure, and yet the row has a count", cells)
        sheet = sheet.without(values[cells] == 0, "rows of no exposure")
    if sheet.void is not None and sheet.void.all():
        raise InputError(f"every row of {sheet.origin} has a weight or an exposure of 0")
    return sheet


def _check_values(sheet: Sheet, values: dict[Cells, Floats], fields: Mapping[Cells, Field]) -> None:
    """Refuse numbers that are not measurements of a row.

    Weights show no row of totals, since one of them may well equal the sum of the others.
    """
    for cells, each in values.items():
        if np.isnan(each).all():
            raise InputError(f"too few rows: in {sheet.origin}, column {cells.name!r} is empty")
    values = {cells: each for cells, each in values.items() if fields[cells].kind != Kind.CATEGORY}
    numbers = [
        each
        for cells, each in values.items()
        if fields[cells].kind != Kind.DATE and fields[cells].use != Use.WEIGHT
    ]
    refuse_totals(sheet, numbers, [cells for cells in sheet.columns if cells not in values])
    for cells, each in values.items():
        refuse_missing_codes(sheet, cells, each)
