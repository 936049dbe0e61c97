"""A spec that names a user's objects in a file."""

import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import sweep
from sweep import spec
from tests.support import in_memory

STUDY = """
from __future__ import annotations
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import noises
import sweep

with Path(__file__).with_name("runs.txt").open("a") as log:
    log.write("once ")

@dataclass
class Outliers:
    size: float = 10.0
    name, version, axes = "outliers", "1", ("n",)

    def draw(self, rng, n):
        z = rng.normal(size=(n, 1))
        return sweep.Trial(z, z[:, 0] + noises.noise(rng, n), truth=[1], sigma2=self.size)

class Slope:
    name, version = "slope", "1"
    def __call__(self, trial, w):
        return w[:, 0]

class Smallest(Slope):
    name = "smallest"

class Guess:
    name, version = "guess", "1"
    def __init__(self, value):
        self.value = value
    def path(self, Z, y, lam):
        return self.value / lam[:, None]

guess = Guess(4.0)

if __name__ == "__main__":
    raise SystemExit("run as a script")
"""

SPEC = """
problem = "study.py:Outliers"
trials = 16
metrics = "study.py:Slope"
rules = ["study.py:Smallest"]

[grid]
regularizer = ["ridge", "study.py:guess"]
n = 10
lam = [1, 2]
"""


def write_study(folder, noise="rng.standard_t(3, n)"):
    folder.mkdir(exist_ok=True)
    (folder / "study.py").write_text(STUDY)
    (folder / "noises.py").write_text(f"def noise(rng, n):\n    return {noise}\n")
    (folder / "study.toml").write_text(SPEC)
    return folder / "study.toml"


def test_a_study_runs_from_its_files_and_its_cube_runs_none(tmp_path):
    ds = sweep.run(write_study(tmp_path), tmp_path / "cube.zarr", workers=1, progress=False)
    guess = sweep.open(tmp_path / "cube.zarr").sel(regularizer="guess").squeeze()
    np.testing.assert_allclose(guess.slope, [4, 2])
    np.testing.assert_allclose(guess.eout, [10 + 3**2, 10 + 1**2])
    assert guess.rule_eout == pytest.approx(11)
    ds.sweep.best("regularizer")
    with pytest.raises(sweep.InputError, match="stores no code"):
        ds.sweep.sample(2)
    assert (tmp_path / "runs.txt").read_text() == "once "


def test_a_worker_needs_none_of_the_files(tmp_path):
    loaded = spec.load(write_study(tmp_path / "study"))
    sent = cloudpickle.dumps(loaded)
    (tmp_path / "study").rename(tmp_path / "gone")
    work = (
        "import pickle, sys, numpy; problem = pickle.load(sys.stdin.buffer).problem.code.instance; "
        "pickle.dump(problem.draw(numpy.random.default_rng(0), 3).y, sys.stdout.buffer)"
    )
    done = subprocess.run([sys.executable, "-c", work], input=sent, capture_output=True, check=True)
    here = loaded.problem.code.instance.draw(np.random.default_rng(0), 3)
    np.testing.assert_array_equal(pickle.loads(done.stdout), here.y)


def test_two_studies_may_have_files_of_one_name(tmp_path):
    noisy, exact = write_study(tmp_path / "a"), write_study(tmp_path / "b", noise="0")
    eout = [in_memory(each).eout.sel(regularizer="ridge", lam=1).item() for each in (noisy, exact)]
    assert eout[0] > 10.1 > eout[1]
    assert "noises" not in sys.modules


@pytest.mark.parametrize("key", ["problem", "metrics", "rules", "regularizer"])
def test_a_file_that_a_cube_names_is_not_run(key, tmp_path):
    record = spec.load(write_study(tmp_path)).record()
    named = f"{tmp_path / 'study.py'}:Outliers"
    (record["grid"] if key == "regularizer" else record)[key] = (
        named if key == "problem" else [named]
    )
    with pytest.raises(sweep.InputError, match="unknown"):
        spec.from_record(record)
    assert (tmp_path / "runs.txt").read_text() == "once "


@pytest.mark.parametrize(
    ("named", "source", "words"),
    [
        ("absent.py:A", "", "cannot read .*absent.py"),
        ("study.py", "", 'as in "study.py:Name"'),
        ("study.py:Outlier", STUDY, "did you mean 'Outliers'"),
        ("study.py:Guess", STUDY, "name an instance of it"),
        ("study.py:Slope", STUDY, "has no axes, draw"),
        ("study.py:A", "x = 1\nx / 0", r"raised ZeroDivisionError.*study\.py, line 2"),
        ("study.py:A", "def f(:", r"raised SyntaxError.*study\.py, line 1"),
        ("study.py:A", "raise SystemExit(3)", "raised SystemExit"),
    ],
    ids=range(8),
)
def test_errors_name_the_cause(named, source, words, tmp_path):
    toml = write_study(tmp_path)
    toml.write_text(SPEC.replace("study.py:Outliers", named))
    (tmp_path / "study.py").write_text(source or STUDY)
    path = list(sys.path)
    with pytest.raises(sweep.InputError, match=words):
        spec.load(toml)
    assert sys.path == path
