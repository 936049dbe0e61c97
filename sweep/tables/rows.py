"""Which rows of a sheet can be used, and their inputs as one array of numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.losses import SQUARED

from .cells import Cells
from .codes import refuse_missing_codes
from .levels import distinct_labels, level_codes
from .schema import Field, Kind, Schema, Use
from .sheets import MOST_CELLS, Sheet
from .totals import refuse_totals

_LEAST_SPARSE_WIDTH, _MOST_SPARSE_SHARE = 100, 0.05
"""Levels are stored sparsely where they make that many columns, and so few numbers are not 0."""

_LEAST_SPARSE_WIDTH_OF_SQUARES = 400  # Squared error passes over the dense rows only once.


def check_values(sheet: Sheet, values: dict[Cells, Floats], fields: Mapping[Cells, Field]) -> None:
    """Refuse numbers that are not measurements of a row. The response comes first.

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
) -> tuple[Any, dict[str, int]]:
    """The inputs of some rows as numbers, and how many rows have an unseen level in each column."""
    count, width = int(rows.sum()), len(schema.encoded_names)
    codes = {
        cells: level_codes(sheet, cells, field.levels)[rows]
        for field, cells in zip(schema.inputs, inputs, strict=True)
        if field.kind == Kind.CATEGORY
    }
    unseen, stored = {}, count * len(inputs)
    for field, cells in zip(schema.inputs, inputs, strict=True):
        if cells in codes and (codes[cells] < 0).any():
            unseen[field.name] = int((codes[cells] < 0).sum())
            stored += unseen[field.name] * len(field.levels)
    if min(stored, count * width) > MOST_CELLS:
        raise InputError(
            f"{sheet.origin}: with their levels, the inputs make {stored:,} numbers to store, "
            f"and the limit is {MOST_CELLS:,}; leave some out by `ignore`"
        )
    least_width = _LEAST_SPARSE_WIDTH_OF_SQUARES if schema.loss == SQUARED else _LEAST_SPARSE_WIDTH
    is_quicker = width >= least_width and stored <= _MOST_SPARSE_SHARE * count * width
    if is_quicker or count * width > MOST_CELLS:
        from scipy.sparse import csr_array, hstack

        parts = [
            _sparse_levels(codes[cells], field)
            if cells in codes
            else csr_array(values[cells][rows, None])
            for field, cells in zip(schema.inputs, inputs, strict=True)
        ]
        return csr_array(hstack(parts)), unseen

    x = np.empty((count, width), order="F")  # It is filled a column at a time.
    for field, cells, place in zip(schema.inputs, inputs, schema.places, strict=True):
        if cells not in codes:
            x[:, place.start] = values[cells][rows]
            continue
        indicated = np.arange(len(field.levels))[-len(field.indicated_levels) :]
        x[:, place] = codes[cells][:, None] == indicated
        x[codes[cells] < 0, place] = np.nan
    return np.ascontiguousarray(x), unseen


def _sparse_levels(codes: Ints, field: Field) -> Any:
    """Each row's 0/1 features. The code −1, of an unseen level, picks a last row of NaN."""
    from scipy.sparse import csr_array, eye_array, vstack

    levels = len(field.levels)
    by_code = csr_array(vstack([eye_array(levels), csr_array(np.full((1, levels), np.nan))]))
    return by_code[:, -len(field.indicated_levels) :][codes]
