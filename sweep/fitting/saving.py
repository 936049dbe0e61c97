"""A model as a JSON file. What a release wrote, every later release must read."""

import json
import os
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from sweep import tables
from sweep.errors import InputError
from sweep.files import check_output, local_path, read_text, write_output
from sweep.problems.polynomial.bases import Basis
from sweep.problems.table.features import Features, Terms
from sweep.problems.table.stand_ins import StandIns
from sweep.version import __version__

from .model import Model

FORMAT_VERSION = 1
_MOST_BYTES = 10**8
_HIGHEST_ORDER = 1_000


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class _Fit(_Stored):
    """What was chosen, and how well it did. Predictions need none of it."""

    regularizer: str
    degree: int
    lam: float | None
    budget: float | None = None
    parameters: dict[str, float]
    coefficients: dict[str, float]
    ein: float
    omega: float
    d_eff: float
    rows_used: int
    rows_dropped: int
    baseline_error: float
    cv_error: float | None
    cv_error_se: float | None
    scores: dict[str, float] = {}
    # The first files have no such key, and their `cv_error` is the lowest point.
    cv_error_least: float | None = Field(
        validation_alias=AliasChoices("cv_error_least", "cv_error")
    )
    cv_error_unregularized: float | None
    cv_error_forward: float | None
    cv_error_forward_se: float | None
    reliable: bool | None
    why_unreliable: str | None = None
    test_error: float | None
    test_rows_used: int | None
    notes: list[str]
    warnings: list[str]


class _Predictor(_Stored):
    """intercept + Σ weight·P_order((x[column] − middle)·stretch), over the terms."""

    basis: Basis
    intercept: FiniteFloat
    terms: list[tuple[int, int, FiniteFloat]]  # encoded column, order and weight
    middle: list[FiniteFloat]
    stretch: list[FiniteFloat]
    stand_ins: list[FiniteFloat] | None


class _File(_Stored):
    format: Literal["lambda-sweep model"]
    format_version: Literal[1]
    written_by: str
    fit: _Fit
    table: tables.Schema
    predictor: _Predictor

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        width, predictor = len(self.table.encoded_names), self.predictor
        by_column = predictor.middle, predictor.stretch, predictor.stand_ins or predictor.middle
        responses = [each for each in self.table.fields if each.use == tables.Use.RESPONSE]
        if not width or len(responses) != 1 or any(len(each) != width for each in by_column):
            raise ValueError("its predictor does not match its columns")
        if not all(0 <= c < width and 1 <= q <= _HIGHEST_ORDER for c, q, _ in predictor.terms):
            raise ValueError("a term names a column or an order that cannot be")
        return self


def save(model: Model, path: Path) -> None:
    check_output(path, ".json")
    features, terms = model.features, model.features.terms
    intercept, *weights = features.unscale(model.weights).tolist()
    each_term = zip(terms.columns[1:].tolist(), terms.orders[1:].tolist(), weights, strict=True)
    stored = _File(
        format="lambda-sweep model",
        format_version=1,
        written_by=__version__,
        fit=_Fit.model_validate(model, from_attributes=True),
        table=model.schema,
        predictor=_Predictor(
            basis=terms.basis,
            intercept=intercept,
            terms=[(column, order, weight) for column, order, weight in each_term if weight],
            middle=features.middle.tolist(),
            stretch=features.stretch.tolist(),
            stand_ins=features.stand_ins.means.tolist() if features.stand_ins else None,
        ),
    )
    write_output(path, stored.model_dump_json(indent=1).encode())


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
    stored = _read(local_path(path))
    predictor = stored.predictor
    in_order = sorted(predictor.terms, key=lambda term: term[1])
    columns, orders, weights = map(
        np.array, zip((0, 0, predictor.intercept), *in_order, strict=True)
    )
    features = Features(
        Terms(predictor.basis, columns, orders),
        np.array(predictor.middle),
        np.array(predictor.stretch),
        mean=np.zeros(len(weights)),
        scale=np.ones(len(weights)),
        stand_ins=StandIns(np.array(predictor.stand_ins)) if predictor.stand_ins else None,
    )
    return Model(**dict(stored.fit), schema=stored.table, features=features, weights=weights)


def _read(path: Path) -> _File:
    try:
        written = json.loads(read_text(path, _MOST_BYTES))
    except (json.JSONDecodeError, RecursionError):
        written = None
    if not isinstance(written, dict) or written.get("format") != "lambda-sweep model":
        raise InputError(f"{path} is not a whole model; `save` writes one")
    if written.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {written.get('format_version')}; upgrade lambda-sweep"
        )
    try:
        return _File.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path} is damaged: in {where}, {first['msg']}") from None
