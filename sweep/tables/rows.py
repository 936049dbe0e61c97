"""Which rows of a sheet can be used, and their inputs as one array of numbers."""

from collections.abc import Mapping

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.errors import InputError

from .cells import Cells
from .codes import refuse_missing_codes
from .levels import distinct_labels, level_codes
from .schema import Field, Kind, Schema
from .sheets import MOST_CELLS, Sheet
from .totals import refuse_totals


def check_values(sheet: Sheet, values: dict[Cells, Floats], fields: Mapping[Cells, Field]) -> None:
    """Refuse numbers that are not measurements of a row. The response comes first."""
    for cells, each in values.items():
        if np.isnan(each).all():
            raise InputError(f"too few rows: in {sheet.origin}, column {cells.name!r} is empty")
    numbers = [each for cells, each in values.items() if fields[cells].kind != Kind.DATE]
    refuse_totals(sheet, numbers, [cells for cells in sheet.columns if cells not in values])
    for cells, each in values.items():
        refuse_missing_codes(sheet, cells, each)


def gaps_of(sheet: Sheet, values: dict[Cells, Floats], group: Cells | None) -> dict[Cells, Bools]:
    """The rows in which each column lacks its value, but for those that are blank."""
    gaps = {cells: np.isnan(each) for cells, each in values.items()}
    if group:
        gaps[group] = distinct_labels(sheet, group) < 0
    return {cells: each & ~sheet.is_blank for cells, each in gaps.items()}


def usable_rows(sheet: Sheet, gaps: dict[Cells, Bools], needed: list[Cells]) -> Bools:
    rows = ~sheet.is_blank & ~np.any([gaps[cells] for cells in needed], axis=0)
    if not rows.any():
        raise InputError(
            f"too few rows: {sheet.origin} has none without a missing value; try `impute`"
        )
    return rows


def encoded(
    sheet: Sheet, schema: Schema, inputs: list[Cells], values: dict[Cells, Floats], rows: Bools
) -> tuple[Floats, dict[str, int]]:
    """The inputs of some rows as numbers, and how many rows have an unseen level in each column."""
    count, width = int(rows.sum()), len(schema.encoded_names)
    if count * width > MOST_CELLS:
        raise InputError(
            f"{sheet.origin}: with their levels, the inputs make {width:,} columns on "
            f"{count:,} rows, and the limit is {MOST_CELLS:,} cells; leave some out by `ignore`"
        )
    x, unseen = np.empty((count, width), order="F"), {}  # It is filled a column at a time.
    for field, cells, place in zip(schema.inputs, inputs, schema.places, strict=True):
        if field.kind != Kind.CATEGORY:
            x[:, place.start] = values[cells][rows]
            continue
        codes = level_codes(sheet, cells, field.levels)[rows]
        indicated = np.arange(len(field.levels))[-len(field.indicated_levels) :]
        x[:, place] = codes[:, None] == indicated
        x[codes < 0, place] = np.nan
        if (codes < 0).any():
            unseen[field.name] = int((codes < 0).sum())
    return np.ascontiguousarray(x), unseen
