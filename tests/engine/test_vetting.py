"""A user's objects that have changed, or that do not repeat, are refused before the run."""

import json
import random
import shutil

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import sweep
from sweep import engine
from sweep import spec as specs
from sweep.engine import probes, vetting
from sweep.engine.api import Runner
from tests.support import (
    ROOT,
    Outliers,
    Shrink,
    WorstWeight,
    assert_agree,
    assert_same_bits,
    contents,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)

LAM = [0, 1, 10]


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    """A busy machine must not cut the probes short."""
    monkeypatch.setattr(vetting, "SECONDS_FOR_CURVES", np.inf)
    monkeypatch.setattr(vetting, "SECONDS_FOR_MORE", np.inf)


class Problem(Outliers):
    def __init__(self, scale=1.0, where=lambda n, share, luck: True):
        self.scale, self.where = scale, where

    def draw(self, rng, n, share):
        trial = super().draw(rng, n, share)
        trial.y[:] *= self.scale if self.where(n, share, rng.random()) else 1
        return trial


class Regularizer(Shrink):
    def __init__(self, scale=1.0):
        self.scale = scale

    def path(self, Z, y, lam):
        return super().path(Z, y, self.scale * lam)


class Metric(WorstWeight):
    def __init__(self, scale=1.0):
        self.scale = scale

    def __call__(self, trial, w):
        return self.scale * abs(w).max(axis=1)


class Rule:
    name, version = "cp", "1"

    def __init__(self, scale=1.0):
        self.scale = scale

    def __call__(self, training, w):
        return training.rss + self.scale * abs(w).sum(axis=1)


def study(trials=16, problem=1.0, regularizer=1.0, metric=1.0, rule=1.0, **grid):
    grid = {"regularizer": ["ridge", Regularizer(regularizer)], "share": 0.1, "lam": LAM} | grid
    return outliers(trials, Problem(problem), [Metric(metric)], **grid) | {"rules": [Rule(rule)]}


def probes_of(written):
    spec = specs.load(written).prepared()
    record = vetting.Vetting({}, spec.trials).do(spec)
    return probes.from_record(json.loads(json.dumps(record)))


def refusal(before, after):
    check = vetting.Vetting({"cube": probes_of(before)}, trials=0)
    spec = specs.load(after).prepared()
    try:
        check.do(spec)
    except sweep.InputError as error:
        return str(error)
    return None


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    run(study(), path := tmp_path_factory.mktemp("study") / "cube.zarr")
    return path


@pytest.mark.parametrize("kind", ["problem", "regularizer", "metric", "rule"])
def test_a_changed_object_is_named_and_nothing_is_written(run, finished, kind):
    before, change = contents(finished.parent), {kind: 1.01}
    attempts = [
        lambda: run(study(**change), finished),
        lambda: run(study(32, **change), finished),
        lambda: run(study(n=[10, 20, 40], lam=[*LAM, 20], **change), finished),
        lambda: run(study(n=[20, 30], **change), finished.with_name("new"), reuse=finished),
        lambda: run(study(lam=None, **change), finished.with_name("new"), reuse=finished),
        lambda: engine.estimate(specs.load(study(**change)), finished, None, False),
    ]
    for attempt in attempts:
        with pytest.raises(sweep.InputError, match=f"^{kind} '.*has changed.*new version"):
            attempt()
    assert contents(finished.parent) == before


def test_the_same_behaviour_goes_on_and_is_probed_in_the_larger_grid(run, finished, path):
    class Rewritten(Problem):
        def draw(self, generator, n, share):
            return super().draw(generator, n, share)

    shutil.copytree(finished, path)
    before = contents(path)
    run(study() | {"problem": Rewritten()}, path)
    assert contents(path) == before
    larger = study(64, n=[20, 40, 50])
    assert_agree(run(larger, path), in_memory(larger))
    with pytest.raises(sweep.InputError, match="n=50"):
        run(larger | {"problem": Problem(2, lambda n, share, luck: n == 50)}, path)


