"""The driver: keeps every worker supplied with tasks, and takes their results as they come."""

import asyncio
import concurrent.futures
import faulthandler
import pickle
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, cast
from uuid import uuid4

import cloudpickle
from distributed import KilledWorker

from sweep import notes
from sweep.errors import InputError, RunError
from sweep.spec import Spec

from . import worker
from .backlog import Assignment, Backlog
from .pools import SCHEDULER_LOST, NoWorkersError, Pool
from .processes import Processes
from .progress import Progress
from .vetting import Vetting

COMMIT_SECONDS = 5.0
TASKS_PER_THREAD = 2  # One runs, and the next is already there.
MOST_RESUBMISSIONS = 5
_MOST_BYTES_IN_A_TASK = 20_000
_POLL_SECONDS = 0.2


def drive(
    spec: Spec, backlog: Backlog, pool: Pool, progress: Progress, vetting: Vetting
) -> Counter[str]:
    """Work off the backlog, and give the trials' notes. However it ends, results are committed.

    A worker process that is started on this machine must first pass `vetting`.
    """
    committed_at, noted = time.monotonic(), Counter[str]()
    try:
        with (
            closing(Processes(spec, vetting, backlog.secret_variables)) as processes,
            closing(Dispatcher(spec, pool, processes)) as dispatcher,
            _crash_reports(spec, pool.in_process),
        ):
            while True:
                threads = max(dispatcher.threads(), 1)
                while len(dispatcher) < TASKS_PER_THREAD * threads:
                    if not (assignment := backlog.assign(threads)):
                        break
                    dispatcher.submit(assignment)
                if not dispatcher:
                    return noted
                if finished := dispatcher.next_result():
                    backlog.take_in(*finished)
                    for outcome in finished[1]:
                        notes.add(noted, outcome.notes)
                if time.monotonic() - committed_at >= COMMIT_SECONDS:
                    backlog.commit()
                    committed_at = time.monotonic()
                if pool.in_process and any(spec.user_code()):
                    processes.grow(min(threads, len(dispatcher)), backlog.forecast.seconds_left())
                note = pool.note or processes.note
                # A precision may call for any number of further stages.
                is_least = bool(spec.precision) or not backlog.forecast.is_founded()
                is_idle = not dispatcher.threads()
                progress.show(backlog.forecast.fraction_done(), note, is_idle, is_least)
    finally:
        backlog.commit()
        backlog.commits.wait()


def vet_here(spec: Spec, vetting: Vetting) -> dict[str, Any]:
    """Try a user's objects in this process."""
    with _crash_reports(spec, runs_here=True):
        return vetting.do(spec)


def vet_on_a_worker(spec: Spec, vetting: Vetting, pool: Pool, progress: Progress) -> dict[str, Any]:
    """Try a user's objects where they will run. A worker may have loaded other code than this."""
    with closing(Dispatcher(spec, pool)) as dispatcher, _crash_reports(spec, pool.in_process):
        dispatcher.threads()  # Asking also starts a pool's wait for workers, and ends it.
        dispatcher.submit(vetting)
        while not (finished := dispatcher.next_result()):
            dispatcher.threads()
            progress.show(0.0, pool.note, is_idle=True)
        return finished[1]


@contextmanager
def _crash_reports(spec: Spec, runs_here: bool) -> Iterator[None]:
    """A crash of a user's code on a laptop ends this process. Python then says where it was."""
    is_wanted = runs_here and any(spec.user_code()) and not faulthandler.is_enabled()
    if is_wanted and sys.__stderr__:
        faulthandler.enable(sys.__stderr__, all_threads=False)
    try:
        yield
    finally:
        if is_wanted:
            faulthandler.disable()


def _where(work: Assignment | Vetting) -> str:
    if isinstance(work, Assignment) and (job := work.owners[0].group.job):
        return job.cells.describe()
    return "the first trials"


class _PendingTask(NamedTuple):
    work: Assignment | Vetting
    future: Any
    attempt: int


async def _fetch(future: Any) -> Any:
    """Bring a result over as soon as it exists, so that a worker's death cannot take it."""
    return await future


