"""The driver: keeps every worker supplied with tasks, and takes their results as they come."""

import asyncio
import concurrent.futures
import pickle
import time
import warnings
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, cast
from uuid import uuid4

import cloudpickle
from distributed import KilledWorker

from sweep.errors import RunError
from sweep.spec import Spec
from sweep.version import build

from . import task
from .backlog import Assignment, Backlog
from .pools import SCHEDULER_LOST, Pool
from .progress import Progress
from .task import Outcome

COMMIT_SECONDS = 5.0
TASKS_PER_THREAD = 2  # One runs, and the next is already there.
MOST_RESUBMISSIONS = 5
_MOST_BYTES_IN_A_TASK = 20_000
_POLL_SECONDS = 0.2


def drive(spec: Spec, backlog: Backlog, pool: Pool, progress: Progress) -> None:
    """Work off the backlog. However that ends, what has come back is committed."""
    committed_at = time.monotonic()
    try:
        with closing(Dispatcher(spec, pool)) as dispatcher:
            while True:
                threads = max(pool.threads(), 1)
                while len(dispatcher) < TASKS_PER_THREAD * threads:
                    if not (assignment := backlog.assign(threads)):
                        break
                    dispatcher.submit(assignment)
                if not dispatcher:
                    return
                if finished := dispatcher.next_result():
                    backlog.settle(*finished)
                if time.monotonic() - committed_at >= COMMIT_SECONDS:
                    backlog.commit()
                    committed_at = time.monotonic()
                progress.show(backlog.fraction_done(), pool.note, is_idle=not pool.threads())
    finally:
        backlog.commit()


class _PendingTask(NamedTuple):
    assignment: Assignment
    future: Any
    attempt: int


async def _fetch(future: Any) -> Any:
    """Bring a result over as soon as it exists, so that a worker's death cannot take it."""
    return await future


class Dispatcher:
    """The tasks that are submitted, and whose results have not been taken yet."""

    def __init__(self, spec: Spec, pool: Pool) -> None:
        self._client, self._loop = pool.client, cast(Any, pool.client.loop).asyncio_loop
        self._run, self._function = uuid4().hex, task.entry_point()
        self._pending: dict[concurrent.futures.Future[Any], _PendingTask] = {}
        self._arrivals: SimpleQueue[concurrent.futures.Future[Any]] = SimpleQueue()
        self._spec: Any = None
        if pool.in_process:
            task.SPECS[self._run] = spec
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

    def submit(self, assignment: Assignment, attempt: int = 0) -> None:
        if self._client.status != "running":
            raise RunError(SCHEDULER_LOST)
        work = self._run, self._spec, pickle.dumps(assignment.task)
        future = self._client.submit(
            self._function, build(), *work, key=f"trials-{uuid4().hex}", fifo_timeout="0 ms"
        )
        result = asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)
        self._pending[result] = _PendingTask(assignment, future, attempt)
        result.add_done_callback(self._arrivals.put)

    def next_result(self) -> tuple[Assignment, list[Outcome]] | None:
        """Whichever task ends first, with its outcomes, or None after a short wait."""
        with suppress(Empty):
            return self._take(self._arrivals.get(timeout=_POLL_SECONDS))
        return None

    def _take(
        self, result: concurrent.futures.Future[Any]
    ) -> tuple[Assignment, list[Outcome]] | None:
        assignment, future, attempt = self._pending.pop(result)
        job = assignment.owners[0][1].job
        assert job
        where = job.cells.describe
        try:
            outcomes = result.result()
        except KilledWorker:  # Dask blames every task that was on a worker when it died.
            if attempt == MOST_RESUBMISSIONS:
                raise RunError(f"workers keep dying at {where()}") from None
            self.submit(assignment, attempt + 1)
            return None
        except (concurrent.futures.CancelledError, OSError) as error:
            if future.status == "error":  # The task raised it, and not the connection.
                raise RunError(f"at {where()}: a task failed: {error}") from error
            raise RunError(SCHEDULER_LOST) from error
        if isinstance(outcomes, str):
            raise RunError(outcomes)
        return assignment, outcomes

    def close(self) -> None:
        # Releasing a task also ends its fetch. Cancelling the fetch could cancel a request that
        # the client shares between fetches, and leave a borrowed client unable to gather again.
        for pending in self._pending.values():
            pending.future.release()
        self._pending.clear()
        self._spec = None
