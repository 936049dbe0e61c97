"""A sheet's inputs as one array of numbers, with a 0/1 column for each level of a category."""

from typing import Any

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.losses import SQUARED

from .column import Column
from .levels import level_codes
from .schema import Field, Kind, Schema
from .sheets import MOST_CELLS, Sheet

_LEAST_SPARSE_WIDTH, _MOST_SPARSE_SHARE = 100, 0.05
"""Levels are stored sparsely where they make that many columns, and so few numbers are not 0."""

_LEAST_SPARSE_WIDTH_OF_SQUARES = 400  # Squared error passes over the dense rows only once.


def encoded(
    sheet: Sheet, schema: Schema, values: dict[Column, Floats], rows: Bools
) -> tuple[Any, dict[str, int]]:
    """The inputs of some rows as numbers, and how many rows have an unseen level in each column."""

    kept = slice(None) if rows.all() else np.flatnonzero(rows)

    def numbers(field: Field) -> Floats:
        return values[sheet.find(field.name)][kept, None]

    count, width = int(rows.sum()), len(schema.encoded_names)
    codes, unseen, stored = {}, {}, count * len(schema.inputs)
    for field in schema.inputs:
        if field.kind == Kind.CATEGORY:
            codes[field] = level_codes(sheet, sheet.find(field.name), field.levels)[rows]
            if lacking := int((codes[field] < 0).sum()):
                unseen[field.name] = lacking
                stored += lacking * len(field.levels)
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
            _sparse_levels(codes[field], field) if field in codes else csr_array(numbers(field))
            for field in schema.inputs
        ]
        return csr_array(hstack(parts)), unseen
    x = np.empty((count, width))
    for field, place in zip(schema.inputs, schema.places, strict=True):
        x[:, place] = _dense_levels(codes[field], field) if field in codes else numbers(field)
    return x, unseen


def _dense_levels(codes: Ints, field: Field) -> Floats:
    """Each row's 0/1 features, which are NaN for the code −1 of an unseen level."""
    indicated = np.arange(len(field.levels))[-len(field.indicated_levels) :]
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == indicated)


def _sparse_levels(codes: Ints, field: Field) -> Any:
    """The same, where the code −1 picks a last row of NaN."""
    from scipy.sparse import csr_array, eye_array, vstack

    levels = len(field.levels)
    by_code = csr_array(vstack([eye_array(levels), csr_array(np.full((1, levels), np.nan))]))
    return by_code[:, -len(field.indicated_levels) :][codes]
