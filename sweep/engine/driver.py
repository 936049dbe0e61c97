"""The driver: keeps a bounded window of tasks in flight, and merges their results in order."""

import asyncio
import concurrent.futures
import time
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple, cast
from uuid import uuid4

import cloudpickle
from distributed import KilledWorker

from sweep.cube import Tile, Writer
from sweep.errors import RunError
from sweep.problems import Means, Problem
from sweep.spec import BATCHES
from sweep.version import build

from . import task
from .plan import Block, Plan
from .pools import SCHEDULER_LOST, Pool
from .progress import Progress

COMMIT_SECONDS = 5.0
TASKS_PER_THREAD = 4
WINDOW_BYTES = 2**28
MOST_RESUBMISSIONS = 5


def drive(plan: Plan, pool: Pool, writer: Writer, progress: Progress) -> None:
    """Run the plan to its end. However it stops, what has been merged is committed."""
    tally = _Tally(writer, plan)
    with closing(_Window(plan.problem, pool, plan.layout.tile_bytes)) as window:
        try:
            for result in window.results(plan.blocks()):
                if result:
                    tally.add(*result)
                    progress.advance(result[0].seconds)
                tally.commit(if_older_than=COMMIT_SECONDS)
                progress.show(pool.note, idle=not pool.threads())
        finally:
            tally.commit()


class _Tally:
    """The running means of the tile that is being filled."""

    def __init__(self, writer: Writer, plan: Plan) -> None:
        self._writer, self._depth = writer, plan.depth
        self._means: Means = {}
        self._unsaved: tuple[Tile, int, Means] | None = None
        self._saved_at = time.monotonic()

    def add(self, block: Block, means: Means) -> None:
        if block.start:
            before, share = self._means or self._stored(block.tile, means), block.start / block.stop
            means = {name: share * before[name] + (1 - share) * means[name] for name in means}
        self._means, self._unsaved = means, (block.tile, block.stop * BATCHES, means)
        if block.stop == self._depth:
            self._means = {}
            self.commit()

    def commit(self, if_older_than: float = 0.0) -> None:
        if self._unsaved and time.monotonic() - self._saved_at >= if_older_than:
            unsaved, self._unsaved = self._unsaved, None
            self._writer.commit(*unsaved)
            self._saved_at = time.monotonic()

    def _stored(self, tile: Tile, like: Means) -> Means:
        record = self._writer.record(tile)
        assert record
        names = self._writer.manifest.layout.means
        chunks = self._writer.read(tile, record, names)[1]
        return {name: chunks[name][(0, 0, 0, *map(slice, like[name].shape))] for name in names}


class _Flight(NamedTuple):
    block: Block
    future: Any
    result: concurrent.futures.Future[Any]
    attempt: int


async def _fetch(future: Any) -> Any:
    """Bring a result over as soon as it exists, so that a worker's death cannot take it."""
    return await future


class _Window:
    """The tasks that are submitted and not merged yet."""

    def __init__(self, problem: Problem, pool: Pool, result_bytes: int) -> None:
        self._pool, self._client, self._result_bytes = pool, pool.client, result_bytes
        self._loop = cast(Any, pool.client.loop).asyncio_loop
        self._run, self._function = uuid4().hex, task.entry_point()
        self._flights: deque[_Flight] = deque()
        self._problem = None
        if pool.in_process:
            task.PROBLEMS[self._run] = problem
            return
        # As a task's result, it reaches each worker once, and the scheduler can always restore it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"problem-{self._run}"
            self._problem = self._client.submit(bytes, cloudpickle.dumps(problem), key=key)

    def results(self, blocks: Iterator[Block]) -> Iterator[tuple[Block, Means] | None]:
        """Each block with its means, in order, and None now and then while waiting."""
        while True:
            threads = self._pool.threads()
            room = max(min(TASKS_PER_THREAD * threads, WINDOW_BYTES // self._result_bytes), 2)
            while len(self._flights) < room and (block := next(blocks, None)):
                self._flights.append(self._submit(block))
            if not self._flights:
                return
            yield self._next()

    def _submit(self, block: Block, attempt: int = 0) -> _Flight:
        # Each task unpickles its own regularizer, so threads never share a user's estimator.
        work = self._run, self._problem, cloudpickle.dumps((block.cells, block.start, block.stop))
        if self._client.status != "running":
            raise RunError(SCHEDULER_LOST)
        future = self._client.submit(
            self._function, build(), *work, key=f"trials-{uuid4().hex}", fifo_timeout="0 ms"
        )
        result = asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)
        return _Flight(block, future, result, attempt)

    def _next(self) -> tuple[Block, Means] | None:
        block, _, result, attempt = self._flights[0]
        if not concurrent.futures.wait([result], timeout=0.2).done:
            return None
        try:
            means = result.result()
        except KilledWorker:  # Dask blames every task that was on a worker when it died.
            if attempt == MOST_RESUBMISSIONS:
                raise RunError(f"workers keep dying at {block.cells.describe()}") from None
            self._flights[0] = self._submit(block, attempt + 1)
            return None
        except (concurrent.futures.CancelledError, OSError) as error:
            raise RunError(SCHEDULER_LOST) from error
        if isinstance(means, str):
            raise RunError(means)
        self._flights.popleft()
        return block, means

    def close(self) -> None:
        # Releasing a task also ends its fetch. Cancelling the fetch could cancel a request that
        # the client shares between fetches, and leave a borrowed client unable to gather again.
        for flight in self._flights:
            flight.future.release()
        self._flights.clear()
        self._problem = None
