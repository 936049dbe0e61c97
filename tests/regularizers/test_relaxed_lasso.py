"""The relaxed lasso against its definition, on every route."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.observations import Observations
from sweep.regularizers import Columns, built_in
from sweep.solvers import lasso
from tests.support import data_spec, gaussian, in_memory, outliers, random_table, small

from .test_contract import problems
from .test_exact_zeros import LAM, tied_problems
from .test_solve import sample
from .test_wide_lasso import hard_wide_inputs, wide

GAMMA = np.array([0, 0.25, 0.9, 1])


def assert_is_the_blend(z, y, lam, penalty, tolerance=1e-8):
    data = Observations.of(z, y)
    plain = built_in()["lasso"].paths(data, lam, penalty).first()
    weighted = replace(built_in()["relaxed_lasso"], weights=tuple(penalty))
    found = weighted.fit({"gamma": GAMMA, "lam": lam}, data, Columns(len(penalty))).first()
    weights = found.weights.reshape(len(GAMMA), len(lam), -1)
    np.testing.assert_array_equal(weights[-1], plain.weights)
    for w, refit in zip(plain.weights, weights[0], strict=True):
        on = (w != 0) | (penalty == 0)
        units = z[:, on] / np.maximum(np.linalg.norm(z[:, on], axis=0), 1e-300)
        assert not refit[~on].any()
        fitted = units @ np.linalg.lstsq(units, y, rcond=1e-13)[0]
        np.testing.assert_allclose(z @ refit, fitted, atol=tolerance)
    share = GAMMA[:, None, None]
    np.testing.assert_allclose(weights, share * plain.weights + (1 - share) * weights[0])
    np.testing.assert_allclose(found.loss, ((found.weights @ z.T - y) ** 2).sum(1), atol=tolerance)
    np.testing.assert_allclose(found.omega, abs(found.weights) @ penalty, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(found.d_eff, np.tile(plain.d_eff, len(GAMMA)))


@settings(max_examples=200)
@given(problems(most_columns=12) | tied_problems(), st.booleans(), st.integers(0, 2))
def test_small_hard_problems(problem, is_wide, free):
    z, y = problem
    with patch.object(lasso, "is_wide", lambda points, columns: is_wide):
        assert_is_the_blend(z, y, np.r_[0, 1e-7, LAM[1:]], 1.0 * (np.arange(z.shape[1]) >= free))


@pytest.mark.parametrize("case", list(hard_wide_inputs()))
def test_wide_hard_problems(case):
    z, y, penalty = hard_wide_inputs()[case]
    assert_is_the_blend(z, y, np.r_[0, np.geomspace(1e-7, 100, 20)], penalty)


@pytest.mark.parametrize(("n", "p"), [(100, 10), (90, 70), (40, 2000)])
def test_correlated_columns(n, p):
    design, y = wide(n, p)
    assert_is_the_blend(design[0].T, y[0, 0], np.geomspace(0.01, 500, 40), np.linspace(0, 2, p))


def test_nearly_singular_polynomials():
    for seed in range(10):
        z, y = sample(20, 17, seed)
        assert_is_the_blend(z, y, np.geomspace(1e-7, 10, 20), np.ones(18), tolerance=1e-6)


def test_gamma_is_a_half_by_default():
    w = sweep.solve(np.eye(2), [3, 0.5], [0, 2, np.inf], "relaxed_lasso")
    np.testing.assert_allclose(w, [[3, 0.5], [2.5, 0], [0, 0]])


def test_a_budget_is_refused():
    with pytest.raises(sweep.InputError, match="not convex"):
        sweep.solve(np.eye(2), [1, 2], regularizer="relaxed_lasso", budget=1)


@pytest.mark.parametrize("problem", ["polynomial", "tall", "wide", "table", "own"])
def test_gamma_as_an_axis_gives_the_cells_of_each_gamma_alone(problem, tmp_path):
    random_table().to_csv(tmp_path / "table.csv", index=False)
    spec = {
        "polynomial": lambda **grid: small(**grid),
        "tall": lambda **grid: gaussian(s=3, rho=0.5, **grid),
        "wide": lambda **grid: gaussian(p=100, s=3, rho=0.5, **grid),
        "table": lambda **grid: data_spec(str(tmp_path / "table.csv"), **grid),
        "own": lambda **grid: outliers(n=20, share=0, **grid),
    }[problem]
    swept = in_memory(spec(regularizer="relaxed_lasso", gamma=GAMMA.tolist()))
    alone = in_memory(spec(regularizer="relaxed_lasso", gamma=[0.25]))
    for name in "eout", "ein", "omega", "d_eff":
        np.testing.assert_allclose(swept[name].sel(gamma=[0.25]), alone[name], 1e-9, 1e-12)
    if problem != "polynomial":  # whose sampling follows the regularizer's tails
        plain = in_memory(spec(regularizer="lasso"))
        np.testing.assert_allclose(swept.eout.sel(gamma=1), plain.eout, 1e-9)
