"""Other operating systems, file systems, queues and Pythons, mostly by stand-ins for them."""

import errno
import os
import pickle
import pickletools
import stat
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import sweep
from sweep.cube import disk
from sweep.engine import slurm, threads, worker
from tests.support import (
    ROOT,
    Outliers,
    assert_same_bits,
    contents,
    finish,
    outliers,
    small,
    whole,
    write_spec,
)


def test_a_rename_waits_for_a_reader_on_windows(tmp_path, monkeypatch):
    refusals, real = [PermissionError(), PermissionError()], Path.replace

    def replace(self, target):
        if refusals:
            raise refusals.pop()
        real(self, target)

    (tmp_path / "new").write_text("new")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        patch.setattr(sys, "platform", "win32")
        disk.move(tmp_path / "new", tmp_path / "old")
    assert (tmp_path / "old").read_text() == "new"


def test_a_file_system_that_cannot_sync_a_folder_still_works(run, path, monkeypatch):
    real = os.fsync

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    run(small(16), path)
    assert whole(path)


def test_the_litter_of_macos_changes_nothing(run, path):
    run(small(16), path)
    for entry in list(path.rglob("*")):
        entry.with_name(f"._{entry.name}").write_bytes(b"\0\5\26\7")
    assert whole(path)
    assert run(small(32), path).trials.min() == 32
    assert run(small(16, n=25), path, overwrite=True).n == 25


@pytest.mark.parametrize("line", ["run optimal-lambda -o {}", "best {}", "fit {} --y y"])
def test_a_home_folder_that_does_not_exist(command, line):
    status, _, err = command(*line.format("~nouser/t.zarr").split())
    assert (status, "a user who does not exist" in err) == (2, True)


def test_a_missing_option_is_named(command):
    status, _, err = command("run", "optimal-lambda")
    assert (status, "Missing option" in err) == (2, True)


def test_output_goes_through_a_link_and_stays_private(lecture_path, command, tmp_path):
    (private := tmp_path / "private.svg").touch(mode=0o600)
    (link := tmp_path / "link.svg").symlink_to(private)
    assert command("plot", lecture_path, "-o", link)[0] == 0
    assert (link.is_symlink(), stat.S_IMODE(private.stat().st_mode)) == (True, 0o600)
    assert private.read_text("utf-8").startswith("<?xml")


