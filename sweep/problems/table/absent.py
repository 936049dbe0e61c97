"""Training rows that lack a class, or have no count above 0.

A free intercept then has no best value, and any held-out row of that outcome would cost without
bound. So the fit gets half a row of it, at the mean of the features, as a Jeffreys prior would add.
That row says nothing of any input.
"""

import numpy as np

from sweep.losses import POISSON
from sweep.observations import Observations
from sweep.tables import Schema


def with_every_outcome(data: Observations, schema: Schema) -> Observations:
    """One training set, with half a row after its own for each outcome that it lacks."""
    y = data.y[0, 0]
    if schema.classes:
        absent = np.flatnonzero(np.bincount(y.astype(int), minlength=len(schema.classes)) == 0)
    else:
        absent = np.ones(int(schema.loss == POISSON and not y.any()), int)
    if not len(absent):
        return data
    weight = np.ones(len(y)) if data.weight is None else data.weight[0]
    shares, design = weight / weight.sum(), data.design[0]
    means = np.tile(design @ shares, (len(absent), 1))
    if data.is_sparse:
        from scipy.sparse import csr_array, vstack

        z = vstack([design.T, csr_array(means)])
    else:
        z = np.vstack([design.T, means])
    half = np.full(len(absent), min(weight.mean(), 1.0) / 2)  # Weights may be shares of 1.
    offset = data.offset
    if offset is not None:
        offset = np.r_[offset[0], np.full(len(absent), offset[0] @ shares)]
    return Observations.of(z, np.r_[y, absent], np.r_[weight, half], offset, data.outputs)
