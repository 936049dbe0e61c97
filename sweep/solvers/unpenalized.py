"""Fits with no penalty, and whether they exist.

Under *separation* the loss falls for ever along some direction: there are weights that tell the
classes apart, or that pick out counts of 0. Along it, the loss's curvature is never more than its
gradient. So a fit whose gradient has all but vanished is a true minimum just if its curvature has
not, in any direction. In an orthonormal basis of the columns, one threshold decides that.
"""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints
from sweep.losses import SQUARED, Likelihood
from sweep.notes import note
from sweep.observations import Observations

_LAM_OF_THE_TOLERANCE = 1e-4  # Nothing is penalized, so λ only sets how small the gradient gets.
_LEAST_CURVATURE = 1e-11  # times √N and the size of y: about 100 times the gradient's rounding
_NO_MINIMUM = (
    "no minimum exists, because columns that nothing penalizes separate the classes, or pick out "
    "counts of 0 (separation); penalize them, with a λ above 0"
)


class Unpenalized(NamedTuple):
    w: Floats  # (trial, response, output, column); 0 where there is no minimum
    loss: Floats  # (trial, response); NaN there
    rank: Ints  # (trial): that of the design
    dimension: Ints  # (trial): how many weights the predictions determine
    rows: Floats  # (trial, column, vector): a short design with the same dependent columns


def unpenalized(loss: Likelihood, data: Observations) -> Unpenalized:
    """Minimize the summed loss alone. Where columns depend on each other, w is one of many."""
    design, paths = data.dense(), data.y.shape[:2]
    weight = data.weights
    mean_weight = weight.mean(axis=1, keepdims=True)
    weight = weight / mean_weight
    to_weights, rank, rows = _orthonormal_basis(design * np.sqrt(weight)[:, None])
    on_basis = data._replace(design=to_weights.mT @ design, weight=weight)

    zero, lam = np.zeros(on_basis.columns), np.array([_LAM_OF_THE_TOLERANCE])
    found = kernels.glm.follow(
        loss.family, on_basis, lam, kernels.glm.Penalty(zero, zero), np.ones(paths, bool)
    )
    exists = ~np.isnan(found.loss)
    dimension = rank * max(data.outputs - 1, 1)  # Adding the same to all classes changes nothing.
    if loss != SQUARED:
        # Under a ridge of this λ, the effective dimension counts the directions of more curvature.
        size = np.maximum(data.y.mean(axis=2, keepdims=True), 1.0)
        least = _LEAST_CURVATURE * np.sqrt(data.points) * size
        curved = kernels.glm.effective_dimension(
            loss.family, on_basis, found.w, least, kernels.glm.Penalty(zero, zero + 1), exists
        )
        exists = curved > dimension[:, None, None] - 0.5
    if count := int(np.count_nonzero(~exists)):
        note(f"a {loss.name} fit failed", _NO_MINIMUM, count)
    w = (found.w[:, :, 0] * exists[..., None]) @ to_weights.mT[:, None]
    if data.outputs > 1:
        w -= w.mean(axis=2, keepdims=True)
    total = np.where(exists, found.loss, np.nan)[..., 0] * mean_weight
    return Unpenalized(w, total, rank, dimension, rows)


def refits(loss: Likelihood, data: Observations, is_used: Bools) -> tuple[Floats, Bools]:
    """The unpenalized weights on some entries (trial, response, λ, entry), and where none exist.

    With several classes, a column that any of them uses is refitted for all.
    """
    w, has_none = np.zeros(is_used.shape), np.zeros(is_used.shape[:3], bool)
    by_column = is_used.reshape(*has_none.shape, data.outputs, -1).max(axis=3)
    for path in np.ndindex(has_none.shape[:2]):
        for columns in np.unique(by_column[path], axis=0):
            if columns.any():
                lams = (by_column[path] == columns).all(axis=1)
                found = unpenalized(loss, data.one(*path).on_columns(columns))
                w[path][np.ix_(lams, np.tile(columns, data.outputs))] = found.w.ravel()
                has_none[path][lams] = np.isnan(found.loss.item())
    return w, has_none


def _orthonormal_basis(design: Floats) -> tuple[Floats, Ints, Floats]:
    """The weights (trial, column, vector) that make the basis, the rank, and the design in it.

    The vectors past a trial's rank are 0. No column's units bear on the rank.
    """
    lengths = np.linalg.norm(design, axis=2, keepdims=True)
    scale = np.divide(1, lengths, out=np.zeros(lengths.shape), where=lengths > 0)
    triangle, *_ = kernels.compressing.compress(design * scale, y=np.zeros_like(design[:, :1]))
    _, strength, directions = np.linalg.svd(triangle.mT, full_matrices=False)
    is_kept = strength > strength[:, :1] * max(design.shape[1:]) * np.finfo(float).eps
    inverse = np.divide(1, strength, out=np.zeros(strength.shape), where=is_kept)
    in_basis = lengths * directions.mT * (strength * is_kept)[:, None]
    return scale * directions.mT * inverse[:, None], is_kept.sum(axis=1), in_basis
