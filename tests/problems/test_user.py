"""A user's own problem."""

import threading

import numpy as np
import pytest

import sweep
from tests.support import Outliers, WorstWeight, assert_same_bits, contents, in_memory, outliers


def changed(draw=None, **attributes):
    return type("Changed", (Outliers,), attributes | ({"draw": draw} if draw else {}))()


def test_least_squares_meets_theory_and_every_query_works(run):
    """With Gaussian inputs, Eout = σ²(1 + p/(n − p − 1)) for noise of any shape."""
    ds = run(outliers(2048, lam=[0, *np.geomspace(0.3, 1000, 15)]))
    assert ds.eout.dims == ("regularizer", "n", "share", "lam")
    free = ds.sel(lam=0)
    assert (abs(free.eout - (1 + 99 * ds.share) * (1 + 5 / (ds.n - 6))) < 4 * free.eout_se).all()
    best = ds.sweep.optimal_lambda()
    assert best.reliable.all()
    assert (best.lam_opt.sel(share=0.1) > best.lam_opt.sel(share=0)).all()
    assert (ds.sweep.best("n").best_n == 40).all()


@pytest.mark.slow
def test_it_resumes_to_the_same_bits_on_any_workers(run, path, tiny_tasks):
    written = outliers(128, metrics=[WorstWeight(), "bias2"])
    assert_same_bits(run(written), sweep.run(written, path, workers=1, progress=False))
    assert_same_bits(run(written), in_memory(written))


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (
            outliers(problem=changed(version="2"), metrics=[WorstWeight()]),
            'problem.version was "1"',
        ),
        (outliers(problem=changed(name="mine"), metrics=[WorstWeight()]), "problem.name was"),
        (outliers(metrics=[type("New", (WorstWeight,), {"version": 2})()]), "metrics was"),
    ],
)
def test_a_resume_compares_names_and_versions(run, path, written, cause):
    run(outliers(16, metrics=[WorstWeight()]), path)
    with pytest.raises(sweep.InputError, match=cause):
        run(written, path)


def test_labels_arrive_as_they_were_written(run):
    def draw(self, rng, n, share, gamma):
        assert (type(n), type(share), type(gamma)) == (int, str, float)
        return Outliers.draw(self, rng, n, 0)

    problem = changed(draw, axes=("n", "share", "gamma"))
    ds = run(
        outliers(
            16, problem, n={"start": 10, "stop": 20, "step": 10}, share=["b", "a"], gamma=[2, 0.5]
        )
    )
    assert [ds[axis].values.tolist() for axis in problem.axes] == [[10, 20], ["b", "a"], [0.5, 2]]


@pytest.mark.parametrize("scoring", ["matrix", "diagonal", "test set"])
def test_each_way_of_scoring_against_brute_force(run, scoring):
    variances = np.array([4, 1, 1, 0.25, 2.0])

    def draw(self, rng, n, share):
        Z = rng.normal(size=(n + rng.integers(3), 5)) * variances**0.5  # Its size varies, too.
        y = Z @ self.truth + rng.normal(size=len(Z))
        if scoring == "test set":
            return sweep.Trial(
                Z,
                y,
                Z_test=np.diag(5 * variances) ** 0.5,
                y_test=(5 * variances) ** 0.5 * self.truth,
            )
        covariance = variances if scoring == "diagonal" else np.diag(variances)
        return sweep.Trial(Z, y, truth=self.truth, sigma2=0, covariance=covariance)

    ds = run(outliers(32, changed(draw), regularizer="ridge", n=10, share=0, lam=2))
    trials, errors = ds.sweep.replay(32, problem=changed(draw)).squeeze("lam"), []
    for Z, y in zip(trials.Z.values, trials.y.values, strict=True):
        Z, y = Z[~np.isnan(y)], y[~np.isnan(y)]
        w = np.linalg.solve(Z.T @ Z + 2 * np.eye(5), Z.T @ y)
        errors.append((w - Outliers.truth) ** 2 @ variances)
    assert ds.eout.item() == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    "kind",
    [np.asfortranarray, np.ndarray.tolist, lambda a: a.astype(int), lambda a: a.astype(">f8")],
)
def test_a_trial_is_copied_whatever_holds_its_numbers(kind):
    def plain(self, rng, n, share):
        Z, y = rng.integers(-9, 9, size=(n, 5)) * 1.0, rng.integers(-9, 9, size=n) * 1.0
        return sweep.Trial(Z, y, truth=self.truth, sigma2=1.0)

    def reusing(self, rng, n, share):
        trial, y = plain(self, rng, n, share), vars(self).setdefault(f"y{n}", np.empty(n))
        y[:] = trial.y
        Z = kind(trial.Z) if trial.y[0] > 0 else trial.Z
        return sweep.Trial(Z, y, truth=self.truth, sigma2=1)

    assert_same_bits(*(in_memory(outliers(32, changed(draw))) for draw in (plain, reusing)))


