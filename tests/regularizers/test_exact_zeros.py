"""A weight that the L1 penalty sets to zero is exactly 0, and `d_eff` counts only the others."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.observations import Observations
from sweep.regularizers import built_in

LAM = np.array([0, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12])  # Integer data have their kinks at such λ.


@st.composite
def tied_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(1, 12)), draw(st.integers(1, 12))
    z = rng.integers(draw(st.integers(-1, 0)), 2, (n, p)).astype(float)
    responses = [rng.integers(-2, 3, n), np.ones(n), z @ rng.integers(-1, 2, p)]
    return z, draw(st.sampled_from(responses)).astype(float)


def path(name, z, y, lam=LAM):
    return built_in()[name].path(Observations.of(z, y), lam, np.ones(z.shape[1]))


@settings(max_examples=250)
@given(tied_problems(), st.sampled_from([1, 1e-9, 1e9]))
def test_lasso_leaves_no_rounding_error_for_a_weight(problem, unit):
    """Each true weight is a ratio of small integers, so none but 0 is under 1e-9."""
    z, y = problem
    found = path("lasso", z, unit * y, unit * LAM)
    assert ((found.weights == 0) | (abs(found.weights) > 1e-9 * unit)).all()
    assert (found.d_eff == np.count_nonzero(found.weights, axis=1)).all()


@settings(max_examples=250)
@given(tied_problems())
def test_the_elastic_nets_d_eff_is_that_of_its_non_zero_weights(problem):
    z, y = problem
    found = path("elastic_net", z, y)
    assert ((found.weights == 0) | (abs(found.weights) > 1e-11)).all()
    for lam, w, d_eff in zip(LAM[1:], found.weights[1:], found.d_eff[1:], strict=True):
        squares = np.linalg.svd(z[:, w != 0], compute_uv=False) ** 2
        assert d_eff == pytest.approx((squares / (squares + lam / 2)).sum(), abs=1e-8)


@pytest.mark.parametrize(("name", "l1", "l2"), [("lasso", 1, 0), ("elastic_net", 0.5, 0.5)])
@pytest.mark.parametrize("lam", [0, 1e-12, 0.1])
def test_truly_small_weights_stay(name, l1, l2, lam):
    """On orthogonal columns each weight has a closed form, however the columns are scaled."""
    lengths, y = np.array([1e20, 1, 1, 1e-6]), np.array([1, 1, 1e-10, 1])
    exact = np.maximum(lengths * y - lam * l1 / 2, 0) / (lengths**2 + lam * l2)
    np.testing.assert_allclose(sweep.solve(np.diag(lengths), y, lam, name)[0], exact, rtol=1e-5)
