"""Means with heavy tails have their right values, and reliable error bars hold the truth."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from numpy.polynomial import legendre
from scipy import special, stats
from sklearn.linear_model import LassoLars

from sweep.problems.polynomial.tilts import tilted_coefficients, tilted_inputs
from sweep.tails import error_bars
from sweep.trials import Trials
from tests.support import Shrink, in_memory

T_95 = stats.t.ppf(0.975, 15)
ROUNDING = 1e-12


def cube(regularizer, degree, n, qf, sigma2, lam, **rest):
    grid = {"regularizer": regularizer, "degree": degree, "n": n, "qf": qf, "sigma2": sigma2}
    return in_memory({"grid": grid | {"lam": lam}} | rest)[["eout", "eout_se", "reliable"]]


def over_seeds(count, *cell, **rest):
    runs = [cube(*cell, seed=seed, **rest) for seed in range(count)]
    return xr.concat(runs, "seed").squeeze()


def assert_agrees(runs, truth, truth_se=0.0):
    """The mean over seeds is within 4 combined standard errors of the truth."""
    se = np.sqrt((runs.eout_se**2).mean("seed") / runs.sizes["seed"] + truth_se**2)
    assert (abs(runs.eout.mean("seed") - truth) <= 4 * se + ROUNDING).all()


def ridge_given_inputs(x, degree, qf, lam, orthonormal=False):
    """Ridge's expected error from the target, and from unit noise, on each row of x."""
    orders = np.arange(max(degree, qf) + 1)
    norm = 1 / np.sqrt(2 * orders + 1)
    scale = 1 / norm[: degree + 1] if orthonormal else np.ones(degree + 1)
    phi = legendre.legvander(x, orders[-1])
    u, s, vt = np.linalg.svd(phi[..., : degree + 1] * scale, full_matrices=False)
    fit = (vt.swapaxes(1, 2) * (s / (s**2 + lam))[:, None]) @ u.swapaxes(1, 2)
    fit *= (scale * norm[: degree + 1])[:, None]
    error = fit @ phi[..., : qf + 1] - np.diag(norm)[: degree + 1, : qf + 1]
    beyond, energy = (norm[degree + 1 : qf + 1] ** 2).sum(), (norm[: qf + 1] ** 2).sum()
    return ((error**2).sum(axis=(1, 2)) + beyond) / energy, (fit**2).sum(axis=(1, 2))


def two_point_quadrature(*model, **basis):
    """The means of `ridge_given_inputs` at N = 2, over the inputs' centre and log distance."""
    nodes, weights = legendre.leggauss(16)
    edges = np.log(np.r_[np.geomspace(1e-14, 0.01, 13), 0.03, 0.1, 0.3, 0.6, 1, 1.5, 2])
    half = np.diff(edges)[:, None] / 2
    distances = np.exp(edges[:-1, None] + half * (nodes + 1)).ravel()
    centres, centre_weights = legendre.leggauss(160)
    total = np.zeros(2)
    for distance, step in zip(distances, (half * weights).ravel(), strict=True):
        room = 1 - distance / 2
        x = room * centres[:, None] + [-distance / 2, distance / 2]
        errors = np.array(ridge_given_inputs(x, *model, **basis))
        total += errors @ centre_weights * room * distance * step / 2
    return total


def dirichlet_inputs(n, count, seed):
    """Inputs and weights from a sampler that shares nothing with the package's.

    The n + 1 gaps of plain inputs are Dirichlet(1, ..., 1). These come from a mixture of Dirichlet
    laws with wider ends and less even inner gaps.
    """
    rng = np.random.default_rng(seed)
    ends = [(1, 1), (3, 3), (4, 1), (1, 4), (12, 1), (1, 12)]
    laws = np.array([[a, *[inner] * (n - 1), b] for a, b in ends for inner in (1, 0.5, 0.25)])
    gaps = rng.gamma(laws[rng.integers(len(laws), size=count)])
    gaps /= gaps.sum(axis=1, keepdims=True)
    constant = special.gammaln(laws.sum(axis=1)) - special.gammaln(laws).sum(axis=1)
    mixture = special.logsumexp(np.log(gaps) @ (laws - 1).T + constant, axis=1, b=1 / len(laws))
    return 2 * gaps.cumsum(axis=1)[:, :-1] - 1, np.exp(special.gammaln(n + 1) - mixture)


