"""What a rule is, and what it may look at."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.caching import cached_property
from sweep.problems import Problem, Size, Validation
from sweep.regularizers import Need
from sweep.trials import Cells, Draws, Fits, Stream
from sweep.user_code import UserCode

FOLDS = Stream(100)  # beyond the numbers of any problem's own streams
_TIED = 1e-12  # Criteria within this share of each other differ only by rounding.

NO_CHOICE = -1
"""In place of a setting, where a rule has none that it may choose. Its trial then fails."""


class FoldErrors(NamedTuple):
    """What cross-validation finds of each fit (trial, response, setting)."""

    mean: Floats  # the loss on a held-out point
    standard_error: Floats  # from the spread of the folds' means


class Evidence:
    """Some trials with their fits. The rules that look at them share what is computed."""

    def __init__(self, problem: Problem, fits: Fits) -> None:
        self.problem, self.fits = problem.at(fits.draws.cells), fits
        self._by_folds: dict[int, FoldErrors] = {}

    def fold_errors(self, folds: int) -> FoldErrors:
        if folds not in self._by_folds:
            self._by_folds[folds] = self._cross_validate(folds)
        return self._by_folds[folds]

    def _cross_validate(self, folds: int) -> FoldErrors:
        """Running sums, by Welford's method, keep memory from growing with the folds."""
        draws = self.fits.draws
        total, mean, squares = np.zeros((3, *self.fits.paths.loss.shape))
        for count, rows in enumerate(np.array_split(self._fold_order, folds, axis=1), 1):
            loss = self.problem.held_out_loss(draws, rows)
            total += loss
            surprise = loss / rows.shape[1] - mean
            mean += surprise / count
            squares += surprise**2 * (1 - 1 / count)
        return FoldErrors(total / draws.points, np.sqrt(squares / (folds - 1) / folds))

    @cached_property
    def _fold_order(self) -> Ints:
        """Each trial's points are shuffled first, since a problem may draw them in any order."""
        draws = self.fits.draws
        shuffled = draws.trials.uniforms(FOLDS, draws.points).argsort(axis=1)
        return self.problem.fold_order(draws, shuffled)

    @cached_property
    def validation(self) -> Validation:
        return self.problem.validation(self.fits.draws)


@dataclass(frozen=True)
class Rule(ABC):
    """Picks, in each trial, the setting of least criterion. Ties go to the simpler fit."""

    name: str
    code: UserCode | None = None  # if it is a user's own

    needs: ClassVar[tuple[Need, ...]] = ()

    sees_fresh_points: ClassVar[bool] = False
    """Whether it would notice a fit that is wild only away from the training points."""

    @abstractmethod
    def criterion(self, evidence: Evidence) -> Floats:
        """A number for each fit (trial, response, setting).

        ∞ is chosen only as a last resort. NaN is never chosen, and nor is a fit that failed.
        """

    def choose(self, evidence: Evidence) -> Ints:
        """The setting of each (trial, response), or `NO_CHOICE`."""
        fits = evidence.fits
        self.check_size(evidence.problem.size_of(fits.draws))  # A user's problem shows it only now.
        return least(fits.where_fitted(self.criterion(evidence)), fits.draws.cells)

    def scorer(self, evidence: Evidence) -> Draws:
        """The trials that score the chosen fit."""
        return evidence.fits.draws

    def named(self, name: str) -> "Rule | None":
        """The rule of this name, if it is this one or one of its family."""
        return self if name == self.name else None

    def check_size(self, size: Size) -> None:  # noqa: B027  Most rules work at any size.
        """Refuse trials that have too few points for the rule."""


def least(criterion: Floats, cells: Cells) -> Ints:
    """The setting of least criterion along the last axis."""
    lowest = np.fmin.reduce(criterion, axis=-1, keepdims=True)
    tied = np.where(np.isinf(lowest), 0.0, _TIED * abs(lowest))
    return simplest(criterion <= lowest + tied, criterion, cells)


def simplest(allowed: Bools, criterion: Floats, cells: Cells) -> Ints:
    """The allowed setting nearest the path's simple end, such as the largest λ, or `NO_CHOICE`.

    Among several paths, it is the one of least criterion there.
    """
    path_length = cells.path_length
    by_path = (*allowed.shape[:-1], -1, path_length)
    allowed, criterion = allowed.reshape(by_path), criterion.reshape(by_path)
    from_simplest = np.arange(path_length)[:: 1 if cells.regularizer.starts_simple else -1]
    place = from_simplest[allowed[..., from_simplest].any(axis=-2).argmax(axis=-1)]
    there = np.take_along_axis(criterion, place[..., None, None], axis=-1)[..., 0]
    path = (there == np.fmin.reduce(there, axis=-1, keepdims=True)).argmax(axis=-1)
    return np.where(allowed.any(axis=(-2, -1)), path * path_length + place, NO_CHOICE)
