"""Fitted weights, which leave out the columns that a sparse path never uses."""

from dataclasses import dataclass, replace

import numpy as np

from sweep.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Weights:
    """The weights of many fits.

    `values` is (trial, response, setting, place). `support` is (trial, response, place), and gives
    the column at each place, in rising order. Places that a path does not need come last, and have
    the column `columns` and the value 0. With no `support`, the places are the columns.
    """

    values: Floats
    support: Ints | None = None
    columns: int = 0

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
        return replace(self, values=self.values[one], support=support).dense()[0, 0]

    def count(self, among: Bools | None = None) -> Floats:
        """How many weights of each fit are not 0, among some columns (trial, response, column)."""
        is_used = self.values != 0
        if among is not None and self.support is not None:
            among = np.take_along_axis(among, np.minimum(self.support, self.columns - 1), axis=2)
        if among is not None:
            is_used &= among[:, :, None]
        return is_used.sum(axis=3, dtype=float)

    @staticmethod
    def joined(parts: list["Weights"], axis: int) -> "Weights":
        """The weights of several calls, side by side along the trials or the settings."""
        return Weights(np.concatenate([part.dense() for part in parts], axis))