def assert_weighted_mean(values, weight, truth):
    terms = values * weight
    se = terms.std() / np.sqrt(len(terms))
    assert abs(terms.mean() - truth) <= 4 * se <= 0.2 * truth


MANY = Trials(0, range(2**16))


@pytest.mark.parametrize(("n", "degree"), [(1, 3), (2, 1), (3, 8), (12, 10), (40, 10), (100, 10)])
def test_weighted_inputs_are_uniform(n, degree):
    x, weight = tilted_inputs(MANY, n, degree)
    assert_weighted_mean(1.0, weight, 1.0)
    assert_weighted_mean((x**2).mean(axis=1), weight, 1 / 3)
    width = 2 * 0.1 ** (1 / n)
    assert_weighted_mean(x.min(axis=1) > 1 - width, weight, 0.1)
    assert_weighted_mean(x.max(axis=1) < width - 1, weight, 0.1)
    if n > 1:  # The share of the interval that n uniform inputs span is Beta(n − 1, 2).
        assert_weighted_mean(np.ptp(x, axis=1) < 2 * stats.beta.ppf(1e-6, n - 1, 2), weight, 1e-6)


@pytest.mark.parametrize(("n", "degree"), [(2, 60), (5, 8), (70, 200)])
@pytest.mark.slow
def test_inputs_nearly_meet_as_often_as_they_should_but_never_coincide(n, degree):
    x, weight = tilted_inputs(Trials(0, range(2**18)), n, degree)
    closest, distance = np.diff(np.sort(x)).min(axis=1), 1e-6 / n**2
    assert_weighted_mean(closest < distance, weight, 1 - (1 - (n - 1) * distance / 2) ** n)
    assert closest.min() > 0


@pytest.mark.parametrize("density", [1e-9, 0.01, 0.6])
def test_weighted_coefficients_have_their_moments(density):
    a, weight = tilted_coefficients(MANY, np.array([1, 0, 1 / 5, 0, 1 / 9]), density)
    assert_weighted_mean(1.0, weight, 1.0)
    for order in 0, 2, 4:
        assert_weighted_mean(a[:, order] ** 2, weight, 1.0)
        assert_weighted_mean(abs(a[:, order]), weight, np.sqrt(2 * density / np.pi))


def test_a_tilted_trial_does_not_depend_on_the_others():
    few, every = Trials(0, range(3, 8)), Trials(0, range(40))
    for draw in lambda t: tilted_inputs(t, 5, 4), lambda t: tilted_coefficients(t, np.ones(6), 0.1):
        for part, whole in zip(draw(few), draw(every), strict=True):
            np.testing.assert_array_equal(part, whole[3:8])


# Ridge with Qf = degree and σ² = 1, from an importance sampler with another tilt at 524,288 trials.
TAILS = [
    (10, 40, 0, 848.879, 1.1),
    (10, 50, 0, 40.8827, 0.03),
    (10, 60, 0, 6.85493, 0.0026),
    (10, 70, 0, 2.62819, 0.00067),
    (10, 80, 0, 1.68324, 0.00017),
    (10, 100, 0, 1.25075, 2.9e-05),
    (10, 120, 0, 1.14975, 1.1e-05),
    (5, 20, 0, 9.48397, 0.0041),
    (5, 30, 0, 1.63821, 0.0001),
    (15, 120, 0, 5.43841, 0.0026),
    (15, 30, 1e-06, 6397.52, 5.6),
    (15, 60, 1e-06, 451.224, 0.41),
    (15, 100, 0.0001, 5.15835, 0.0018),
]


@pytest.mark.parametrize(("degree", "n", "lam", "truth", "truth_se"), TAILS)
def test_wide_end_gaps(degree, n, lam, truth, truth_se):
    runs = over_seeds(7, "ridge", degree, n, degree, 1, lam)
    assert runs.reliable.median() == 1
    assert (runs.eout_se / runs.eout).median() < 0.03
    assert_agrees(runs, truth, truth_se)


@pytest.mark.parametrize("regularizer", ["lasso", "elastic_net", "l0", Shrink()])
def test_drawn_fits_see_the_tail_of_least_squares(regularizer):
    runs = over_seeds(4, regularizer, 5, 20, 5, 1, 0)
    assert (runs.eout_se / runs.eout).median() < 0.1
    assert_agrees(runs, 9.48397, 0.0041)


