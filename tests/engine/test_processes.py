"""Real processes, real clusters and real kills."""

import json
import os
import signal
import socket
import ssl
import sys
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from subprocess import DEVNULL, TimeoutExpired
from types import ModuleType
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from distributed import Client

import sweep
from tests.support import (
    ROOT,
    Outliers,
    WorstWeight,
    assert_consistent,
    assert_same_bits,
    contents,
    eventually,
    finish,
    listening,
    long_lasso,
    outliers,
    process,
    small,
    trials_in,
    write_spec,
)

QUICK_COMMITS = "import sweep.cli, sweep.engine.driver as d; d.COMMIT_SECONDS = 0; sweep.cli.main()"
CLOSED = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
LONG = long_lasso(2**20)


@pytest.fixture(scope="module")
def undisturbed(run):
    return run(LONG)


@pytest.fixture
def cube(tmp_path):
    return tmp_path / "cube.zarr"


def driver_process(cube, *options, spec=LONG):
    written = write_spec(cube.with_name("spec.toml"), spec)
    return process(sys.executable, "-c", QUICK_COMMITS, "run", written, "-o", cube, *options)


@pytest.mark.slow
def test_kills_and_signals_lose_nothing(cube, undisturbed, command):
    held = 0
    for number, status in (signal.SIGKILL, -9), (signal.SIGHUP, 130), (signal.SIGINT, 130):
        with driver_process(cube, "--workers", 1) as child:
            eventually(lambda held=held: trials_in(cube) > held)
            assert_consistent(sweep.open(cube))
            assert command("best", cube)[0] == 0
            assert (
                "another run is writing"
                in command("run", cube.with_name("spec.toml"), "-o", cube)[2]
            )
            held = trials_in(cube)
            child.send_signal(number)
            _, err = child.communicate(timeout=30)
        assert child.returncode == status
        assert "Traceback" not in err
        assert number == signal.SIGKILL or "Run the same command again" in err
        assert held <= trials_in(cube) < LONG["trials"]
        held = trials_in(cube)
    assert command("status", cube)[0] == 1
    assert_same_bits(sweep.run(long_lasso(16), cube), undisturbed)
    assert command("status", cube)[0] == 0


@pytest.mark.slow
def test_a_run_under_nohup_outlives_a_hang_up(cube):
    spec = write_spec(cube.with_name("spec.toml"), long_lasso(2**28))
    with process("nohup", sys.executable, "-c", QUICK_COMMITS, "run", spec, "-o", cube) as child:
        eventually(lambda: trials_in(cube))
        child.send_signal(signal.SIGHUP)
        with pytest.raises(TimeoutExpired):
            child.wait(timeout=5)


@pytest.mark.slow
def test_laptop_mode_lets_nobody_in(cube):
    with driver_process(cube, spec=long_lasso(2**28)) as child:
        eventually(lambda: trials_in(cube))
        addresses = listening(child.pid)
        assert {host for host, _ in addresses} == {"127.0.0.1"}
        stranger = ssl.create_default_context()
        stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
        for host, port in addresses:
            with pytest.raises(OSError) as refusal:
                urlopen(f"http://{host}:{port}/health", timeout=10)
            if isinstance(refusal.value, HTTPError):
                assert refusal.value.code == 404
                continue
            with (
                socket.create_connection((host, port), 10) as plain,
                suppress(ssl.SSLError, ConnectionError),
            ):
                assert stranger.wrap_socket(plain).recv(1) == b""


def test_a_script_needs_no_main_guard_and_stays_quiet(tmp_path):
    script = f"import sweep\nprint(int(sweep.run({small()}, 'cube', progress=False).trials.min()))"
    (tmp_path / "script.py").write_text(script)
    assert finish(sys.executable, "script.py", cwd=tmp_path) == (0, "64\n", "")


@contextmanager
def scheduler(folder):
    """A scheduler process, its address, and a way to start workers that have their own folders."""
    file, quiet = folder / "scheduler.json", {"stdout": DEVNULL, "stderr": DEVNULL}
    with ExitStack() as stack:
        child = stack.enter_context(
            process("dask", "scheduler", *CLOSED, "--port", 0, "--scheduler-file", file, **quiet)
        )
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]

        def worker(*options):
            started = process(
                "dask",
                "worker",
                address,
                *CLOSED,
                "--no-nanny",
                "--nthreads",
                1,
                *options,
                cwd=folder,
                **quiet,
            )
            return stack.enter_context(started)

        yield child, address, worker


@pytest.mark.slow
def test_losing_every_worker_costs_only_time(cube, undisturbed):
    with (
        scheduler(cube.parent) as (_, address, worker),
        driver_process(cube, "--scheduler", address) as child,
    ):
        first = worker()
        eventually(lambda: trials_in(cube))
        first.kill()
        assert trials_in(cube) < LONG["trials"]
        worker(), worker()
        _, err = child.communicate(timeout=240)
        assert child.returncode == 0, err
    assert_same_bits(sweep.open(cube), undisturbed)


