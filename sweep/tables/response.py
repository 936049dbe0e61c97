"""What a row says beside its inputs: its y, which settles the loss, and its offset."""

import re
from dataclasses import replace

import numpy as np

from sweep import losses
from sweep.arrays import Floats
from sweep.errors import InputError, listing
from sweep.losses import LOGISTIC, MULTINOMIAL, POISSON, SQUARED, ClassLoss, Loss
from sweep.losses.multinomial import MOST_CLASSES

from .column import Column
from .options import Options
from .schema import Kind, Label, Schema
from .sheets import Sheet

_FEW_VALUES = 10


def stated_loss(options: Options) -> Loss | None:
    """The loss that the options name or imply."""
    if options.loss:
        return losses.built_in()[options.loss]
    return POISSON if options.exposure else None


def with_loss(schema: Schema, y: Floats, loss: Loss | None, origin: str) -> Schema:
    """The schema with its loss and any classes, from the y of the usable rows."""
    response, subject = schema.response, f"in {origin}, column {schema.response.name!r}"
    is_text = response.kind == Kind.CATEGORY
    count = len(response.levels if is_text else np.unique(y))
    if loss is None and is_text:
        loss = MULTINOMIAL if count > 2 else LOGISTIC
    loss = loss or (LOGISTIC if count == 2 < len(y) else SQUARED)
    if loss == MULTINOMIAL and schema.offset:
        raise InputError("the multinomial loss takes no `offset`, since each class would need one")
    if loss == POISSON and not y.any():
        raise InputError(f"{subject} has no count above 0, so there is no rate to fit")
    if not isinstance(loss, ClassLoss):
        return replace(schema, loss=loss)

    if count > min(MOST_CLASSES, max(len(y) / 2, min(len(y) - 1, _FEW_VALUES), 2)):
        raise InputError(
            f"{subject} has {count:,} different values in {len(y):,} rows, which are too many to "
            f"be classes; there may be one for every two rows, and at most {MOST_CLASSES:,}"
        )
    classes = _labels(response.levels) if is_text else tuple(map(_plain, np.unique(y).tolist()))
    if count < 2:
        raise InputError(f"{subject} has only the class {classes[0]!r}, and a classifier needs two")
    if loss == LOGISTIC and count > 2:
        raise InputError(
            f"{subject} has {count:,} classes ({listing([*map(str, classes)], 6)}), and the "
            "logistic loss takes two; set `loss='multinomial'`, or name some in `missing`"
        )
    return replace(schema, loss=loss, classes=classes)


def _labels(levels: tuple[str, ...]) -> tuple[Label, ...]:
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in levels):
        return tuple(map(int, levels))
    return (False, True) if levels == ("False", "True") else levels


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number


def offsets(sheet: Sheet, schema: Schema, values: dict[Column, Floats]) -> Floats | None:
    """The known part of each row's prediction. With no exposure it is −∞, for a count of 0."""
    if not schema.exposure:
        return values[sheet.find(schema.offset)] if schema.offset else None
    column = sheet.find(schema.exposure)
    sheet.refuse_any(values[column] < 0, "is negative, which an exposure cannot be", column)
    with np.errstate(divide="ignore"):
        return np.log(values[column])


def other_losses(y: Floats) -> list[str]:
    """The losses that might suit a y better than squared error, if it is a few whole numbers."""
    values = np.unique(y)
    if (values % 1).any() or not 2 < len(values) <= min(2 * _FEW_VALUES, len(y) / 2):
        return []
    uses = {"poisson": "counts", "multinomial": "classes"}
    suitable = list(uses)[bool(values[0] < 0) :]
    return [f"`loss={name!r}` if they are {uses[name]}" for name in suitable]
