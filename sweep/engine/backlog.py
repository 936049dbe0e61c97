"""The work that is left, dealt out in tasks whose size follows from how long trials have taken."""

from collections import Counter, deque
from typing import NamedTuple

from sweep.cube import Survey, Tile, Writer
from sweep.spec import Spec
from sweep.trials import BATCHES, power_of_two

from .task import Outcome, Piece, Task
from .tiles import Group, OpenTile

SHORTEST_SECONDS = 0.1  # long enough to hide the scheduler
LONGEST_SECONDS = 3.0  # short enough to show progress, and to lose little to an interrupt
LONGEST_ON_A_CLUSTER = 20.0  # With the wait for a commit, a crash then loses about 30 s.
SECONDS_FOR_EACH_THREAD = 0.1  # Tasks this long leave the driver idle for most of the time.
TASKS_TO_COME = 4  # for each thread, so that all of them finish at about the same time
MOST_PIECES = 256
MOST_CELLS = 2**15  # in the result of one task


class Assignment(NamedTuple):
    """A task, and the tile and the group that each of its pieces belongs to."""

    task: Task
    owners: list[tuple[OpenTile, Group]]


def task_seconds(seconds_left: float, threads: int) -> float:
    """How long a task should take."""
    longest = min(max(SECONDS_FOR_EACH_THREAD * threads, LONGEST_SECONDS), LONGEST_ON_A_CLUSTER)
    return min(max(seconds_left / (TASKS_TO_COME * threads), SHORTEST_SECONDS), longest)


class Backlog:
    """Opens the unfinished tiles as they are needed, and commits each when it is complete.

    Work is counted by regularizer, in trials of one curve.
    """

    def __init__(self, spec: Spec, writer: Writer, survey: Survey) -> None:
        self._spec, self._writer, self._records = spec, writer, survey.records
        # Regularizers take turns, so that the pace of each is soon known.
        self._unopened = deque(sorted(survey.unfinished, key=lambda tile: (tile[1:], tile[0])))
        self._open: dict[Tile, OpenTile] = {}
        self._ready: deque[tuple[OpenTile, Group]] = deque()
        self._left: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._spent: Counter[str] = Counter()  # seconds
        self._latest_pace: dict[str, float] = {}  # seconds for a trial of one curve
        for tile in survey.unfinished:
            done = survey.records[tile].done if tile in survey.records else 0
            work = (survey.target - done) * writer.manifest.layout.curves(tile)
            self._left[spec.grid["regularizer"][tile[0]]] += round(work)

    def seconds_left(self) -> float:
        """The work that is not done, at the mean pace so far."""
        overall = self._spent.total() / max(self._done.total(), 1)
        return sum(
            work * (self._spent[name] / self._done[name] if self._done[name] else overall)
            for name, work in self._left.items()
        )

    def fraction_done(self) -> float:
        spent = self._spent.total()
        return spent / (spent + self.seconds_left()) if spent else 0.0

    def assign(self, threads: int) -> Assignment | None:
        """The next task, or None if all the work has been handed out."""
        seconds = task_seconds(self.seconds_left(), threads)
        pieces: list[Piece] = []
        owners, planned, cells = [], 0.0, 0
        while planned < seconds / 2 and cells < MOST_CELLS and len(pieces) < MOST_PIECES:
            if not (owner := self._next_group()):
                break
            group = owner[1]
            each = self._seconds_a_trial(group)
            # With no pace yet, a few trials find it, and a few are left for every other thread.
            wanted = (
                (seconds - planned) / each if each else min(self._left.total() / threads, BATCHES)
            )
            trials = _take(group, wanted)
            pieces.append(Piece(group.region, trials, each))
            owners.append(owner)
            planned += len(trials) * each if each else seconds
            cells += group.cells.responses * group.cells.settings
        return Assignment(Task(pieces, seconds), owners) if pieces else None

    def _seconds_a_trial(self, group: Group) -> float | None:
        """The group's own pace, or else that of the latest group of its regularizer."""
        latest = self._latest_pace.get(group.cells.regularizer.name)
        return group.seconds_a_trial or (latest and latest * group.cells.responses)

    def _next_group(self) -> tuple[OpenTile, Group] | None:
        while True:
            while self._ready and not self._ready[0][1].unassigned:
                self._ready.popleft()
            if self._ready:
                return self._ready[0]
            if not self._unopened:
                return None
            place = self._unopened.popleft()
            tile = self._open[place] = OpenTile(
                self._spec, self._writer, place, self._records.get(place)
            )
            self._ready.extend((tile, group) for group in tile.groups)

    def settle(self, assignment: Assignment, outcomes: list[Outcome]) -> None:
        """Take in what a task did, and take back what it had no time for."""
        task, owners = assignment
        for (tile, group), outcome in zip(owners, outcomes, strict=True):
            done = sum(map(len, outcome.blocks))
            if done:
                self._note_pace(group, done, outcome.seconds_a_trial)
            for block, sums in outcome.blocks.items():
                tile.add(group, block, sums)
        for piece, owner, outcome in reversed([*zip(task.pieces, owners, outcomes, strict=True)]):
            if rest := piece.trials[sum(map(len, outcome.blocks)) :]:
                owner[1].unassigned.appendleft(rest)
                self._ready.appendleft(owner)
        for tile in dict.fromkeys(tile for tile, _ in owners):
            if tile.is_complete:
                tile.commit(self._writer)
                del self._open[tile.tile]

    def _note_pace(self, group: Group, trials: int, seconds_a_trial: float) -> None:
        name, curves = group.cells.regularizer.name, group.cells.responses
        group.seconds_a_trial, self._latest_pace[name] = seconds_a_trial, seconds_a_trial / curves
        self._left[name] -= trials * curves
        self._done[name] += trials * curves
        self._spent[name] += trials * seconds_a_trial  # type: ignore[assignment]

    def commit(self) -> None:
        """Store every tile that has changed since its last commit."""
        for tile in self._open.values():
            if tile.has_changed:
                tile.commit(self._writer)


def _take(group: Group, wanted: float) -> range:
    """About this many of a group's first unassigned trials, up to the end of an aligned block."""
    trials = group.unassigned.popleft()
    length = max(power_of_two(wanted), group.summation.shortest_block)
    stop = min((trials.start // length + 1) * length, trials.stop)
    if stop < trials.stop:
        group.unassigned.appendleft(range(stop, trials.stop))
    return range(trials.start, stop)
