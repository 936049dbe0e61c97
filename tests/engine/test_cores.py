"""A user's code gets processes on this machine, and nothing inside it takes further cores."""

import os
import signal
import sys
import threading
from importlib import import_module
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import sweep
from sweep.engine import processes
from sweep.engine.threads import numerical_work
from sweep.spec import load
from tests.s3 import ACCESS_KEY, SECRET_KEY
from tests.support import ROOT, Outliers, assert_same_bits, eventually, finish, outliers, process

# A problem that says where it runs. The driver's threads dawdle until a process has had a task.
STUDY = """
import os, pathlib, sys, time
import numpy as np
import sweep

DRIVER, SCALE = os.getpid(), 1.0

class Mine:
    name, version, axes = "mine", "1", ("n",)
    folder, in_a_process = None, staticmethod(lambda: None)

    def draw(self, rng, n):
        if self.folder and os.getpid() == DRIVER:
            time.sleep(0 if os.listdir(self.folder) else 0.02)
        elif self.folder and is_in_a_task(sys._getframe()):
            pathlib.Path(self.folder, str(os.getpid())).touch()
            self.in_a_process()
        Z = rng.normal(size=(n, 2))
        return sweep.Trial(Z, SCALE * rng.normal(size=n), truth=np.zeros(2), sigma2=1.0)

def is_in_a_task(frame):
    return bool(frame) and (frame.f_code.co_name == "_sum" or is_in_a_task(frame.f_back))

def spec(folder=None, trials=8192, **attributes):
    problem = Mine()
    vars(problem).update(attributes, folder=folder)
    grid = {"regularizer": "ridge", "n": 8, "lam": [1, 3]}
    return {"problem": problem, "trials": trials, "grid": grid}
"""


@pytest.fixture
def seen(tmp_path):
    """A folder that gets a file for each process that has had a task."""
    (tmp_path / "seen").mkdir()
    return tmp_path / "seen"


@pytest.fixture
def study(tmp_path, monkeypatch):
    (tmp_path / "a_study.py").write_text(STUDY)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("a_study")
    del sys.modules["a_study"]


def pids(seen):
    return [int(file.name) for file in seen.iterdir()]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_processes_take_over_with_the_modules_as_they_are_and_give_the_same_bits(
    study, seen, run, path, capsys
):
    study.SCALE = 2.0
    spec = study.spec(seen, in_a_process=lambda: print("hello"))
    ds = sweep.run(spec, path, workers=2, progress=False)
    assert pids(seen) and all(map(is_gone, pids(seen)))
    assert "hello" in capsys.readouterr().out
    assert_same_bits(ds, run(study.spec()))


@pytest.mark.system
def test_processes_do_not_inherit_a_buckets_keys(study, seen, address, capsys):
    spec = study.spec(seen, in_a_process=lambda: print(dict(os.environ)))
    sweep.run(spec, address, workers=2, progress=False)
    inherited = capsys.readouterr().out
    assert "AWS_ENDPOINT_URL" in inherited
    assert ACCESS_KEY not in inherited and SECRET_KEY not in inherited


@pytest.mark.parametrize(
    ("threads", "busy_cores", "seconds_left", "expected"),
    [
        (4, 1, 8, []),
        (4, 1, 0, [3]),
        (4, 1, 40, [3]),
        (4, 1, 4000, [4]),
        (4, 3.9, 4000, []),
        (1, 0.5, 4000, []),
    ],
)
def test_processes_start_only_where_they_repay_it(
    monkeypatch, threads, busy_cores, seconds_left, expected
):
    started, clock = [], SimpleNamespace(monotonic=lambda: 0, process_time=lambda: 0)
    monkeypatch.setattr(processes, "time", clock)
    monkeypatch.setattr(processes.Processes, "_start", lambda _, count: started.append(count))
    pool = processes.Processes(load(outliers()), None)
    clock.monotonic, clock.process_time = lambda: 5, lambda: 5 * busy_cores
    pool.grow(threads, seconds_left)
    assert started == expected


@pytest.mark.slow
def test_a_process_that_dies_costs_only_time(study, seen, run, path, capsys):
    ds = sweep.run(study.spec(seen, in_a_process=lambda: os._exit(9)), path, workers=2)
    assert "using threads in place of processes: one has ended" in capsys.readouterr().err
    assert_same_bits(ds, run(study.spec()))


