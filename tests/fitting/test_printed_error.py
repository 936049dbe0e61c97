"""The error that `sweep.fit` prints, against the true error of the model that it returns.

Run as a module, this prints the table of docs/table-errors.md, or the rows that are named.
"""

import json
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import sweep
from sweep.fitting.assessment import winners_luck
from sweep.problems.table.splitting import PastAndFuture, RandomRows, WholeGroups
from sweep.trials import COMPONENTS, Trials
from tests.oracles import scikit_learn
from tests.support import ROOT, random_table

NEW_ROWS = 4000
SIGNALS = {
    "none": lambda x: 0 * x[:, 0],
    "weak": lambda x: 0.25 * x.sum(axis=1),
    "dense": lambda x: x.sum(axis=1),
    "sparse": lambda x: x[:, :3] @ [1, 0.7, 0.5],
    "strong": lambda x: x[:, :3] @ [4, 3, 2],
    "curved": lambda x: 1.5 * np.sin(1.5 * x[:, 0]) + x[:, -1] ** 2 / 3,
}


class Population(NamedTuple):
    """Inputs and noise have variance 1. Rows may come in groups, as copies, or in time."""

    rows: int
    inputs: int
    signal: str
    options: dict = {}  # noqa: RUF012
    tails: float = 1e6  # the degrees of freedom of the noise, which is Student's t
    bounded: bool = False
    dependence: str = ""
    tables: int = 100

    def draw(self, seed):
        """A table, the options to fit it with, its noise, and new inputs."""
        rng, rows = np.random.default_rng([seed, self.rows, self.inputs]), self.rows
        shape = rows + NEW_ROWS, self.inputs
        x = rng.uniform(-(3**0.5), 3**0.5, shape) if self.bounded else rng.normal(size=shape)
        noise = rng.standard_t(self.tails, rows) * np.sqrt(1 - 2 / self.tails)
        extra, options, group = {}, dict(self.options), np.arange(rows) // 4
        if self.dependence == "group":
            x[:rows] = 0.8 * x[-rows:][group] + 0.6 * x[:rows]
            noise = 0.8 * rng.normal(size=rows)[group] + 0.6 * noise
            extra, options["group"] = {"site": group}, "site"
        if self.dependence == "copies":
            x[:rows], noise = x[group], noise[group]
        if self.dependence == "time":
            x, noise = (lfilter([0.75**0.5], [1, -0.5], each, axis=0) for each in (x, noise))
            extra, options["time"] = {"day": pd.date_range("2020-01-01", periods=rows)}, "day"
        y = SIGNALS[self.signal](x[:rows]) + noise
        return pd.DataFrame(x[:rows]).add_prefix("x").assign(y=y, **extra), options, noise, x[rows:]

    def printed_and_true(self, seed):
        frame, options, noise, new = self.draw(seed)
        model = sweep.fit(frame, "y", **options)
        off = model.features.predict(new, model.weights) - SIGNALS[self.signal](new)
        luck_of_noise = np.mean(noise**2) - 1
        return (
            model.cv_error,
            model.cv_error_se,
            model.cv_error_least,
            luck_of_noise,
            1 + np.mean(off**2),
        )


DEGREES = {"degree": [1, 2, 3, 4]}
POPULATIONS = {
    "30 × 3, curved, 4 degrees": Population(30, 3, "curved", DEGREES, bounded=True),
    "30 × 8, noise, 3 degrees": Population(30, 8, "none", {"degree": [1, 2, 3]}),
    "30 × 60, sparse": Population(30, 60, "sparse"),
    "30 × 15, dense": Population(30, 15, "dense"),
    "100 × 5, t(4) noise": Population(100, 5, "sparse", tails=4, tables=400),
    "30 × 3": Population(30, 3, "sparse"),
    "30 × 8, noise": Population(30, 8, "none"),
    "30 × 8, weak": Population(30, 8, "weak"),
    "30 × 8, dense": Population(30, 8, "dense"),
    "30 × 60, strong": Population(30, 60, "strong"),
    "30 × 200, noise": Population(30, 200, "none"),
    "30 × 1, curved, to degree 10": Population(
        30, 1, "curved", {"degree": [1, 3, 6, 10]}, bounded=True
    ),
    "30 × 3, curved, 4 degrees, normal inputs": Population(30, 3, "curved", DEGREES),
    "30 × 3, t(3) noise": Population(30, 3, "sparse", tails=3),
    "30 × 8, weak, one_se": Population(30, 8, "weak", {"one_se": True}),
    "30 × 3, curved, 4 degrees, fixed λ": Population(
        30, 3, "curved", DEGREES | {"regularizer": "ridge", "lam": 3}, bounded=True
    ),
    "50 × 10, relaxed lasso, 3 γ": Population(
        50, 10, "sparse", {"regularizer": "relaxed_lasso", "gamma": [0, 0.5, 1]}
    ),
    "100 × 5, t(3) noise": Population(100, 5, "sparse", tails=3),
    "100 × 50, dense": Population(100, 50, "dense"),
    "100 × 300, sparse": Population(100, 300, "sparse"),
    "100 × 5, curved, 4 degrees": Population(100, 5, "curved", DEGREES, bounded=True),
    "500 × 20, noise": Population(500, 20, "none"),
    "120 × 8 in 30 groups": Population(120, 8, "weak", dependence="group"),
    "120 × 8, 4 copies of each": Population(120, 8, "weak", dependence="copies"),
    "100 × 8 in time": Population(100, 8, "weak", dependence="time"),
}


