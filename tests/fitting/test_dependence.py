"""Rows that are not independent: groups, copies and time."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import sweep
from sweep import tables
from sweep.rules.base import FOLDS
from sweep.trials import T_95, Trials
from tests.oracles import scikit_learn
from tests.support import data_spec, in_memory, random_table


def clustered(groups, size, seed):
    """Rows of a group share much of their inputs and of their noise. Groups differ in size."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(groups), rng.integers(1, 2 * size, groups)))
    x = rng.normal(size=(groups, 3))[group] + 0.5 * rng.normal(size=(len(group), 3))
    y = x[:, 0] + rng.normal(size=groups)[group] + 0.5 * rng.normal(size=len(group))
    return pd.DataFrame(x).add_prefix("x").assign(site=group, y=y)


def series(rows, memory, seed):
    """Inputs and noise that each remember this share of their last value."""
    values = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(4, rows + 50)))
    x, noise = values[:3, 50:].T, values[3, 50:]
    days = pd.date_range("2020-01-01", periods=rows)
    return pd.DataFrame(x).add_prefix("x").assign(site=days, y=x[:, 0] + noise)


def splits_of(frame, saved, option, **grid):
    written = data_spec(saved(frame), 16, {option: "site"}, regularizer="ridge", lam=3, **grid)
    ds = in_memory(written)
    replayed = ds.sweep.replay(16)
    return ds, [
        (frame.iloc[train], frame[held_out])
        for train, held_out in zip(replayed.train.values, replayed.held_out.values, strict=True)
    ]


def assert_mean_of_scikit_learn(ds, splits):
    errors = []
    for train, test in splits:
        model = scikit_learn("ridge", 3, 0).fit(train.filter(like="x"), train.y)
        errors.append(((model.predict(test.filter(like="x")) - test.y) ** 2).mean())
    assert ds.eout.item() == pytest.approx(np.mean(errors), rel=1e-9)


def test_no_group_is_on_both_sides(saved):
    frame = clustered(12, 5, 0)
    ds, splits = splits_of(frame, saved, "group", n=30)
    for train, test in splits:
        assert len(train) == 30
        assert test.index.equals(frame.index[~frame.site.isin(train.site)])
    assert_mean_of_scikit_learn(ds, splits)


def test_the_past_trains_and_the_future_scores_whatever_the_order_of_the_rows(saved):
    frame = series(90, 0.5, 0).assign(site=np.arange(90) // 3).sample(frac=1, random_state=0)
    ds, splits = splits_of(frame, saved, "time")
    assert all(train.site.max() < test.site.min() for train, test in splits)
    assert len({train.site.max() for train, _ in splits}) > 3
    assert ds.sweep.replay(1).column.values.tolist() == ["x0", "x1", "x2", "site"]
    assert_mean_of_scikit_learn(*splits_of(series(90, 0.5, 0), saved, "time"))


@pytest.mark.parametrize("option", ["group", "time"])
def test_rules_work_on_dependent_rows(saved, option):
    frame = clustered(20, 5, 0) if option == "group" else series(90, 0.5, 0)
    written = data_spec(saved(frame), 16, {option: "site"}, n=25) | {"rules": ["validation", "cv5"]}
    ds = in_memory(written)
    assert (abs(np.log(ds.rule_eout / ds.eout.min("lam"))) < 0.7).all()


@pytest.mark.parametrize("option", ["group", "time"])
def test_a_rules_folds_divide_no_group_and_no_time(saved, option):
    frame = clustered(20, 4, 0) if option == "group" else series(90, 0.5, 0)[::-1].copy()
    frame["site"] = frame.site if option == "group" else frame.site.dt.floor("4D")
    lam = np.geomspace(0.1, 300, 12)
    written = data_spec(saved(frame), 16, {option: "site"}, regularizer="ridge", n=30, lam=lam)
    ds = in_memory(written | {"rules": "cv3"}).squeeze()
    trials, shuffles = ds.sweep.replay(4), Trials(0, range(4)).uniforms(FOLDS, 30).argsort()

    def loss(train, fold, lam):
        rest = train[~train.site.isin(fold.site)]
        fitted = scikit_learn("ridge", lam, 0).fit(rest.filter(like="x"), rest.y)
        return ((fitted.predict(fold.filter(like="x")) - fold.y) ** 2).sum()

    for trial, (rows, shuffle) in enumerate(zip(trials.train.values, shuffles, strict=True)):
        train = frame.iloc[rows[shuffle]]
        train = pd.concat(each for _, each in train.groupby("site", sort=option == "time"))
        folds = [train[start : start + 10] for start in (0, 10, 20)]
        pick = np.argmin([sum(loss(train, fold, each) for fold in folds) for each in lam])
        assert ds.rule_eout_batch[trial] == pytest.approx(trials.eout[trial, pick].item())


def test_a_rule_learns_nothing_from_copies_or_from_a_lone_group(saved):
    noise = np.random.default_rng(0).normal(size=(20, 26))
    tripled = pd.DataFrame(np.repeat(noise, 3, axis=0)).add_prefix("x").rename(columns={"x25": "y"})
    written = data_spec(saved(tripled), 16, regularizer="ridge", n=[3, 48], lam=[0.01, 1e4])
    chosen = in_memory(written | {"rules": ["loo", "cv3"]}).rule_lam
    np.testing.assert_allclose(chosen.sel(n=3), 1e4)
    assert (chosen.sel(n=48) > 100).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "shape", "n"),
    [
        ("group", (20, 10), 120),
        ("group", (40, 5), 140),
        ("group", (150, 3), 340),
        ("time", (60, 0.5), 30),
        ("time", (200, 0), 100),
        ("time", (200, 0.8), 100),
        ("time", (1000, 0.95), 500),
    ],
)
def test_intervals_hold_the_mean_over_tables_of_one_population(saved, option, shape, n):
    found = []
    for seed in range(200):
        frame = (clustered if option == "group" else series)(*shape, seed)
        if option == "group" and len(frame) - frame.site.value_counts().max() < n:
            continue
        written = data_spec(saved(frame), 64, {option: "site"}, regularizer="ridge", lam=3, n=n)
        best = in_memory(written | {"seed": seed}).sweep.optimal_lambda()
        found.append([best.eout.item(), best.eout_se.item()])
    estimates, errors = np.transpose(found)
    held = abs(estimates - estimates.mean()) <= T_95 * errors
    ratio = np.sqrt(np.mean(errors**2)) / estimates.std(ddof=1)
    print(option, shape, f"error over spread {ratio:.2f}; coverage {held.mean():.0%}")
    assert binom.cdf(held.sum(), len(held), 0.9) > 0.01


def test_few_groups_are_unreliable_however_many_the_splits(saved):
    for groups in 19, 20:
        written = data_spec(saved(clustered(groups, 5, 0)), 512, {"group": "site"}, lam=3)
        assert (in_memory(written).reliable == (groups == 20)).all()


def test_copies_cannot_teach_a_model_their_noise():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(20, 26))).add_prefix("x").rename(columns={"x25": "y"})
    tripled = pd.concat([noise] * 3, ignore_index=True).sample(frac=1, random_state=0)
    together, apart = (sweep.fit(tripled, "y", split_copies=each) for each in (False, True))
    assert together.cv_error > 0.7 * noise.y.var()
    assert apart.cv_error < 0.2 * noise.y.var()


@pytest.mark.parametrize("seed", range(5))
def test_copies_that_chance_explains_are_left_alone(seed):
    rng = np.random.default_rng(seed)
    binary = rng.integers(2, size=(300, 4)).astype(float)
    mood = rng.normal(size=(300, 1))
    answers = np.clip(np.round(2 * mood + 0.4 * rng.normal(size=(300, 7))), -2, 2)
    assert tables.copies(binary, binary[:, 0] + rng.integers(2, size=300)) is None
    assert tables.copies(binary, binary.sum(axis=1)) is None
    assert tables.copies(answers[:, :3], answers[:, 6]) is None
    measured = rng.normal(size=(100, 3)).round(2)[np.r_[:100, :10]]
    assert tables.copies(measured[:, :2], measured[:, 2]).tolist() == [*range(100), *range(10)]


def test_a_cube_keeps_the_splits_that_it_was_made_with(saved):
    frame = random_table(30)
    written = data_spec(saved(pd.concat([frame, frame])), 16, {"split_copies": True})
    ds = in_memory(written)
    expected = ds.sweep.replay(4, regularizer="ridge").train
    ds.attrs["spec"] = ds.attrs["spec"].replace('"split_copies": true, ', "")  # as format 1 has it
    assert "split_copies" not in ds.attrs["spec"]
    assert ds.sweep.replay(4, regularizer="ridge").train.equals(expected)


def test_rows_that_look_ordered_in_time_also_get_the_error_on_later_rows(saved, fit_json):
    walks = series(150, 1.0, 0)
    for frame in walks, walks.drop(columns="site"):
        found = fit_json(saved(frame), "--y", "y")
        assert found["cv_error_forward"] > 1.5 * found["cv_error"]
    by_time = fit_json(saved(walks), "--y", "y", "--time", "site")
    assert by_time["cv_error"] == by_time["cv_error_forward"]
    for frame in random_table(150), random_table(150).sort_values("y"):
        assert "cv_error_forward" not in fit_json(saved(frame), "--y", "y")
