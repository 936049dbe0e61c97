"""A model fitted to a table."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from sweep import tables
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.problems import TableSplits
from sweep.problems.features import Features


@dataclass(frozen=True, eq=False)
class Search:
    """The cross-validation behind a choice."""

    problem: TableSplits
    cube: xr.Dataset
    error: float  # the best of a search, so a little optimistic
    error_se: float
    unregularized_error: float  # at λ = 0 and the chosen degree


@dataclass(frozen=True, eq=False)
class Model:
    """What `sweep.fit` returns. Errors are mean squared errors, in the units of y²."""

    regularizer: str
    degree: int
    lam: float | None  # None for l0 under a budget
    coefficients: dict[str, float]  # in the table's own units
    ein: float
    omega: float
    d_eff: float
    table: tables.Table = field(repr=False)
    features: Features = field(repr=False)
    weights: Floats = field(repr=False)  # of the features as fitted
    search: Search | None = field(repr=False, default=None)
    test_error: float | None = None

    @property
    def cv_error(self) -> float | None:
        """The cross-validated error, if anything was searched for."""
        return self.search.error if self.search else None

    @property
    def rows_used(self) -> int:
        return len(self.table.y)

    @property
    def rows_dropped(self) -> int:
        return self.table.dropped

    def predict(self, rows: tables.Source | ArrayLike) -> Floats:
        """Predict for a path, a DataFrame, or an array with the model's columns in order.

        A row with a missing value gets NaN.
        """
        columns = self.table.columns
        if isinstance(rows, str | os.PathLike | pd.DataFrame):
            x = tables.read_inputs(rows, columns)
        else:
            x = np.asarray(rows, float)
            x = x[:, None] if x.ndim == 1 and len(columns) == 1 else np.atleast_2d(x)
            if x.shape[1:] != (len(columns),):
                raise InputError(f"the model needs {len(columns)} columns, not shape {x.shape}")
        return self.features.predict(x, self.weights)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the λ explorer for this table."""
        from sweep.plots import report

        if not self.search:
            raise InputError("the page shows a search: call sweep.fit with cross_validate=True")
        start = {"regularizer": self.regularizer, "degree": self.degree, "lam": self.lam}
        report.write(self.search.cube, path, self.search.problem, start)

    def summary(self) -> dict[str, Any]:
        """The model as plain data, as `sweep fit --format json` prints it."""
        always = "regularizer degree lam coefficients ein omega d_eff rows_used rows_dropped"
        summary = {name: getattr(self, name) for name in always.split()}
        summary |= {"columns_used": self.table.columns, "columns_left_out": self.table.left_out}
        if self.search:
            summary["cv_error"] = self.search.error
            summary["cv_error_se"] = self.search.error_se
            summary["cv_error_unregularized"] = self.search.unregularized_error
        return summary | ({} if self.test_error is None else {"test_error": self.test_error})
