"""Threads that work on trials of their own do not wait for each other."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, current_thread

import pytest

import sweep
from sweep import engine, spec
from sweep.errors import FitError, RunError
from sweep.trials import Cells
from tests.support import Shrink, assert_same_bits, finish, gaussian, in_memory, random_table, small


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


@pytest.fixture
def fitting_threads(monkeypatch):
    """The threads that have fitted trials, on a machine that seems to have four cores."""
    seen, fit = set(), Cells.fit

    def watched_fit(*arguments, **keywords):
        seen.add(current_thread())
        return fit(*arguments, **keywords)

    monkeypatch.setattr("dask.system.CPU_COUNT", 4)
    monkeypatch.setattr(Cells, "fit", watched_fit)
    return seen


def test_a_table_s_search_shares_its_splits_out_and_keeps_its_bits(fitting_threads):
    table = random_table(300, 10)
    search = sweep.fit(table.assign(y=table.y > table.y.median()), y="y").search
    assert len(fitting_threads) > 1
    alone = in_memory(search.spec)
    assert_same_bits(search.cube.drop_sel(lam=0), alone.drop_sel(lam=0))


def test_a_tiny_table_or_a_user_s_code_stays_in_the_caller_s_thread(fitting_threads):
    class Stiff(Shrink):
        def path(self, Z, y, lam):
            return super().path(Z, y, lam + 1)

    sweep.fit(random_table(), y="y")
    sweep.fit(random_table(4000, 60), y="y", regularizer=Stiff())
    assert fitting_threads == {current_thread()}


def test_an_error_in_one_thread_ends_the_sweep_and_names_its_cell(monkeypatch):
    def overflows(*arguments, **keywords):
        raise FitError("the fit overflowed")

    monkeypatch.setattr(Cells, "fit", overflows)
    loaded = spec.load(gaussian(256, regularizer="lasso")).prepared()
    with pytest.raises(RunError, match=r"at regularizer=lasso, .*: the fit overflowed"):
        engine.in_memory(loaded, most_threads=4)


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
