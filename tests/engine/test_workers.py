"""Workers that pause for want of memory or close, and a batch queue that refuses jobs."""

import gc
import logging
import time
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, LocalCluster
from distributed.core import Status

import sweep
from sweep.cube import storage_at
from sweep.engine import driver, jobqueue, pools
from tests.support import assert_same_bits, eventually, small


@pytest.fixture
def two_workers():
    """Their memory is not watched, so they pause only when a test says so."""
    settings = {"distributed.scheduler.work-stealing": False} | pools.NO_ROUTES
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            memory_limit=0,
            host="127.0.0.1",
            protocol="tls://",
            security=True,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def set_status(client, worker, status):
    client.loop.add_callback(setattr, worker, "status", status)
    eventually(lambda: client.cluster.scheduler.workers[worker.address].status == status)


def test_a_timeout_that_dask_leaves_unread_is_not_reported_after_the_run(caplog):
    with pools.Laptop(1, wait=60) as pool:
        timer = pool.client.loop.asyncio_loop.create_future()
    timer.set_exception(TimeoutError())
    del timer
    gc.collect()
    assert "never retrieved" not in caplog.text


@pytest.mark.slow
def test_a_run_whose_workers_all_pause_ends_and_then_resumes(two_workers, run, path):
    for worker in two_workers.cluster.workers.values():
        set_status(two_workers, worker, Status.paused)
    with pytest.raises(sweep.RunError, match=r"every worker has been paused.*memory limit.*larger"):
        sweep.run(small(), path, two_workers, wait=0.5, progress=False)
    set_status(two_workers, worker, Status.running)
    assert_same_bits(sweep.run(small(), path, two_workers, progress=False), run(small()))


@pytest.mark.slow
def test_a_task_on_a_worker_that_pauses_goes_to_another(two_workers, run, path, monkeypatch):
    expected, worker = run(small()), two_workers.cluster.workers[0]
    real, waiting = driver.Dispatcher.next_result, []

    def pause_once_it_has_a_task(self):
        if not waiting:
            waiting.append(eventually(lambda: worker.state.ready))
            set_status(two_workers, worker, Status.paused)
            worker.state.nthreads = 1
        return real(self)

    worker.state.nthreads = 0  # Until it pauses, its tasks wait as if behind a long one.
    monkeypatch.setattr(driver.Dispatcher, "next_result", pause_once_it_has_a_task)
    monkeypatch.setattr(pools, "_STALL_SECONDS", 0)
    assert_same_bits(sweep.run(small(), path, two_workers, progress=False), expected)
    assert worker.state.executed_count == 0


@pytest.fixture
def queue(path, monkeypatch):
    """A pool of one job, on a clock of its own. The queue refuses while `is_busy` is set."""
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(jobqueue, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(jobqueue.shutil, "which", str)

    class Queue(jobqueue.BatchQueue):
        is_busy, tries = True, 0

        def _submit(self, name):
            self.tries += 1
            if self.is_busy:
                raise RuntimeError("stderr: Socket timed out")
            self._jobs[name] = jobqueue._Job(SimpleNamespace(job_id=name))

        def wait_for(self, seconds):
            for _ in range(seconds):
                clock.now += 1
                self._check_workers([])

    with dask.config.set({"jobqueue.pbs": {"cores": 1, "memory": "1GB"}}):
        pool = Queue("pbs", 1, storage_at(path), wait=120)
        pool._folder = path.parent
        yield pool


def test_a_queue_that_never_takes_a_job_ends_the_run_soon(queue):
    queue.wait_for(8)
    assert queue.note == "the pbs queue refused a job: Socket timed out; trying again"
    with pytest.raises(sweep.RunError, match="refused a job: Socket timed out"):
        queue.wait_for(8)
    assert queue.tries == 5


def test_a_queue_that_has_taken_a_job_may_refuse_for_as_long_as_the_wait(queue):
    for seconds in 5, 100, 100:
        queue.is_busy = True
        queue._jobs.clear()
        queue.wait_for(seconds)
        queue.is_busy = False
        queue.wait_for(60)
        assert queue.note == "1 of 1 jobs waiting in the pbs queue"
    queue.is_busy = True
    queue._jobs.clear()
    with pytest.raises(sweep.RunError, match="refused a job"):
        queue.wait_for(130)
