"""Threads that work on trials of their own do not wait for each other."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from sweep.trials import Cells
from tests.support import in_memory, small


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
