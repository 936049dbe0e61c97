"""The work that is left, dealt out in tasks whose size follows from how long trials have taken."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sweep.cube import Survey, Tile, Writer
from sweep.spec import Spec
from sweep.trials import BATCHES, power_of_two

from .forecast import Account, Forecast, spread_out
from .goals import FIRST_STOP
from .job import Job
from .reuse import ReusedCube
from .task import Outcome, Subtask, Task
from .tiles import Group, OpenTile

SHORTEST_SECONDS = 0.1  # long enough to hide the scheduler
LONGEST_SECONDS = 3.0  # short enough to show progress, and to lose little to an interrupt
LONGEST_ON_A_CLUSTER = 20.0  # With the wait for a commit, a crash then loses about 30 s.
SECONDS_FOR_EACH_THREAD = 0.1  # Tasks this long leave the driver idle for most of the time.
LEAST_FOR_EACH_THREAD = 0.025  # Tasks much shorter would come back faster than it can take them.
TASKS_TO_COME = 4  # for each thread, so that all of them finish at about the same time
MOST_SUBTASKS = 256  # subtasks in one task
MOST_CELLS = 2**15  # in the result of one task
SHARE_FOR_SHOWING = 0.03  # of the driver's time, for storing the means of unfinished curves


class Owner(NamedTuple):
    """The group that some trials are for, and its tile."""

    tile: OpenTile
    group: Group


class Assignment(NamedTuple):
    """A task, and the owner of each of its subtasks."""

    task: Task
    owners: list[Owner]


def task_seconds(seconds_left: float, threads: int, seconds_spent: float = 0.0) -> float:
    """How long a task should take. Tasks get shorter toward the end, so that all end together."""
    longest = min(max(SECONDS_FOR_EACH_THREAD * threads, LONGEST_SECONDS), LONGEST_ON_A_CLUSTER)
    shortest = LEAST_FOR_EACH_THREAD * threads
    if whole_run := seconds_left + seconds_spent:  # Even a short run must reach every thread.
        shortest = min(shortest, whole_run / (TASKS_TO_COME * threads))
    wanted = seconds_left / (TASKS_TO_COME * threads)
    return min(max(wanted, shortest, SHORTEST_SECONDS), longest)


class Backlog:
    """Opens the unfinished tiles as they are needed, and commits each when it is complete.

    The work is taken in an order that soon times a fair sample of it, for the `forecast`.
    """

    def __init__(
        self, spec: Spec, writer: Writer, survey: Survey, source: ReusedCube | None = None
    ) -> None:
        """With a `source`, the work is only to catch up with that cube."""
        self._spec, self._writer, self._survey, self._source = spec, writer, survey, source
        self.commits = writer.commit_queue(survey)
        self.secret_variables = writer.storage.secret_variables
        # Regularizers take turns, so that the pace of each is soon known.
        places = spread_out(sorted({tile[1:] for tile in survey.unfinished}))
        turns = {place: turn for turn, place in enumerate(places)}
        self._unopened = deque(sorted(survey.unfinished, key=lambda t: (turns[t[1:]], t[0])))
        self._begun: set[int] = set()  # the regularizers that have had a tile opened
        self._open: dict[Tile, OpenTile] = {}
        self._half_changed: set[OpenTile] = set()
        self._ready: deque[Owner] = deque()
        self.forecast = Forecast({name: Account() for name in spec.grid["regularizer"]})
        self._started_at, self._showing_seconds = time.monotonic(), 0.0
        self.copied_cells = 0
        for tile in survey.unfinished:
            self.forecast[spec.grid["regularizer"][tile[0]]].untimed += self._guess(tile)

    def _guess(self, tile: Tile) -> int:
        """The work of a tile that is not open yet."""
        record, manifest = self._survey.records.get(tile), self._writer.manifest
        done = record.done if record else 0
        trials = max(done, FIRST_STOP) if manifest.precision else manifest.trials - done
        return round(trials * manifest.layout.curves(tile))

    def has_work(self) -> bool:
        """Whether there are trials to hand out. Tiles that need none are committed on the way."""
        return self._next_group() is not None

    def tiles_left(self) -> list[Tile]:
        return [*self._open, *self._unopened]

    def assign(self, threads: int) -> Assignment | None:
        """The next task, or None if all the work has been handed out."""
        seconds = task_seconds(self.forecast.seconds_left(), threads, self.forecast.seconds_spent())
        subtasks: list[Subtask] = []
        owners, planned, cells = [], 0.0, 0
        while planned < seconds / 2 and cells < MOST_CELLS and len(subtasks) < MOST_SUBTASKS:
            if not (owner := self._next_group()):
                break
            job = owner.group.job
            assert job
            each = self._seconds_a_trial(job)
            if each:
                trials = _take(job, (seconds - planned) / each)
                planned += len(trials) * each
            else:  # A few trials find the pace, and a few are left for every other thread.
                untimed = sum(account.untimed for account in self.forecast.values())
                trials = _take(job, min(untimed / threads, BATCHES))
                planned += seconds
            if not job.seconds_a_trial:  # Every job is timed before any is worked through.
                self._ready.rotate(-1)
            subtasks.append(Subtask(job.region, trials, each))
            owners.append(owner)
            cells += job.cells.responses * job.cells.settings
        return Assignment(Task(subtasks, seconds), owners) if subtasks else None

    def _seconds_a_trial(self, job: Job) -> float | None:
        """The job's own pace, or else that of the latest job of its regularizer."""
        latest = self.forecast[job.cells.regularizer.name].latest_pace
        return job.seconds_a_trial or (latest and latest * job.cells.responses)

    def _next_group(self) -> Owner | None:
        while self._ready or self._unopened:
            if not self._ready or (self._unopened and self._unopened[0][0] not in self._begun):
                self._open_next_tile()
            elif (job := self._ready[0].group.job) and job.unassigned:
                return self._ready[0]
            else:
                self._ready.popleft()
        return None

    def _open_next_tile(self) -> None:
        place = self._unopened.popleft()
        record = self._survey.records.get(place)
        stored = self._writer.contents(place, record) if record else None
        tile = OpenTile(self._spec, self._writer.manifest, place, stored, self._source)
        self._open[place] = tile
        self._begun.add(place[0])
        self.forecast[self._spec.grid["regularizer"][place[0]]].untimed -= self._guess(place)
        for group in spread_out(tile.groups):
            self._offer(tile, group)
        self._close_if_complete(tile)

    def _offer(self, tile: OpenTile, group: Group) -> None:
        """Queue the job that a group has just been given, if it has."""
        if (job := group.job) and tile.is_busy(group):
            trials = job.plan.stop - job.done
            self.forecast[job.cells.regularizer.name].untimed += trials * job.cells.responses
            self._ready.append(Owner(tile, group))

    def _close_if_complete(self, tile: OpenTile) -> None:
        if tile.is_complete:
            if tile.has_changed or not self._source:
                self._commit(tile, with_means=True)
            self.copied_cells += tile.copied_cells
            del self._open[tile.tile]

    def take_in(self, assignment: Assignment, outcomes: list[Outcome]) -> None:
        """Take in what a task did, and take back what it had no time for."""
        task, owners = assignment
        results = list(zip(task.subtasks, owners, outcomes, strict=True))
        # Last first, since what is taken back goes to the front of its job's queue.
        for subtask, (tile, group), outcome in reversed(results):
            job, done = group.job, sum(map(len, outcome.blocks))
            assert job
            if rest := subtask.trials[done:]:
                job.unassigned.appendleft(rest)
                turn = 0 if job.seconds_a_trial else len(self._ready)
                self._ready.insert(turn, Owner(tile, group))
            if done:
                self._note_pace(job, done, outcome.seconds_a_trial)
            with self._changing(tile):
                for block, sums in outcome.blocks.items():
                    tile.add(group, block, sums)
            if group.job is not job:
                self._offer(tile, group)
        for tile in dict.fromkeys(tile for tile, _ in owners):
            self._close_if_complete(tile)

    @contextmanager
    def _changing(self, tile: OpenTile) -> Iterator[None]:
        """Every change to an open tile is made within this.

        An interrupt or an error can cut a change short at any line. The tile is then never
        committed again, so the next run goes on from its last commit, a few seconds earlier.
        """
        self._half_changed.add(tile)
        yield
        self._half_changed.remove(tile)

    def _note_pace(self, job: Job, trials: int, seconds_a_trial: float) -> None:
        name, curves = job.cells.regularizer.name, job.cells.responses
        job.seconds_a_trial, left = seconds_a_trial, job.plan.stop - job.done - trials
        self.forecast[name].note(job, trials * curves, left * curves, seconds_a_trial / curves)

    def commit(self) -> None:
        """Queue the sums of every tile that has changed, and as many means as there is time for."""
        for tile in self._open.values():
            if tile.has_changed and tile not in self._half_changed:
                now = time.monotonic()
                allowed = 1 + SHARE_FOR_SHOWING * (now - self._started_at)
                with_means = self._showing_seconds < allowed
                self._commit(tile, with_means)
                if with_means:
                    self._showing_seconds += time.monotonic() - now

    def _commit(self, tile: OpenTile, with_means: bool) -> None:
        with self._changing(tile):
            self.commits.put(tile.next_commit(with_means))


def _take(job: Job, wanted: float) -> range:
    """About this many of a job's first unassigned trials, up to the end of an aligned block."""
    trials = job.unassigned.popleft()
    length = max(power_of_two(wanted), job.summation.shortest_block)
    stop = min((trials.start // length + 1) * length, trials.stop)
    if stop < trials.stop:
        job.unassigned.appendleft(range(stop, trials.stop))
    return range(trials.start, stop)