KERNEL = """
import numpy as np
from sweep.kernels import columns
low, high = np.full((2, 1), [[9.0], [-9.0]])
columns.extremes(np.array([[1.0], [4.0]]), np.arange(2), low, high)
print(low.item(), high.item(), sum(columns.extremes.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_no_state_of_the_compile_cache_stops_a_run_or_crosses_processors(tmp_path):
    def run(before="", **env):
        env |= {"NUMBA_CACHE_DIR": str(tmp_path)}
        return finish(sys.executable, "-c", before + KERNEL, env=env)

    compiled, loaded = (0, "1.0 4.0 0\n", ""), (0, "1.0 4.0 1\n", "")
    full_quota = "import os, pathlib; pathlib.Path.write_bytes = lambda *_: os.write(-1, b'')"
    assert [run(full_quota), run(), run()] == [compiled, compiled, loaded]
    (file,) = tmp_path.rglob("*.nbc")
    for damage in b"", file.read_bytes()[:-50]:
        file.write_bytes(damage)
        assert [run(), run()] == [compiled, loaded]
    assert run(NUMBA_CPU_NAME="generic") == compiled
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_worker_of_another_python_gets_no_code():
    function, source, names = worker.through_the_gate("run", b"no spec", b"no task")
    opcodes = pickletools.genops(pickle.dumps((function, source, names)))
    assert [op.name for op, _, _ in opcodes if "GLOBAL" in op.name] == ["STACK_GLOBAL"]
    names["arguments"][0] = "3.99"
    assert "but this is 3.99; use the same one everywhere" in function(source, names)


class Exits(Outliers):
    def draw(self, rng, n, share):
        sys.exit(3)


def test_a_users_code_that_exits_is_named(run):
    with pytest.raises(
        sweep.RunError, match=r"n=\d+.*problem 'outliers': draw\(\) raised SystemExit"
    ):
        run(outliers(problem=Exits()))
    assert run(small(16)).trials.min() == 16


@pytest.mark.slow
def test_a_users_code_that_crashes_a_laptop_is_named(tmp_path):
    (tmp_path / "study.py").write_text(
        "import ctypes, resource, sweep\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "class Mine:\n"
        "    name, version, axes = 'mine', '1', ('n',)\n"
        "    def draw(self, rng, n): ctypes.string_at(0)\n"
        "sweep.run({'problem': Mine(), 'grid': {'regularizer': 'ridge', 'n': 5, 'lam': 1}}, 'cube')"
    )
    assert "line 5 in draw" in finish(sys.executable, "study.py", cwd=tmp_path)[2]


def fake_program(folder, name, script, monkeypatch):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_slurm_is_asked_without_the_users_filters_and_on_the_jobs_cluster(tmp_path, monkeypatch):
    fake_program(tmp_path, "squeue", 'echo "states=$SQUEUE_STATES" "$1"', monkeypatch)
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    monkeypatch.setenv("SCANCEL_PARTITION", "other")
    assert slurm.listed_jobs(["--hold", "-M far"]) == {"states=", "--clusters=far"}
    assert slurm.cancel_command([]) == "env -u SCANCEL_PARTITION scancel"


@pytest.mark.slow
def test_a_refusal_by_lsf_keeps_its_reason(tmp_path, monkeypatch):
    fake_program(tmp_path, "bsub", "echo 'No such queue.' >&2; exit 255", monkeypatch)
    (tmp_path / "dask.yaml").write_text(
        "jobqueue: {lsf: {cores: 1, memory: 1GB, use-stdin: true,"
        " scheduler-options: {host: 127.0.0.1}}}"
    )
    spec, env = (
        write_spec(tmp_path / "spec.toml", small()),
        {"DASK_CONFIG": str(tmp_path / "dask.yaml")},
    )
    status, _, err = finish(
        "sweep", "run", spec, "-o", tmp_path / "cube", "--cluster", "lsf", "--wait", 0.5, env=env
    )
    assert (status, "refused a job: No such queue." in err) == (1, True)


def test_slurm_is_asked_for_the_jobs_of_this_user_whatever_the_environment_says(
    tmp_path, monkeypatch
):
    fake_program(tmp_path, "squeue", 'echo "$@"', monkeypatch)
    monkeypatch.setenv("LOGNAME", "another")
    assert f"--user={os.getuid()}" in slurm.listed_jobs([])


def test_a_reader_on_nfs_opens_a_replaced_file_again(run, path, monkeypatch):
    sound, real, tries = run(small(16), path), Path.open, Counter()

    def open_stale_twice(self, *arguments, **keywords):
        tries[self] += 1
        if path in self.parents and self.name != "c.0" and tries[self] % 3:
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(self, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_stale_twice)
    monkeypatch.setattr(disk.time, "sleep", lambda _: None)
    assert_same_bits(sweep.open(path), sound)
    assert whole(path)
    monkeypatch.setattr(disk, "_PATIENCE_SECONDS", -1)
    with pytest.raises(sweep.RunError, match="Stale file handle; check its mount"):
        sweep.open(path)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_flock_is_refused_and_left_as_it_was(run, path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    run(small(16), path)
    before = contents(path.parent)
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    for cube in path, path.with_name("new.zarr"):
        with pytest.raises(sweep.InputError, match="its file system has no flock"):
            run(small(32), cube)
    assert contents(path.parent) == before


class BlasByThread:
    """A library such as MKL, as threadpoolctl controls it: each thread has a limit of its own."""

    def __init__(self):
        self.own = threading.local()

    def threads(self):
        return getattr(self.own, "limit", 4)

    def limit(self, limits):
        library, original, self.own.limit = self, self.threads(), limits

        class Limit(ExitStack):
            def restore_original_limits(self):
                library.own.limit = original

        limit = Limit()
        limit.callback(limit.restore_original_limits)
        return limit


def limits_in_overlapping_work(threads_now):
    """What two threads see in their work and after it. The first to enter leaves first."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        work = {first: threads.numerical_work(), second: threads.numerical_work()}
        for thread in work:
            thread.submit(work[thread].__enter__).result()
        during = []
        for thread in work:
            during.append(thread.submit(threads_now).result())
            thread.submit(work[thread].__exit__, None, None, None).result()
        return during, [thread.submit(threads_now).result() for thread in work]


def test_a_blas_with_a_limit_for_each_thread_is_limited_in_each(monkeypatch):
    library = BlasByThread()
    monkeypatch.setattr(threads, "_controller", lambda: library)
    monkeypatch.setattr(threads, "_limits", {})
    monkeypatch.setattr(threads, "_at_work", [])
    assert limits_in_overlapping_work(library.threads) == ([1, 1], [4, 4])


@pytest.mark.slow
def test_the_installed_blas_is_limited_in_each_thread_and_then_restored():
    program = """
from tests.engine.test_machines import limits_in_overlapping_work, threads
most = lambda: max(library["num_threads"] for library in threads._controller().info())
before = most()
assert limits_in_overlapping_work(most) == ([1, 1], [before, before])
"""
    assert finish(sys.executable, "-c", program, cwd=ROOT) == (0, "", "")