@pytest.mark.parametrize(("lam", "noise_term"), [(1e-14, 9122), (1e-10, 90.7), (1e-6, 0.92)])
def test_two_inputs_that_nearly_meet(lam, noise_term):
    target, noise = two_point_quadrature(60, 5, lam, orthonormal=True)
    assert 0.25 * noise == pytest.approx(noise_term, rel=0.01)
    runs = over_seeds(7, "ridge", 60, 2, 5, 0.25, lam, model={"basis": "orthonormal"}, trials=2**14)
    assert runs.reliable.all()
    assert_agrees(runs, target + 0.25 * (noise + 1))


def test_a_line_through_two_points_with_no_noise():
    runs = over_seeds(7, "ridge", 1, 2, 5, 0, 0)
    assert runs.reliable.all()
    assert_agrees(runs, two_point_quadrature(1, 5, 0)[0])


@pytest.mark.parametrize("regularizer", ["lasso", "elastic_net", "l0"])
def test_a_tiny_density(regularizer):
    """Every weight is zero, so Eout is E[f²] + σ²."""
    sparse = {"target": {"density": 1e-9}, "trials": 2**13}
    runs = over_seeds(7, regularizer, 3, 30, [2, 15], 0.25, 1e30, **sparse)
    assert runs.reliable.all()
    assert_agrees(runs, 1.25)


@pytest.mark.parametrize(
    ("cell", "rest"),
    [
        pytest.param(("ridge", 10, 23, 10, 1, 0), {}, id="barely finite"),
        pytest.param(("ridge", 60, 2, 5, 0.25, 1e-40), {}, id="inputs closer than doubles"),
        pytest.param(("ridge", 60, 12, 123, 0, 0), {}, id="a crowd that resolves the target"),
        pytest.param(("ridge", 1, 4, 1, 0, 1e-8), {"trials": 64}, id="shrinkage alone"),
        pytest.param(("l0", 10, 25, 10, 1, 30), {}, id="rare noise on a rare design"),
        pytest.param(("l0", 2, 30, 2, 0, 1e-6), {"trials": 256}, id="a rare small coefficient"),
        pytest.param(("lasso", 5, 30, 5, 1, 40), {"target": {"density": 1e-9}}, id="rare noise"),
        pytest.param(("relaxed_lasso", 15, 30, 15, 1, 0.3), {}, id="a rare wild refit"),
        pytest.param(("ridge", 2, 30, 2, 1, 1), {"trials": 16}, id="one trial a batch"),
    ],
)
def test_what_a_sample_cannot_know_is_unreliable(cell, rest):
    runs = over_seeds(4, *cell, **rest)
    assert np.isfinite(runs.eout).all()
    assert not runs.reliable.any()


@pytest.mark.parametrize(("name", "lam"), [("l0", 1), ("stepwise", 1), ("refit", 6)])
def test_a_fixed_target_that_is_seldom_lost_is_not_known_to_be_fitted_exactly(name, lam):
    tables = {"target": {"coefficients": [0, 1, 0, -1]}, "regularizers": REFIT}
    for times, is_known in (1, False), (30, True):  # With many points, the inputs never crowd.
        grid = {"regularizer": name, "degree": 6, "n": 60 * times, "sigma2": 0, "lam": lam * times}
        ds = in_memory(tables | {"trials": 1024, "grid": grid})
        assert ds.reliable.item() == is_known
    assert ds.eout < 1e-20


@pytest.mark.parametrize("trials", [64, 512])
def test_light_cells_need_only_a_small_error(trials):
    kinds = ["ridge", "low_order", "lasso", "elastic_net"]
    ds = cube(kinds, [2, 4, 15], [10, 20, 30], [4, 30], [0, 0.5], [0.3, 1, 10], trials=trials)
    assert (ds.reliable == (ds.eout_se <= 0.05 * ds.eout)).all()


def test_the_lecture_is_reliable_near_its_optima():
    assert in_memory("optimal-lambda").reliable.sel(lam=slice(0.1, None)).all()


@pytest.mark.parametrize(
    ("regularizer", "degree", "n", "basis"),
    [
        (["ridge", "symmetry", "lasso", "elastic_net", "l0"], 6, [1, 2, 6, 7, 9, 14], "legendre"),
        (["ridge", "lasso", "elastic_net"], 30, [3, 31], "monomial"),
        (["ridge", "low_order", "lasso"], 200, [2, 9], "orthonormal"),
    ],
)
@pytest.mark.slow
def test_tilted_designs_break_no_solver(regularizer, degree, n, basis):
    model = {"basis": basis}
    ds = cube(regularizer, degree, n, 8, [0, 1], [0, 1e-14, 1], trials=256, model=model)
    assert ds.eout.notnull().all()
    assert np.isfinite(ds.eout.sel(sigma2=0)).all()


