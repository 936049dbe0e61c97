"""Each scenario has the cells of a spec that has only its labels, in every problem."""

import inspect

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep import spec
from sweep.problems import Problem, Scenarios
from sweep.rules import Evidence
from sweep.trials import Trials
from tests.support import data_spec, in_memory, random_table

LOW = {"name": "low", "n": 30, "p": 5, "s": 2, "sigma2": 1, "pattern": "spaced"}
HIGH = {"name": "high p", "n": 12, "p": 40, "snr": 3, "correlation": "equal"}
FIXED = {"name": "1.5", "n": 20, "coefficients": [3, 0, 2], "sigma2": 4, "standardize": True}
METHODS = {"regularizer": ["ridge", "lasso"], "lam": [0.1, 3, 30]}
TABLE_OF = {"correlation": "design", "coefficients": "target", "standardize": "model"}


class Line:
    name, version = "line", "1"
    axes = "n", sweep.Axis("noise", default=1), sweep.Axis("slope", optional=True)

    def draw(self, rng, n, noise, slope=2):
        z = rng.normal(size=(n, 1))
        y = slope * z[:, 0] + noise * rng.normal(size=n)
        return sweep.Trial(z, y, truth=[slope], sigma2=noise**2)


def study(*entries, **grid):
    grid = METHODS | {"rho": [0, 0.5], "scenario": list(entries)} | grid
    return {"problem": "gaussian", "trials": 32, "rules": ["cv3", "validation"], "grid": grid}


def alone(written, entry):
    """The spec of one scenario, without the mechanism."""
    grid = {axis: labels for axis, labels in written["grid"].items() if axis != "scenario"}
    tables = {TABLE_OF[key]: {key: entry[key]} for key in entry.keys() & TABLE_OF}
    grid |= {key: entry[key] for key in entry.keys() - TABLE_OF.keys() - {"name"}}
    return written | tables | {"grid": grid}


def examples(folder):
    random_table().to_csv(table := folder / "table.csv", index=False)
    polynomials = [
        {"name": "random", "degree": 3, "qf": 5, "n": 20},
        {"name": "fixed", "degree": 2, "coefficients": [0, 1, 0, 2], "n": 15},
    ]
    splits = [{"name": "few", "n": 15}, {"name": "curved", "n": 40, "degree": 2}]
    lines = [{"name": "a", "n": 5}, {"name": "b", "n": 9, "noise": 3, "slope": 1}]
    return {
        "gaussian": study(LOW, HIGH, FIXED, intercept=[0, 1]),
        "polynomial": {"trials": 32, "grid": METHODS | {"sigma2": [0, 1], "scenario": polynomials}},
        "table": data_spec(table, 16, scenario=splits) | {"rules": "cv3"},
        "user": {"problem": Line(), "trials": 16, "grid": METHODS | {"scenario": lines}},
    }


@pytest.mark.parametrize("kind", ["gaussian", "polynomial", "table", "user"])
def test_a_scenario_has_the_bits_of_its_own_spec(kind, tmp_path):
    written = examples(tmp_path)[kind]
    ds, entries = in_memory(written), written["grid"]["scenario"]
    assert ds.scenario.values.tolist() == [entry["name"] for entry in entries]
    assert not {key for entry in entries for key in entry} & {*ds.dims}
    for entry in entries:
        expected = in_memory(alone(written, entry)).squeeze()
        found = ds.sel(scenario=entry["name"]).squeeze()
        for name in [*expected.data_vars, *expected.coords.keys() & {"holdout"}]:
            np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
    record = spec.load(written).prepared().record()
    assert spec.from_record(record).record() == record


def test_whatever_a_problem_is_asked_of_some_trials_goes_to_their_scenario():
    """A shortcut is taken from `at`, `fits` asks it too, and `linear_tails` is part of `tails`."""
    asked = {
        name
        for name, method in inspect.getmembers(Problem, inspect.isfunction)
        if "cells" in inspect.signature(method).parameters
    }
    assert asked - vars(Scenarios).keys() == {"shortcut", "linear_tails", "fits", "first_trial"}
    loaded = spec.load(study(LOW, HIGH))
    for name in LOW["name"], HIGH["name"]:
        cells = loaded.cells({"regularizer": "ridge", "scenario": name, "rho": 0})
        own, fits = loaded.problem.at(cells), next(loaded.problem.fits(cells, Trials(0, range(1))))
        assert own.grid["n"] == [fits.draws.points]
        assert fits.redraw == own.redraw
        assert Evidence(loaded.problem, fits).problem is own


