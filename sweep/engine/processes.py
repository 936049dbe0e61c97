"""Processes that take over the tasks of a laptop's threads, where Python's lock holds those back.

A run starts in threads. If it has a user's code, leaves cores idle and proves long, processes are
started. A thread then hands its task to one, through a pipe, and waits for the result. Where there
is none, or it fails in any way, the thread does the task itself. So errors always read the same.

Dask's own worker processes would run the user's script again, as `multiprocessing` does.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Collection
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed.system import MEMORY_LIMIT

from sweep import kernels
from sweep.spec import Spec
from sweep.user_code import pickled_as_it_is
from sweep.version import build

from .child import Setup, send
from .task import Outcome, Task
from .vetting import Vetting

LOOK_SECONDS = 0.5  # between looks at how busy the cores are
BUSY_SHARE = 0.9  # Threads that keep their cores this busy would gain nothing from processes.
REPAYING_SECONDS = 4.0  # A run with less to go would be over when they had started.
LONG_SECONDS = 60.0  # Only with more to go does the last thread get a process too.
_BYTES_A_PROCESS = 400e6  # before it has a spec
_COPIES_OF_THE_SPEC = 3  # in a process: as it came, unpickled, and a task's own

# Ctrl-C reaches the whole process group, and is for the driver to act on.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from sweep.engine.child import serve
serve()"""
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_BROKEN_PIPE = OSError, EOFError, ValueError, pickle.UnpicklingError

Process = subprocess.Popen[bytes]


class Processes:
    """The worker processes of one run. Each must pass `vetting` before it is given a task."""

    def __init__(
        self, spec: Spec, vetting: Vetting, secret_variables: Collection[str] = ()
    ) -> None:
        self._spec, self._vetting, self._secret_variables = spec, vetting, secret_variables
        self._started: list[Process] = []
        self._idle: SimpleQueue[Process] = SimpleQueue()
        self._began_at = self._looked_at = time.monotonic()
        self._cpu_seconds = time.process_time()
        self._is_closed = False

        self.note = ""
        """For the progress line: why no more are started."""

    def grow(self, threads: int, seconds_left: float) -> None:
        """Start as many as will repay it, given the work that is left for all threads together."""
        now, cpu_seconds = time.monotonic(), time.process_time()
        if now - self._looked_at < LOOK_SECONDS:
            return
        busy_cores = (cpu_seconds - self._cpu_seconds) / (now - self._looked_at)
        self._looked_at, self._cpu_seconds = now, cpu_seconds
        if self.note or threads < 2 or busy_cores > BUSY_SHARE * threads or kernels.jit.compiling():
            return
        to_go = seconds_left / threads
        # No pace is known before the first result, and with a precision only this stage is.
        if self._spec.precision or not seconds_left:
            to_go = max(to_go, now - self._began_at)
        wanted = threads if to_go > LONG_SECONDS else threads - 1
        if to_go >= REPAYING_SECONDS and wanted > len(self._started):
            try:
                self._start(wanted)
            except Exception as error:  # Pickling runs the user's code, which may raise anything.
                self._give_up(str(error))

    def _start(self, wanted: int) -> None:
        pickled = pickled_as_it_is((self._spec, warnings.filters))
        setup = Setup(build(), _running_modules(), pickled, self._vetting)
        bytes_each = _BYTES_A_PROCESS + _COPIES_OF_THE_SPEC * len(pickled)
        inherited = {name: os.environ[name] for name in os.environ.keys() - self._secret_variables}
        while len(self._started) < wanted:
            if (len(self._started) + 1) * bytes_each > MEMORY_LIMIT / 2:
                raise MemoryError("they would take more than half of the memory")
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=inherited | _ONE_THREAD,
            )
            self._started.append(process)
            threading.Thread(target=self._admit, args=(process, setup), daemon=True).start()

    def _admit(self, process: Process, setup: Setup) -> None:
        if (objection := self._ask(process, setup)) == "":
            self._idle.put(process)
        elif objection:
            self._give_up(objection)

    def _ask(self, process: Process, message: object) -> Any:
        """A process's answer, or None if it has ended."""
        assert process.stdin and process.stdout
        try:
            send(process.stdin, message)
            return pickle.load(process.stdout)
        except _BROKEN_PIPE:
            self._give_up("one has ended")
            return None

    def _give_up(self, reason: str) -> None:
        self.note = self.note or f"using threads in place of processes: {reason}"

    def is_waiting(self) -> bool:
        """Whether a process has no task, so that a thread should cut its own work short."""
        return self._is_closed or not self._idle.empty()

    def do(self, task: Task) -> list[Outcome] | None:
        """Have an idle process do a task. Gives None if the caller must do it."""
        try:
            process = self._idle.get_nowait()
        except Empty:
            return None
        if (answer := self._ask(process, task)) is None:
            return [] if self._is_closed else None
        self._idle.put(process)
        outcomes, printed, warned = answer
        print(printed, end="")
        print(warned, end="", file=sys.stderr)
        return outcomes

    def close(self) -> None:
        self._is_closed = True
        for process in self._started:
            process.kill()
        for process in self._started:
            with suppress(*_BROKEN_PIPE), process:  # This closes its pipes.
                process.wait()


def _running_modules() -> set[str]:
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return {f.f_globals.get("__name__", "") for f in frames if f.f_code.co_name == "<module>"}
