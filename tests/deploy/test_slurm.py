"""Against a real Slurm: run these under `.ci/with-slurm`."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
import yaml

import sweep
from tests.s3 import ACCESS_KEY, SECRET_KEY
from tests.support import (
    ROOT,
    TOOLS,
    assert_same_bits,
    eventually,
    finish,
    listening,
    long_lasso,
    process,
    trials_in,
    write_spec,
)

pytestmark = pytest.mark.system
LONG = long_lasso(2**22)


def jobs(*filters):
    return subprocess.check_output(
        ["squeue", "--noheader", "--format=%A", *filters], text=True
    ).split()


@pytest.fixture(scope="module")
def on_a_laptop(run):
    return run(LONG)


@pytest.fixture
def start(tmp_path):
    """Start a driver with the shipped configuration, cut down to this one node."""

    def start(workers, env=None, cube="cube.zarr", **changes):
        config = yaml.safe_load((ROOT / "deploy/slurm/jobqueue.yaml").read_text())
        local = {
            "scheduler-options": {"host": "127.0.0.1"},
            "worker-extra-args": ["--host", "127.0.0.1"],
        }
        config["jobqueue"]["slurm"] |= {"cores": 1, "memory": "2GB"} | local | changes
        (tmp_path / "dask.yaml").write_text(yaml.safe_dump(config))
        line = (
            "run",
            write_spec(tmp_path / "spec.toml", LONG),
            "-o",
            cube,
            "--cluster",
            "slurm",
        )
        return process(
            "sweep",
            *line,
            "--workers",
            workers,
            cwd=tmp_path,
            env={"DASK_CONFIG": str(tmp_path / "dask.yaml")} | (env or {}),
        )

    yield start
    eventually(lambda: not jobs(), 60)
    assert not list(tmp_path.glob(".sweep-keys-*"))


def test_a_cancelled_job_is_replaced_and_the_bits_are_a_laptops(start, tmp_path, on_a_laptop):
    with start(2) as driver:
        eventually(lambda: len(jobs("--states=RUNNING")) == 2 and trials_in(tmp_path / "cube.zarr"))
        first = jobs()
        listed = subprocess.check_output(["scontrol", "listpids", first[0]], text=True)
        pids = [driver.pid, *map(int, re.findall(r"^\d+", listed, re.MULTILINE))]
        assert any("tls://" in " ".join(psutil.Process(pid).cmdline()) for pid in pids[1:])
        for host, port in set().union(*map(listening, pids)):
            with pytest.raises(OSError) as refusal:
                urlopen(f"http://{host}:{port}/health", timeout=10)
            assert not isinstance(refusal.value, HTTPError) or refusal.value.code == 404
        (keys,) = tmp_path.glob(".sweep-keys-*")
        assert keys.stat().st_mode & 0o077 == 0
        subprocess.run(["scancel", first[0]], check=True)
        eventually(lambda: set(jobs()) - set(first), 60)
        _, err = driver.communicate(timeout=400)
    assert driver.returncode == 0, err
    assert "Traceback" not in err
    assert_same_bits(sweep.open(tmp_path / "cube.zarr"), on_a_laptop)


def test_jobs_fill_a_bucket_without_its_keys(start, tmp_path, address, on_a_laptop):
    inherited = tmp_path / "environment"
    with start(1, cube=address, **{"job-script-prologue": [f"env > {inherited}"]}) as driver:
        _, err = driver.communicate(timeout=240)
    assert driver.returncode == 0, err
    assert "AWS_ENDPOINT_URL" in inherited.read_text()
    assert not any(key in inherited.read_text() for key in (ACCESS_KEY, SECRET_KEY))
    assert_same_bits(sweep.open(address), on_a_laptop)


def test_a_failed_sbatch_is_tried_again_and_the_keys_may_be_at_home(start, tmp_path):
    (home := tmp_path / "home").mkdir()
    (sbatch := tmp_path / "sbatch").write_text(
        f'#!/bin/sh\nmkdir {tmp_path}/tried 2>/dev/null || exec {shutil.which("sbatch")} "$@"\n'
        "echo 'Socket timed out on send/recv operation' >&2; exit 1"
    )
    sbatch.chmod(0o755)
    shipped = (ROOT / "deploy/slurm/jobqueue.yaml").read_text()
    at_home = yaml.safe_load(re.search(r"# (shared-temp-directory:.*)", shipped)[1])
    env = {"PATH": f"{tmp_path}:{TOOLS}:{os.environ['PATH']}", "HOME": str(home)}
    with start(1, env, **at_home) as driver:
        assert "Socket timed out on send/recv operation; trying again" in driver.stderr.readline()
        eventually(lambda: trials_in(tmp_path / "cube.zarr"))
        assert len(list(home.glob(".sweep-keys-*"))) == 1
        driver.terminate()
        assert driver.wait(30) == 130


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_waiting_in_the_queue_is_normal_and_a_signal_cleans_up(start, number):
    filters = {"SQUEUE_STATES": "RUNNING", "SCANCEL_STATE": "RUNNING"}
    with start(
        1, filters | {"LOGNAME": "nobody"}, **{"job-extra-directives": ["--hold"]}
    ) as driver:
        assert "1 of 1 jobs waiting in the slurm queue" in driver.stderr.readline()
        (job,) = jobs()
        time.sleep(13 if number == signal.SIGTERM else 0)  # The queue is asked every 10 s.
        assert jobs() == [job]
        driver.send_signal(number)
        assert driver.wait(30) == 130


@pytest.fixture
def other_host():
    """A network namespace that a virtual cable joins to this one. Gives its name."""
    name = f"sweep-test-{os.getpid()}"
    lines = f"""netns add {name}
        link add to-node type veth peer name to-driver netns {name}
        address add 10.77.0.1/24 dev to-node
        link set to-node up
        -netns {name} address add 10.77.0.2/24 dev to-driver
        -netns {name} link set to-driver up
        -netns {name} link set lo up"""
    try:
        for line in lines.splitlines():
            subprocess.run(["ip", *line.split()], check=True)
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=False)


def test_workers_on_another_host_outlast_a_dropped_link(other_host, start, tmp_path, on_a_laptop):
    apart = {
        "python": f"{shutil.which('ip')} netns exec {other_host} {sys.executable}",
        "scheduler-options": {"host": "10.77.0.1"},
        "worker-extra-args": ["--host", "10.77.0.2"],
    }
    with start(2, **apart) as driver:
        eventually(lambda: trials_in(tmp_path / "cube.zarr"))
        pids = subprocess.check_output(["ip", "netns", "pids", other_host], text=True).split()
        assert any("tls://10.77.0.1" in " ".join(psutil.Process(int(p)).cmdline()) for p in pids)
        subprocess.run(["ip", "link", "set", "to-node", "down"], check=True)
        time.sleep(45)  # Dask gives a connection up after 30 s.
        assert driver.poll() is None
        assert trials_in(tmp_path / "cube.zarr") < LONG["trials"]
        subprocess.run(["ip", "link", "set", "to-node", "up"], check=True)
        _, err = driver.communicate(timeout=400)
    assert (driver.returncode, "Traceback" in err) == (0, False), err
    assert_same_bits(sweep.open(tmp_path / "cube.zarr"), on_a_laptop)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"python": "/bin/false"}, "ended without a worker"),
        ({"queue": "absent"}, "invalid partition"),
    ],
)
def test_workers_that_never_come_end_in_a_message(start, changes, cause):
    with start(1, **changes) as driver:
        _, err = driver.communicate(timeout=120)
    assert (driver.returncode, "Traceback" in err) == (1, False)
    assert cause in err


def test_the_batch_script_requeues_itself_and_resumes(tmp_path, on_a_laptop):
    cube, spec = tmp_path / "cube.zarr", write_spec(tmp_path / "spec.toml", LONG)
    script = ROOT / "deploy/slurm/sweep.sbatch"
    job = finish(
        "sbatch", "--parsable", "--cpus-per-task=2", script, spec, "-o", cube, cwd=tmp_path
    )[1].strip()
    eventually(lambda: trials_in(cube))
    subprocess.run(
        ["scancel", "--batch", "--signal=USR1", job], check=True
    )  # as the wall time does
    eventually(lambda: not jobs(), 400)
    log = (tmp_path / f"slurm-{job}.out").read_text()
    assert log.index("interrupted") < log.index("resuming") < log.index("optimal λ")
    assert_same_bits(sweep.open(cube), on_a_laptop)
