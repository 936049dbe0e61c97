"""Which rows of a table train and which score: at random, by whole groups, or by time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.tables import Table
from sweep.trials import NUMBERS_AT_ONCE, Stream, Trials

FEWEST_ROWS = 5
FEWEST_GROUPS = 5
FEWEST_RELIABLE_GROUPS = 20  # With fewer, no widening of the error makes its interval hold.
_HELD_OUT_SHARE = 0.2
_PAST_SHARE = 0.5  # The rest leaves room for the present to move through.
_PERIODS = 6  # Scored rows are cut into this many stretches of time, which count as independent.
_SPLIT = Stream(4)
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples have fractions that spread evenly.


class Split(NamedTuple):
    """Masks (trial, row), or (row) for one split. A row may be in neither."""

    training: Bools
    held_out: Bools


class Splitting(ABC):
    rows: int

    strata: Ints | None = None
    """The class of each row or group, where every split is to have its share of each class."""

    usual_n: int
    """The training rows of a split, unless the user says."""

    most_n: int
    """The most that leave something to score."""

    @abstractmethod
    def split(self, trials: Trials, n: int) -> Split:
        """Exactly `n` training rows for each trial, and the rows that may score its fit."""

    @abstractmethod
    def units(self, n: int) -> Ints | None:
        """A number for each row, shared by those whose errors go together. None if none do."""

    @abstractmethod
    def fold_order(self, shuffled: Ints) -> Ints:
        """The places of some shuffled rows, in an order that has those which go together close."""

    @abstractmethod
    def inseparable_from(self, chosen: Bools) -> Bools:
        """The rows that may not train while the chosen ones score, with those themselves."""

    def folds(self, trial: Trials, count: int) -> Iterator[Split]:
        """Up to `count` splits that each train on all the rows they may. One trial decides them."""
        units = self.units(self.usual_n)
        units = np.arange(self.rows) if units is None else units
        u = trial.uniforms(_SPLIT, int(units.max()) + 1)[0]
        dealt = u.argsort() if self.strata is None else np.lexsort((u, self.strata)).argsort()
        fold_of_unit = dealt % count
        for fold in np.unique(fold_of_unit):
            held_out = fold_of_unit[units] == fold
            yield Split(~held_out, held_out)

    def optimism(self, n: int) -> float:
        """How far stratifying lowers the mean log loss of fits to `n` rows.

        The rows that score have the very shares of the classes that the fit was shown, and new rows
        will not. As in AIC, each free share gains half of 1/m on the table's m rows or groups, and
        would lose half of 1/n. Where the inputs tell little, that is most of a table's own error.
        """
        if self.strata is None:
            return 0.0
        free_shares = np.count_nonzero(np.bincount(self.strata)) - 1
        return float(free_shares / len(self.strata) * (1 + self.rows / n) / 2)

    def _turns(self, trials: Trials, count: int) -> Iterator[Floats]:
        """For each trial, a uniform number for each of `count` rows or groups. The least train."""
        if self.strata is None:
            yield from _uniforms(trials, count)
            return
        for u in _uniforms(trials, count + int(self.strata.max()) + 1):
            order, turns = u[:count].argsort(), np.empty(count)
            turns[order] = _evenly_spread(self.strata[order], u[count:])
            yield turns

    def _mixed(self, shuffled: Ints) -> Floats:
        """Numbers that rise along some shuffled rows or groups, but spread each class evenly."""
        if self.strata is None:
            return np.arange(len(shuffled), dtype=float)
        strata = self.strata[shuffled]
        return _evenly_spread(strata, np.resize(shuffled * _GOLDEN % 1, strata.max() + 1))

    def spare_rows(self, n: int) -> float:
        """How many rows could validate, beside `n` that train and some that score."""
        return self.most_n - n

    def validating(self, trials: Trials, n: int) -> Split:
        """The rows that validate a fit to `n` rows, and those that are then left to score it."""
        taken = self.split(trials, 2 * n)
        return Split(taken.training & self.split(trials, n).held_out, taken.held_out)


def splitting_of(table: Table) -> Splitting:
    if (rows := len(table.y)) < FEWEST_ROWS:
        raise InputError(f"too few rows: {rows} are complete, and splitting needs {FEWEST_ROWS}")
    if table.times:
        return PastAndFuture(table.times.values)
    classes = table.y.astype(int) if table.schema.classes else None
    return RandomRows(rows, classes) if table.groups is None else WholeGroups(table.groups, classes)


def _places_within(labels: Ints) -> Ints:
    """How many earlier entries have the same label as each."""
    sizes, by_label = np.bincount(labels), np.argsort(labels, kind="stable")
    places = np.empty(len(labels), int)
    places[by_label] = np.arange(len(labels)) - (sizes.cumsum() - sizes)[labels[by_label]]
    return places


def _evenly_spread(strata: Ints, starts: Floats) -> Floats:
    """Numbers in [0, 1) that rise in even steps within each stratum, from that share of a step."""
    return (_places_within(strata) + starts[strata]) / np.bincount(strata)[strata]


def periods(places: Ints, rows: int) -> Ints:
    """The stretch of time that each of these places among some rows lies in."""
    return np.unique(places * _PERIODS // rows, return_inverse=True)[1]


def _uniforms(trials: Trials, count: int) -> Iterator[Floats]:
    """`count` numbers for each trial. If they are many, one trial's are held at a time."""
    step = max(NUMBERS_AT_ONCE // count, 1)
    for start in range(0, len(trials), step):
        yield from trials[start : start + step].uniforms(_SPLIT, count)


class RandomRows(Splitting):
    """The rows of least uniform number train, so that a larger `n` adds rows."""

    def __init__(self, rows: int, classes: Ints | None = None) -> None:
        self.rows, self.most_n, self.strata = rows, rows - 1, classes
        self.usual_n = round((1 - _HELD_OUT_SHARE) * rows)

    def split(self, trials: Trials, n: int) -> Split:
        training = np.zeros((len(trials), self.rows), bool)
        for is_chosen, u in zip(training, self._turns(trials, self.rows), strict=True):
            is_chosen[np.argpartition(u, n - 1)[:n]] = True
        return Split(training, ~training)

    def units(self, n: int) -> None:
        return None

    def fold_order(self, shuffled: Ints) -> Ints:
        return self._mixed(shuffled).argsort()

    def inseparable_from(self, chosen: Bools) -> Bools:
        return chosen


class WholeGroups(Splitting):
    """Groups train in a random order. What is over `n` of the last one is not used at all.

    A group counts as of the rarest class that it has.
    """

    def __init__(self, groups: Ints, classes: Ints | None = None) -> None:
        self._groups, self._sizes = groups, np.bincount(groups)
        if len(self._sizes) < FEWEST_GROUPS:
            raise InputError(
                f"too few groups: there are {len(self._sizes)}, and splitting needs {FEWEST_GROUPS}"
            )
        self.rows, self.most_n = len(groups), len(groups) - int(self._sizes.max())
        self.usual_n = min(round((1 - _HELD_OUT_SHARE) * self.rows), self.most_n)
        self._place_in_group = _places_within(groups)
        if classes is not None:
            rarest_first = np.bincount(classes).argsort(kind="stable").argsort()
            self.strata = np.full(len(self._sizes), len(rarest_first))
            np.minimum.at(self.strata, groups, rarest_first[classes])

    def split(self, trials: Trials, n: int) -> Split:
        training, held_out = np.empty((2, len(trials), self.rows), bool)
        for trial, u in enumerate(self._turns(trials, len(self._sizes))):
            order, rows_before = u.argsort(), np.empty(len(u), int)
            rows_before[order] = self._sizes[order].cumsum() - self._sizes[order]
            training[trial] = rows_before[self._groups] + self._place_in_group < n
            held_out[trial] = rows_before[self._groups] >= n
        return Split(training, held_out)

    def units(self, n: int) -> Ints:
        return self._groups

    def fold_order(self, shuffled: Ints) -> Ints:
        groups = self._groups[shuffled]
        as_they_come = groups[np.sort(np.unique(groups, return_index=True)[1])]
        turns = np.empty(len(self._sizes), int)
        turns[as_they_come] = self._mixed(as_they_come).argsort().argsort()
        return np.argsort(turns[groups], kind="stable")

    def inseparable_from(self, chosen: Bools) -> Bools:
        return np.isin(self._groups, self._groups[chosen])


class PastAndFuture(Splitting):
    """Each trial picks a present, trains on the `n` rows up to it, and scores some after it."""

    def __init__(self, times: Floats) -> None:
        self.rows, self._order = len(times), np.argsort(times, kind="stable")
        self._times, self._sorted = times, times[self._order]
        if len(np.unique(self._sorted)) < FEWEST_GROUPS:
            raise InputError(f"too few different times: splitting needs {FEWEST_GROUPS}")
        self.most_n = int(np.searchsorted(self._sorted, self._sorted[-1]))
        self.usual_n = min(max(round(_PAST_SHARE * self.rows), 2), self.most_n)
        self._horizon = max(round(_HELD_OUT_SHARE * self.rows), 1)

    def split(self, trials: Trials, n: int) -> Split:
        latest = max(min(self.rows - self._horizon, self.most_n), n)
        presents = n + (trials.uniforms(_SPLIT, 1)[:, 0] * (latest - n + 1)).astype(int)
        training, held_out = np.zeros((2, len(trials), self.rows), bool)
        for trial, present in enumerate(presents):
            training[trial, self._order[present - n : present]] = True
            held_out[trial] = self._just_after(self._sorted[present - 1])
        return Split(training, held_out)

    def _just_after(self, now: float) -> Bools:
        """The rows that score a fit which is made at that time."""
        is_near, future = np.zeros(self.rows, bool), np.searchsorted(self._sorted, now, "right")
        is_near[self._order[future : future + self._horizon]] = True
        return is_near

    def units(self, n: int) -> Ints:
        """Stretches of the rows after the first `n`, which are all that can be scored."""
        first_at_that_time = np.searchsorted(self._sorted, self._sorted)
        by_time = periods(np.maximum(first_at_that_time - n, 0), max(self.rows - n, 1))
        return by_time[np.argsort(self._order)]

    def fold_order(self, shuffled: Ints) -> Ints:
        return np.argsort(self._times[shuffled], kind="stable")

    def inseparable_from(self, chosen: Bools) -> Bools:
        return np.isin(self._times, self._times[chosen])

    def folds(self, trial: Trials, count: int) -> Iterator[Split]:
        """The present moves to the end in even steps, and the whole of its past trains."""
        presents = np.linspace(self.usual_n, self.most_n, count).astype(int)
        for now in np.unique(self._sorted[presents - 1]):
            yield Split(self._times <= now, self._just_after(now))

    def spare_rows(self, n: int) -> float:
        return np.inf if self._horizon > 1 and n < self.most_n else 0

    def validating(self, trials: Trials, n: int) -> Split:
        """The nearer half of the future validates."""
        future = self.split(trials, n).held_out[:, self._order]
        is_near = 2 * future.cumsum(axis=1) <= future.sum(axis=1, keepdims=True)
        back = np.argsort(self._order)
        return Split((future & is_near)[:, back], (future & ~is_near)[:, back])
