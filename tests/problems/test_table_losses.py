"""Cubes of tables with classes, counts, weights and offsets, against other libraries' fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from sweep import engine, spec, tables
from sweep.trials import Trials

INPUTS = ["a", "b", "c"]
LAM = 1.5


def outcomes(rows=60, seed=0):
    """Inputs, a weight, an exposure and an offset, and a y of each kind."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal([0, 5, -2], [1, 3, 0.2], (rows, 3)), columns=INPUTS)
    signal, months = frame.a - frame.b / 5 + 1, rng.uniform(0.5, 3, rows)
    return frame.assign(
        w=rng.integers(1, 4, rows),
        months=months,
        known=np.log(months),
        amount=signal + rng.normal(size=rows),
        sick=np.where(rng.random(rows) < expit(signal), "yes", "no"),
        kind=np.array(["p", "q", "r"])[np.digitize(signal + rng.normal(size=rows), [-0.5, 1])],
        claims=rng.poisson(months * np.exp(signal / 2)),
    )


def spec_of(frame, grid=None, test=None, top=None, **data):
    """The prepared spec of 16 splits of a frame."""
    grid = {"regularizer": "ridge", "lam": [LAM]} | (grid or {})
    data = {"path": "frame", "x": INPUTS} | data
    loaded = spec.load({"trials": 16, "grid": grid, "data": data} | (top or {}))
    table = tables.read(frame, loaded.problem.settings.data)
    scored = None if test is None else tables.read_test(test, table.schema)
    return replace(loaded, problem=loaded.problem.with_tables(table, scored))


def draws_of(prepared):
    labels = {axis: values[0] for axis, values in prepared.grid.items()}
    cells = prepared.cells(labels | prepared.tuning)
    return prepared.problem.draw(cells, Trials(0, range(16)), plain=True)


def their_loss(y, train, weight, offset):
    """A function from rows to their mean loss under another library's ridge fit to `train`."""

    def weights(rows):
        return rows[weight] if weight else np.ones(len(rows))

    def offsets(rows):
        return rows.known if offset else np.zeros(len(rows))

    scaler = StandardScaler().fit(train[INPUTS], sample_weight=weights(train))

    def z(rows):
        return scaler.transform(rows[INPUTS])

    if y == "amount":
        fit = Ridge(LAM).fit(z(train), train[y] - offsets(train), weights(train))
        return lambda r: np.average(
            (fit.predict(z(r)) + offsets(r) - r[y]) ** 2, weights=weights(r)
        )
    if y == "claims":
        model = sm.GLM(
            train[y],
            sm.add_constant(z(train)),
            sm.families.Poisson(),
            offset=offsets(train),
            freq_weights=weights(train),
        )
        w, ridge = np.zeros(4), 2 * LAM * np.diag([0, 1, 1, 1])
        for _ in range(30):
            w -= np.linalg.solve(model.hessian(w) - ridge, model.score(w) - ridge @ w)

        def half_deviance(rows):
            mean = np.exp(w[0] + z(rows) @ w[1:] + offsets(rows))
            each = xlogy(rows[y], rows[y] / mean) - rows[y] + mean
            return np.average(each, weights=weights(rows))

        return half_deviance
    fit = LogisticRegression(C=1 / (2 * LAM), solver="newton-cg", tol=1e-12)
    fit.fit(z(train), train[y], weights(train))
    return lambda rows: log_loss(
        rows[y], fit.predict_proba(z(rows)), sample_weight=weights(rows), labels=fit.classes_
    )


CASES = [
    ("amount", {"weight": "w", "offset": "known"}),
    ("sick", {}),
    ("sick", {"weight": "w"}),
    ("kind", {"weight": "w"}),
    ("claims", {"weight": "w", "exposure": "months"}),
    ("claims", {"loss": "poisson", "offset": "known"}),
]


@pytest.mark.parametrize(("y", "data"), CASES)
def test_a_cube_is_the_mean_of_another_librarys_splits(y, data):
    frame = outcomes()
    prepared = spec_of(frame, y=y, **data)
    errors = []
    for is_training in draws_of(prepared).training:
        train, has_offset = frame[is_training], bool(data.keys() & {"offset", "exposure"})
        loss = their_loss(y, train, data.get("weight"), has_offset)
        errors.append([loss(frame[~is_training]), loss(train)])
    ds = engine.in_memory(prepared)
    np.testing.assert_allclose([ds.eout.item(), ds.ein.item()], np.mean(errors, axis=0), rtol=1e-6)
