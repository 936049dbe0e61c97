"""Sharing out trials by the clock."""

import threading
import time

import pytest

import sweep
from sweep import spec
from sweep.engine import Runner, backlog, driver, task
from tests.support import (
    Outliers,
    assert_same_bits,
    in_memory,
    outliers,
    small,
    trials_in,
    wait_until_idle,
)

CALLS = []


def note_call():
    CALLS.append(threading.get_ident())


class Slow(Outliers):
    def draw(self, rng, n, share):
        note_call()
        time.sleep(0.02)
        return super().draw(rng, n, share)


ONE_CURVE = {"regularizer": "ridge", "n": 20, "share": 0}


def test_one_curve_fills_the_workers_with_few_tasks_in_flight(run, monkeypatch):
    sizes, submit = [], driver.Dispatcher.submit

    def spy(self, *arguments):
        sizes.append(len(self))
        return submit(self, *arguments)

    monkeypatch.setattr(driver.Dispatcher, "submit", spy)
    monkeypatch.setattr(Runner, "_vet", lambda *_: {})  # Its probes would count as calls.
    CALLS.clear()
    assert_same_bits(run(outliers(32, Slow(), **ONE_CURVE)), in_memory(outliers(32, **ONE_CURVE)))
    assert (len(CALLS), len(set(CALLS))) == (32, 2)
    assert max(sizes) == 2 * driver.TASKS_PER_THREAD - 1


def test_a_task_hands_back_what_it_has_no_time_for():
    loaded = spec.load(outliers(problem=Slow(), **ONE_CURVE))
    region = dict.fromkeys(ONE_CURVE, range(1))
    subtasks = [task.Subtask(region, range(start, start + 32), None) for start in (0, 32)]
    first, second = task.Task(subtasks, seconds=0).do(loaded)
    assert (list(first.blocks), second.blocks) == ([range(1)], {})


def test_trials_that_came_out_of_order_survive_a_stop(run, path, monkeypatch, tiny_tasks, computed):
    written, take_in, seen = small(128, regularizer="lasso"), backlog.Backlog.take_in, []

    def lose_the_first_task(self, assignment, outcomes):
        if assignment.task.subtasks[0].trials.start:
            take_in(self, assignment, outcomes)
            seen.extend(n for outcome in outcomes for block in outcome.blocks for n in block)
        if len(seen) >= 48:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(backlog.Backlog, "take_in", lose_the_first_task)
        run(written, path)
    assert trials_in(path) == 0
    computed.clear()
    resumed = run(written, path)
    assert computed["lasso", 20] == sorted({*range(128)} - {*seen})
    assert_same_bits(resumed, in_memory(written))


def test_an_interrupt_stops_the_workers_and_leaves_the_client_usable(run, client, monkeypatch):
    def interrupt(*_):
        if len(CALLS) > 40:
            raise KeyboardInterrupt

    CALLS.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(backlog, "task_seconds", lambda *_: 600 if len(CALLS) > 4 else 0.1)
        patch.setattr("sweep.engine.progress.Progress.show", lambda *_, **__: interrupt())
        run(outliers(2**20, Slow(), **ONE_CURVE))
    wait_until_idle(client)
    assert (run(small()).trials == 64).all()


def test_runs_that_stop_early_leave_the_client_usable(
    run, client, tmp_path, monkeypatch, tiny_tasks
):
    """Each starts among the tasks that the one before has left, which `run` would wait for."""
    written = small(16, regularizer="ridge", n=range(5, 13))
    for attempt in range(24):
        left = iter(range(attempt % 4))
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(backlog.Backlog, "take_in", lambda *_, left=left: next(left))
            sweep.run(written, tmp_path / f"{attempt}.zarr", client, progress=False)
    assert (run(small()).trials == 64).all()
    wait_until_idle(client)


def test_an_error_in_a_task_is_not_taken_for_the_schedulers(run, monkeypatch):
    def full(*_):
        raise OSError("Disk quota exceeded")

    monkeypatch.setattr(task.Task, "do", full)
    with pytest.raises(sweep.RunError, match=r"n=20, .*Disk quota exceeded"):
        run(small())