def test_the_ways_out_that_a_refusal_names_work(run, finished, path):
    changed = study(metric=2)
    changed["metrics"][0].version = "2"
    old = sweep.open(finished)
    np.testing.assert_allclose(run(changed, reuse=finished).worst_weight, 2 * old.worst_weight)
    shutil.copytree(finished, path)
    run(study(metric=2), path, overwrite=True)
    run(study(32, metric=2), path)


def test_reuse_compares_only_what_had_the_same_arguments(run, path):
    def with_variant(ratio, **tables):
        variant = {"regularizers": {"mine": {"kind": "elastic_net", "l1_ratio": ratio}}}
        return outliers(16, None, [Metric()], regularizer="mine", n=20, lam=1) | variant | tables

    run(with_variant(0.5), path)
    for other in with_variant(0.9), with_variant(0.5, seed=1):
        assert_same_bits(run(other, reuse=path), in_memory(other))


def test_a_growth_that_was_stopped_knows_its_new_objects(run, path, monkeypatch):
    grid = {"regularizer": "ridge", "n": 20, "lam": 1}
    run(outliers(16, **grid), path)
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "_copy_from", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(outliers(16, None, [Metric()], **grid), path)
    with pytest.raises(sweep.InputError, match="metric 'worst_weight' has changed"):
        run(outliers(16, None, [Metric(2)], **grid), path)


def test_a_cube_with_no_probes_is_topped_up_and_gains_them(run, path):
    shutil.copytree(ROOT / "tests" / "cubes" / "v2-own.zarr", path)
    grid = {"regularizer": "lasso", "n": 20, "lam": [1, 10, 100]}
    assert (run(outliers(128, **grid), path).trials == 128).all()
    with pytest.raises(sweep.InputError, match="has changed"):
        run(outliers(256, Problem(2), **grid), path)


def test_single_trials_need_the_objects_as_they_were(finished):
    curve = sweep.open(finished).sel(n=20).sweep
    for query in curve.replay, curve.sample:
        query(2, problem=Problem(), regularizer=Regularizer())
        with pytest.raises(sweep.InputError, match="problem 'outliers' has changed"):
            query(2, problem=Problem(2), regularizer="ridge")
        with pytest.raises(sweep.InputError, match="regularizer 'shrink' has changed"):
            query(2, problem=Problem(), regularizer=Regularizer(2))


@pytest.mark.parametrize(
    "where",
    [
        lambda n, share, luck: n == 59 and share == 0.3,
        lambda n, share, luck: n == 31,
        lambda n, share, luck: share == 0.1,
        lambda n, share, luck: luck < 0.01,
    ],
)
def test_a_change_at_one_label_or_in_a_rare_branch_is_seen(where):
    grid = {"regularizer": "ridge", "n": list(range(10, 60)), "share": [0, 0.1, 0.2, 0.3]}
    before, after = (outliers(1024, Problem(scale, where), **grid) for scale in (1, 1.01))
    assert "has changed" in refusal(before, after)


@pytest.mark.parametrize("problem", ["polynomial", "gaussian", "table"])
def test_objects_are_known_again_in_built_in_problems(problem, saved):
    def written(scale):
        grid = {"regularizer": Regularizer(scale), "lam": [0.1, 1]}
        return {
            "polynomial": small(32, **grid),
            "gaussian": gaussian(32, rho=[0, 0.5], **grid),
            "table": data_spec(saved(random_table()), 32, n=[20, 30], **grid),
        }[problem] | {"metrics": [Metric()], "rules": [Rule()]}

    assert refusal(written(1), written(1)) is None
    assert "regularizer 'shrink' has changed" in refusal(written(1), written(1.001))


@pytest.mark.parametrize("dtype", [float, np.float32])
def test_rounding_is_no_change_even_where_a_fit_magnifies_it(dtype):
    class Solver(Shrink):
        """Two machines add the rows in different orders."""

        def __init__(self, order, scale=1):
            self.order, self.scale = order, scale

        def path(self, Z, y, lam):
            Z, y = Z[:: self.order].astype(dtype), y[:: self.order].astype(dtype)
            gram, identity = Z.T @ Z, np.eye(Z.shape[1], dtype=dtype)
            inverses = [np.linalg.pinv(gram + dtype(self.scale * e) * identity) for e in lam]
            return np.array(inverses) @ (Z.T @ y)

    def written(*arguments):
        grid = {"degree": 10, "n": [11, 40], "qf": 10, "sigma2": 0.5, "lam": [0, 1e-9, 0.1, 10]}
        return small(16, 0, {"metrics": [Metric()]}, regularizer=Solver(*arguments), **grid)

    here, there = (probes_of(written(order))[0].results for order in (1, -1))
    assert not all(np.allclose(here[name], there[name], rtol=1e-5) for name in here)
    assert refusal(written(1), written(-1)) is None
    assert "has changed" in refusal(written(1), written(-1, 1.01))


