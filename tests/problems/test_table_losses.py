"""Cubes of tables with classes, counts, weights and offsets, against other libraries' fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep import engine, spec, tables
from sweep.analysis.records import spec_of as spec_of_cube
from sweep.plots.picture import Picture
from sweep.problems.table.features import checked_terms
from sweep.problems.table.learning import learn
from sweep.problems.table.sample_noise import allowance_for_few
from sweep.problems.table.splitting import RandomRows, WholeGroups
from sweep.trials import Trials
from tests.support import Shrink, data_spec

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


def untidy(rows=60, seed=0):
    """With gaps, a rare level, a column far from 0, and one that is mostly 0."""
    frame, rng = outcomes(rows, seed), np.random.default_rng(seed)
    return frame.assign(
        a=frame.a.where(rng.random(rows) > 0.2),
        b=frame.b * (rng.random(rows) < 0.3),
        c=frame.c + 2000,
        town=["rare", *rng.choice(["x", "y", "z"], rows - 1)],
    )


UNTIDY = {"x": [*INPUTS, "town"], "impute": True}
GRID = {"regularizer": "lasso", "degree": 2, "lam": [0.5, 3]}
BY_LOSS = [("amount", {"offset": "known"}), ("kind", {}), ("claims", {"exposure": "months"})]


@pytest.mark.parametrize(("y", "data"), BY_LOSS)
def test_a_weight_of_2_is_a_row_that_is_repeated_on_its_side_of_each_split(y, data):
    frame = untidy()
    source = np.repeat(np.arange(len(frame)), frame.w)
    weighted = spec_of(frame, GRID, y=y, weight="w", **UNTIDY, **data)
    repeated = spec_of(frame.iloc[source], GRID, y=y, **UNTIDY, **data)
    short = draws_of(weighted)[:2]
    long = replace(
        draws_of(repeated)[:2],
        training=short.training[:, source],
        held_out=short.held_out[:, source],
    )
    np.testing.assert_allclose(*(d.eout(d.fit().predictors) for d in (short, long)), rtol=1e-6)
    ein = long.fit().loss / long.training.sum(axis=1)[:, None, None]
    np.testing.assert_allclose(short.fit().loss / short.points, ein, rtol=1e-6)

    # So is the table's own error, and a rule's fold.
    noises = [
        replace(d, units=units, optimism=0, points=len(d.table.y)).eout_and_sample_noise(
            d.fit().predictors
        )[1]
        for d, units in ((short, np.arange(len(frame))), (long, source))
    ]
    widening = allowance_for_few(np.arange(60), frame.w.to_numpy()) / allowance_for_few(source)
    np.testing.assert_allclose(noises[0], np.multiply(noises[1], widening), atol=1e-6)
    fold = np.flatnonzero(short.training[0])[:9]
    in_long = np.flatnonzero(np.isin(source[long.training[0]], fold))
    np.testing.assert_allclose(
        weighted.problem.held_out_loss(short[:1], np.arange(9)[None]) / short.points,
        repeated.problem.held_out_loss(long[:1], in_long[None]) / long.training[0].sum(),
        rtol=1e-6,
    )


def test_an_error_that_rests_on_a_few_heavy_rows_is_not_reliable():
    frame = outcomes().assign(heavy=[40, 40, 40] + [1] * 57)
    for weight, is_few in ("w", False), ("heavy", True):
        prepared = spec_of(frame, y="amount", weight=weight)
        assert prepared.problem.tails(draws_of(prepared).cells, 16).undersampled == is_few


def test_a_weight_of_0_is_no_row():
    frame = untidy()
    void = frame[:3].assign(w=0, sick="maybe", town="nowhere", a=[9, np.nan, -4])
    tables_ = frame, pd.concat([void, frame])
    cubes = [engine.in_memory(spec_of(t, y="sick", weight="w", **UNTIDY)) for t in tables_]
    xr.testing.assert_equal(*cubes)


def sparsely(prepared):
    table = replace(prepared.problem.table, x=csr_array(prepared.problem.table.x))
    return replace(prepared, problem=prepared.problem.with_tables(table))  # Its hash is the same.


@pytest.mark.parametrize(
    ("y", "data"),
    [*BY_LOSS, ("amount", {"standardize": False}), ("amount", {"penalize_intercept": True})],
)
def test_a_sparse_table_has_the_fits_of_the_dense_one(y, data):
    dense = spec_of(untidy(), GRID | {"regularizer": "ridge"}, y=y, weight="w", **UNTIDY, **data)
    found = []
    for prepared in dense, sparsely(dense):
        draws, x = draws_of(prepared), prepared.problem.table.x
        draws = draws[(trial := draws.held_out[:, 0].argmax()) : trial + 1]  # The level is unseen.
        (features,), paths = draws.features, draws.fit()
        w = paths.weights.of(0, 0)
        predictions = [features.predict(x, each) for each in w]
        found.append([draws.eout(paths.predictors), paths.loss, paths.omega, predictions])
        by_column = features.powers(w[0]).reshape(-1, len(features.scale))[:, 1:]
        found[-1].append(by_column[:, features.terms.columns[1:] != 2])  # Those of c cancel.
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


def test_many_levels_stay_sparse_all_the_way_to_the_solver():
    frame = outcomes(3000).assign(shop=[f"s{row % 450}" for row in range(3000)])
    problem = spec_of(frame, y="sick", x=["a", "shop"]).problem
    table = problem.table
    np.testing.assert_array_equal(table.x.toarray()[:, 1:], pd.get_dummies(frame.shop))
    _, data = learn(table, np.arange(3000), problem.terms[1], True, False, free_intercept=True)
    assert data.design[0].nnz == 3 * 3000

    new = tables.read_new(
        frame[:99].assign(shop=["new", *frame.shop[1:99]]), table.schema, tables.Dialect()
    )
    assert np.isnan(new.x.toarray()[0, 1:]).all()
    np.testing.assert_array_equal(new.x.toarray()[1:], table.x.toarray()[1:99])


@pytest.mark.parametrize("gap", [1, 1e-8])
def test_a_tall_sparse_table_is_condensed_unless_that_would_lose_digits(gap):
    frame = outcomes(3000).assign(shop=[f"s{row % 450}" for row in range(3000)])
    frame = frame.assign(b=frame.a + gap * frame.b, amount=frame.amount + 1e6)
    problem = spec_of(frame, y="amount", x=["a", "b", "shop"], weight="w", offset="known").problem
    rows = np.flatnonzero(frame.shop != "s7")
    small, whole = (learn(problem.table, rows, problem.terms[1], True, c, True)[1] for c in (1, 0))
    assert small.points == (454 if gap == 1 else len(rows))
    w = np.random.default_rng(0).normal(size=(5, 453)) / 100 + 1e6 * np.eye(453)[0]
    losses = [
        ((w @ z[0] - y[0]) ** 2).sum(1) for z, y in (small.least_squares(), whole.least_squares())
    ]
    np.testing.assert_allclose(*losses, rtol=1e-9)


def test_limits_count_the_numbers_that_are_stored():
    x = random_array((30_000, 5_000), density=1e-3, random_state=np.random.default_rng(0))
    inputs = (tables.Field(f"x{j}", tables.Kind.NUMBER, tables.Use.INPUT) for j in range(5_000))
    schema = tables.Schema((*inputs, tables.Field("y", tables.Kind.NUMBER, tables.Use.RESPONSE)))
    table = tables.of_arrays(schema, x, np.arange(30_000.0))
    terms = checked_terms(table, "legendre", 1)[1]
    _, data = learn(table, np.arange(30_000), terms, True, True, free_intercept=True)
    assert data.design[0].nnz == x.nnz + 30_000
    with pytest.raises(sweep.InputError, match="penalized intercept"):
        learn(table, np.arange(30_000), terms, True, True, free_intercept=False)


@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.booleans(), st.integers(0, 99))
def test_every_split_and_fold_has_its_share_of_each_class(sizes, has_copies, seed):
    rng, sizes, times = np.random.default_rng(seed), np.array([9, *sizes]), 1 + has_copies
    classes = np.repeat(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), times)
    rows = np.arange(len(classes))
    splitting = WholeGroups(rows // 2, classes) if has_copies else RandomRows(len(rows), classes)

    def assert_fair(chosen, among=rows, slack=1.0):
        found, whole = (np.bincount(classes[r], minlength=len(sizes)) for r in (chosen, among))
        assert abs(found - whole * len(chosen) / len(among)).max() <= 2 * slack * times

    for training in splitting.split(Trials(seed, range(4)), splitting.usual_n).training:
        assert training.sum() == splitting.usual_n
        assert_fair(rows[training])
    folds = [rows[held_out] for _, held_out in splitting.folds(Trials(seed, range(1)), 4)]
    assert sorted(np.concatenate(folds)) == [*rows]
    counts = np.array([np.bincount(classes[fold], minlength=len(sizes)) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= times
    shuffled = rng.permutation(rows)
    for fold in np.array_split(shuffled[splitting.fold_order(shuffled)], 3):
        assert_fair(fold, slack=1.5)


def test_a_rare_row_is_scored_as_often_as_any_and_a_pair_never_both():
    classes = np.r_[0, 1, 1, np.full(97, 2)]
    held_out = RandomRows(100, classes).split(Trials(0, range(2000)), 80).held_out
    np.testing.assert_allclose(held_out.mean(axis=0), 0.2, atol=4 * np.sqrt(0.16 / 2000))
    assert not held_out[:, 1:3].all(axis=1).any()


@pytest.mark.parametrize("y", ["sick", "kind", "claims"])
def test_an_outcome_that_a_split_lacks_counts_as_half_a_row(y):
    frame = outcomes(30).assign(sick="no", kind=["p", "q"] * 15, claims=0)
    frame.loc[0, ["sick", "kind", "claims"]] = "yes", "r", 1
    loss = {"loss": "poisson"} if y == "claims" else {}
    prepared = spec_of(frame, {"lam": [1e9]}, top={"rules": ["cv3"]} | loss, y=y)
    draws = draws_of(prepared)
    trial = draws.held_out[:, 0].argmax()
    predicted = draws.predicted(draws.fit().predictors, trial)
    mean = prepared.loss.mean(predicted.prediction[0, 0])
    assert np.ravel(mean)[-1] == pytest.approx(0.5 / 24.5, rel=1e-5)
    if y == "sick":
        assert draws.fit().loss[trial].item() == pytest.approx(-24 * np.log(24 / 24.5), rel=1e-5)
    ds = engine.in_memory(prepared)
    assert np.isfinite([ds.eout.item(), ds.rule_eout.item()]).all()


@pytest.mark.parametrize(("y", "data"), BY_LOSS)
def test_predictions_have_the_offset_and_the_weights_that_the_score_has(y, data):
    prepared = spec_of(outcomes(), GRID, outcomes(20, seed=1), y=y, weight="w", **data)
    draws = draws_of(prepared)[:1]
    fits, scored = draws.fit().predictors, prepared.problem.test
    rows = draws.predicted(fits, 0)
    mean = np.average(prepared.loss.value(rows.y, rows.prediction), axis=1, weights=rows.weight)
    np.testing.assert_allclose(mean, draws.eout(fits)[0, 0])
    known = 0 if scored.offset is None else scored.offset
    by_features = np.array([draws.features[0].predict(scored.x, w) for w in fits.of(0, 0)])
    np.testing.assert_allclose(by_features + known, rows.prediction, atol=1e-12)


def test_the_loss_may_stand_at_the_top_or_in_data_and_is_recorded_once():
    frame = outcomes()
    top = spec_of(frame, top={"loss": "poisson"}, y="claims").record()
    assert top == spec_of(frame, y="claims", loss="Poisson").record()
    assert top["loss"] == "poisson"
    with pytest.raises(sweep.InputError, match=r"and yet in \[data\]"):
        spec_of(frame, top={"loss": "poisson"}, y="claims", loss="squared")
    with pytest.raises(sweep.InputError, match="`exposure` is for the poisson loss"):
        spec_of(frame, top={"loss": "squared"}, y="claims", exposure="months")


def test_a_cube_of_0_and_1_that_names_no_loss_stays_squared(run, saved, path):
    frame = outcomes()
    written = data_spec(saved(frame[INPUTS].assign(y=(frame.sick == "yes") * 1)), 16, lam=[LAM])
    ds = run(written | {"loss": "squared"}, path)
    record = spec_of_cube(ds).record()
    assert "loss" not in record | record["data"]
    assert spec.from_record(record).prepared().loss.name == "squared"
    with pytest.raises(sweep.InputError, match="loss"):
        run(written, path, trials=32)
    written["data"]["loss"] = "squared"
    assert run(written, path, trials=32).trials.max() == 32


@pytest.mark.parametrize(("y", "data"), [*BY_LOSS, ("sick", {}), ("sick", {"x": "a"})])
def test_a_trial_is_drawn_and_replayed_on_the_scale_of_y(saved, y, data):
    frame = outcomes()
    written = data_spec(
        saved(frame), 16, {"y": y, "x": INPUTS} | data, regularizer="ridge", lam=LAM
    )
    prepared = spec.load(written).prepared()
    draws = draws_of(prepared)
    picture = Picture.of(prepared, draws.cells, 0)
    rows = draws.predicted(draws.fit().predictors, 0)
    if picture.view.is_curve:
        assert 0 < picture.fits.min() < 0.5 < picture.fits.max() < 1
    elif y in ("sick", "kind"):
        chances = prepared.loss.probabilities(rows.prediction[0])
        np.testing.assert_allclose(picture.fits[0], chances[np.arange(12), rows.y.astype(int)])
    else:
        np.testing.assert_allclose(picture.fits, prepared.loss.mean(rows.prediction))
    replayed = engine.in_memory(prepared).sweep.replay(2)
    if y == "kind":
        assert replayed["class"].values[replayed.y.astype(int)].tolist() == frame.kind.tolist()
        assert replayed.feature.values[[0, 5]].tolist() == ["p: intercept", "q: a"]


def of_chances(rng, rows, levels, signal):
    x = rng.normal(size=(rows, 3))
    scores = levels + np.outer(signal * x[:, 0], np.arange(len(levels)) == 1)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(x, columns=INPUTS).assign(y=np.array([*"pqrst"])[y])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "levels", "signal"),
    [(60, [0, 0], 0), (90, [0] * 5, 0), (60, [0, 0], 1.5), (200, [0, -4], 1), (120, [0, 0, -3], 1)],
)
def test_intervals_hold_the_error_of_unstratified_rows(rows, levels, signal):
    rng, lam, found, truths = np.random.default_rng(0), [5, 1000], [], []
    while len(found) < 80:
        frame, fresh = (of_chances(rng, m, levels, signal) for m in (rows, 2000))
        train = of_chances(rng, round(0.8 * rows), levels, signal)
        if min(frame.y.nunique(), train.y.nunique()) < len(levels):
            continue
        ds = engine.in_memory(spec_of(frame, {"lam": lam}, y="y"))
        best = [ds.isel(lam=[i]).sweep.optimal_lambda() for i in range(2)]
        found.append([[each.eout.item(), each.eout_se.item()] for each in best])
        models = [make_pipeline(StandardScaler(), LogisticRegression(C=0.5 / k)) for k in lam]
        chances = [m.fit(train[INPUTS], train.y).predict_proba(fresh[INPUTS]) for m in models]
        truths.append([log_loss(fresh.y, each) for each in chances])
    eout, error = np.transpose(found)
    holds = abs(eout - np.mean(truths, axis=0)[:, None]) <= 2.13 * error
    assert holds.mean(axis=1).min() >= 0.875  # three standard errors under 95%


@pytest.mark.slow
@pytest.mark.parametrize("spread", [1.5, 2.5])
def test_intervals_of_uneven_weights_hold_or_are_flagged(spread):
    rng, found, truths = np.random.default_rng(0), [], []
    for _ in range(150):
        x, weight = rng.normal(size=(300, 3)), np.exp(rng.normal(-3, spread, 300))
        frame = pd.DataFrame(x, columns=INPUTS).assign(y=x[:, 0] + rng.normal(size=300), w=weight)
        prepared = spec_of(frame, y="y", weight="w")
        best = engine.in_memory(prepared).sweep.optimal_lambda()
        found.append([best.eout.item(), best.eout_se.item(), prepared.problem.has_few_groups])
        scaler = StandardScaler().fit(x[:240], sample_weight=weight[:240])
        fit = Ridge(LAM).fit(scaler.transform(x[:240]), frame.y[:240], weight[:240])
        level, *slopes = fit.predict(scaler.transform(np.eye(4, 3, -1)))
        truths.append(1 + level**2 + ((slopes - level - [1, 0, 0]) ** 2).sum())
    eout, error, is_flagged = np.transpose(found)
    misses = abs(eout - np.mean(truths)) > 2.13 * error
    assert np.mean(misses & (is_flagged == 0)) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / len(misses))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_users_regularizer_fits_with_the_weights_and_the_offset(is_sparse):
    grid = {"regularizer": ["ridge", Shrink()]}
    prepared = spec_of(untidy(), grid, y="amount", weight="w", offset="known", **UNTIDY)
    ds = engine.in_memory(sparsely(prepared) if is_sparse else prepared)
    np.testing.assert_allclose(*ds.eout.values, rtol=1e-9)
    np.testing.assert_allclose(*ds.ein.values, rtol=1e-9)
