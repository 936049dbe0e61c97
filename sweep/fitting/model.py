"""A model fitted to a table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweep import tables
from sweep.arrays import Floats
from sweep.errors import InputError, TableWarning, listing
from sweep.files import local_path
from sweep.losses import ClassLoss

from . import saving
from .outcome import Fitted, fields_of
from .search import Search


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Fitted):
    """What `sweep.fit` and `sweep.load` return. Each error is a weighted mean of the rows' losses.

    Attributes
    ----------
    loss : str
        squared, logistic, multinomial or poisson.
    classes : list
        The values of y in sorted order, or none if y is not a class.
    regularizer, degree, lam
        What was chosen, or given.
    parameters : dict
        The regularizer's own, such as `gamma`.
    coefficients : dict
        In the table's own units, by column and power, or as ``COLUMN=LEVEL``. They add up to the
        log-odds of the later of two classes, or to the log of an expected count. Under the
        multinomial loss there is such a dict for each class, under its label as text.
    ein, omega, d_eff : float
        The training error, the penalty Ω(w) and the effective dimension.
    cv_error, cv_error_se : float
        The error to expect of this model on new rows, with the cost of searching for it, and a
        standard error that is wide enough for ``cv_error + 2 * cv_error_se`` to be an upper limit.
    scores : dict
        The same error as `rmse`, and as `r2`: the share of `baseline_error` that the model saves.
        For classes, the cross-validated `error_rate`, `brier` and `auc`.
    baseline_scores, test_scores : dict
        A classifier's scores without its inputs, and on the test table.
    calibration : list of dict
        The held-out `rows` that were given a probability from `low` to `high`, with the mean
        `predicted` and the share `observed`. It is of the later class, or of the likeliest.
    calibration_slope : float or None
        Of two classes. It is 1 where the probabilities are right, and under 1 if they are too sure.
    reliable, why_unreliable
        Whether the standard error can be trusted. If not, the reason and its remedy.
    cv_error_least : float
        The lowest point of the search.
    baseline_error : float
        The error of an intercept alone, as of always predicting the mean.
    cv_error_forward : float or None
        The error on later rows, where the rows may be in an order of time.
    test_error, test_rows_used
        The error on the test table, and the rows that it is over.
    notes, warnings : list of str
        How the table was read and split, and what looks wrong with it.

    Examples
    --------
    >>> model = sweep.fit(table, y="y", regularizer="ridge", lam=0)
    >>> round(model.coefficients["x"], 1)
    2.0
    """

    search: Search | None = None

    @property
    def loss(self) -> str:
        return self.schema.loss.name

    @property
    def classes(self) -> list[tables.Label]:
        return list(self.schema.classes)

    def __getstate__(self) -> dict[str, Any]:
        """What `pickle` and `copy` keep. A model is handed on, and its rows must not go with it."""
        return vars(self) | {"search": None}

    def __repr__(self) -> str:
        names = "loss", "regularizer", "degree", "lam", "cv_error", "baseline_error", "rows_used"
        parts = [f"{name}={getattr(self, name)!r}" for name in names]
        parts.append(f"columns=[{listing([each.name for each in self.schema.inputs])}]")
        if left_out := [f"{each.name} ({each.reason})" for each in self.schema.left_out]:
            parts.append(f"left_out=[{listing(left_out)}]")
        return f"Model({', '.join(parts)})"

    def predict(self, rows: tables.Source | ArrayLike, **dialect: Any) -> np.ndarray:
        """Predict y for new rows.

        Parameters
        ----------
        rows : path, data frame, Series, mapping or array
            Columns and labels are matched by name. An array has the model's columns in order, and
            then any exposure or offset.
        **dialect
            How the rows are written, if not as the first table was: `sheet`, `encoding`, `quotes`,
            `comments`, `decimal`, `date_format`, `missing` and `accept`, as for `sweep.fit`.

        Returns
        -------
        numpy.ndarray
            For each row an amount, an expected count or the likeliest class. Where a number is
            missing and is not imputed, it is NaN, or None for a class.

        Examples
        --------
        >>> sweep.fit(table, y="y", regularizer="ridge", lam=0).predict([10, 20]).round()
        array([21., 41.])
        """
        return predictions(self, self._read(rows, dialect))

    def predict_proba(self, rows: tables.Source | ArrayLike, **dialect: Any) -> Floats:
        """Give the probability of each class for new rows.

        Parameters
        ----------
        rows, **dialect
            As for `predict`.

        Returns
        -------
        numpy.ndarray
            A row for each, with a column for each of `classes`. It is NaN where `predict` has none.

        Examples
        --------
        >>> model = sweep.fit(table.assign(y=table.y > table.y.median()), y="y")
        >>> model.classes, model.predict_proba([100]).round()
        ([False, True], array([[0., 1.]]))
        """
        if not self.classes:
            raise InputError(f"a model with the {self.loss} loss has no classes; use `predict`")
        return probabilities(self, self._read(rows, dialect))

    def _read(self, rows: Any, dialect: dict[str, Any]) -> tables.NewRows:
        if not (isinstance(rows, str | os.PathLike) or tables.is_frame(rows)):
            # Bare numbers are meant as they stand, so none is suspected of being a code.
            rows, dialect = self._as_frame(rows), {"accept": "codes"} | dialect
        new = tables.read_new(rows, self.schema, tables.Dialect.read(dialect))
        if new.unseen:
            warn(f"rows with an unseen level: {tables.counted(new.unseen)}", TableWarning, 3)
        return new

    def _as_frame(self, rows: Any) -> pd.DataFrame:
        known_part = self.schema.named(self.schema.exposure, self.schema.offset)
        names = [each.name for each in (*self.schema.inputs, *known_part)]
        if isinstance(rows, pd.Series):
            is_a_column = len(names) == 1 and not any(isinstance(i, str) for i in rows.index[:1])
            if is_a_column or (len(names) == 1 and rows.name == names[0]):
                return rows.to_frame(names[0] if rows.name is None else rows.name)
            return pd.DataFrame([rows]).reset_index(drop=True)
        if isinstance(rows, Mapping):
            return pd.DataFrame({name: np.atleast_1d(values) for name, values in rows.items()})
        rows = tables.dense(rows) if hasattr(rows, "toarray") else rows
        x = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
        x = x[:, None] if x.ndim == 1 and len(names) == 1 else np.atleast_2d(x)
        if x.shape[1:] != (len(names),):
            raise InputError(f"the model needs {len(names)} columns, not shape {x.shape}")
        return pd.DataFrame(x, columns=names).infer_objects()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a JSON file, which holds no rows and no code.

        Parameters
        ----------
        path : str or path
            The file to write. `sweep.load` and ``sweep predict`` read it.

        Examples
        --------
        >>> sweep.fit(table, y="y").save("model.json")
        """
        saving.save(local_path(path), self)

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
        from .page import write_page  # The plotting libraries are slow to import.

        if self.cv_error is None:
            raise InputError("the page shows a search: call sweep.fit with cross_validate=True")
        if not self.search:
            raise InputError(
                "the page shows a search and its rows, which a saved, pickled or copied model "
                "leaves out: call `report` on the model that sweep.fit returns"
            )
        write_page(path, self, self.search)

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
        known = {name: v for name, v in fields_of(self).items() if v not in (None, {})}
        summary: dict[str, Any] = {"loss": self.loss, "classes": self.classes}
        summary |= dict.fromkeys(["regularizer", "degree", "lam"]) | known
        if not self.calibration:
            del summary["calibration"]
        summary.pop("budget", None)
        summary |= summary.pop("parameters", {})
        summary["columns_used"] = [each.name for each in self.schema.inputs]
        summary["columns_left_out"] = {each.name: each.reason for each in self.schema.left_out}
        summary["column_types"] = {each.name: str(each.kind) for each in self.schema.fields}
        return summary


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or ``sweep fit --save`` wrote.

    Parameters
    ----------
    path : str or path
        The JSON file. Nothing in it is run.

    Returns
    -------
    Model
        It predicts and summarizes as the saved one did. It has no rows, so it cannot `report`.

    Examples
    --------
    >>> sweep.fit(table, y="y", regularizer="ridge", lam=0).save("model.json")
    >>> sweep.load("model.json").predict([10]).round()
    array([21.])
    """
    return Model(**vars(saving.read(local_path(path))))


def predictions(model: Model, new: tables.NewRows) -> np.ndarray:
    """Predict for rows that have been read by the model's schema."""
    if not model.classes:
        with np.errstate(over="ignore"):
            return np.where(new.can_predict, model.schema.loss.mean(_linear(model, new)), np.nan)
    is_plain = new.can_predict.all() and not isinstance(model.classes[0], str)
    labels = np.array(model.classes, None if is_plain else object)
    likeliest = labels[probabilities(model, new).argmax(axis=1)]
    return likeliest if is_plain else np.where(new.can_predict, likeliest, np.array(None))


def probabilities(model: Model, new: tables.NewRows) -> Floats:
    """Those of a classifier, as (row, class)."""
    loss = model.schema.loss
    assert isinstance(loss, ClassLoss)
    return np.where(new.can_predict[:, None], loss.probabilities(_linear(model, new)), np.nan)


def _linear(model: Model, new: tables.NewRows) -> Floats:
    prediction = model.features.predict(new.x, model.weights)
    return prediction if new.offset is None else prediction + new.offset
