"""Asking for a precision in place of a trial count, and leaving λ to the sweep."""

import numpy as np
import pytest

import sweep
from sweep import spec
from sweep.engine.backlog import Backlog
from sweep.engine.tiles import OpenTile
from tests.support import (
    assert_agree,
    assert_same_bits,
    gaussian,
    in_memory,
    small,
    whole,
    write_spec,
)

T_95 = 2.1314
LAM = np.geomspace(0.03, 30, 25).tolist()


def mixed(precision, trials=2**15, **grid):
    grid = {"qf": [4, 8], "sigma2": [0.05, 2], "lam": LAM} | grid
    return small(trials, 0, {"precision": precision}, **grid)


def half_widths(ds):
    best = ds.sweep.optimal_lambda()
    return T_95 * best.eout_se / best.eout


def test_each_curve_stops_when_it_is_precise_enough(run, path, computed):
    ds = run(mixed(0.02), path)
    assert (half_widths(ds) <= 0.02).all()
    lasso = ds.trials.sel(regularizer="lasso")
    assert ds.trials.min() == 256 and lasso.min() < lasso.max() < 2**15
    assert computed["lasso", 20] == list(range(int(lasso.max())))
    assert whole(path)
    for count in np.unique(lasso):
        fixed = in_memory(small(int(count), qf=[4, 8], sigma2=[0.05, 2], lam=LAM))
        assert_agree(
            *(
                each.where(ds.trials == count).assign(reliable=ds.reliable & (ds.trials == count))
                for each in (ds, fixed)
            )
        )


def test_tightening_tops_up_and_loosening_changes_nothing(run, path, computed):
    loose = run(mixed(0.04, regularizer="lasso"), path)
    computed.clear()
    tight = run(mixed(0.015, regularizer="lasso"), path)
    assert (half_widths(tight) <= 0.015).all()
    gained = map(range, loose.trials.values.flat, tight.trials.values.flat)
    assert computed["lasso", 20] == sorted(set().union(*gained))
    computed.clear()
    assert_same_bits(run(mixed(0.04, regularizer="lasso"), path), tight)
    assert not computed


def test_a_fixed_count_that_was_asked_for_still_holds(run, path):
    run(mixed(0.02), path)
    fixed = {key: value for key, value in mixed(0.02, 1024).items() if key != "precision"}
    ds = run(fixed, path)
    assert (ds.trials.min(), (half_widths(ds) <= 0.02).all()) == (1024, True)


@pytest.mark.slow
def test_the_bits_are_the_same_after_a_stop_at_any_task_and_within_any_stages_end(
    run, path, monkeypatch
):
    """Once a stage's means are shown, the forecast is lost unless the next stage is chosen too."""
    written, take_in, show, stages = mixed(0.02), Backlog.take_in, OpenTile._show, set()

    def stop_after_one_task(*arguments):
        take_in(*arguments)
        raise KeyboardInterrupt

    def stop_once_at_each_stages_end(tile, group, job):
        show(tile, group, job)
        if (stage := (job.cells.regularizer.name, job.plan.stop)) not in stages:
            stages.add(stage)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Backlog, "take_in", stop_after_one_task)
        patch.setattr(OpenTile, "_show", stop_once_at_each_stages_end)
        while not (path.exists() and whole(path)):
            with pytest.raises(KeyboardInterrupt):
                run(written, path)
    assert_same_bits(sweep.open(path), in_memory(written))
    assert len(stages) > 5


def test_a_cube_with_a_precision_grows_and_is_repaired(run, path):
    old, more = run(mixed(0.02), path), mixed(0.02, sigma2=[0.05, 0.5, 2], lam=[*LAM, 100])
    grown = run(more, path)
    assert_same_bits(grown.sel(sigma2=old.sigma2, lam=old.lam), old)
    assert (half_widths(grown) <= 0.02).all()
    (path / "eout" / "c.1.0.0.0.0.0").write_bytes(b"")
    assert not whole(path)
    assert_agree(run(more, path), in_memory(more))


def test_the_summary_names_the_curves_that_fell_short(command, tmp_path):
    written = write_spec(tmp_path / "spec.toml", small(512, qf=8, sigma2=0.5, lam=LAM))
    _, out, _ = command("run", written, "-o", tmp_path / "cube", "--precision", 0.004)
    assert "1 of 2 curves fell short of the precision of 0.004" in out
    assert out.splitlines()[-1].split()[0] == "lasso"
    assert out.endswith("more trials\n")
    assert command("status", tmp_path / "cube")[0] == 0


def test_the_cap_is_large_unless_it_is_given():
    written = {"grid": small()["grid"]}
    assert spec.load(written, precision=0.01).trials == 2**24
    assert spec.load(written | {"precision": 0.01}, trials=512).trials == 512
    for bad in 0, 1, "1%":
        with pytest.raises(sweep.InputError, match="precision"):
            spec.load(written | {"precision": bad})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_stopping_keeps_the_coverage(name):
    """Every λ but the best is far worse, so the optimum is one cell."""
    grid = {"regularizer": name, "qf": [4, 8], "sigma2": [0.1, 1], "lam": [1, 1e4]}
    truth, covered, trials = in_memory(small(2**20, 10**6, **grid)).sel(lam=1), [], []
    usual = float((T_95 * truth.eout_se / truth.eout).median()) * (100 if name == "ridge" else 30)
    for seed in range(1500):
        precision = usual * 2 ** (seed % 8 / 8)
        ds = in_memory(small(2**16, seed, {"precision": precision}, **grid)).sel(lam=1)
        covered.append(abs(ds.eout - truth.eout).values <= T_95 * ds.eout_se.values)
        trials.append(ds.trials.values)
    print(name, f"coverage {np.mean(covered):.3f}, mean trials {np.mean(trials):.0f}")
    assert np.mean(covered) >= 0.93
    assert np.mean(np.array(trials) > 256) > 0.5


def without_lam(written):
    return written | {
        "grid": {axis: each for axis, each in written["grid"].items() if axis != "lam"}
    }


def test_with_no_lam_the_sweep_finds_every_optimum(run, path, computed):
    """At qf = degree, ridge's optimum is known."""
    written = without_lam(small(512, regularizer="ridge", qf=4, sigma2=[0, 1e-3, 1, 1e3]))
    ds = run(written, path)
    best = ds.sweep.optimal_lambda().squeeze()
    assert not best.at_edge.any()
    np.testing.assert_allclose(
        best.lam_opt, best.sigma2 * sum(1 / (2 * q + 1) for q in range(5)), rtol=0.05
    )
    computed.clear()
    assert_same_bits(run(written, path), ds)
    assert not computed


def test_it_finds_lam_for_sparse_fits_with_a_precision(run):
    names, tables = ["lasso", "stepwise"], {"precision": 0.05}
    ds = run(without_lam(gaussian(2048, 0, tables, regularizer=names, s=3, snr=[0.01, 1, 100])))
    assert not ds.sweep.optimal_lambda().at_edge.any()
    assert ds.sizes["lam"] < 100
