"""Threads that work on trials of their own do not wait for each other."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from sweep.trials import Cells
from tests.support import finish, in_memory, small


def test_two_threads_can_be_in_a_solver_at_once(monkeypatch):
    written, fit, both_inside = small(16, regularizer="lasso", qf=4), Cells.fit, Barrier(2)
    in_memory(written)  # which compiles
    meetings = []

    def fit_in_company(*arguments, **keywords):
        meetings.append(both_inside.wait(timeout=60))
        return fit(*arguments, **keywords)

    monkeypatch.setattr(Cells, "fit", fit_in_company)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(in_memory, [written, written]))
    assert set(meetings) == {0, 1}


WORKING_WHILE_IMPORTING = """
import ctypes, shutil, sys, threading
from numpy.random import _sfc64
from sweep.engine.threads import numerical_work

def load_libraries():
    for number in range(300):
        ctypes.CDLL(shutil.copy(_sfc64.__file__, f"./{number}.library"))
        sys.modules[f"library{number}"] = _sfc64

with numerical_work():
    (loader := threading.Thread(target=load_libraries)).start()
    while loader.is_alive():
        with numerical_work():
            pass
"""


def test_a_thread_can_start_work_while_another_loads_a_library(tmp_path):
    """The loader's lock and the GIL, if taken in both orders, stop the process for good."""
    assert finish(sys.executable, "-c", WORKING_WHILE_IMPORTING, cwd=tmp_path) == (0, "", "")