class Dispatcher:
    """The tasks that are submitted, and whose results have not been taken yet."""

    def __init__(self, spec: Spec, pool: Pool, processes: Processes | None = None) -> None:
        self._pool = pool
        self._client, self._loop = pool.client, cast(Any, pool.client.loop).asyncio_loop
        self._run, self._user_code = uuid4().hex, list(spec.user_code())
        self._pending: dict[concurrent.futures.Future[Any], _PendingTask] = {}
        self._arrivals: SimpleQueue[concurrent.futures.Future[Any]] = SimpleQueue()
        self._spec: Any = None
        if pool.in_process:
            worker.SPECS[self._run] = spec
            if processes:
                worker.PROCESSES[self._run] = processes
            return
        self._spec = cloudpickle.dumps(spec)
        if len(self._spec) > _MOST_BYTES_IN_A_TASK:
            # As a task's result, it reaches each worker once, and the scheduler can restore it.
            # A small one is not sent so, since Dask would start every task where that result is.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._spec = self._client.submit(bytes, self._spec, key=f"spec-{self._run}")

    def __len__(self) -> int:
        return len(self._pending)

    def threads(self) -> int:
        """How many tasks can run at once. If the workers have all gone, it says at which cell."""
        try:
            return self._pool.threads()
        except NoWorkersError as error:
            if not self._pool.has_had_workers:
                raise
            where = next((_where(pending.work) for pending in self._pending.values()), "")
            raise RunError(
                f"The workers were lost at {where}{self._blame()}. Since then, {error}"
            ) from None

    def submit(self, work: Assignment | Vetting, attempt: int = 0) -> None:
        if self._client.status != "running":
            raise RunError(SCHEDULER_LOST)
        sent = work.task if isinstance(work, Assignment) else work
        call = worker.through_the_gate(self._run, self._spec, pickle.dumps(sent))
        future = self._client.submit(*call, key=f"trials-{uuid4().hex}", fifo_timeout="0 ms")
        result = asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)
        self._pending[result] = _PendingTask(work, future, attempt)
        result.add_done_callback(self._arrivals.put)

    def next_result(self) -> tuple[Any, Any] | None:
        """Whichever task ends first, with its outcomes, or None after a short wait."""
        with suppress(Empty):
            result = self._arrivals.get(timeout=_POLL_SECONDS)
            return self._take(result) if result in self._pending else None
        self._move_stranded_tasks()
        return None

    def _move_stranded_tasks(self) -> None:
        """Submit anew what waits on a stalled worker. Dask gives no new task to such a worker."""
        stranded = self._pool.stranded_tasks()
        for result, (work, future, attempt) in list(self._pending.items()):
            if future.key in stranded:
                del self._pending[result]
                future.release()
                self.submit(work, attempt)

    def _take(self, result: concurrent.futures.Future[Any]) -> tuple[Any, Any] | None:
        work, future, attempt = self._pending.pop(result)
        try:
            outcomes = result.result()
        except KilledWorker:  # Dask blames every task that was on a worker when it died.
            if attempt == MOST_RESUBMISSIONS:
                raise RunError(f"workers keep dying at {_where(work)}{self._blame()}") from None
            self.submit(work, attempt + 1)
            return None
        except (concurrent.futures.CancelledError, OSError) as error:
            if future.status == "error":  # The task raised it, and not the connection.
                raise RunError(f"at {_where(work)}: a task failed: {error}") from error
            raise RunError(SCHEDULER_LOST) from error
        if isinstance(outcomes, InputError) and isinstance(work, Vetting):
            raise outcomes  # Nothing has been written yet, so it is still a refusal.
        if isinstance(outcomes, InputError | str):
            raise RunError(str(outcomes))
        return work, outcomes

    def _blame(self) -> str:
        """The end of a message about dead workers, which names any code of the user's."""
        if not self._user_code:
            return ""
        names = " or ".join(map(str, self._user_code))
        return f"; your {names} may be crashing them, as their logs would show"

    def close(self) -> None:
        # Releasing a task also ends its fetch. Cancelling the fetch could cancel a request that
        # the client shares between fetches, and leave a borrowed client unable to gather again.
        for pending in self._pending.values():
            pending.future.release()
        self._pending.clear()
        self._spec = None
