"""`sweep.fit` as a scikit-learn estimator. Nothing else in the package needs scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sweep import tables
from sweep.arrays import Floats
from sweep.problems.table.splitting import FEWEST_ROWS
from sweep.schema import takes

from .api import fit_rows
from .options import OPTIONS, planned

_TAKEN = "regularizer degree lam l1_ratio gamma one_se basis standardize seed"
_OPTIONS = {name: OPTIONS[name] for name in _TAKEN.split()}


class SweepRegressor(RegressorMixin, BaseEstimator):
    """A linear model whose regularizer, degree and λ are chosen by cross-validation.

    It takes numbers, as scikit-learn's own models do. For a table as it is saved, use `sweep.fit`.

    Parameters
    ----------
    regularizer, degree, lam, l1_ratio, gamma, one_se, basis, standardize, seed
        As for `sweep.fit`.

    Attributes
    ----------
    lam_ : float
        The λ that was chosen, or given.
    coef_, intercept_
        In the inputs' own units. Above degree 1, `coef_` has every input's first power, then
        every square, and so on.
    model_ : Model
        The whole result, with its errors. It knows a data frame's columns by name. They are
        x0, x1, … for an array, and where two coefficients would share a name.

    Examples
    --------
    >>> sweep.SweepRegressor().fit(table[["x"]], table.y).coef_.round(1)
    array([2.])
    """

    @takes(_OPTIONS.values())
    def __init__(self, regularizer: Any = None, **options: Any) -> None:
        self.regularizer = regularizer
        for name, value in options.items():
            setattr(self, name, value)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose and fit, as `sweep.fit` would on these columns."""
        X = _in_pandas(X)
        x, response = validate_data(
            self, X, y, dtype=float, order="C", y_numeric=True, ensure_min_samples=FEWEST_ROWS
        )
        options = {name: getattr(self, name) for name in _OPTIONS}
        spec, request = planned(options | {"y": "y"}, "DataFrame")
        names = [*map(str, getattr(self, "feature_names_in_", ()))]
        terms = ["intercept", *_terms(names, spec.grid["degree"][-1])]
        if not names or len(set(terms)) < len(terms):
            names = [f"x{j}" for j in range(x.shape[1])]
        rows = _table(np.array(x), np.array(response, float), names, getattr(y, "name", None))
        model = fit_rows(spec, rows, request)
        self.coef_ = np.array([model.coefficients.get(t, 0.0) for t in _terms(names, model.degree)])
        self.model_, self.lam_, self.intercept_ = model, model.lam, model.coefficients["intercept"]
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict y for each row."""
        check_is_fitted(self)
        x = validate_data(self, _in_pandas(X), dtype=float, reset=False)
        return self.model_.features.predict(np.array(x), self.model_.weights)


def _in_pandas(x: Any) -> Any:
    """Another library's frame as one of pandas, whose names every scikit-learn can see."""
    return x.to_pandas() if tables.is_frame(x) and hasattr(x, "to_pandas") else x


def _terms(names: list[str], degree: int) -> list[str]:
    powers = ["", *(f"^{order}" for order in range(2, degree + 1))]
    return [name + power for power in powers for name in names]


def _table(x: Floats, y: Floats, names: list[str], y_name: object) -> tables.Table:
    number, response = tables.Kind.NUMBER, y_name if isinstance(y_name, str) and y_name else "y"
    while response in names:
        response += "_"
    inputs = (tables.Field(name, number, tables.Use.INPUT) for name in names)
    schema = tables.Schema((*inputs, tables.Field(response, number, tables.Use.RESPONSE)))
    return tables.Table(schema, x, y, groups=tables.copies(x, y))