class Lars:
    """scikit-learn's lasso, as a user would wrap it."""

    name, version = "lars", "1"

    def path(self, Z, y, lam):
        models = (LassoLars(each / (2 * len(y)), fit_intercept=False) for each in lam)
        return [model.fit(Z, y).coef_ for model in models]

    def omega(self, w):
        return abs(w).sum()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("own", "built_in", "trials"), [(Shrink(), "ridge", 4096), (Lars(), "lasso", 256)]
)
@pytest.mark.parametrize(("degree", "n"), [(1, 2), (2, 3), (3, 4), (5, 8), (10, 40)])
@pytest.mark.slow
def test_a_users_solver_bears_tilted_designs(own, built_in, trials, degree, n):
    ds = cube([own, built_in], degree, n, 3, 1, [0, 1e-6, 1], trials=trials).squeeze()
    theirs, ours = ds.sel(regularizer=own.name), ds.sel(regularizer=built_in)
    assert np.isfinite(theirs.eout).all()
    assert abs(theirs.eout - ours.eout).sel(lam=1) <= 4 * theirs.eout_se.sel(lam=1)


def test_a_batch_that_is_not_finite_is_unreliable():
    batches = np.ones((4, 16))
    batches[1, 0], batches[2, 0], batches[3] = np.inf, np.nan, np.inf
    spread = error_bars.Spread.of(batches)
    flags = error_bars.reliable(spread.mean, spread.plain_error, 4096)
    assert flags.tolist() == [True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("degree", "n", "lam"), [(2, 3, 1e-8), (5, 4, 1e-6), (5, 8, 1e-8), (5, 12, 1e-10), (3, 10, 0)]
)
def test_another_sampler_agrees(degree, n, lam):
    x, weight = dirichlet_inputs(n, 2**17, seed=0)
    target, noise = ridge_given_inputs(x, degree, 2 * degree, lam)
    for sigma2 in 0, 1:
        terms = weight * (target + sigma2 * noise)
        truth, truth_se = terms.mean() + sigma2, terms.std() / np.sqrt(len(terms))
        assert truth_se < 0.05 * truth
        assert_agrees(over_seeds(16, "ridge", degree, n, 2 * degree, sigma2, lam), truth, truth_se)


class Regime(NamedTuple):
    name: str
    regularizer: str
    sizes: dict[int, list[int]]  # the N of each degree
    tables: dict | None = None


SPREAD = {2: [2, 4, 7, 30], 5: [3, 7, 12, 20, 40, 75]}
FREE_LINE = {"free_line": {"kind": "lasso", "weights": [0, 0, 1, 1, 1, 1]}}
REFIT = {"refit": {"kind": "relaxed_lasso", "gamma": 0}}
REGIMES = [
    Regime(
        "ridge, N ≤ Q + 3", "ridge", {1: [2, 3], 2: [3, 5], 5: [2, 5, 8], 10: [3, 11], 60: [2, 6]}
    ),
    Regime("ridge, N ≤ 2Q + 1", "ridge", {3: [7], 5: [9, 11], 10: [14, 20], 15: [30], 18: [36]}),
    Regime("ridge, N ≤ 5Q", "ridge", {1: [5], 2: [6, 8], 5: [13, 20], 10: [25, 40], 15: [60]}),
    Regime("ridge, N ≤ 15Q", "ridge", {1: [8, 15], 2: [12, 30], 5: [30, 75], 10: [70, 150]}),
    Regime("ridge, orthonormal", "ridge", SPREAD, {"model": {"basis": "orthonormal"}}),
    Regime("ridge, monomial", "ridge", SPREAD, {"model": {"basis": "monomial"}}),
    Regime("symmetry", "symmetry", SPREAD),
    Regime("low_order", "low_order", SPREAD),
    Regime("lasso", "lasso", {2: [2, 4, 7, 30], 5: [7, 20, 75]}),
    Regime(
        "lasso, two zero weights", "free_line", {2: [5, 10], 4: [20]}, {"regularizers": FREE_LINE}
    ),
    Regime("lasso, density 1e-9", "lasso", {2: [3, 8, 30]}, {"target": {"density": 1e-9}}),
    Regime("lasso, density 0.1", "lasso", {2: [3, 8, 30]}, {"target": {"density": 0.1}}),
    Regime("elastic_net", "elastic_net", {2: [2, 7, 30], 4: [16]}),
    Regime("l0", "l0", {2: [4, 8, 12, 30], 5: [16, 40]}),
    Regime("stepwise", "stepwise", {2: [8, 30], 5: [16, 40]}),
    Regime("relaxed_lasso, γ = 0", "refit", {2: [3, 7, 30], 5: [6, 20]}, {"regularizers": REFIT}),
]
LAM = [0, 1e-14, 1e-10, 1e-6, 1e-4, 0.01, 0.1, 1, 3, 10, 30, 1e4]
SEEDS = {256: 48, 1024: 24, 4096: 12}
TRUTH_TRIALS = 2**17
LEAST_COVERAGE = 0.9