def test_deterministic_noise_follows_the_scenario(tmp_path):
    written = examples(tmp_path)["polynomial"]
    found = in_memory(written).sweep.deterministic_noise()
    for entry in written["grid"]["scenario"]:
        expected = in_memory(alone(written, entry)).sweep.deterministic_noise()
        assert found.sel(scenario=entry["name"]).item() == expected.item() > 0


def test_queries_and_single_trials_take_a_scenario():
    written = study(LOW, HIGH, FIXED)
    ds, expected = in_memory(written), in_memory(alone(written, HIGH))
    cell = {"regularizer": "lasso", "rho": 0.5, "lam": 3}
    replayed = ds.sweep.replay(2, scenario="high p", **cell)
    assert (replayed.scenario, replayed.n, replayed.Z.shape) == ("high p", 12, (2, 12, 40))
    np.testing.assert_array_equal(replayed.eout, expected.sweep.replay(2, **cell).eout)
    sampled = ds.sweep.sample(2).eout.compute(scheduler="synchronous")
    np.testing.assert_allclose(sampled.sel(scenario="high p", **cell), replayed.eout)
    best = ds.sweep.optimal_lambda().lam_opt.sel(scenario="high p")
    np.testing.assert_array_equal(best, expected.sweep.optimal_lambda().lam_opt.squeeze())
    sweep.run_trial(written, 1, {"scenario": "1.5", **cell})


def test_a_cube_resumes_grows_by_a_scenario_and_refuses_a_changed_one(tmp_path, capsys):
    path = tmp_path / "cube.zarr"
    sweep.run(study(LOW, HIGH), path, trials=16, workers=1)
    sweep.run(study(LOW, HIGH), path, workers=1)
    grown = sweep.run(study(LOW, FIXED, HIGH), path, workers=1)
    assert "grid.scenario adds 1.5" in capsys.readouterr().err
    xr.testing.assert_allclose(grown.eout, in_memory(study(LOW, FIXED, HIGH)).eout, rtol=1e-12)

    changed = study(LOW | {"n": 31}, FIXED, HIGH)
    with pytest.raises(sweep.InputError, match=r"scenarios\.low\.n was 30, and is now 31"):
        sweep.run(changed, path, workers=1)
    other = sweep.run(changed, tmp_path / "other.zarr", reuse=path, workers=1)
    assert "reused 24 of 36 cells" in capsys.readouterr().err
    xr.testing.assert_allclose(other.eout, in_memory(changed).eout, rtol=1e-12)


def test_a_user_s_own_axis_may_be_named_scenario():
    class Own(Line):
        axes = ("scenario",)

        def draw(self, rng, scenario):
            return super().draw(rng, len(scenario), 1)

    grid = METHODS | {"scenario": ["short", "a longer one"]}
    assert in_memory({"problem": Own(), "trials": 16, "grid": grid}).sizes["scenario"] == 2


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (study(), "takes 1 to 10,000 entries"),
        (study("low"), "each entry is a table"),
        (study(LOW | {"name": 1}), "whose name is text"),
        (study(LOW, LOW), "two entries are named 'low'"),
        (study(LOW, n=10), "scenario 'low': give n in .grid. or in the scenarios"),
        (study(LOW | {"n": [10, 20]}), "n must be one value"),
        (study(LOW | {"lam": 1}), "scenario 'low': unknown key 'lam'"),
        (study(LOW, HIGH | {"s": 41}), "scenario 'high p': .*do not fit into p = 40"),
        (study(LOW, HIGH | {"n": None}), "scenario 'high p': grid.n is missing"),
        (study(LOW | {"snr": 1}), "scenario 'low': give exactly one"),
        (study(LOW, HIGH | {"n": 2}, FIXED), "more folds than the 2 points"),
        (study(FIXED) | {"target": 3}, "target: should be a table"),
    ],
)
def test_bad_scenarios_are_refused(written, words):
    with pytest.raises(sweep.InputError, match=words):
        spec.load(written)
