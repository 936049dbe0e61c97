"""The time left, on runs whose trials are real and whose durations are made up."""

from dataclasses import replace

import pytest

from sweep import spec
from sweep.engine import plan
from sweep.engine.backlog import Backlog
from sweep.engine.start import Start
from tests.support import small


def forecasts(written, path, seconds_a_trial):
    """After each task of one thread: the share done, whether the forecast is founded, its error."""
    loaded, seen, spent = spec.load(written).prepared(), [], 0.0
    with Start.of(loaded, path, None, False).writer as writer:
        backlog = Backlog(loaded, writer, writer.survey(with_description=False))
        while assignment := backlog.assign(threads=1):
            outcomes = []
            for subtask in assignment.task.subtasks:
                cells = loaded.cells_in(subtask.region)
                pace = seconds_a_trial(cells.regularizer.name, cells.labels["n"])
                alone = assignment.task._replace(subtasks=[subtask], seconds=1e9)
                outcomes.append(replace(alone.do(loaded)[0], seconds_a_trial=pace))
                spent += pace * len(subtask.trials)
            backlog.take_in(assignment, outcomes)
            seen.append((spent, backlog.forecast.is_founded(), backlog.forecast.seconds_left()))
        backlog.commits.wait()
    assert seen[-1][1:] == (True, pytest.approx(0, abs=1e-6))
    return [(at / spent, founded, left / (spent - at)) for at, founded, left in seen[:-1]]


def rising(regularizer, n):
    return 1e-8 * n**3


def dearer_lasso(regularizer, n):
    return 0.02 if regularizer == "lasso" else 2e-5


@pytest.mark.parametrize(
    ("grid", "pace", "tile_bytes"),
    [
        ({"regularizer": "lasso", "n": [10, 20, 40, 80, 160]}, rising, plan.TILE_BYTES),
        ({"regularizer": "lasso", "n": list(range(10, 130, 2))}, rising, plan.TILE_BYTES),
        ({"regularizer": "lasso", "n": list(range(10, 130, 2))}, rising, 1),
        ({"n": [20, 30]}, dearer_lasso, plan.TILE_BYTES),
    ],
)
def test_cheap_cells_do_not_hide_dear_ones(path, monkeypatch, grid, pace, tile_bytes):
    monkeypatch.setattr(plan, "TILE_BYTES", tile_bytes)
    seen = forecasts(small(2048, qf=4, sigma2=0.5, lam=1, **grid), path, pace)
    founded = [(done, ratio) for done, is_founded, ratio in seen if is_founded and done < 0.9]
    assert founded[0][0] < 0.4
    assert all(0.5 < ratio < 2 for _, ratio in founded)