@pytest.mark.slow
def test_a_users_code_that_crashes_remote_workers_is_named(cube):
    class Crashes(Outliers):
        def draw(self, rng, n, share):
            os.kill(os.getpid(), signal.SIGKILL)

    with (
        scheduler(cube.parent) as (_, address, worker),
        Client(address, set_as_default=False) as client,
    ):
        worker("--preload", f"import sys; sys.path.append({str(ROOT)!r})")
        client.wait_for_workers(1)
        with pytest.raises(sweep.RunError, match="your problem 'outliers' may be crashing them"):
            sweep.run(outliers(problem=Crashes()), cube, client, wait=2)


@pytest.mark.slow
def test_a_users_code_is_judged_as_a_remote_worker_has_it(cube, tmp_path, monkeypatch):
    (source := tmp_path / "my_study.py").write_text(
        "from tests.support import Outliers\n"
        "SHARE = 1\n"
        "class Mine(Outliers):\n"
        "    def draw(self, rng, n, share):\n"
        "        return super().draw(rng, n, share / SHARE)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    written = outliers(problem=import_module("my_study").Mine())
    with (
        scheduler(cube.parent) as (_, address, worker),
        Client(address, set_as_default=False) as client,
    ):
        worker("--preload", f"import sys; sys.path += {[str(ROOT), str(tmp_path)]}")
        sweep.run(written, cube, client)
        client.run(exec, "import my_study; my_study.SHARE = 2", {})
        with pytest.raises(sweep.InputError, match="problem 'outliers' has changed"):
            sweep.run(written, cube, client, trials=128)
        client.run(exec, "import my_study; my_study.SHARE = 0", {})
        with pytest.raises(sweep.RunError, match=r"in trial 0\. .*run_trial") as stopped:
            sweep.run(written, cube, client, overwrite=True)
    assert f"({source}, line 5, in draw)" in str(stopped.value)


@pytest.mark.system
def test_a_late_worker_of_another_python_is_named_and_survives(cube):
    """OTHER_PYTHON has Dask, and another minor version."""
    with (
        scheduler(cube.parent) as (_, address, _),
        driver_process(cube, "--scheduler", address) as child,
    ):
        assert "waiting for workers" in child.stderr.readline()
        line = "-m", "distributed.cli.dask_worker", address, *CLOSED, "--no-nanny"
        with process(os.environ["OTHER_PYTHON"], *line, cwd=cube.parent, stderr=DEVNULL) as other:
            _, err = child.communicate(timeout=90)
            assert (child.returncode, other.poll()) == (1, None)
    assert "has Python 3." in err


@pytest.mark.slow
def test_a_dead_scheduler_ends_in_a_message(cube):
    with (
        scheduler(cube.parent) as (server, address, worker),
        driver_process(cube, "--scheduler", address) as child,
    ):
        worker()
        eventually(lambda: trials_in(cube))
        server.kill()
        _, err = child.communicate(timeout=90)
    assert child.returncode == 1
    assert "lost the Dask scheduler" in err
    assert "Traceback" not in err


def test_an_unreachable_scheduler_changes_nothing(cube):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        status, _, err = finish(
            "sweep", "run", "overfit", "-o", cube, "--scheduler", address, "--wait", 1
        )
    assert (status, len(err.splitlines()), contents(cube.parent)) == (2, 1, {})
    assert f"cannot reach a Dask scheduler at {address}" in err


@pytest.mark.slow
def test_remote_workers_absent_sound_and_mismatched(cube, run, command, monkeypatch):
    class Mine:  # No worker could import this.
        name, version = "mine", "1"

        def path(self, Z, y, lam):
            return np.linalg.lstsq(Z, y)[0] / (1 + lam[:, None])

        def omega(self, w):
            return w @ w

    with (
        scheduler(cube.parent) as (_, address, worker),
        Client(address, set_as_default=False) as client,
    ):
        status, _, err = command(
            "run", "optimal-lambda", "-o", cube, "--scheduler", address, "--wait", 1
        )
        assert status == 1
        assert "waiting for workers" in err
        assert "has had no workers for 1 s" in err

        worker()
        written = small(regularizer=["ridge", Mine()])
        assert_same_bits(sweep.run(written, cube, client, overwrite=True), run(written))

        theirs = outliers(metrics=[WorstWeight()])
        assert_same_bits(sweep.run(theirs, cube, client, overwrite=True), run(theirs))
        only_here = ModuleType("only_here")
        only_here.Mine = type("Mine", (Outliers,), {"__module__": "only_here"})
        monkeypatch.setitem(sys.modules, "only_here", only_here)
        with pytest.raises(sweep.RunError, match=r"a worker cannot load your problem.*only_here"):
            sweep.run(outliers(problem=only_here.Mine()), cube, client, overwrite=True)

        client.run(exec, "import sweep.version; sweep.version.__version__ = '0.0.1'", {})
        with pytest.raises(sweep.RunError, match=r"has lambda-sweep 0\.0\.1"):
            sweep.run(small(), cube, client, overwrite=True)
        client.run(exec, "import sys; sys.modules['sweep.version'] = None", {})
        with pytest.raises(sweep.RunError, match="not installed on the worker"):
            sweep.run(small(), cube, client)
