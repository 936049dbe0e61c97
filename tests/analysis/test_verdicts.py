"""Edges, what a grid can hide, cubes of one λ, and rounding noise."""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from tests.support import in_memory, small

from .test_queries import LAM, T_95, curve

SPARSE = {"target": {"density": 0.2}}
DENSE = np.r_[0, np.geomspace(1e-4, 1e4, 241)]


def test_no_verdict_rests_on_an_edge():
    cell = {"degree": 15, "n": 30, "qf": 15, "sigma2": 0.25}
    ds = in_memory(small(2048, 0, SPARSE, **cell, lam=[0.01, 0.03, *np.geomspace(0.1, 10, 17)]))
    short = ds.isel(lam=slice(3)).sweep
    found, best = short.compare("ridge", "lasso"), short.best("regularizer")
    assert (found.winner.item(), found.at_edge.item()) == ("undecided", True)
    assert best.contender.all() and best.at_edge.item() and not best.decided.item()
    whole = ds.sweep.compare("ridge", "lasso")
    assert (whole.winner.item(), whole.at_edge.item()) == ("lasso", False)
    assert whole.difference.item() == pytest.approx(0.09, abs=0.01)
    assert abs(found.difference - whole.difference) <= T_95 * found.difference_se
    assert ds.sel(lam=slice(3, None)).sweep.compare("ridge", "lasso").winner.item() == "undecided"


def test_the_winner_map_marks_edges(lecture):
    ax = lecture.sel(lam=slice(0.01, 0.1)).sweep.plot.surface("winner")
    assert not ax.collections[0].get_array().any()
    assert "at the grid's edge" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("name", "largest", "at_edge"),
    [
        ("lasso", 3, True),
        ("lasso", 100, False),  # Every weight is zero.
        ("l0", 1000, False),
        ("ridge", 100, True),
        ("ridge", 1e8, False),  # No weight is zero, but none matters.
    ],
)
@pytest.mark.slow
def test_a_curve_that_has_levelled_off_is_not_at_an_edge(name, largest, at_edge):
    """A line cannot fit an even target, so with a free intercept the best slope is 0."""
    tables = {"target": {"parity": "even"}, "model": {"penalize_intercept": False}}
    cell = {"regularizer": name, "degree": 1, "n": 40, "qf": 2, "sigma2": 0.5}
    ds = in_memory(small(256, 0, tables, **cell, lam=[*np.geomspace(0.1, largest, 9), 1e30]))
    found = ds.isel(lam=slice(-1)).sweep.optimal_lambda()
    assert (found.at_edge.item(), found.lam_high.item()) == (at_edge, np.inf)
    assert abs(found.eout - ds.eout_batch.isel(lam=-1).mean()) <= T_95 * found.eout_se


@pytest.mark.parametrize("name", ["ridge", "l0"])
def test_a_curve_that_has_not_begun_to_move_is_at_an_edge(name):
    ds = in_memory(small(regularizer=name, n=60, qf=4, sigma2=0.5, lam=[0, 1e-30, 1e-20]))
    assert ds.sweep.optimal_lambda().at_edge.item()


def test_the_error_covers_an_optimum_between_zero_and_the_first_step():
    cell = {"regularizer": "ridge", "degree": 5, "n": 40, "qf": 5, "sigma2": 0.25}
    found = in_memory(small(1024, **cell, lam=[0, 2, 4, 6, 8, 10])).sweep.optimal_lambda()
    assert abs(found.eout - 0.2967) <= 2 * found.eout_se < 0.07
    assert found.lam_low <= 0.47 <= found.lam_high


@cache
def dense(name, degree, n):
    cells = {"degree": degree, "n": n, "qf": [2, 5, 20], "sigma2": [0, 0.05, 0.5, 4]}
    ds = in_memory(small(256, 0, SPARSE, regularizer=name, **cells, lam=DENSE))
    return ds, ds.sweep.optimal_lambda().reliable, ds.eout_batch.mean("batch").min("lam")


@st.composite
def grids(draw):
    """Places on the dense grid: a few anywhere, or evenly spaced in log λ or in λ."""
    start, count = draw(st.integers(1, 180)), draw(st.integers(2, 12))
    scattered = draw(st.lists(st.integers(1, 241), min_size=2, max_size=6, unique=True))
    logarithmic = np.arange(start, 242, draw(st.integers(2, 60)))
    linear = start + np.round(30 * np.log10(np.arange(1, count + 1)))
    places = draw(st.sampled_from([scattered, logarithmic, linear]))
    return np.unique([*places, *[0] * draw(st.booleans())]).astype(int)


ANY_GRID = (
    st.sampled_from(["ridge", "low_order", "lasso", "l0"]),
    st.sampled_from([(5, 8), (5, 40), (4, 300), (10, 25)]),
    grids(),
)


def misses(name, model, places):
    """Both grids have the same draws, so the dense one's least cell is the truth."""
    ds, reliable, truth = dense(name, *model)
    found = ds.isel(lam=places).sweep.optimal_lambda()
    missed = abs(found.eout - truth) > T_95 * found.eout_se + 1e-12
    # The best-subset curve can rise and then fall again, which a grid that ends early cannot show.
    if name == "l0":
        missed &= ds.eout_batch.mean("batch").idxmin("lam") <= DENSE[places[-1]]
    sound = found.reliable & reliable
    return int((missed & sound).sum()), int(sound.sum())


@settings(max_examples=120)
@given(*ANY_GRID)
@pytest.mark.slow
def test_the_error_covers_what_any_grid_hides(name, model, places):
    assert misses(name, model, places)[0] == 0


