"""Cells that are computed together."""

import math
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.caching import cached_property
from sweep.errors import FitError, RunError, SweepError
from sweep.observations import Observations
from sweep.predictors import Paths
from sweep.regularizers import Columns, Method, Need, Regularizer, linear

from .slabs import solve_in_slabs
from .streams import BATCHES

MOST_WEIGHTS = 2**24
"""A path's weights are held whole up to this many (134 MB), or up to the size of its design."""


def path_length(tuning: Mapping[str, Sized]) -> int:
    """How many labels the last tuning axis has. With no such axis, a path is one setting."""
    lengths = [len(labels) for labels in tuning.values()]
    return lengths[-1] if lengths else 1


@dataclass(frozen=True)
class Cells:
    """Cells that share a method and, in each trial, a design.

    A *response* is one combination of the labels along the shared axes, and has its own y.
    A *setting* is one combination of the labels along the method's own axes. Both count row-major.
    A *path* is the settings along the last of those axes, which is λ where there is one.
    """

    regularizer: Method
    labels: dict[str, Any]  # one on each of the problem's axes that is not shared
    shared: dict[str, Any]  # an array of rising labels on each shared axis
    tuning: dict[str, Any]  # the same on each tuning axis that changes the method's fit
    scenario: str | None = None  # which has given some of the labels
    batches_with_d_eff: int = BATCHES  # where it costs more than the fit
    needs_ein: bool = True  # as the fits to a fold or to a second data set do not

    @cached_property
    def response_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.shared.values()))

    @cached_property
    def responses(self) -> int:
        return math.prod(self.response_shape)

    @cached_property
    def settings(self) -> int:
        return math.prod(map(len, self.tuning.values()))

    @property
    def path_length(self) -> int:
        return path_length(self.tuning)

    @property
    def paths(self) -> int:
        """How many each response has."""
        return self.settings // self.path_length

    @cached_property
    def have_weights(self) -> bool:
        """Whether their fits do. It is kept, since every few trials ask."""
        return Need.WEIGHTS in self.regularizer.offers()

    @property
    def linear(self) -> Regularizer:
        """The method, for whatever needs weights along λ."""
        return linear(self.regularizer)

    @property
    def lam(self) -> Floats:
        return self.tuning["lam"]

    @property
    def path(self) -> Floats:
        """The labels along the last tuning axis: λ, or the sizes of a subset."""
        return [*self.tuning.values()][-1]

    @property
    def is_least_squares(self) -> Bools:
        """Whether each setting is known to be least squares. A user's regularizer may not be."""
        if self.regularizer.code or "lam" not in self.tuning:
            return np.zeros(self.settings, bool)
        return np.tile(self.lam == 0, self.paths)

    def by_response(self, axis: str) -> Any:
        """Each response's label on a shared axis."""
        places = np.unravel_index(np.arange(self.responses), self.response_shape)
        return self.shared[axis][places[list(self.shared).index(axis)]]

    def fit(self, data: Observations, columns: Columns, scales: Floats | None = None) -> Paths:
        """Fit each training set at every setting.

        The method sees each column over its scale (trial, column). The fits take it as it was.
        """
        data = data._replace(wants_loss=self.needs_ein)
        if scales is not None:
            data = data._replace(design=data.design / scales[..., None])

        def fit(slab: Cells) -> Paths:
            paths = self.regularizer.fit(slab.tuning, data, columns)
            if scales is None:
                return paths
            return paths._replace(predictors=paths.predictors.unscaled(scales))

        most = max(MOST_WEIGHTS, data.design[0].size)
        return solve_in_slabs(self, fit, data.points, columns.size * data.outputs, most)

    def labels_at(self, response: int) -> dict[str, Any]:
        """The labels of one response's curve."""
        labels = {"regularizer": self.regularizer.name}
        labels |= {"scenario": self.scenario} if self.scenario else {}
        shared = {axis: self.by_response(axis)[response].item() for axis in self.shared}
        return labels | self.labels | shared

    def describe(self, response: int = 0) -> str:
        """Name the curve of one response."""
        return ", ".join(
            f"{axis}={label}" if isinstance(label, str) else f"{axis}={label:g}"
            for axis, label in self.labels_at(response).items()
        )

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Turn whatever stops a trial into a `RunError` that names the cell."""
        try:
            yield
        except SweepError as error:
            response = error.response if isinstance(error, FitError) else 0
            raise RunError(f"at {self.describe(response)}: {error}") from error
        except MemoryError as error:
            raise RunError(f"at {self.describe()}: a worker ran out of memory") from error
