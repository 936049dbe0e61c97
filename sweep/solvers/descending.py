"""Paths by `kernels.glm`, for any penalty that it can express."""

from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.losses import SQUARED, Likelihood
from sweep.notes import note
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .unpenalized import unpenalized

_FEW_ENTRIES = 64  # Up to here, weights are quicker to keep whole than on their support.


def descend(
    loss: Likelihood, data: Observations, lam: Floats, terms: Any, starts: Floats | None = None
) -> Paths:
    """Solve at each λ above 0, under a `kernels.glm.Penalty`.

    A penalty that grows without bound holds every weight that it applies to. So a fit then exists
    if the free columns alone have one.
    """
    data, rest = _compressed(data) if loss == SQUARED else (data, 0.0)
    is_free, exists = terms.l1 + terms.l2 == 0, np.ones(data.y.shape[:2], bool)
    free_dimension: Any = 0
    if is_free.any():
        free = unpenalized(loss, data.on_columns(is_free))
        exists, free_dimension = ~np.isnan(free.loss), free.dimension[:, None, None]
    w, total, omega, is_used = kernels.glm.follow(loss.family, data, lam, terms, exists, starts)
    failed = np.isnan(total)
    if count := int(failed[exists].sum()):
        note(f"a {loss.name} fit failed", "its minimum was not reached; use a larger λ", count)
    w[~exists] = 0.0
    # Between classes, only the differences of free weights count, so they are made to sum to 0.
    if data.outputs > 1:
        w[..., is_free] -= w[..., is_free].mean(axis=3, keepdims=True)
        is_used[..., is_free] = True

    by_entry, is_used = w.reshape(*total.shape, -1), is_used.reshape(*exists.shape, -1)
    weights = _on_their_support(by_entry, is_used) if terms.l1.any() else Weights(by_entry)
    if terms.l2.any() or len(terms.groups):
        wanted = ~failed if data.wants_d_eff is None else ~failed & data.wants_d_eff[:, None, None]
        d_eff = kernels.glm.effective_dimension(loss.family, data, w, lam, terms, wanted)
    else:  # The columns of a sparse fit are independent of each other and of the free ones.
        d_eff = weights.count(is_used & np.tile(~is_free, data.outputs)) + free_dimension
    return Paths(weights, total + rest, omega, np.where(failed, np.nan, d_eff))


def _compressed(data: Observations) -> tuple[Observations, Any]:
    """As many points as columns, and the squared error that is left."""
    if data.is_sparse or data.points < 2 * data.columns:
        return data, 0.0
    design, y, rest = kernels.compressing.compress(*data.least_squares())
    compressed = data._replace(design=design, y=y, weight=None, offset=None)
    return compressed._replace(condensed_from=data.total_weight), rest[..., None]


def _on_their_support(w: Floats, is_used: Bools) -> Weights:
    entries = w.shape[3]
    if entries <= _FEW_ENTRIES:
        return Weights(w)
    places = max(is_used.sum(axis=2).max(), 1)
    support = np.argsort(~is_used, axis=2, kind="stable")[..., :places]
    values = np.take_along_axis(w, support[:, :, None], axis=3)
    is_needed = np.take_along_axis(is_used, support, axis=2)
    return Weights(values, np.where(is_needed, support, entries), entries)