def test_bias_and_variance_of_a_truth_that_is_drawn_anew():
    def draw(self, rng, n, share):
        truth = rng.normal(size=5)
        Z = np.linalg.qr(rng.normal(size=(n, 5)))[0]
        return sweep.Trial(Z, Z @ truth + rng.normal(size=n), truth=truth, sigma2=1)

    grid = {"regularizer": "ridge", "n": 8, "share": 0, "lam": 3}
    ds = in_memory(outliers(2048, changed(draw), ["bias2", "variance"], **grid)).squeeze()
    assert abs(ds.bias2 - 5 * 0.75**2) < 4 * ds.bias2_se < 0.3
    assert abs(ds.variance - 5 * 0.25**2) < 4 * ds.variance_se < 0.03


def test_a_test_set_too_small_to_validate_on_is_refused():
    draw = trial(truth=None, sigma2=None, Z_test=np.eye(3), y_test=np.ones(3))
    written = outliers(problem=changed(draw), regularizer="ridge", n=3, share=0)
    with pytest.raises(sweep.SweepError, match=r"'validation' needs 3 fresh points.* only 2"):
        in_memory(written | {"rules": "validation"})


def trial(**changes):
    parts = {"Z": np.eye(3), "y": np.ones(3), "truth": np.ones(3), "sigma2": 1} | changes
    return lambda self, rng, n, share: sweep.Trial(**parts)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda self, rng, n, share: 1 / 0, "raised ZeroDivisionError"),
        (lambda self, rng, n: 0, "raised TypeError: .*share"),
        (lambda self, rng, n, share: (np.eye(3), np.ones(3)), "not a sweep.Trial"),
        (trial(Z=np.ones(3)), r"Z of shape \(3,\), not \(points, columns\)"),
        (trial(y=np.ones((3, 1))), r"y of shape \(3, 1\)"),
        (trial(truth=np.ones(2)), r"truth of shape \(2,\)"),
        (trial(covariance=np.eye(2)), "covariance of shape"),
        (trial(sigma2=None), "either truth and sigma2"),
        (trial(truth=None, sigma2=None, Z_test=np.ones((0, 3)), y_test=[]), "Z_test of shape"),
        (trial(y=[1, np.nan, 1]), r"NaN in y, in trial \d"),
        (trial(Z=np.full((3, 3), np.inf)), "inf in Z"),
        (trial(y=["a", "b", "c"]), "other than real numbers"),
        (trial(y=[1j, 1, 1]), "other than real numbers"),
        (trial(sigma2=-1), "negative variance"),
        (trial(covariance=np.tri(3)), "covariance that is not symmetric"),
        (trial(covariance=np.eye(3) * 1.6 - 0.6), "not positive semidefinite"),
        (trial(covariance=[[1e9, 0, 0], [0, 1e-9, 2e-9], [0, 2e-9, 1e-9]]), "not positive semi"),
        (trial(covariance=[[0, 1, 0], [1, 0, 0], [0, 0, 1]]), "not positive semidefinite"),
    ],
)
def test_a_failure_names_the_problem_and_the_cell(run, draw, cause):
    where = r"at regularizer=ridge, n=20, share=0.1: problem 'outliers': draw\(\) "
    with pytest.raises(sweep.RunError, match=f"(?s){where}.*{cause}"):
        run(outliers(problem=changed(draw), regularizer="ridge", n=20, share=0.1))


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_singular_covariance_is_fine_and_a_late_bad_one_is_not(dtype):
    def problem(is_bad):
        def draw(self, rng, n, share):
            Z = (rng.normal(size=(n, 60)) * np.r_[0, np.geomspace(1e-4, 1e4, 59)]).astype(dtype)
            covariance = Z.T @ Z / n
            covariance[1, 2] += is_bad and rng.random() < 0.1
            return sweep.Trial(Z, Z[:, 1], truth=np.eye(60)[1], sigma2=0, covariance=covariance)

        return outliers(64, changed(draw), regularizer="ridge", n=3, share=0, lam=1)

    assert in_memory(problem(is_bad=False)).eout.item() > 0
    with pytest.raises(sweep.RunError, match=r"not symmetric, in trial [1-9]"):
        in_memory(problem(is_bad=True))


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (outliers(problem=Outliers), "an instance"),
        (outliers(problem=object()), "has no name, version, axes, draw"),
        (outliers(problem=changed(name="Polynomial")), "built-in's name"),
        (outliers(problem=changed(axes=("n",))), "unknown key 'share'"),
        (outliers(problem=changed(axes=("n", "share", "depth"))), "grid.depth is missing"),
        (outliers(problem=changed(axes=("n", "share", "lam"))), "another axis named 'lam'"),
        (outliers(problem=changed(axes=("n", "share", "eout")), eout=1), "already uses"),
        (outliers(problem=changed(axes=("n", "share", "../x")), **{"../x": 1}), "cannot name"),
        (outliers(problem=changed(lock=threading.Lock())), "cannot be sent"),
        (outliers(share=[0, "a"]), "all numbers or all text"),
        (outliers() | {"model": {"basis": "legendre"}}, r"takes no \[model\]"),
        (outliers(problem={"name": "outliers", "version": "1", "axes": ["n", "share"]}), "no code"),
    ],
)
def test_what_can_be_refused_at_once_is(run, path, written, cause):
    with pytest.raises(sweep.InputError, match=cause):
        run(written, path)
    assert not contents(path.parent)