def study(name):
    """The mean true error over the mean lowest point and printed error, and the intervals' misses.

    How noisy a table happens to be has mean 0, so taking it out only sharpens the two ratios.
    """
    population = POPULATIONS[name]
    found = [population.printed_and_true(seed) for seed in range(population.tables)]
    printed, se, least, luck_of_noise, true = np.transpose(found)
    over_least, over_printed = (true.mean() / np.mean(e - luck_of_noise) for e in (least, printed))
    return over_least, over_printed, np.mean(true > printed + 2 * se)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(POPULATIONS)[:5])
def test_the_printed_error_is_the_true_one_and_its_interval_holds(name):
    _, over_printed, above = study(name)
    assert over_printed == pytest.approx(1, abs=0.1)
    assert above <= (0.05 if POPULATIONS[name].rows >= 100 else 0.1)


def test_with_nothing_to_choose_the_error_is_that_of_leaving_one_row_out():
    frame = random_table(30, 15)
    model = sweep.fit(frame, "y", regularizer="ridge", lam=0.01, cross_validate=True)
    ridge, x = scikit_learn("ridge", 0.01, 0), frame.drop(columns="y")
    expected = np.mean((cross_val_predict(ridge, x, frame.y, cv=LeaveOneOut()) - frame.y) ** 2)
    assert model.cv_error == pytest.approx(expected, rel=0.031)
    assert model.cv_error_least > 1.1 * expected


def test_the_luck_of_two_equal_rivals_is_the_expected_maximum_of_two_normals():
    components = 0.1 * np.eye(2, COMPONENTS)[:, None]
    rivals = xr.Dataset(
        {
            "eout": (("degree", "lam"), np.ones((2, 1))),
            "eout_scoring_noise": (("degree", "lam", "component"), components),
        }
    )
    assert winners_luck(rivals, 0, 1) == pytest.approx(0.1 / np.sqrt(np.pi), rel=0.2)
    assert winners_luck(rivals.isel(degree=[0]), 0, 1) == pytest.approx(0)
    along_lam = rivals.rename(degree="lam", lam="degree")
    assert winners_luck(along_lam, 10, 1) == pytest.approx(0)  # The larger λ always wins.


@pytest.mark.parametrize("count", [5, 32])
def test_folds_keep_groups_whole_and_never_train_on_the_future(count):
    labels, trial = np.random.default_rng(0).permutation(np.arange(50) // 4), Trials(0, range(1))
    for splitting, units in (RandomRows(50), np.arange(50)), (WholeGroups(labels), labels):
        training, held_out = np.array([*splitting.folds(trial, count)]).swapaxes(0, 1)
        assert (held_out.sum(axis=0) == 1).all()
        assert (training == [~np.isin(units, units[fold]) for fold in held_out]).all()
    for training, held_out in PastAndFuture(labels.astype(float)).folds(trial, count):
        assert (training == (labels < labels[held_out].min())).all()


def test_the_scores_are_the_printed_error_everywhere(saved, command, tmp_path):
    files = "--save", tmp_path / "m.json", "--report", tmp_path / "p.html"
    _, out, _ = command("fit", saved(random_table()), "--y", "y", *files)
    found = sweep.load(tmp_path / "m.json").summary()
    rmse, r2 = found["cv_error"] ** 0.5, 1 - found["cv_error"] / found["baseline_error"]
    assert found["scores"] == pytest.approx({"rmse": rmse, "r2": r2})
    assert found["cv_error_least"] != found["cv_error"]
    assert f"as RMSE {rmse:.4g} as R² {r2:.4g}" in " ".join(out.split())
    assert f"and {found['cv_error'] + 2 * found['cv_error_se']:.3g}." in out
    assert f"RMSE {rmse:.3g}" in (tmp_path / "p.html").read_text("utf-8")


def test_the_error_of_a_first_saved_model_is_its_lowest_point():
    path = ROOT / "tests" / "models" / "format1.json"
    model, stored = sweep.load(path), json.loads(path.read_text("utf-8"))["fit"]
    assert model.cv_error_least == stored["cv_error"]
    assert {name: getattr(model, name) for name in stored} == stored


@pytest.mark.parametrize(
    ("frame", "options", "why"),
    [
        (random_table(20), {}, None),
        (random_table().assign(y=0.1), {}, None),
        (random_table(19), {}, "more rows"),
        (random_table().assign(g=np.arange(60) % 19), {"group": "g"}, "more groups"),
        (random_table().assign(y=lambda f: f.y + 30 * (f.index == 7)), {}, "one row"),
    ],
)
def test_an_unreliable_error_says_why(frame, options, why):
    found = sweep.fit(frame, "y", regularizer="ridge", **options).summary()
    assert found["reliable"] == (why is None) == ("why_unreliable" not in found)
    assert why is None or why in found["why_unreliable"]


if __name__ == "__main__":
    for name in sys.argv[1:] or POPULATIONS:
        over_least, over_printed, above = study(name)
        print(f"| {name} | {over_least:.2f} | {over_printed:.2f} | {above:.1%} |", flush=True)
