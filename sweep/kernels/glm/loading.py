"""From `Observations` to the padded arrays of one trial at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.observations import Observations

from ..jit import helper
from ..products import copy_unpadded, dot
from .design import Design
from .families import OF_OFFSET, Points


class TrialArrays(NamedTuple):
    """As in `Observations`, but always of the same types, so that a kernel is compiled once."""

    dense: Floats  # with no columns if the design is sparse
    y: Floats
    weight: Floats
    offset: Floats
    total_weight: Floats


def in_parts(data: Observations) -> Iterator[tuple[Design, TrialArrays, slice]]:
    """Dense trials all at once, with room for the design of one. Sparse ones go one by one."""
    weight = data.weights
    offset = np.zeros(weight.shape) if data.offset is None else data.offset
    dense = np.empty((len(data.y), 0, 0)) if data.is_sparse else data.design
    given = dense, data.y, weight, offset, data.total_weight
    arrays = [np.require(each, float, ["C", "W"]) for each in given]
    if not data.is_sparse:
        yield Design.empty(data.columns, data.points), TrialArrays(*arrays), slice(None)
        return
    for trial, matrix in enumerate(data.design):
        at = slice(trial, trial + 1)
        yield Design.of_sparse(matrix), TrialArrays(*(each[at] for each in arrays)), at


@helper
def load_trial(trials: TrialArrays, trial: int, design: Design, points: Points) -> None:
    """Copy all that a trial's responses share."""
    for j in range(trials.dense.shape[1]):
        copy_unpadded(trials.dense[trial, j], design.dense[j])
    copy_unpadded(trials.weight[trial], points.weight)
    points.total_weight[0] = trials.total_weight[trial]
    copy_unpadded(trials.offset[trial], points.offset)
    points.lengths[OF_OFFSET] = math.sqrt(dot(points.offset, points.offset))