@pytest.mark.slow
def test_how_often_a_grid_hides_more_than_the_error_covers():
    counts = []

    @settings(max_examples=3000)
    @given(*ANY_GRID)
    def count(name, model, places):
        counts.append(misses(name, model, places))

    count()
    missed, curves = np.sum(counts, axis=0)
    print(f"{missed} of {curves} reliable optima missed")
    assert missed <= 0.005 * curves


@pytest.mark.parametrize("count", [9, 10, 17, 60])
def test_the_error_covers_a_kink(count):
    lam = np.geomspace(0.01, 100, count)
    x = xr.DataArray(np.log(lam), {"lam": lam}) - xr.DataArray(np.linspace(-1, 1, 101), dims="at")
    left, right = (xr.DataArray(np.geomspace(0.01, 0.1, 5), dims=side) for side in "lr")
    eout = 1 + np.maximum(-left * x, right * x)
    found = xr.Dataset({"eout_batch": eout.expand_dims(batch=16)}).sweep.optimal_lambda()
    assert (abs(found.eout - 1) <= T_95 * found.eout_se + 1e-12).all()


def test_a_fine_grid_adds_next_to_nothing_to_the_error(lecture):
    found = lecture.sweep.optimal_lambda()
    assert (found.eout_se <= 1.2 * lecture.eout_se.sel(lam=found.lam_opt, method="nearest")).all()
    exact = found.sel(qf=15, sigma2=0)
    assert not any(exact[name].any() for name in ("lam_opt", "eout", "eout_se", "at_edge"))


def test_a_curve_with_no_ein_or_omega_has_safe_errors():
    coarse = curve([0.314, 0.34, 0.42], np.array([0, 2, 4]))
    assert coarse.eout_se == pytest.approx(0.314 / 2)


def test_one_lambda_has_no_optimum_but_its_cells_compare(lecture):
    one = lecture.sel(lam=[1.0])
    found, cells = one.sweep.optimal_lambda(), one.squeeze("lam", drop=True)
    assert all(found[name].isnull().all() for name in ("lam_opt", "lam_low", "lam_high"))
    assert found.reliable.all() and not found.at_edge.any()
    np.testing.assert_allclose([found.eout, found.eout_se], [cells.eout, cells.eout_se])
    verdict = one.sweep.compare("ridge", "lasso")
    np.testing.assert_allclose(verdict.difference, cells.eout[0] - cells.eout[1])
    assert (verdict.winner == "ridge").all()
    for same in cells, lecture.sel(lam=1.0):
        xr.testing.assert_equal(same.sweep.compare("ridge", "lasso"), verdict)
        xr.testing.assert_equal(same.sweep.best("regularizer"), one.sweep.best("regularizer"))
    with pytest.raises(sweep.InputError, match="no optimum"):
        one.sweep.plot.surface("lam_opt")


@pytest.mark.slow
def test_the_terminal_and_the_page_say_that_one_lambda_has_no_optimum(
    command, lecture_path, tmp_path
):
    cell = ["--sel", "lam=0", "--sel", "qf=15", "--sel", "sigma2=0"]
    _, out, _ = command("best", lecture_path, *cell)
    assert ["lasso", "0"] in [line.split() for line in out.splitlines()]
    assert "optimal λ" not in out
    command("report", lecture_path, *cell, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<td>lasso</td><td>0</td>" in page and "Go to the optimum" not in page
    for text in out, page:
        assert "there is no optimum: Eout is at λ = 0. ± is one standard error." in text


@pytest.mark.parametrize("name", ["lasso", "elastic_net", "l0"])
def test_a_lone_cell_of_rounding_noise_is_zero(name):
    ds = in_memory(small(regularizer=name, degree=2, qf=2, sigma2=0, lam=1e-30))
    found = ds.sweep.optimal_lambda()
    assert ds.eout_batch.any()
    assert (found.eout.item(), found.eout_se.item()) == (0, 0)


@pytest.mark.parametrize("unit", [1e-9, 1e-15, 1e9])
@pytest.mark.parametrize("lam", [slice(0.01, None), [1.0]])
def test_answers_do_not_depend_on_the_units_of_y(lecture, unit, lam):
    ds = lecture.sel(lam=lam).load()
    omega = ds.omega * xr.where(ds.regularizer == "ridge", unit**2, unit)
    scaled = ds.assign(eout_batch=ds.eout_batch * unit**2, ein=ds.ein * unit**2, omega=omega)
    expected, found = (each.sweep.best("regularizer") for each in (ds, scaled))
    np.testing.assert_allclose(found.eout / unit**2, expected.eout)
    xr.testing.assert_equal(found.contender, expected.contender)
    xr.testing.assert_equal(*(each.sweep.compare("ridge", "lasso").winner for each in (ds, scaled)))


def test_a_fit_explains_its_plus_minus_and_prints_no_rounding_noise(command, tmp_path):
    def printed(noise):
        rows = "".join(f"{x / 7},{3 * x / 7 + 1 + noise * (x % 3)}\n" for x in range(20))
        (tmp_path / "line.csv").write_text(f"x,y\n{rows}")
        return command("fit", tmp_path / "line.csv", "--y", "y", "--regularizer", "ridge")[1]

    assert "± is one standard error" in printed(0.1)
    exact = printed(0)
    assert ["training", "error", "0"] in [line.split() for line in exact.splitlines()]
    assert "e-1" not in exact and "±" not in exact


def test_an_exact_fit_is_not_at_an_edge():
    assert not curve(np.r_[1e-25, LAM[2:]], LAM[1:]).at_edge
