"""Processes that compile kernels side by side, which threads cannot, since Numba has one lock.

A thread that misses a kernel in the disk cache asks a process to put it there, and waits. If that
fails in any way, the kernel is still missing, and the thread compiles it as usual.

A *rehearsal* is a function that calls kernels which will soon be needed. Each has a thread of its
own, so that those kernels are all asked for at once.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any

MOST_PROCESSES = 4  # A run has only a few kernels that take long.

# Ctrl-C reaches the whole process group, and is for the parent to act on.
_PROGRAM = """
import gc, importlib, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
gc.set_threshold(1_000_000)
sys.path[:], answers, sys.stdout = sys.argv[1:], sys.stdout, sys.stderr
import numba, sweep.kernels.jit
numba.njit(lambda: 0)()  # The first compile has much to import.
while True:
    module, name, signature = pickle.load(sys.stdin.buffer)
    getattr(importlib.import_module(module), name).compile(signature)
    print(file=answers, flush=True)"""

Rehearsal = Callable[[], object]

_open: list["Compilers"] = []


class Compilers:
    """Until it is closed, the first kernel that is missing starts processes and rehearsals."""

    def __init__(self, cores: int, rehearsals: Iterable[Rehearsal]) -> None:
        self._cleanup = ExitStack()
        self._count, self._rehearsals = min(cores, MOST_PROCESSES), rehearsals
        self._rehearsed: set[Rehearsal] = set()
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._has_started, self._starting = False, threading.Lock()
        self._requests: dict[Any, threading.Lock] = {}  # each held by the thread that asks
        if cores > 1:
            _open.append(self)

    def close(self) -> None:
        with self._starting, suppress(OSError):
            if self in _open:
                _open.remove(self)
            self._cleanup.close()

    def _start(self) -> bool:
        """Whether there are processes to ask."""
        with self._starting, suppress(OSError):
            if self in _open and not self._has_started:
                for process in [self._new_process() for _ in range(self._count)]:
                    self._idle.put(process)
                self._has_started = True
                for rehearsal in self._rehearsals:
                    self._rehearse(rehearsal)
        return self._has_started

    def _new_process(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def _rehearse(self, rehearsal: Rehearsal) -> None:
        if self._has_started and rehearsal not in self._rehearsed:
            self._rehearsed.add(rehearsal)
            _RehearsalThread(target=rehearsal, daemon=True).start()

    def _fill_cache(self, kernel: Any, signature: Any) -> None:
        request = kernel.py_func.__module__, kernel.py_func.__name__, signature
        with self._requests.setdefault(request, threading.Lock()):
            if kernel._cache.has(signature, kernel.targetctx.codegen()) or not self._start():
                return
            process = self._idle.get()
            assert process.stdin and process.stdout
            with suppress(OSError, ValueError):  # It has ended, or its pipes are closed.
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                process.stdout.readline()
            self._idle.put(process)


class _RehearsalThread(threading.Thread):
    def run(self) -> None:
        with suppress(BaseException):  # The real work will meet the same error, and report it.
            super().run()


def fill_cache(kernel: Any, signature: Any) -> None:
    """Have a process compile a kernel that is missing, if there are any to ask."""
    for compilers in _open[:1]:
        compilers._fill_cache(kernel, signature)
    if not _open and isinstance(threading.current_thread(), _RehearsalThread):
        sys.exit()  # The work is over, so this thread ends.


def rehearse(rehearsal: Rehearsal) -> None:
    """Start one more rehearsal, if kernels are being compiled."""
    for compilers in _open[:1]:
        compilers._rehearse(rehearsal)


def are_at_work() -> bool:
    return any(each._has_started and each._idle.qsize() < each._count for each in _open)
