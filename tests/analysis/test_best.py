"""The best setting over several dimensions, and whether its contenders hold the true best."""

import csv
import json
import tracemalloc

import numpy as np
import pytest
import xarray as xr

import sweep

from .test_queries import LAM, valley

NOISE = 0.004  # of one batch, so a cell's standard error is 0.001


def cube(batches, lam=(1.0,), **labels):
    """A cube of batches shaped (*labels, λ, batch)."""
    coords = labels | {"lam": np.asarray(lam)}
    return xr.Dataset({"eout_batch": ([*coords, "batch"], batches)}, coords)


def comparisons(means, repeats, copies=1, shared=0.0, uneven=False):
    """Independent repeats of one contest at one λ. Each setting has exact `copies`."""
    rng, count = np.random.default_rng(0), len(means)
    spread = NOISE * (np.geomspace(0.2, 5, count)[:, None] if uneven else 1)
    batches = np.array(means)[:, None] + spread * rng.normal(size=(repeats, count, 16))
    batches += shared * rng.normal(size=(repeats, 1, 16))
    batches = batches[:, :, None, None].repeat(copies, axis=2)
    ds = cube(batches, repeat=range(repeats), setting=range(count), copy=range(copies))
    return ds.sweep.best("setting", "copy")


def assert_95(held):
    """A true rate of 95% falls three standard errors short about once in a thousand."""
    print(f"held {held.mean().item():.3f} of {held.size}")
    assert held.mean() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / held.size)


@pytest.mark.parametrize(
    ("means", "repeats", "options"),
    [
        ([1, 1], 8000, {}),
        ([1, 1], 4000, {"copies": 3}),
        ([1] * 6, 4000, {"uneven": True}),
        ([1] * 6, 4000, {"shared": 0.04}),
        ([1, 1, 1.001, 1.002, 1.004, 1.01, 1.1], 4000, {}),
        ([1, 1, *np.linspace(1.001, 1.02, 40)], 1000, {"uneven": True}),
        ([1] * 30, 1000, {}),
        ([1] * 300, 200, {}),
    ],
)
def test_the_contenders_hold_every_true_best(means, repeats, options):
    found = comparisons(means, repeats, **options)
    assert_95(found.contender.isel(setting=np.array(means) == 1).all(["setting", "copy"]))


@pytest.mark.parametrize("step", [1, 3])
def test_tied_minima_at_different_places_between_grid_points(step):
    rng, lam = np.random.default_rng(0), LAM[1::step]
    means = np.array([valley(centre, lam) for centre in (0.3, 0.45, 1, 1.3)])
    noise = NOISE * rng.normal(size=(1000, 4, 1, 16)) + 1e-4 * rng.normal(
        size=(1000, 4, len(lam), 16)
    )
    ds = cube(means[..., None] + noise, lam, repeat=range(1000), setting=range(4))
    assert_95(ds.sweep.best("setting").contender.all("setting"))


def test_the_contenders_are_few():
    assert comparisons([1, 1.006], 500).decided.mean() > 0.95
    assert comparisons([1, 1.006], 500, shared=0.04).decided.mean() > 0.95  # Batches are paired.
    # Neither hopeless settings nor exact copies make the test between the close two any harder.
    assert comparisons([1, 1.006, *np.linspace(1.1, 2, 200)], 100).decided.mean() > 0.9
    assert comparisons([1, 1.006], 100, copies=20).contender.sel(setting=1).mean() < 0.1
    ladder = comparisons(1 + 0.001 * np.arange(300), 50)
    assert ladder.contender.sum("setting").mean() < 10


