"""Copies of one setting: ridge is the same at every gamma, a parameter that it lacks."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from .paths import lacks, parameters


def original_places(ds: xr.Dataset, axis: str) -> xr.Variable:
    """For each place on an axis, the one that stands for it: the first, among copies."""
    places = xr.Variable(axis, np.arange(ds.sizes[axis]))
    return places.where(~lacks(ds, axis).variable, 0) if axis in parameters(ds) else places


def without_copies(rows: pd.DataFrame, ds: xr.Dataset, along: Collection[str]) -> pd.DataFrame:
    """Rows about a selection, with one for each set of copies `along` some axes.

    That one has no label for the parameters that its regularizer lacks.
    """
    for axis in parameters(ds):
        if axis in along and "regularizer" in rows:
            is_lacked = rows["regularizer"].isin(ds.regularizer.values[lacks(ds, axis).values])
            is_copy = is_lacked & rows[axis].notna() & (rows[axis] != ds[axis].values[0])
            rows = rows.assign(**{axis: rows[axis].mask(is_lacked)})[~is_copy]
    return rows
