"""A model as a JSON file. What a release wrote, every later release must read.

Format 1 holds a fit by squared error, with no weight or offset. Any other model has format 2, which
a release that knows only format 1 refuses, where it would else print log-odds as amounts.
"""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from sweep import tables
from sweep.errors import InputError
from sweep.files import check_output, read_text, write_output
from sweep.losses import LOGISTIC, SQUARED, ClassLoss
from sweep.problems.polynomial.bases import Basis
from sweep.problems.table.features import Features, Terms
from sweep.problems.table.imputation import Imputation
from sweep.version import __version__

from .outcome import Fitted, Outcome, fields_of

FORMAT_VERSIONS = 1, 2
_MOST_BYTES = 10**8
_HIGHEST_ORDER = 1_000
_LATER_KEYS = {"budget", "scores", "cv_error_least", "why_unreliable"}  # not in the first files
_LATER_KEYS |= {"baseline_scores", "test_scores", "calibration", "calibration_slope"}
_BAND_KEYS = {"low", "high", "rows", "predicted", "observed"}

_Weight = FiniteFloat | list[FiniteFloat]  # The multinomial loss has one for each class.


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class _Predictor(_Stored):
    """intercept + Σ weight·P_order((x[column] − middle)·stretch), over the terms."""

    basis: Basis
    intercept: _Weight
    terms: list[tuple[int, int, _Weight]]  # encoded column, order and weight
    middle: list[FiniteFloat]
    stretch: list[FiniteFloat]
    stand_ins: list[FiniteFloat] | None  # the means to impute, under their name in format 1


class _File(_Stored):
    format: Literal["lambda-sweep model"]
    format_version: Literal[1, 2]
    written_by: str
    fit: Outcome
    table: tables.Schema
    predictor: _Predictor

    @field_validator("fit", mode="before")
    @classmethod
    def _has_the_first_keys(cls, fit: Any) -> Any:
        if not isinstance(fit, dict):
            return fit
        if lacking := {each.name for each in fields(Outcome)} - _LATER_KEYS - fit.keys():
            raise ValueError(f"{min(lacking)} is missing")
        return {"cv_error_least": fit["cv_error"]} | fit  # In the first files, they were the same.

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

    @model_validator(mode="after")
    def _suits_its_loss(self) -> Self:
        schema, predictor = self.table, self.predictor
        count, has_classes = len(set(schema.classes)), isinstance(schema.loss, ClassLoss)
        needed = (2 if schema.loss == LOGISTIC else max(len(schema.classes), 2)) * has_classes
        if not count == len(schema.classes) == needed:
            raise ValueError("its classes do not match its loss")
        weights = predictor.intercept, *(weight for *_, weight in predictor.terms)
        if {np.shape(each) for each in weights} != {(count,) if schema.outputs > 1 else ()}:
            raise ValueError("its weights do not match its classes")
        if any(name and not schema.named(name) for name in (schema.exposure, schema.offset)):
            raise ValueError("its exposure or offset is not among its columns")
        if any(band.keys() != _BAND_KEYS for band in self.fit.calibration):
            raise ValueError("its calibration is not whole")
        return self


def save(path: Path, model: Fitted) -> None:
    check_output(path, ".json")
    schema, features, terms = model.schema, model.features, model.features.terms
    by_term = features.unscale(model.weights).T
    intercept, *unscaled = (by_term if schema.outputs > 1 else by_term[:, 0]).tolist()
    is_plain = schema.loss == SQUARED and not (schema.weight or schema.offset)
    each_term = zip(terms.columns[1:].tolist(), terms.orders[1:].tolist(), unscaled, strict=True)
    stored = _File(
        format="lambda-sweep model",
        format_version=1 if is_plain else 2,
        written_by=__version__,
        fit=fields_of(model),  # type: ignore[arg-type]
        table=schema,
        predictor=_Predictor(
            basis=terms.basis,
            intercept=intercept,
            terms=[
                (column, order, weight) for column, order, weight in each_term if np.any(weight)
            ],
            middle=features.middle.tolist(),
            stretch=features.stretch.tolist(),
            stand_ins=features.imputation.means.tolist() if features.imputation else None,
        ),
    )
    write_output(path, stored.model_dump_json(indent=1).encode())


def read(path: Path) -> Fitted:
    """What `save` was given, but with weights for features that are not standardized."""
    stored = _validated(path)
    predictor = stored.predictor
    in_order = sorted(predictor.terms, key=lambda term: term[1])
    columns, orders, weights = map(
        np.array, zip((0, 0, predictor.intercept), *in_order, strict=True)
    )
    features = Features(
        Terms(predictor.basis, columns, orders, len(predictor.middle), stored.table.outputs),
        np.array(predictor.middle),
        np.array(predictor.stretch),
        mean=np.zeros(len(weights)),
        scale=np.ones(len(weights)),
        imputation=Imputation(np.array(predictor.stand_ins)) if predictor.stand_ins else None,
    )
    outcome = fields_of(stored.fit)
    return Fitted(**outcome, schema=stored.table, features=features, weights=weights.T.ravel())


def _validated(path: Path) -> _File:
    try:
        written = json.loads(read_text(path, _MOST_BYTES))
    except (json.JSONDecodeError, RecursionError):
        written = None
    if not isinstance(written, dict) or written.get("format") != "lambda-sweep model":
        raise InputError(f"{path} is not a whole model; `save` writes one")
    if written.get("format_version") not in FORMAT_VERSIONS:
        raise InputError(
            f"{path} has model format {written.get('format_version')}; upgrade lambda-sweep"
        )
    try:
        return _File.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path} is damaged: in {where}, {first['msg']}") from None