def test_doubtful_settings_stay_unless_they_are_clearly_out():
    rng = np.random.default_rng(0)
    wild = np.r_[np.zeros(15), 100]
    settings = {
        "best": valley(1)[:, None],
        "worse": valley(1)[:, None] + 0.1,
        "at an edge": valley(1000)[:, None] + 0.1,
        "at an edge, with high Ein": valley(1000)[:, None] + 5,
        "unreliable": valley(1)[:, None] - 0.1 + wild,
        "unreliable, and worse in every batch": valley(1)[:, None] + 2 + wild,
        "unfinished": np.nan,
        "infinite": np.inf,
    }
    noise = NOISE * rng.normal(size=(1, 16)) * np.ones((len(LAM), 1))
    ds = cube([means + noise for means in settings.values()], LAM, setting=list(settings))
    ds["ein"] = ds.eout_batch.min("batch") * xr.where(ds.setting == "at an edge", 0.2, 0.5)
    found = ds.sweep.best("setting")
    kept = found.setting[found.contender].values.tolist()
    assert kept == ["best", "at an edge", "unreliable", "unfinished"]
    assert (found.best_setting.item(), found.decided.item()) == ("best", False)
    assert ds.sel(setting=["infinite", "worse", "best"]).sweep.best("setting").decided
    assert not ds.sel(setting=["infinite", "at an edge"]).sweep.best("setting").decided
    nothing = ds.sel(setting=["infinite", "unfinished"]).sweep.best("setting")
    assert nothing.best_setting.isnull() and nothing.eout.isnull() and not nothing.decided


def test_best_agrees_with_the_other_queries(lecture):
    found, optima = lecture.sweep.best("regularizer", "degree"), lecture.sweep.optimal_lambda()
    winner = lecture.sweep.compare("ridge", "lasso").winner.squeeze("degree", drop=True)
    assert (found.decided == (winner != "undecided")).all()
    assert (found.best_regularizer == winner).where(found.decided, True).all()
    chosen = optima.sel(regularizer=found.best_regularizer, degree=found.best_degree)
    for name in "lam_opt", "eout", "eout_se", "reliable", "at_edge":
        np.testing.assert_array_equal(found[name], chosen[name])
    assert found.contender.dims == optima.eout.dims
    xr.testing.assert_equal(lecture.sweep.best().eout, optima.eout)


@pytest.mark.parametrize("over", [["regularizer"], ["sigma2", "regularizer", "qf"]])
def test_no_order_or_piece_size_changes_the_answer(lecture, monkeypatch, over):
    whole = lecture.sweep.best(*over)
    monkeypatch.setattr("sweep.analysis.pieces._CELLS_AT_ONCE", 100)
    backward = dict.fromkeys(["regularizer", "qf", "lam"], slice(None, None, -1))
    turned = lecture.isel(backward).squeeze(drop=True).transpose("lam", "sigma2", ...)
    expected = whole.squeeze(drop=True)
    found = turned.sweep.best(*over).reindex_like(expected).transpose(*expected.contender.dims)
    xr.testing.assert_allclose(found, expected)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_cube(monkeypatch):
    monkeypatch.setattr("sweep.analysis.pieces._CELLS_AT_ONCE", 2**13)
    lam = np.geomspace(0.01, 100, 200)
    batches = np.broadcast_to(valley(1, lam)[:, None], (2, 1000, len(lam), 16))
    ds = cube(batches, lam, a=range(2), b=range(1000))
    tracemalloc.start()
    ds.sweep.best("a", "b")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < batches.nbytes / 5


@pytest.mark.parametrize(
    ("dim", "cause"), [("regulariser", "did you mean 'regularizer'"), (["qf"], "name of its own")]
)
def test_bad_dimensions(lecture, dim, cause):
    with pytest.raises(sweep.InputError, match=cause):
        lecture.sweep.best(dim)


def test_the_command(command, lecture_path):
    line = "best", lecture_path, "--over", "regularizer", "--over", "Degree", "--sel", "qf=15"
    status, out, _ = command(*line)
    tied, clear = (row.split() for row in out.splitlines()[3:5])
    assert (status, " ".join(tied[-4:])) == (0, "2 contenders: ridge/15, lasso/15")
    assert (clear[:4], clear[-1]) == (["0.25", "ridge", "15", "0.592"], "decided")
    rows = list(csv.DictReader(command(*line, "--format", "csv")[1].splitlines()))
    assert [row["contender"] for row in rows] == ["True", "True"] + ["True", "False"] * 2
    records = json.loads(command(*line, "--format", "json")[1])
    assert [{key: str(value) for key, value in record.items()} for record in records] == rows


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_the_command_over_every_axis_at_one_lambda(command, lecture_path, format):
    over = [f"--over={axis}" for axis in ("regularizer", "degree", "n", "qf", "sigma2")]
    status, out, _ = command("best", lecture_path, *over, "--sel", "lam=1", "--format", format)
    assert status == 0 and "ridge" in out and "optimal λ" not in out
