"""Where workers come from: this machine, or a cluster that is already running."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any, cast

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from sweep.errors import InputError, RunError

from .keys import new_keys

SCHEDULER_LOST = "lost the Dask scheduler. What was committed is safe; run the sweep again"
NO_ROUTES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_UNWATCHED = {  # Dask's watch on its own health would take a few per cent of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500 ms",
}
_ANSWER_SECONDS = 60
_STALL_SECONDS = 6  # longer than between a worker's heartbeats, which say what it is doing
_CHATTY = ("distributed", "distributed.client", "tornado", "asyncio")


class NoWorkersError(RunError):
    """The wait for workers is over."""


class Pool(ExitStack):
    """Workers behind a Dask client. Nothing starts until `client` is used, and exit cleans up."""

    in_process = False
    cores_here = 0  # that it may use on this machine

    def __init__(self, wait: float) -> None:
        super().__init__()
        self.wait = wait
        self.has_had_workers = False
        self.note = ""  # for the progress line
        self._threads, self._checked_at, self._worked_at = 0, -math.inf, math.inf
        self._stalled_at: dict[str, float] = {}  # since when, by the worker's address

    @cached_property
    def client(self) -> Client:
        return self._start()

    def _start(self) -> Client:
        raise NotImplementedError

    def threads(self) -> int:
        """How many tasks can run at once. Raises if the run cannot go on."""
        if time.monotonic() - self._checked_at > 1:
            workers, now = self._workers(), time.monotonic()
            stalled = [address for address, worker in workers.items() if _is_stalled(worker)]
            self._stalled_at = {address: self._stalled_at.get(address, now) for address in stalled}
            self._threads = sum(w["nthreads"] for a, w in workers.items() if a not in stalled)
            self.has_had_workers |= bool(workers)
            self._checked_at = now
            self._worked_at = now if workers else min(self._worked_at, now)
            self._check_workers([str(worker["name"]) for worker in workers.values()])
            self._check_stalled()
        return self._threads

    def _check_stalled(self) -> None:
        if self._threads or not self._stalled_at:
            return
        self.note = "every worker is paused, for want of memory"
        if self._checked_at - max(self._stalled_at.values()) > self.wait:
            raise RunError(
                f"every worker has been paused for {self.wait:g} s, since it is near its memory "
                "limit. Start them with a larger limit, and run the sweep again"
            )

    def stranded_tasks(self) -> set[Any]:
        """The keys of the tasks that wait on stalled workers, where Dask may leave them."""
        long_ago = self._checked_at - _STALL_SECONDS
        if not (stalled := [address for address, at in self._stalled_at.items() if at < long_ago]):
            return set()
        on_each = self._ask("processing")
        return {key for address in stalled for key in on_each.get(address, [])}

    def _workers(self) -> dict[str, dict[str, Any]]:
        return self._ask("identity", n_workers=-1)["workers"]

    def _ask(self, question: str, **options: Any) -> Any:
        client = self.client
        if client.status != "running" or client.scheduler is None:
            raise RunError(SCHEDULER_LOST)
        try:
            call = getattr(client.scheduler, question)
            return client.sync(call, callback_timeout=_ANSWER_SECONDS, **options)
        except (OSError, RuntimeError) as error:
            raise RunError(SCHEDULER_LOST) from error

    def _check_workers(self, workers: list[str]) -> None:
        """Act on which workers there are, by name, and raise if waiting for more is in vain."""
        self.note = "" if workers else "waiting for workers"
        if self._checked_at - self._worked_at > self.wait:
            raise NoWorkersError(
                f"the scheduler has had no workers for {self.wait:g} s. "
                "Start some and run the sweep again, or allow longer with `wait`"
            )


def _is_stalled(worker: dict[str, Any]) -> bool:
    """A worker near its memory limit pauses: it stays connected, but starts no task."""
    is_at_work = worker["metrics"].get("task_counts", {}).get("executing")
    return worker["status"] == "paused" and not is_at_work


class Laptop(Pool):
    """Threads of this process, on loopback, behind TLS keys that exist only in memory."""

    in_process = True

    def __init__(self, threads: int | None, wait: float) -> None:
        super().__init__(wait)
        self.cores_here = threads or CPU_COUNT

    def _start(self) -> Client:
        self.enter_context(quiet())
        self.enter_context(dask.config.set(NO_ROUTES | _UNWATCHED))
        cluster = LocalCluster(
            n_workers=1,
            threads_per_worker=self.cores_here,
            processes=False,
            memory_limit=0,  # The caller's own memory must not pause the worker.
            host="127.0.0.1",
            protocol="tls://",
            security=new_keys(),
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        self.enter_context(cluster)
        (worker,) = cluster.workers.values()
        # A running task is not awaited.
        self.callback(cluster.sync, worker.close, executor_wait=False)
        return self.enter_context(quiet_client(cluster))


class Borrowed(Pool):
    """The caller's client, which is left open."""

    def __init__(self, client: Client, wait: float) -> None:
        if not isinstance(client, Client):
            raise InputError(
                f"client must be a dask.distributed.Client, not {type(client).__name__}"
            )
        if client.status != "running":
            raise InputError(f"the Dask client is {client.status}")
        super().__init__(wait)
        self.client = client


class Remote(Pool):
    """A scheduler at an address. It is reached at once, before anything is written."""

    def __init__(self, address: str, wait: float) -> None:
        super().__init__(wait)
        self.enter_context(quiet())
        try:
            client = quiet_client(address, timeout=min(wait, 10))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            self.close()
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self.client = client
        self.callback(_hang_up, client)


def _hang_up(client: Client) -> None:
    with suppress(OSError):  # The scheduler may be past answering.
        client.close(timeout=3)


def quiet_client(scheduler: Any, **options: Any) -> Client:
    """A client whose event loop, which Dask starts for this run alone, logs nothing.

    Dask may stop that loop just as one of its own timers fires. asyncio would report the unread
    timeout whenever it is collected, long after `quiet` has ended.
    """
    client = Client(scheduler, set_as_default=False, **options)
    cast(Any, client.loop).asyncio_loop.set_exception_handler(lambda loop, context: None)
    return client


@contextmanager
def quiet() -> Iterator[None]:
    """Silence Dask's log, for a cluster whose failures we report ourselves."""
    loggers = [logging.getLogger(name) for name in _CHATTY]
    with ExitStack() as restore:
        for logger in loggers:
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield
