"""A user's regularizer with parameters of its own, and with no Ω."""

import numpy as np
import pytest

import sweep
from sweep import spec
from tests.support import gaussian, in_memory, random_table


class Stiffer:
    """Ridge at γλ."""

    name, version, parameters = "stiffer", "1", ("gamma",)

    def path(self, Z, y, lam, gamma):
        ridge = gamma * lam[:, None, None] * np.eye(Z.shape[1])
        return np.linalg.solve(Z.T @ Z + ridge, Z.T @ y)

    def d_eff(self, Z, y, lam, gamma):
        squares = np.linalg.svd(Z, compute_uv=False) ** 2
        return (squares / (squares + gamma * lam[:, None])).sum(axis=1)


class WithOmega(Stiffer):
    def omega(self, w, gamma):
        return gamma * w @ w


class WithPlainOmega(Stiffer):
    def omega(self, w):
        return w @ w


@pytest.mark.parametrize(
    ("kind", "factor"), [(Stiffer, np.nan), (WithOmega, 4), (WithPlainOmega, 1)]
)
def test_a_parameter_is_an_axis_and_a_keyword(kind, factor):
    tables = {"rules": "gcv"}
    ds = in_memory(gaussian(16, 0, tables, regularizer=kind(), gamma=[1, 4], lam=[1, 2])).squeeze()
    ridge = in_memory(gaussian(16, 0, tables, regularizer="ridge", lam=[1, 2, 4, 8])).squeeze()
    for name in "eout", "d_eff", "rule_eout":
        np.testing.assert_allclose(ds[name].values.ravel(), ridge[name])
    np.testing.assert_allclose(ds.omega[1], factor * ridge.omega[2:])
    assert not ds.failed.any()
    assert ds.sweep.best("gamma").eout.notnull()


def test_text_labels_are_passed_as_text_and_are_recorded():
    class Named:
        name, version, parameters = "named", "1", [sweep.Axis("guess", "what is guessed")]

        def path(self, Z, y, lam, guess):
            return np.full((len(lam), Z.shape[1]), {"truth": 1.0, "zero": 0.0}[guess])

    written = gaussian(16, regularizer=["ridge", Named()], guess=["zero", "truth"], sigma2=1, lam=1)
    assert in_memory(written).eout.sel(regularizer="named").values.ravel().tolist() == [11, 1]
    record = spec.load(written).record()
    assert spec.from_record(record).record() == record


def test_solve_and_fit_pass_it(tmp_path):
    table = random_table()
    z, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()
    np.testing.assert_allclose(
        sweep.solve(z, y, 2, regularizer=Stiffer(), gamma=3), sweep.solve(z, y, 6)
    )
    ours = sweep.fit(table, y="y", regularizer=Stiffer(), degree=1, lam=2, gamma=3)
    ridge = sweep.fit(table, y="y", regularizer="ridge", degree=1, lam=6)
    ours.save(tmp_path / "model.json")
    np.testing.assert_allclose(
        sweep.load(tmp_path / "model.json").predict(table), ridge.predict(table)
    )


@pytest.mark.parametrize(
    ("parameters", "grid", "words"),
    [
        (("gamma",), {}, "grid.gamma is missing"),
        (("lam",), {}, "other than lam"),
        ((0.5,), {}, "must list names"),
        (("power",), {"power": 1}, r"path\(\) must take it"),
    ],
)
def test_bad_parameters_are_refused(parameters, grid, words):
    own = Stiffer()
    own.parameters = parameters
    with pytest.raises(sweep.InputError, match=words):
        spec.load(gaussian(regularizer=own, **grid))