def study(regime):
    """For each trial count, which runs (seed, qf, σ², λ) are finite, reliable, and hold the truth.

    The truth is a run of at least 32 times the trials. No two runs share a seed.
    """
    for degree, sizes in regime.sizes.items():
        for n in sizes:
            cell = regime.regularizer, degree, n, [degree, 2 * degree + 3], [0, 1], LAM
            seeds, tables = iter(range(1000 * n, 1000 * (n + 1))), regime.tables or {}
            truth = cube(*cell, trials=TRUTH_TRIALS, seed=next(seeds), **tables).eout.squeeze()
            misses = chances = 0
            for trials, count in SEEDS.items():
                runs = [
                    cube(*cell, trials=trials, seed=next(seeds), **tables) for _ in range(count)
                ]
                runs = xr.concat(runs, "seed").squeeze()
                holds = abs(runs.eout - truth) <= T_95 * runs.eout_se + ROUNDING
                yield trials, np.isfinite(runs.eout).values, runs.reliable.values, holds.values
                misses += (runs.reliable & ~holds).sum("seed")
                chances += runs.reliable.sum("seed")
            assert_no_cell_falls_short(misses, chances, (regime.name, degree, n))


def assert_no_cell_falls_short(misses, chances, where):
    """A regime's share would hide a few bad cells, so each has a binomial test of its own.

    If every cell had the least coverage allowed, 1% of studies would fail at any cell.
    """
    cells = misses.size * sum(len(sizes) for each in REGIMES for sizes in each.sizes.values())
    assert stats.binom.sf(misses - 1, chances, 1 - LEAST_COVERAGE).min() > 0.01 / cells, where


@pytest.mark.slow
def test_reliable_intervals_hold_the_truth():
    by_regime, across = (defaultdict(lambda: np.zeros((len(SEEDS), 3))) for _ in range(2))
    slices = {
        "all, σ² = 0 and Qf ≤ Q": np.s_[:, 0, 0],
        "all, σ² = 0 and Qf > Q": np.s_[:, 1, 0],
        "all, σ² = 1 and λ ≤ 1e-6": np.s_[:, :, 1, : LAM.index(1e-6) + 1],
    }
    borderline = np.zeros((len(SEEDS), 3))
    for regime in REGIMES:
        for trials, finite, reliable, holds in study(regime):
            row, flags = list(SEEDS).index(trials), (finite, reliable, reliable & holds)
            by_regime[regime.name][row] += [flag.sum() for flag in flags]
            for name, part in slices.items():
                across[name][row] += [flag[part].sum() for flag in flags]
            seldom = reliable.any(axis=0) & (reliable.mean(axis=0) < 0.5)
            borderline[row] += [flag[:, seldom].sum() for flag in flags]

    rows = by_regime | across | {"cells that are reliable in under half their runs": borderline}
    print("\n| Regime |", " | ".join(f"{trials:,} trials" for trials in SEEDS), "|")
    print("|---" * (len(SEEDS) + 1) + "|")
    for name, counts in rows.items():
        cells = (
            f"{held / reliable:.0%} of {reliable / runs:.0%}" for runs, reliable, held in counts
        )
        print(f"| {name} |", " | ".join(cells), "|")
    for name, counts in rows.items():
        assert (counts[:, 2] >= LEAST_COVERAGE * counts[:, 1]).all(), name
    # Vouching for nothing would pass that, and so would intervals that are far too wide.
    for name, counts in by_regime.items():
        assert (counts[:, 1] >= 0.2 * counts[:, 0]).all(), name
    finite, reliable, held = sum(by_regime.values()).T
    assert (reliable >= 0.5 * finite).all()
    assert held / reliable == pytest.approx(0.95, abs=0.025)
