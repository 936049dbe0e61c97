"""How much work is left, in seconds of one core.

One cell of a grid may take a thousand times as long as another. So a job that has been timed counts
at its own pace, and only the rest count at the mean pace of their regularizer's timed jobs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and fall in step with no grid.
FAIR_SAMPLE = 16  # timed jobs of a regularizer, which can stand for its others


def spread_out(items: Sequence[T]) -> list[T]:
    """The items in an order whose every beginning samples them all. The last comes first."""
    places = sorted(range(len(items)), key=lambda place: place * GOLDEN % 1)
    return [items[-1 - place] for place in places]


@dataclass
class Account:
    """One regularizer's work, which is counted in trials of one curve."""

    untimed: int = 0
    timed: int = 0  # whether done or not
    timed_jobs: int = 0
    seconds_spent: float = 0.0
    seconds_to_come: float = 0.0  # in the timed jobs
    latest_pace: float | None = None  # seconds for a trial of one curve
    _under_way: dict[object, tuple[int, float]] = field(default_factory=dict)

    def note(self, job: object, done: int, left: int, pace: float) -> None:
        """A job has done some more work at this pace, and has that much left."""
        if job not in self._under_way:
            self.untimed -= done + left
            self.timed += done + left
            self.timed_jobs += 1
        left_before, pace_before = self._under_way.pop(job, (0, 0.0))
        self.seconds_to_come += left * pace - left_before * pace_before
        self.seconds_spent += done * pace
        self.latest_pace = pace
        if left:
            self._under_way[job] = left, pace


class Forecast(dict[str, Account]):
    """The accounts of a run, by regularizer."""

    def seconds_spent(self) -> float:
        return sum(each.seconds_spent for each in self.values())

    def seconds_left(self) -> float:
        overall = _mean_pace(*self.values())
        return sum(
            max(each.seconds_to_come, 0) + each.untimed * (_mean_pace(each) or overall)
            for each in self.values()
        )

    def fraction_done(self) -> float:
        spent = self.seconds_spent()
        return spent / (spent + self.seconds_left()) if spent else 0.0

    def is_founded(self) -> bool:
        """Whether all the work has been timed, or else a fair sample of it."""
        return all(each.untimed <= 0 or each.timed_jobs >= FAIR_SAMPLE for each in self.values())


def _mean_pace(*accounts: Account) -> float:
    seconds = sum(each.seconds_spent + each.seconds_to_come for each in accounts)
    return seconds / max(sum(each.timed for each in accounts), 1)
