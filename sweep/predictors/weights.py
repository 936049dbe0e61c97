"""Fitted weights, which leave out the columns that a sparse path never uses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints, blocks
from sweep.caching import cached_property
from sweep.errors import InputError
from sweep.losses import SQUARED, Loss
from sweep.observations import Observations

from .base import Predictors

_MOST_COLUMNS_WITHOUT_BLAS = 64  # Beyond this, a matrix product repays the cost of its call.

MOST_RESIDUALS = 2**22
"""Residuals by setting and point are formed this many at a time, which take 34 MB."""


class Weights(Predictors):
    """The weights of many linear fits.

    `values` is (trial, response, setting, place). `support` is (trial, response, place), and gives
    the column at each place, in rising order. Places that a path does not need come last, and have
    the column `columns` and the value 0. With no `support`, the places are the columns.
    A fit to several classes has all the weights of its first class, then those of the next.
    """

    def __init__(self, values: Floats, support: Ints | None = None, columns: int = 0) -> None:
        self.values, self.support = values, support
        self.columns = values.shape[3] if support is None else columns

    @property
    def size(self) -> int:
        """How many numbers they take in memory."""
        return self.values.size

    @property
    def settings(self) -> int:
        return self.values.shape[2]

    def predict(self, trial: int, response: int, z: Floats) -> Floats:
        return linear_predictions(self.of(trial, response), z)

    def total_loss(self, loss: Loss, data: Observations) -> Floats:
        if loss == SQUARED and not data.is_sparse:
            return self.squared_error(*data.least_squares())
        return self.each(lambda slab: Predictors.total_loss(slab, loss, data))

    def with_values(self, values: Floats) -> "Weights":
        """Other weights on the same support."""
        return Weights(values, self.support, self.columns)

    def unscaled(self, scales: Floats) -> "Weights":
        places = np.minimum(self.column_at_each_place(), self.columns - 1)
        at_each_place = np.take_along_axis(scales[:, None], places, axis=2)
        return self.with_values(self.values / at_each_place[:, :, None])

    def column_at_each_place(self) -> Ints:
        """The support, also of weights that have none."""
        if self.support is not None:
            return self.support
        return np.full((*self.values.shape[:2], self.columns), np.arange(self.columns))

    def dense(self) -> Floats:
        """The weights as (trial, response, setting, column)."""
        if self.support is None:
            return self.values
        dense = np.zeros((*self.values.shape[:3], self.columns))
        trial, response, place = np.nonzero(self.support < self.columns)
        column = self.support[trial, response, place]
        dense[trial, response, :, column] = self.values[trial, response, :, place]
        return dense

    def of(self, trial: int, response: int) -> Floats:
        """The weights of one path, as (setting, column)."""
        one = slice(trial, trial + 1), slice(response, response + 1)
        support = None if self.support is None else self.support[one]
        return Weights(self.values[one], support, self.columns).dense()[0, 0]

    def pick(self, settings: Ints) -> "Weights":
        trial, response = np.arange(len(settings))[:, None, None], np.arange(settings.shape[1])
        return self.with_values(self.values[trial, response[:, None], settings])

    def count(self, among: Bools | None = None) -> Floats:
        """How many weights of each fit are not 0, among some columns (trial, response, column)."""
        is_used = self.values != 0
        if among is not None and self.support is not None:
            among = np.take_along_axis(among, np.minimum(self.support, self.columns - 1), axis=2)
        if among is not None:
            is_used &= among[:, :, None]
        return np.einsum("trsp->trs", is_used.view(np.uint8), dtype=np.int32).astype(float)

    def dot(self, vectors: Floats) -> Floats:
        """Each fit's inner product with its path's vector (trial, response, column).

        The bits do not depend on how many unused places there are.
        """
        if self.support is None:
            return np.vecdot(self.values, vectors[:, :, None])
        products = np.empty(self.values.shape[:3])
        for path in np.ndindex(products.shape[:2]):
            used = self.support[path][self.support[path] < self.columns]
            products[path] = np.vecdot(self.values[path][:, : len(used)], vectors[path][used])
        return products

    def squared_error(self, design: Floats, y: Floats) -> Floats:
        """‖Zw − y‖² of each fit, for Z (trial, column, point) and y (trial, response, point)."""
        if self.support is not None or self.columns <= _MOST_COLUMNS_WITHOUT_BLAS:
            return kernels.sparse.squared_error(self.values, self.column_at_each_place(), design, y)
        errors = np.empty(self.values.shape[:3])
        for block in blocks(errors.shape, MOST_RESIDUALS / y.shape[2]):
            trials, responses, _ = block
            residuals = self.values[block] @ design[trials, None]
            residuals -= y[trials, responses, None]
            errors[block] = np.square(residuals, out=residuals).sum(axis=3)
        return errors

    def minus(self, other: "Weights") -> "Weights":
        """The difference of each pair of fits."""
        first, second = _on_one_support([self, other])
        return first.with_values(first.values - second.values)

    @staticmethod
    def joined(parts: Sequence["Weights"], axis: int) -> "Weights":
        supports = [part.support for part in parts if part.support is not None]
        if len(supports) < len(parts):
            return Weights(np.concatenate([part.dense() for part in parts], axis))
        if axis == 2:
            parts = _on_one_support(parts)
            return parts[0].with_values(np.concatenate([part.values for part in parts], axis))
        width, columns = max(support.shape[2] for support in supports), parts[0].columns
        values = np.concatenate([_widened(part.values, width, 0) for part in parts], axis)
        support = np.concatenate([_widened(each, width, columns) for each in supports], axis)
        return Weights(values, support, columns)


def linear_predictions(w: Floats, z: Any) -> Floats:
    """Predictions (fit, point, any classes) from weights (fit, column) and a Z (point, column)."""
    if w.shape[1] == z.shape[1]:
        return w @ z.T
    by_class = w.reshape(-1, z.shape[1]) @ z.T
    return by_class.reshape(len(w), -1, z.shape[0]).swapaxes(1, 2)


def as_weights(fits: Predictors) -> Weights:
    """The fits, for whatever needs them to be linear."""
    if not isinstance(fits, Weights):
        raise InputError("this needs a regularizer whose fits have weights")
    return fits


class Blends(Weights):
    """γ·`at_1` + (1 − γ)·`at_0` for each γ, where both have one support. γ varies slowest.

    The blends themselves are only formed if `values` is read.
    """

    def __init__(self, at_0: Weights, at_1: Weights, gamma: Floats) -> None:
        self.at_0, self.at_1, self.gamma = at_0, at_1, gamma
        self.support, self.columns = at_1.support, at_1.columns

    @property
    def size(self) -> int:
        return self.at_1.size * (3 + len(self.gamma))  # with the blends that it may come to hold

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        at_0, at_1 = self.at_0.values[:, :, None], self.at_1.values[:, :, None]
        values = _blend(at_0, at_1, self.gamma[:, None, None])
        return values.reshape(*values.shape[:2], -1, values.shape[4])

    @cached_property
    def _halfway(self) -> Weights:
        values = self.at_0.values + self.at_1.values
        values *= 0.5
        return self.with_values(values)

    def unscaled(self, scales: Floats) -> "Blends":
        return Blends(self.at_0.unscaled(scales), self.at_1.unscaled(scales), self.gamma)

    def pick(self, settings: Ints) -> Weights:
        which_gamma, inner = np.divmod(settings, self.at_1.values.shape[2])
        at_0, at_1 = self.at_0.pick(inner).values, self.at_1.pick(inner).values
        return self.with_values(_blend(at_0, at_1, self.gamma[which_gamma][..., None]))

    def count(self, among: Bools | None = None) -> Floats:
        """A blend strictly between the two uses the columns of either, even if they cancel."""
        at_0, at_1 = self.at_0.count(among), self.at_1.count(among)
        is_used = (self.at_0.values != 0) | (self.at_1.values != 0)
        between = self.with_values(is_used).count(among)
        return np.concatenate([{0: at_0, 1: at_1}.get(g, between) for g in self.gamma], axis=2)

    def quadratic(self, score: Callable[[Weights], Floats]) -> Floats:
        """Such a score is a parabola in γ, so three values of γ give all the others."""
        trials, responses, inner = self.at_1.values.shape[:3]
        known = (score(each).reshape(-1, inner) for each in (self.at_0, self._halfway, self.at_1))
        out = np.empty((trials * responses, len(self.gamma), inner))
        kernels.relaxing.parabolas(*map(np.ascontiguousarray, known), self.gamma, out)
        return out.reshape(trials, responses, -1)

    def squared_error(self, design: Floats, y: Floats) -> Floats:
        return self.quadratic(lambda weights: weights.squared_error(design, y))


def _blend(at_0: Floats, at_1: Floats, gamma: Floats) -> Floats:
    values = gamma * at_1
    values += (1 - gamma) * at_0
    return values


def _widened(array: np.ndarray, width: int, filler: int) -> np.ndarray:
    """An array with its last axis filled up to `width`."""
    wider = np.full((*array.shape[:-1], width), filler, array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider


def _on_one_support(parts: Sequence[Weights]) -> list[Weights]:
    """The same weights, with each path on the union of its supports."""
    supports = [part.support for part in parts if part.support is not None]
    if len(supports) < len(parts):
        return [Weights(part.dense()) for part in parts]
    columns, union = parts[0].columns, np.sort(np.concatenate(supports, axis=2))
    union[..., 1:][union[..., 1:] == union[..., :-1]] = columns
    union.sort()
    union = union[..., : max((union < columns).sum(axis=2).max(), 1)].copy()
    moved = []
    for part, support in zip(parts, supports, strict=True):
        values = np.zeros((*part.values.shape[:3], union.shape[2]))
        for path in np.ndindex(union.shape[:2]):
            used = support[path][support[path] < columns]
            values[path][:, np.searchsorted(union[path], used)] = part.values[path][:, : len(used)]
        moved.append(Weights(values, union, columns))
    return moved
