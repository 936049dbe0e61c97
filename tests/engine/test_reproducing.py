"""An exception in a user's code says where it was, and how to see it again."""

import inspect
import re
import traceback

import numpy as np
import pytest

import sweep
from sweep.engine import vetting
from tests.support import Outliers, Shrink, WorstWeight, data_spec, outliers, random_table, small


def fragile(y):
    """It fails in a few trials, inside a library."""
    if int(abs(y[-1]) * 1e6) % 23 == 0:
        np.linalg.cholesky(-np.eye(2))


class Problem(Outliers):
    def draw(self, rng, n, share):
        trial = super().draw(rng, n, share)
        fragile(trial.y)
        return trial


class Regularizer(Shrink):
    """With `points`, it fails only in the folds of that size."""

    def __init__(self, points=20):
        self.points = points

    def path(self, Z, y, lam):
        if len(y) == self.points:
            fragile(y.round(4) + 1e-6)
        return super().path(Z, y, lam)


class Metric(WorstWeight):
    def __call__(self, trial, w):
        fragile(trial.y)
        return w[:, 0]


class Rule:
    name, version = "mine", "1"

    def __call__(self, training, w):
        fragile(training.rss)
        return training.rss


LINE = inspect.getsourcelines(fragile)[1] + 3
LAM = [0.1, 1]
STUDIES = {
    "problem": lambda table: outliers(256, Problem(), lam=None),
    "regularizer": lambda table: small(256, regularizer=Regularizer(), lam=LAM),
    "regularizer in a fold": lambda table: (
        data_spec(table, 256, regularizer=Regularizer(10), n=20) | {"rules": "cv2"}
    ),
    "metric": lambda table: small(256, tables={"metrics": [Metric()]}, lam=LAM),
    "rule": lambda table: data_spec(table, 256) | {"rules": [Rule()]},
}


@pytest.mark.parametrize("in_a_probe", [True, False])
@pytest.mark.parametrize("kind", STUDIES)
def test_the_recipe_in_the_message_raises_it_again(run, saved, monkeypatch, kind, in_a_probe):
    if not in_a_probe:
        monkeypatch.setattr(vetting.Vetting, "do", lambda *_: {})
    spec = STUDIES[kind](saved(random_table()))
    with pytest.raises(sweep.RunError) as stopped:
        run(spec)
    message = str(stopped.value)
    assert re.match(f"at regularizer=.*: {kind.split()[0]} '.*raised LinAlgError", message)
    assert f"({__file__}, line {LINE}, in fragile), in trial " in message
    recipe = message[message.index("sweep.run_trial") :]
    with pytest.raises(np.linalg.LinAlgError) as again:
        eval(recipe, {"sweep": sweep, "spec": spec})
    assert "fragile" in [frame.name for frame in traceback.extract_tb(again.tb)]


def test_the_trial_that_is_named_is_the_one_that_replay_shows(run):
    grid = {"regularizer": "ridge", "n": 20, "share": 0, "lam": 1}
    y = run(outliers(64, **grid)).sweep.replay(64, problem=Outliers()).y.values
    first = np.flatnonzero((abs(y[:, -1]) * 1e6).astype(int) % 23 == 0)[0]
    with pytest.raises(sweep.RunError, match=rf"in trial {first}\. "):
        run(outliers(64, Problem(), **grid))
    for earlier in range(first):
        sweep.run_trial(outliers(64, Problem(), **grid), earlier, {})


@pytest.mark.parametrize(
    ("trial", "cell", "cause"),
    [
        (-1, {}, "whole number"),
        (0, {"regularizer": "ridge", "n": 20}, "choose one share"),
        (0, {"regularizer": "rigde"}, "did you mean 'ridge'"),
        (0, {"shares": 0}, "unknown axis 'shares'"),
    ],
)
def test_a_bad_trial_or_cell_is_refused(trial, cell, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.run_trial(outliers(), trial, cell)
