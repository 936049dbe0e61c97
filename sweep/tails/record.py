"""What a problem says of the rare trials behind its means."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Columns, Shrinkage
from sweep.trials import Cells

UNSEEN_TRIALS = 1.4
"""Trials that a run expects three of are all missed once in e³ = 20 runs. A 95% interval is 2.13
standard errors wide on each side, so it covers three if the error counts 3/2.13 of them."""

_FEWEST_EVENTS = 100
"""A mean that rests on fewer events is uncertain by over 10%, twice what a reliable mean may be, so
a run that shows less was lucky. That factor of two is a choice, and is not derived."""

SAFE_PRICE = 4.0
"""From this λ/σ² on, noise lets a column into a selection in under 5% of trials, since it must pass
two standard deviations. That this is seldom enough is tuned, not derived."""


def is_too_rare(chance: Floats, trials: int) -> Bools:
    """Whether a run meets an event too seldom to know a mean that rests on it."""
    return (chance < 1) & (trials * chance < _FEWEST_EVENTS)


def unseen_cost(cost: Floats | float, chance: Floats | float, trials: Floats | int) -> Floats:
    """The least standard error that covers an event of this cost, and of at most this chance."""
    return cost * np.minimum(chance, UNSEEN_TRIALS / trials)


class Tails(NamedTuple):
    """What theory knows of the mean of Eout. Each part broadcasts to (response, setting)."""

    infinite: Bools = np.zeros((), bool)
    zero: Bools = np.zeros((), bool)  # every fit is exact, so a sample has only rounding to show
    undersampled: Bools = np.zeros((), bool)  # it rests on draws too rare for the run to meet
    unseen: Floats = np.zeros(())  # the `unseen_cost` of rare events whose cost has a bound


class TailTraits(NamedTuple):
    """What holds for the tails of all of a problem's cells."""

    are_known: bool = True
    """If False, a run keeps its costliest trial, and the error bar allows for worse ones."""

    show_on_fresh_points: bool = False
    """Whether a fit with a huge Eout errs at almost any new point, so that validation rejects it.
    A polynomial does not: it can be huge in one gap between the points, and good elsewhere."""

    why_undersampled: str = (
        "its mean rests on draws too rare for this run to have seen; "
        "use a larger λ, more points or many more trials"
    )
    """The reason and the remedy that the user is given for an undersampled cell."""


@dataclass(frozen=True)
class Theory(ABC):
    """The tails of penalized least squares on one kind of random design.

    Its arrays broadcast to the shared axes of the cells, and then a last axis over λ.
    """

    cells: Cells
    trials: int
    n: int
    columns: Columns
    sigma2: Floats
    holds_target: Bools  # whether some weights give the target exactly

    @property
    def lam(self) -> Floats:
        return self.cells.lam

    @abstractmethod
    def diverges(self, shrinkage: Shrinkage, unshrunk: Ints, lam: float) -> bool:
        """Whether noise makes the mean infinite, if these columns are fitted by least squares."""

    @abstractmethod
    def undersampled(self, shrinkage: Shrinkage) -> Bools:
        """Where the mean rests on designs that the run cannot expect to meet."""

    @abstractmethod
    def unseen(self, shrinkage: Shrinkage) -> Floats:
        """The `unseen_cost` of a trial whose fit has the wrong columns."""

    def undersampled_subsets(self, used: Ints) -> Bools:
        """Where least squares on so many chosen columns is, as (response, size) or (size,).

        Any columns may be chosen, and those left out act as noise. So unless a problem knows
        better, a subset can be trusted only if a noisy fit of all the columns can.
        """
        whole = replace(self._at_lam(0.0), sigma2=self.sigma2 + 1).tails()
        return (whole.infinite | whole.undersampled) & (used > 0)

    def _at_lam(self, lam: float) -> Self:
        """The theory of the same selection, with one λ in place of its sizes."""
        regularizer, tuning = self.cells.regularizer.along(()), {"lam": np.array([lam])}
        return replace(self, cells=replace(self.cells, regularizer=regularizer, tuning=tuning))

    def _along_sizes(self, factors: Floats) -> Tails:
        """A selection of some size is least squares on that many columns, or on all as at λ = 0."""
        cells, columns = self.cells, self.columns.size
        used = np.minimum(np.count_nonzero(factors == 0) + cells.path, columns)
        shrinkage = cells.linear.shrinkage(factors)
        diverges = np.array([self.diverges(shrinkage, np.arange(count), 0) for count in used])
        is_noisy = np.broadcast_to(self.sigma2 > 0, (*cells.response_shape, 1)).reshape(-1, 1)
        # A true column is lost when noise in another outbids it, as it would be at this price.
        price = max(2 * np.log(columns), SAFE_PRICE) * self.sigma2.max()
        unseen = self._at_lam(price).tails().unseen * (used > 0)
        of_subsets = Tails(
            is_noisy & diverges, np.zeros((), bool), self.undersampled_subsets(used), unseen
        )
        both = zip(self._at_lam(0.0).tails(), of_subsets, strict=True)
        return Tails._make(np.where(used == columns, whole, subset) for whole, subset in both)

    def tails(self) -> Tails:
        """The tails at every value of the regularizer's parameters."""
        cells, factors = self.cells, self.cells.linear.factors(self.columns)
        if "lam" not in cells.tuning:
            return self._along_sizes(factors)
        infinite, undersampled, unseen = [], [], []
        for regularizer in cells.linear.at_each(cells.tuning):
            shrinkage = regularizer.shrinkage(factors)
            at_zero, above_zero = (
                self.diverges(shrinkage, np.flatnonzero(regularizer.unshrunk(factors, lam)), lam)
                for lam in (0, 1)
            )
            infinite.append((self.sigma2 > 0) & (above_zero | at_zero & (self.lam == 0)))
            with np.errstate(all="ignore"):  # λ and σ² may be 0.
                undersampled.append(self.undersampled(shrinkage))
                unseen.append(self.unseen(shrinkage))

        def by_cell(parts: list[np.ndarray]) -> np.ndarray:
            shape = (*cells.response_shape, len(self.lam))
            whole = np.concatenate([np.broadcast_to(part, shape) for part in parts], axis=-1)
            return whole.reshape(cells.responses, -1)

        # With no noise and enough points, least squares recovers a target that the model holds.
        is_exact = (self.sigma2 == 0) & self.holds_target & (self.n >= self.columns.size)
        zero = by_cell([is_exact] * len(infinite)) & cells.is_least_squares
        return Tails(by_cell(infinite), zero, by_cell(undersampled), by_cell(unseen))