def test_slow_code_is_probed_less(monkeypatch):
    monkeypatch.setattr(vetting, "SECONDS_FOR_MORE", -1.0)
    assert [len(probe.numbers) for probe in probes_of(study(4096))] == [2, 2, 1, 1]


class RunningMean(WorstWeight):
    total = calls = 0

    def __call__(self, trial, w):
        self.total, self.calls = self.total + super().__call__(trial, w), self.calls + 1
        return self.total / self.calls


class WarmStart(Shrink):
    def __init__(self):
        self.model = Lasso(warm_start=True)

    def path(self, Z, y, lam):
        return [self.model.set_params(alpha=0.1 + each).fit(Z, y).coef_.copy() for each in lam / 99]


def drawing(draw):
    return outliers(16, type("Mine", (Outliers,), {"draw": draw})(), regularizer="ridge")


def ruling(call):
    return outliers(16, n=20) | {"rules": [type("Mine", (Rule,), {"__call__": call})()]}


def keeps_its_first_design(self, rng, n, share):
    Z = vars(self).setdefault(f"Z{n}", rng.normal(size=(n, 5)))
    return sweep.Trial(Z, rng.normal(size=n), truth=np.zeros(5), sigma2=1)


def seeds_numpy(self, rng, n, share):
    np.random.seed(rng.integers(2**32))
    return sweep.Trial(np.eye(5), np.random.normal(size=5), truth=np.zeros(5), sigma2=1)


def with_generator(choose):
    return lambda self, rng, n, share: Outliers.draw(self, choose(rng, share), n, share)


OWN = np.random.default_rng


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (outliers(16, None, [RunningMean()]), "metric 'worst_weight'.*keeps state"),
        (outliers(16, regularizer=WarmStart()), "regularizer 'shrink'.*keeps state"),
        (drawing(keeps_its_first_design), "problem 'outliers'.*keeps state"),
        (drawing(with_generator(lambda rng, share: OWN())), "problem 'outliers'.*not seeded"),
        (drawing(with_generator(lambda rng, share: np.random)), "not seeded"),
        (drawing(with_generator(lambda rng, share: OWN(0))), "the same trial every time"),
        (drawing(with_generator(lambda rng, share: OWN(rng.integers(1, 3) // 3))), "same trial"),
        (drawing(with_generator(lambda rng, share: OWN(0) if share else rng)), "same.*share=0.1"),
        (drawing(seeds_numpy), "problem 'outliers' seeds a global generator"),
        (ruling(lambda self, training, w: OWN().random(len(w))), "rule 'cp'.*not seeded"),
        (ruling(lambda self, training, w: random.seed(0) or training.rss), "rule 'cp' seeds"),
    ],
)
def test_what_would_not_repeat_is_refused_at_once(run, path, written, cause):
    with pytest.raises(sweep.InputError, match=cause):
        run(written, path)
    assert not contents(path.parent)


@pytest.mark.parametrize("shares", [[0], [0, 0.1]])
def test_a_fixed_design_a_noiseless_label_a_cache_and_a_counter_are_fine(run, shares):
    def draw(self, rng, n, share):
        self.calls = getattr(self, "calls", 0) + 1
        Z = vars(self).setdefault(f"Z{n}", OWN(0).normal(size=(n, 5)))
        noise = share * rng.normal(size=n) if share or len(shares) == 1 else 0
        return sweep.Trial(Z, Z @ self.truth + noise, truth=self.truth, sigma2=share**2)

    written = drawing(draw)
    written["grid"]["share"] = shares
    assert_same_bits(run(written), in_memory(written))
