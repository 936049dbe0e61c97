"""The stable elastic net on wide data: `active_set` on a few columns, checked on them all.

The working set always holds columns that span the rows. Their correlations with the residual then
fix those of all other columns, even at λ = 0, where the residual itself is only rounding error.

On all columns at once, `active_set` would hold a p × p matrix, and be 11 times as slow at 30 × 600.
"""

from itertools import count

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import RunError

from . import active_set, newton
from .qr import reduce
from .sparse import Listed

_TOLERANCE = 1e-10  # A column outside the set may pass its bound by this share of it.
_NEAR = 1 - 1e-6  # A column that reaches this share of its bound stays in the set.
_ROUNDS_OF_PRUNING = 30  # After these the set only grows, so that the search must end.
_FEWEST_ADDED = 16  # in a round, if so many violate optimality
_MOST_COLUMNS = 3_000  # in the set, beyond the rank. The stable method holds their square.


def finish(design: Floats, y: Floats, lam: Floats, l1: Floats, l2: Floats, paths: Listed) -> Listed:
    """Solve what `newton.follow` has left unsolved. `paths` is used up."""
    p, n = design.shape[1:]
    for trial in np.flatnonzero(paths.unsolved.any(axis=1)).tolist():
        solver = Solver(design[trial], y[trial], l1, l2)
        if solver.rank < n:
            paths = _with_trial(paths, trial, solver.follow_without_dependent_rows(lam))
        for response, unsolved in enumerate(paths.unsolved[trial]):
            w = paths.last_solved((trial, response), p)
            for m in reversed(range(unsolved)):
                measures = solver.solve(response, lam[m], w)
                paths = paths.with_places(int(np.count_nonzero(w)))
                paths.write((trial, response), m, w[None], measures[:, None])
    return paths


def _with_trial(paths: Listed, trial: int, new: Listed) -> Listed:
    """Replace the paths of one trial by those of `new`, which has only that trial."""
    paths = paths.with_places(new.places)
    paths.columns[trial, ..., : new.places] = new.columns[0]
    paths.values[trial, ..., : new.places] = new.values[0]
    paths.size[trial], paths.unsolved[trial] = new.size[0], new.unsolved[0]
    paths.measures[:, trial] = new.measures[:, 0]
    return paths


class Solver:
    """Solves for the responses (response, point) of one design (column, point)."""

    def __init__(self, design: Floats, y: Floats, l1: Floats, l2: Floats) -> None:
        tableaux, ranks, rests = reduce(design[None], y[None], l1 + l2 == 0)
        p, rank = len(design), ranks[0]
        rows = tableaux[0, : max(rank, 1)]  # A design of zeros keeps one row.
        self._r, self._c = rows[:, :p], rows[:, p : p + len(y)] * (rank > 0)
        self.rank = int(rank)
        self._rest, self._l1, self._l2 = rests[0], l1, l2
        self._pivots = _pivots(self._r[:rank])
        self._always = np.union1d(self._pivots if rank else [0], np.flatnonzero(l1 == 0))

    def follow_without_dependent_rows(self, lam: Floats) -> Listed:
        """`newton.follow` on independent rows, whose dual does not turn singular at a small λ."""
        paths = newton.follow(self._r.T[None], self._c.T[None], lam, self._l1, self._l2)
        paths.measures[0] += self._rest[:, None]
        return paths

    def solve(self, response: int, lam: float, w: Floats) -> Floats:
        """Move the weights `w` of all columns to the solution, and return its rss, Ω and d_eff."""
        l1, l2, c = self._l1, self._l2, self._c[:, response]
        chosen, rounds = np.union1d(self._always, np.flatnonzero(w)), count(1)
        while True:
            if len(chosen) > self.rank + _MOST_COLUMNS:
                raise RunError(
                    f"the elastic net at λ = {lam:g} is nearly singular on these data, and needs "
                    f"over {_MOST_COLUMNS:,} columns; raise λ or l1_ratio"
                )
            w[chosen], measures, correlation = _solve_on(
                self._r[:, chosen].T, c, lam, l1[chosen], l2[chosen], w[chosen]
            )
            worst = self._worst_outside(chosen, correlation)
            if not len(worst):
                measures[0] += self._rest[response]
                return measures
            if next(rounds) <= _ROUNDS_OF_PRUNING:
                chosen = chosen[(abs(correlation) >= _NEAR * l1[chosen]) | (w[chosen] != 0)]
            chosen = np.union1d(self._always, np.r_[chosen, worst])

    def _worst_outside(self, chosen: Ints, correlation: Floats) -> Ints:
        """The columns outside the set that violate optimality most."""
        triangle = self._r[:, self._pivots]
        known = correlation[np.searchsorted(chosen, self._pivots)]
        residual = np.zeros(len(self._r))  # over λ/2, as the correlations are
        for i in range(len(known)):
            residual[i] = (known[i] - residual[:i] @ triangle[:i, i]) / triangle[i, i]
        size = abs(residual @ self._r)
        size[chosen] = 0.0
        violators = np.flatnonzero(size > self._l1 * (1 + _TOLERANCE))
        worst_first = np.argsort(-size[violators] / self._l1[violators], kind="stable")
        return violators[worst_first[: max(len(chosen) // 2, _FEWEST_ADDED)]]


def _solve_on(
    design: Floats, y: Floats, lam: float, l1: Floats, l2: Floats, start: Floats
) -> tuple[Floats, Floats, Floats]:
    """The weights, their measures, and Zᵀ(y − Zw) over λ/2, for the columns of one design."""
    # A path resumes from the fit at the next larger λ, so `start` stands in that place.
    grid, w = np.array([lam, np.inf]), np.array([[[start, start]]])
    unsolved, measures = np.ones((1, 1), np.int64), np.empty((3, 1, 1, 2))
    correlation = active_set.finish(
        design[None], y[None, None], grid, l1, l2, unsolved, w, measures
    )
    return w[0, 0, 0], measures[:, 0, 0, 0], correlation


def _pivots(r: Floats) -> Ints:
    """Columns that form a triangle: for each row, the largest entry with only zeros below it."""
    pivots, is_zero_below = np.zeros(len(r), np.int64), np.ones(r.shape[1], bool)
    for i in reversed(range(len(r))):
        pivots[i] = np.argmax(abs(r[i]) * is_zero_below)
        is_zero_below &= r[i] == 0
    return pivots
