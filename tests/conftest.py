import json
import os
import signal
from collections import defaultdict
from itertools import count
from uuid import uuid4

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import sweep
from sweep import cli
from sweep.averaging import Summation
from sweep.engine import backlog, driver
from sweep.engine.pools import Laptop
from tests import s3
from tests.support import wait_until_idle

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Under nohup, the processes that tests hang up on would inherit the ignoring. A handler is not
# inherited.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def client():
    with Laptop(2, wait=60) as pool:
        yield pool.client


@pytest.fixture(scope="session")
def run(client, tmp_path_factory):
    """Run a spec on the shared cluster, into a new cube unless a path is given.

    A run that stops early leaves tasks behind. They are waited for, so that what a test patches
    or counts next sees none of them.
    """
    folder, numbers = tmp_path_factory.mktemp("cubes"), count()

    def run(spec, path=None, **options):
        path = path or folder / f"{next(numbers)}.zarr"
        try:
            return sweep.run(spec, path, client, **{"progress": False} | options).load()
        except BaseException:
            wait_until_idle(client)
            raise

    return run


@pytest.fixture(scope="session")
def lecture_path(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("lecture") / "cube.zarr"
    run("optimal-lambda", path)
    return path


@pytest.fixture
def lecture(lecture_path):
    return sweep.open(lecture_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cube.zarr"


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with s3.minio(tmp_path_factory.mktemp("minio") / "data") as port:
        yield port


@pytest.fixture
def proxy(minio, monkeypatch):
    """The proxy that this process, and those that it starts, reach MinIO through."""
    with s3.Proxy(minio) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in s3.variables(proxy.port).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def address(proxy):
    """That of a cube on the bucket, where nothing is yet."""
    return f"s3://{s3.BUCKET}/{uuid4().hex}/cube.zarr"


@pytest.fixture
def saved(tmp_path):
    """Save a DataFrame as CSV, and return its path."""

    def saved(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.fixture
def tiny_tasks(monkeypatch):
    """Tasks of at most a round of trials, or of a shortcut's block, each of which is committed."""
    take = backlog._take
    monkeypatch.setattr(backlog, "_take", lambda job, wanted: take(job, 16))
    monkeypatch.setattr(backlog, "MOST_SUBTASKS", 1)
    monkeypatch.setattr(driver, "COMMIT_SECONDS", 0.0)


@pytest.fixture
def computed(monkeypatch):
    """The numbers of the trials that workers compute, by regularizer and N, with any repeats."""
    found, real = defaultdict(list), Summation.sum

    def record(self, block):
        numbers = found[self.cells.regularizer.name, self.cells.labels["n"]]
        numbers.extend(block)
        numbers.sort()
        return real(self, block)

    monkeypatch.setattr(Summation, "sum", record)
    return found


@pytest.fixture
def command(capsys):
    """Run a command line in this process. Returns its status, output and messages."""

    def command(*arguments):
        capsys.readouterr()
        status = cli.invoke([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def fit_json(command):
    def fit_json(*arguments):
        status, out, err = command("fit", *arguments, "--format", "json")
        assert status == 0, err
        return json.loads(out)

    return fit_json
