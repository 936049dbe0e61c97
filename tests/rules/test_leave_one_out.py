"""Leave-one-out by leverages equals real refits, on the inputs that break other libraries."""

import numpy as np
import pytest
from hypothesis import given
from numpy.polynomial.legendre import legvander

import sweep
from sweep import spec
from sweep.observations import Observations
from sweep.regularizers import built_in
from sweep.rules import Evidence, leave_one_out
from sweep.solvers.leverages import by_leverages
from sweep.trials import Fits, Trials
from tests.regularizers.test_contract import problems

LAM = np.array([0, 1e-14, 1e-7, 0.01, 3, 1e6])


def both_ways(z, y, weights, lam=LAM):
    """The rule's criterion, the mean loss of refits, and how many points the rule refitted."""

    class Fixed:
        name, version, axes = "fixed", "1", ()

        def draw(self, rng):
            return sweep.Trial(z, y, truth=z[0], sigma2=0)

    variant = {"mine": {"kind": "ridge", "weights": list(weights)}}
    written = {
        "problem": Fixed(),
        "regularizers": variant,
        "grid": {"regularizer": "mine", "lam": lam},
    }
    loaded = spec.load(written)
    draws = loaded.problem.draw(loaded.cells({"regularizer": "mine"}), Trials(0, range(1)), True)
    ours = leave_one_out.RULE.criterion(
        Evidence(loaded.problem, Fits(draws, loaded.problem.redraw))
    )
    ridge, penalty = built_in()["ridge"], np.array(weights, float)
    refits = [
        (
            ridge.path(
                Observations.of(np.delete(z, i, 0), np.delete(y, i)), np.array(lam), penalty
            ).weights
            @ z[i]
            - y[i]
        )
        ** 2
        for i in range(len(y))
    ]
    _, doubtful = by_leverages(z.T[None], y[None, None], np.array(lam), penalty)
    return ours[0, 0], np.mean(refits, axis=0), doubtful.sum()


def shapes():
    rng = np.random.default_rng(0)
    tall, wide = (np.c_[np.ones(n), rng.normal(size=(n, p))] for n, p in ((30, 6), (12, 70)))
    return {
        "tall": (tall, 0),
        "square": (tall[:7], 0),
        "one more row than columns": (tall[:8], 0),
        "wide": (wide, 0),
        "a leverage of 1": (np.c_[tall, np.arange(30) == 4], 1),
        "a repeated row": (np.r_[wide, wide[:1]], 13),
        "a repeated column": (np.c_[tall, tall[:, 1]], 30),
        "polynomials": (legvander(rng.uniform(-1, 1, 30), 15), 6),
    }


@pytest.mark.parametrize("intercept_weight", [0, 1])
@pytest.mark.parametrize("shape", shapes())
def test_named_shapes_with_and_without_a_free_intercept(shape, intercept_weight):
    z, most_refits = shapes()[shape]
    y, weights = (
        5 + np.sin(np.arange(len(z)) ** 2),
        np.r_[intercept_weight, np.ones(z.shape[1] - 1)],
    )
    ours, refits, refitted = both_ways(z, y, weights)
    np.testing.assert_allclose(ours, refits, rtol=1e-8)
    assert refitted <= most_refits
    assert both_ways(z, y, weights, LAM[3:])[2] == 0


@pytest.mark.parametrize("free", [0, 1, 3])
@given(problems(most_columns=12).filter(lambda problem: len(problem[1]) > 1))
def test_ties_repeats_and_exact_fits(free, problem):
    z, y = problem
    weights = np.where(np.arange(z.shape[1]) < free, 0, 1 + np.arange(z.shape[1]) % 3)
    for lam in LAM, LAM[3:]:
        np.testing.assert_allclose(*both_ways(z, y, weights, lam)[:2], rtol=1e-7, atol=1e-12)
