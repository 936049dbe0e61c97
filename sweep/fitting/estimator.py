"""`sweep.fit` as scikit-learn estimators. Nothing else in the package needs scikit-learn."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from sweep import tables
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.losses import LOGISTIC, MULTINOMIAL, SQUARED, ClassLoss, Loss
from sweep.problems.table.splitting import FEWEST_ROWS
from sweep.schema import takes

from .api import fit_rows
from .options import OPTIONS, planned

_TAKEN = "regularizer degree lam l1_ratio gamma concavity one_se basis standardize seed"
_OPTIONS = [OPTIONS[name] for name in _TAKEN.split()]
_NUMBERS = {"dtype": float, "order": "C", "accept_sparse": "csr"}


class _Estimator(BaseEstimator):
    def _keep(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, y: Any, **how: Any) -> tuple[Any, np.ndarray]:
        how |= _NUMBERS | {"ensure_min_samples": FEWEST_ROWS}
        x, response = validate_data(self, _in_pandas(X), y, **how)
        return x, response

    def _fit(self, x: Any, y: np.ndarray, weight: Any, y_name: object, **about_y: Any) -> None:
        """`about_y` has the loss and any classes, as `Schema` takes them."""
        options = {option.name: getattr(self, option.name) for option in _OPTIONS}
        spec, request = planned(options | {"y": "y", "loss": about_y["loss"].name}, "DataFrame")
        names = [*map(str, getattr(self, "feature_names_in_", ()))]
        terms = ["intercept", *_terms(names, spec.grid["degree"][-1])]
        if not names or len(set(terms)) < len(terms):
            names = [f"x{j}" for j in range(x.shape[1])]
        schema = replace(_schema(names, y_name), **about_y)
        rows = tables.of_arrays(schema, x, np.array(y, float), _weights(weight, len(y)))
        model = fit_rows(spec, _with_copies_as_weights(rows), request)
        named = model.coefficients.values() if schema.outputs > 1 else [model.coefficients]
        terms = ["intercept", *_terms(names, model.degree)]
        found = np.array([[each.get(term, 0.0) for term in terms] for each in named])
        self.model_, self.lam_ = model, model.lam
        self.intercept_, self.coef_ = found[:, 0], found[:, 1:]

    def _linear(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, _in_pandas(X), reset=False, **_NUMBERS)
        return self.model_.features.predict(tables.copied(x), self.model_.weights)


class SweepRegressor(RegressorMixin, _Estimator):
    """A linear model whose regularizer, degree and λ are chosen by cross-validation.

    It takes numbers, dense or sparse, as scikit-learn's own models do. For a table as it is saved,
    use `sweep.fit`.

    Parameters
    ----------
    regularizer, degree, lam, l1_ratio, gamma, concavity, one_se, basis, standardize, seed
        As for `sweep.fit`.
    loss : str, optional
        "poisson" for counts. The default is "squared", even for a y with two values.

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

    loss: str | None

    @takes([*_OPTIONS, OPTIONS["loss"]])
    def __init__(self, regularizer: Any = None, **options: Any) -> None:
        self._keep(options | {"regularizer": regularizer})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose and fit, as `sweep.fit` would. A row counts as many times as its weight says."""
        loss = tables.stated_loss(tables.Options.read({"y": "y", "loss": self.loss})) or SQUARED
        if isinstance(loss, ClassLoss):
            raise InputError(f"the {loss.name} loss is for classes; use SweepClassifier")
        x, response = self._checked(X, y, y_numeric=True)
        self._fit(x, response, sample_weight, getattr(y, "name", None), loss=loss)
        self.intercept_, self.coef_ = self.intercept_.item(), self.coef_[0]
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict y for each row."""
        prediction = self._linear(X)
        return self.model_.schema.loss.mean(prediction)


class SweepClassifier(ClassifierMixin, _Estimator):
    """A logistic or multinomial model whose regularizer, degree and λ are chosen by log loss.

    It is the twin of `SweepRegressor`.

    Parameters
    ----------
    regularizer, degree, lam, l1_ratio, gamma, concavity, one_se, basis, standardize, seed
        As for `sweep.fit`.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The values of y, in sorted order.
    coef_, intercept_
        As for `SweepRegressor`, but with a row for each class. Two classes have one row, which
        gives the log-odds of the later one.
    lam_, model_
        As for `SweepRegressor`.

    Examples
    --------
    >>> classifier = sweep.SweepClassifier().fit(table[["x"]].values, table.y > table.y.median())
    >>> classifier.predict([[-100], [100]])
    array([False,  True])
    """

    @takes(_OPTIONS)
    def __init__(self, regularizer: Any = None, **options: Any) -> None:
        self._keep(options | {"regularizer": regularizer})

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose and fit, as `sweep.fit` would. A row counts as many times as its weight says."""
        x, labels = self._checked(X, y)
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        weight = _weights(sample_weight, len(numbers))
        if len(np.unique(numbers if weight is None else numbers[weight != 0])) == 1:
            raise InputError("y has only one class, and a classifier needs two")
        loss: Loss = LOGISTIC if len(classes) == 2 else MULTINOMIAL
        plain = tuple(v if isinstance(v, tables.Label) else str(v) for v in classes.tolist())
        self._fit(x, numbers, weight, getattr(y, "name", None), loss=loss, classes=plain)
        self.classes_ = classes
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of the later of two classes, or a score for each of several."""
        return self._linear(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`, for each row."""
        prediction, loss = self._linear(X), self.model_.schema.loss
        assert isinstance(loss, ClassLoss)
        return loss.probabilities(prediction)

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logs of `predict_proba`, which keep their digits where that is 0."""
        prediction, loss = self._linear(X), self.model_.schema.loss
        each_class = (np.full(len(prediction), k) for k in range(len(self.classes_)))
        return -np.column_stack([loss.value(y, prediction) for y in each_class])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _in_pandas(x: Any) -> Any:
    """Another library's frame as one of pandas, whose names every scikit-learn can see."""
    return x.to_pandas() if tables.is_frame(x) and hasattr(x, "to_pandas") else x


def _terms(names: list[str], degree: int) -> list[str]:
    powers = ["", *(f"^{order}" for order in range(2, degree + 1))]
    return [name + power for power in powers for name in names]


def _schema(names: list[str], y_name: object) -> tables.Schema:
    number, response = tables.Kind.NUMBER, y_name if isinstance(y_name, str) and y_name else "y"
    while response in names:
        response += "_"
    inputs = (tables.Field(name, number, tables.Use.INPUT) for name in names)
    return tables.Schema((*inputs, tables.Field(response, number, tables.Use.RESPONSE)))


def _weights(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    given = np.full(rows, given) if np.isscalar(given) else given
    weight = check_array(given, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weight.shape != (rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, and there are {rows:,} rows")
    return None if (weight == 1).all() else weight


def _with_copies_as_weights(table: tables.Table) -> tables.Table:
    """One table for the same rows, whether they came repeated or weighted, and in any order.

    The splits then are the same too, so that a weight of 2 gives the very model that a copy does.
    """
    if table.weight is None and table.groups is None:
        return table
    groups = np.arange(len(table.y)) if table.groups is None else table.groups
    first = np.unique(groups, return_index=True)[1]
    weight = np.bincount(groups, table.weights).astype(float)
    merged = replace(table.of_rows(first), weight=weight)
    direction = np.random.default_rng(0).normal(size=table.x.shape[1])
    return merged.of_rows(np.lexsort((merged.x @ direction, merged.y)))
