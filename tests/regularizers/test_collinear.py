"""Every solver on 0/1 designs that are full of exact dependences, where rounding is no rank."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import sweep
from sweep.fitting.estimator import _schema
from sweep.observations import Observations
from sweep.problems.table.features import checked_terms
from sweep.problems.table.learning import learn
from sweep.regularizers import built_in
from sweep.rules.leave_one_out import by_leverages
from sweep.tables import Table
from tests import oracles

FORMS = "plain", "standardized", "table", "unscaled table"
SHAPES = (12, 8), (3000, 18), (30, 60), (200, 150), (1500, 80), (40, 300), (20_000, 12)
SHARES = np.array([0, 1e-30, 1e-16, 1e-10, 1e-6, 1e-4, 1e-2, 0.1])  # of the largest λ that matters


def dummies(rng, rows, width):
    """Categories with rare levels, their copies, coarsenings and near copies, and sums of two."""
    categories, columns = [], []
    while len(columns) < width:
        kind = rng.choice(["new", "new", "nested", "near", "sum"]) if categories else "new"
        if kind == "sum":
            columns.append(sum(columns[j] for j in rng.integers(len(columns), size=2)))
            continue
        if kind == "new":
            levels = rng.integers(2, min(width // 2, 25))
            codes = rng.choice(levels, rows, p=rng.dirichlet(np.full(levels, rng.choice([0.1, 3]))))
        else:
            codes = categories[rng.integers(len(categories))] // rng.integers(1, 4)
        if kind != "nested":
            codes[rng.integers(rows, size=2)] = codes.max() + np.array([1, 2])
        categories.append(codes)
        columns += [1.0 * (codes == level) for level in np.unique(codes)]
    return np.column_stack(columns[:width])


@dataclass
class Case:
    z: np.ndarray  # the rows themselves, which the oracles see
    y: np.ndarray
    given: tuple  # what the solver sees, which for a table is compressed
    penalty: np.ndarray

    def __post_init__(self):
        self.lam = SHARES * 2 * abs(self.z.T @ (self.y - self.y.mean())).max()
        self.rank, self.size = rank(self.z), np.linalg.norm(self.y)
        self.fitted = self.z @ least_squares(self.z, self.y)

    def path(self, name, **fields):
        found = (
            built_in()[name].at(**fields).path(Observations.of(*self.given), self.lam, self.penalty)
        )
        rss = ((found.weights @ self.z.T - self.y) ** 2).sum(axis=1)
        np.testing.assert_allclose(found.loss, rss, atol=1e-9 * self.size**2)
        np.testing.assert_allclose(self.z @ found.weights[0], self.fitted, atol=1e-6 * self.size)
        assert round(found.d_eff.max()) <= self.rank
        return found


def rank(z):
    """The true singular values of these designs are far above the cut-off."""
    return np.linalg.matrix_rank(z, rtol=1e-9)


def least_squares(z, y):
    return np.linalg.lstsq(z, y, rcond=1e-9)[0]


@cache
def make_case(shape, form, seed):
    (n, p), rng = shape, np.random.default_rng([*shape, FORMS.index(form), seed])
    x = dummies(rng, n, p)
    y = x @ (rng.integers(-2, 3, p) * (rng.random(p) < 0.3)) + rng.normal(size=n)
    if "table" in form:
        table, rows = Table(_schema([f"x{j}" for j in range(p)], "y"), x, y), np.arange(n)
        terms = checked_terms(table, "legendre", 1)[1]
        features, data = learn(table, rows, terms, form == "table", True, free_intercept=False)
        given = data.design[0].T, data.y[0, 0]
        z = features.scaled(x, rows)
    else:
        spread = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
        z = np.c_[np.ones(n), x if form == "plain" else (x - x.mean(axis=0)) / spread]
        given = z, y
    return Case(z, y, tuple(given), np.r_[seed % 2, np.ones(z.shape[1] - 1)])


def cases(shapes=SHAPES):
    """One seed of each shape and form is quick, and a few more are slow."""
    return pytest.mark.parametrize(
        "case",
        [
            pytest.param((shape, form, seed), marks=[pytest.mark.slow] * (seed > 0))
            for shape in shapes
            for form in FORMS
            for seed in range(4)
        ],
        indirect=True,
        ids=str,
    )


@pytest.fixture
def case(request):
    return make_case(*request.param)


@cases()
def test_ridge_is_that_of_the_true_singular_values(case):
    found, is_free = case.path("ridge"), case.penalty == 0
    z = case.z[:, ~is_free] - case.z[:, ~is_free].mean(axis=0) * is_free.any()
    (u, s, vt), k = np.linalg.svd(z, full_matrices=False), rank(z)
    expected = (case.y @ u[:, :k]) * s[:k] / (s[:k] ** 2 + case.lam[:, None]) @ vt[:k]
    np.testing.assert_allclose(found.weights[:, ~is_free], expected, atol=1e-8)
    assert found.d_eff[0] == pytest.approx(case.rank)


@cases()
@pytest.mark.parametrize(("name", "l1", "l2"), [("lasso", 1, 0), ("elastic_net", 0.5, 0.5)])
def test_optimality_conditions_hold_and_tiny_lambda_is_the_limit(case, name, l1, l2):
    found, rounding = case.path(name), 1e-10 * case.size * np.linalg.norm(case.z, axis=0).max()
    for lam, w in zip(case.lam, found.weights, strict=True):
        excess = oracles.violation(case.z, case.y, lam, w, l1 * case.penalty, l2 * case.penalty)
        assert excess <= 1e-7 * lam + rounding
    np.testing.assert_allclose(found.omega[:4], found.omega[0], rtol=1e-4)


@cases(SHAPES[:3])
def test_the_lasso_at_zero_has_the_least_l1_norm(case):
    r = np.linalg.svd(case.z, full_matrices=False).Vh[: case.rank]
    target = r @ least_squares(case.z, case.y)
    least = linprog(np.tile(case.penalty, 2), A_eq=np.c_[r, -r], b_eq=target).fun
    assert case.path("lasso").omega[0] == pytest.approx(least, rel=1e-6)


@cases()
@pytest.mark.parametrize(("name", "fields"), [("stepwise", {}), ("relaxed_lasso", {"gamma": 0})])
def test_a_selection_is_least_squares_on_independent_columns(case, name, fields):
    for w in case.path(name, **fields).weights[[0, 2, 5, 7]]:
        chosen = case.z[:, w != 0]
        assert rank(chosen) == chosen.shape[1]
        np.testing.assert_allclose(w[w != 0], least_squares(chosen, case.y), atol=1e-7)


@cases([(12, 8), (3000, 8), (20_000, 8)])
def test_no_subset_beats_l0(case):
    is_penalized = case.penalty > 0
    small = np.linalg.svd(np.c_[case.z, case.y], full_matrices=False)
    *columns, y = (small.S[:, None] * small.Vh).T  # the same squared errors, on few rows
    subsets = np.array(list(product((0, 1), repeat=len(columns))))
    fits = subsets * [least_squares(np.transpose(columns) * each, y) for each in subsets]

    def costs(w):
        rss = ((w @ columns - y) ** 2).sum(axis=1)
        return rss + case.lam[:, None] * np.count_nonzero(w[:, is_penalized], axis=1)

    found = np.diag(costs(case.path("l0").weights))
    np.testing.assert_allclose(found, costs(fits).min(axis=1), atol=1e-9 * case.size**2)


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net", "stepwise", "l0"])
def test_a_level_of_one_row_among_many(name):
    """Each level's fit is its mean, though the rarest is what the others leave of a constant."""
    rng = np.random.default_rng(0)
    codes = np.r_[0, 1, rng.integers(2, 5, 200_000)]
    z, y = np.c_[np.ones(len(codes)), np.eye(5)[codes][:, ::-1]], rng.normal(size=len(codes))
    (w,) = sweep.solve(z, y, 0, name)
    means = [y[codes == level].mean() for level in range(5)]
    np.testing.assert_allclose(w[0] + w[:0:-1], means, atol=1e-9)
    assert abs(w).max() < 10


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(60, 20), (30, 60), (300, 12)])
def test_leverages_give_the_loss_of_really_leaving_each_point_out(shape, seed):
    case, lam = make_case(shape, FORMS[seed // 2], seed), np.array([1e-6, 1e-2, 10])
    z, y = case.z, case.y
    loss, omitted = by_leverages(z.T[None], y[None, None], lam, case.penalty)
    expected = np.zeros(len(lam))
    for i in np.flatnonzero(~omitted[0]):
        for m, root in enumerate(np.sqrt(lam[:, None] * case.penalty)):
            rest = np.r_[np.delete(z, i, 0), np.diag(root)], np.r_[np.delete(y, i), 0 * root]
            expected[m] += (z[i] @ np.linalg.lstsq(*rest)[0] - y[i]) ** 2
    assert not omitted.all()
    np.testing.assert_allclose(loss[0, 0], expected, rtol=1e-5)


def test_a_table_of_nested_categories_has_a_sane_error_without_regularization():
    rng = np.random.default_rng(0)
    town = np.minimum(rng.geometric(0.25, 3000), 30)
    levels = {"town": town, "county": town // 3, "same": town // 3, "road": rng.poisson(0.1, 3000)}
    frame = pd.DataFrame(levels).astype("category").assign(y=town % 4 + rng.normal(size=3000))
    model = sweep.fit(frame, "y", split_copies=True)
    assert model.cv_error_unregularized == pytest.approx(1, rel=0.1)
    plain = sweep.fit(frame, "y", regularizer="ridge", lam=0)
    z = pd.get_dummies(frame.drop(columns="y")).to_numpy(float)
    np.testing.assert_allclose(plain.predict(frame), z @ least_squares(z, frame.y), atol=1e-9)
    assert plain.d_eff == pytest.approx(rank(z))
