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
from sweep.problems.table.features import Features
from sweep.spec import Spec


@dataclass(frozen=True, eq=False)
class Search:
    """The cross-validation behind a choice."""

    spec: Spec
    cube: xr.Dataset
    error: float  # the best of a search, so a little optimistic
    error_se: float
    unregularized_error: float  # at λ = 0 and the chosen degree


@dataclass(frozen=True, eq=False)
class Model:
    """What `sweep.fit` returns. Errors are mean squared errors, in the units of y².

    Attributes
    ----------
    regularizer, degree, lam
        What was chosen, or given.
    parameters : dict
        The regularizer's own, such as `gamma`.
    coefficients : dict
        In the table's own units, by column and power.
    ein, omega, d_eff : float
        The training error, the penalty Ω(w) and the effective dimension.
    cv_error, test_error : float or None
        The cross-validated error, and that on the test table.

    Examples
    --------
    >>> model = sweep.fit(table, y="y", regularizer="ridge", lam=0)
    >>> round(model.coefficients["x"], 1)
    2.0
    """

    regularizer: str
    degree: int
    lam: float | None  # None for a budget of a penalty that is not convex
    coefficients: dict[str, float]  # in the table's own units
    ein: float
    omega: float
    d_eff: float
    table: tables.Table = field(repr=False)
    features: Features = field(repr=False)
    weights: Floats = field(repr=False)  # of the features as fitted
    search: Search | None = field(repr=False, default=None)
    test_error: float | None = None
    parameters: dict[str, float] = field(default_factory=dict)  # the regularizer's own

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
        """Predict y for new rows.

        Parameters
        ----------
        rows : path, DataFrame or array
            An array must have the model's columns in order.

        Returns
        -------
        numpy.ndarray
            One prediction for each row, or NaN where a value is missing.

        Examples
        --------
        >>> sweep.fit(table, y="y", regularizer="ridge", lam=0).predict([10, 20]).round()
        array([21., 41.])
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
        """Write the λ explorer for this table.

        Parameters
        ----------
        path : str or path
            The HTML file to write. It holds some of the table's rows.

        Examples
        --------
        >>> sweep.fit(table, y="y").report("table.html")
        """
        from sweep.plots import report

        if not self.search:
            raise InputError("the page shows a search: call sweep.fit with cross_validate=True")
        start = {"regularizer": self.regularizer, "degree": self.degree, "lam": self.lam}
        start |= {k: v for k, v in self.parameters.items() if k in self.search.cube.dims}
        report.write(self.search.cube, path, self.search.spec, start)

    def summary(self) -> dict[str, Any]:
        """The model as plain data, as the command prints it in JSON.

        Returns
        -------
        dict
            The choice, the coefficients, the errors, and which rows and columns were used.

        Examples
        --------
        >>> sweep.fit(table, y="y", regularizer="ridge", lam=1).summary()["columns_used"]
        ['x']
        """
        always = "regularizer degree lam coefficients ein omega d_eff rows_used rows_dropped"
        summary = {name: getattr(self, name) for name in always.split()} | self.parameters
        summary |= {"columns_used": self.table.columns, "columns_left_out": self.table.left_out}
        if self.search:
            summary["cv_error"] = self.search.error
            summary["cv_error_se"] = self.search.error_se
            summary["cv_error_unregularized"] = self.search.unregularized_error
        return summary | ({} if self.test_error is None else {"test_error": self.test_error})