@pytest.mark.slow
def test_a_process_in_which_the_code_behaves_otherwise_gets_no_task(run, path, monkeypatch):
    class Patched(Outliers):
        def draw(self, rng, n, share):
            return super().draw(rng, n, getattr(np, "set_by_the_script", share))

    def admit_at_once(self, threads, seconds_left):
        if not self._started:
            self._start(1)
            notes.append(eventually(lambda: self.note or self.is_waiting()))

    notes, spec = [], outliers(1024, Patched())
    monkeypatch.setattr(np, "set_by_the_script", 0.5, raising=False)
    monkeypatch.setattr(processes.Processes, "grow", admit_at_once)
    assert_same_bits(sweep.run(spec, path, workers=2, progress=False), run(spec))
    assert "other results in a new process" in notes[0]


@pytest.mark.slow
def test_an_error_in_a_process_reads_as_in_a_thread(study, seen, path):
    class Fails(study.Mine):
        def draw(self, rng, n):
            trial = super().draw(rng, n)
            return 1 / 0 if pids(seen) else trial

    spec = study.spec(seen)
    spec["problem"].__class__ = Fails
    with pytest.raises(sweep.RunError, match=r"ZeroDivisionError.*test_cores.py, line.*run_trial"):
        sweep.run(spec, path, workers=2, progress=False)


@pytest.mark.slow
@pytest.mark.parametrize("how", [["script.py"], ["-c", "import script"]])
def test_a_script_without_a_guard_is_run_once(tmp_path, seen, how):
    ending = "open('runs', 'a').write('x')\nsweep.run(spec('seen'), 'c', workers=2, progress=False)"
    (tmp_path / "script.py").write_text(STUDY + ending)
    assert finish(sys.executable, *how, cwd=tmp_path) == (0, "", "")
    assert pids(seen) and (tmp_path / "runs").read_text() == "x"


@pytest.mark.slow
def test_a_notebook_gets_processes_and_shows_what_they_print(tmp_path, seen):
    call = "sweep.run(spec('seen', in_a_process=lambda: print('hello')), 'c', workers=2);"
    notebook = new_notebook(cells=[new_code_cell(STUDY), new_code_cell(call)])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("hello" in output.get("text", "") for output in notebook.cells[1].outputs)
    assert all(map(is_gone, pids(seen)))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_processes_open_no_socket_and_end_with_the_driver_amid_a_task(tmp_path, seen, number):
    ending = "sweep.run(spec('seen', 2**24, in_a_process=lambda: time.sleep(999)), 'c', workers=2)"
    with process(sys.executable, "-c", STUDY + ending, cwd=tmp_path, process_group=0) as driver:
        eventually(lambda: pids(seen))
        children = psutil.Process(driver.pid).children()
        assert not any(child.net_connections() for child in children)
        (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
        _, err = driver.communicate(timeout=60)
    assert "child.py" not in err
    eventually(lambda: all(is_gone(child.pid) for child in children), 20)


def test_joblib_works_in_the_calling_thread():
    with numerical_work():
        for options in {}, {"prefer": "threads"}, {"require": "sharedmem"}:
            jobs = (joblib.delayed(threading.get_ident)() for _ in range(4))
            assert set(joblib.Parallel(n_jobs=2, **options)(jobs)) == {threading.get_ident()}


@pytest.mark.slow
def test_a_library_that_is_imported_late_is_limited_and_then_restored():
    program = """
from threadpoolctl import threadpool_info
from sweep.engine.threads import numerical_work
openmp = lambda: {i["num_threads"] for i in threadpool_info() if i["user_api"] == "openmp"}
with numerical_work():
    import sklearn.ensemble
with numerical_work():
    assert openmp() == {1}
assert openmp() == {3}
"""
    env = {"OMP_NUM_THREADS": "3"}
    assert finish(sys.executable, "-c", program, cwd=ROOT, env=env) == (0, "", "")


def test_a_run_leaves_a_scripts_class_as_it_was(path):
    """Its methods see a later change to a global, and an error still names their file."""

    def run(spec):
        return sweep.run(spec, path, workers=1, overwrite=True, progress=False).load()

    script = {"__name__": "__main__"}
    exec(compile(STUDY, "my_script.py", "exec"), script)
    before = run(script["spec"](trials=16))
    script["SCALE"] = 2.0
    np.testing.assert_allclose(run(script["spec"](trials=16)).ein, 4 * before.ein)
    script["SCALE"] = None
    with pytest.raises(sweep.RunError, match=r"\(my_script.py, line \d+, in draw\)"):
        run(script["spec"](trials=16))
