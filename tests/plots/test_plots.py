import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from tests.support import Outliers, Shrink, WorstWeight, outliers, small

HOSTILE = r"_$\oops{$ </script>"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def legend(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}


def test_the_lectures_two_panels(lecture):
    left, right = lecture.sweep.plot.curves()
    assert [ax.get_title("left") for ax in (left, right)] == [
        "Stochastic noise",
        "Deterministic noise",
    ]
    assert {r"$\sigma^2$ = 0.25", "optimum", "infinite"} <= legend(left)
    assert "$Q_f$ = 100" in legend(right)
    assert r"$\sigma^2$ = 0" in right.texts[0].get_text()
    assert left.get_xticklabels()[0].get_text() == "0"
    assert max(left.get_ylim()[1], right.get_ylim()[1]) < 2
    optima = [line.get_xydata()[0] for line in left.lines if line.get_markersize() == 8]
    np.testing.assert_allclose(optima[1:], [[0.592, 0.439], [1.184, 0.749]], atol=1e-3)


@pytest.mark.parametrize("variable", ["eout", "ein", "eaug", "d_eff", "omega"])
def test_a_curve_shows_the_cubes_numbers_on_the_given_axes(lecture, variable):
    _, ax = plt.subplots()
    assert lecture.sweep.plot.curves(variable, ax=ax, regularizer="lasso", qf=30, sigma2=0.5) is ax
    cell = lecture.sel(regularizer="lasso", qf=30, sigma2=0.5).squeeze().isel(lam=slice(1, None))
    expected = cell.ein + cell.lam / 30 * cell.omega if variable == "eaug" else cell[variable]
    np.testing.assert_allclose(
        max(ax.lines, key=lambda line: np.isfinite(line.get_ydata()).sum()).get_ydata(), expected
    )


def test_surfaces_show_the_queries_numbers(lecture, run):
    def cells(ax):
        return ax.collections[0].get_array()

    best = lecture.sweep.optimal_lambda().sel(regularizer="ridge").squeeze()
    np.testing.assert_allclose(cells(lecture.sweep.plot.surface()), best.lam_opt.T)
    np.testing.assert_allclose(
        cells(lecture.sweep.plot.surface("eout", x="sigma2", y="qf")), best.eout
    )
    winner = lecture.sweep.plot.surface("winner")
    assert (legend(winner), cells(winner).ravel().tolist()) == (
        {"ridge", "undecided", "lasso"},
        [0] + [-1] * 8,
    )
    ds = run(small(256, regularizer="ridge", degree=[2, 10], n=[15, 24, 200], qf=5, lam=0))
    overfit = ds.sweep.plot.surface()
    assert legend(overfit) == {"infinite", "unreliable"}
    assert overfit.collections[0].norm.vmax < 1


def test_fits_show_a_replayed_trial(lecture):
    cell = {"regularizer": "lasso", "qf": 15, "sigma2": 0.25}
    *panels, path = lecture.sweep.plot.fits([0.01, 5], trial=2, **cell)
    trial = lecture.sweep.replay(3, lam=5, **cell).isel(trial=2)
    np.testing.assert_allclose(panels[1].collections[0].get_offsets(), np.c_[trial.x, trial.y])
    x, fit = panels[1].lines[-1].get_data()
    np.testing.assert_allclose(
        fit, np.polynomial.legendre.legval(x, trial.weights.values), atol=1e-12
    )
    assert np.isnan([line.get_ydata()[-1] for line in path.lines]).sum() > 10


ODD_CUBES = {
    "one cell": small(16, regularizer="ridge", qf=4, sigma2=0.5, lam=1),
    "only λ = 0": small(16, regularizer="ridge", qf=4, sigma2=0, lam=0),
    "all infinite": small(16, regularizer="l0", n=5, sigma2=[0.5, 1]),
    "long axes": small(
        16, regularizer="ridge", degree=[0, 2, 3, 4, 5], n=[1, 30], qf=list(range(40))
    ),
    "parameters": small(
        64, regularizer=["elastic_net", "ridge"], l1_ratio=[0.2, 0.8], density=[0.5, 1]
    ),
    "hostile name": small(
        16,
        0,
        {"regularizers": {HOSTILE: {"kind": "lasso"}}},
        regularizer=[HOSTILE, "ridge", "lasso"],
    ),
}


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("form", [*ODD_CUBES, "unfinished"])
def test_defaults_work_on_any_cube(run, command, tmp_path, form):
    run(ODD_CUBES.get(form, small()), tmp_path / "cube")
    if form == "unfinished":
        (tmp_path / "cube" / "ledger" / "tiles" / "0.0.0.0.0").unlink()
        assert "unfinished" in legend(sweep.open(tmp_path / "cube").sweep.plot.surface())
    for kind, suffix, start in (
        ("curves", "png", b"\x89PNG"),
        ("surface", "svg", b"<?xml"),
        ("fits", "pdf", b"%PDF"),
    ):
        figure = tmp_path / f"figure.{suffix}"
        status, _, err = command("plot", tmp_path / "cube", "-o", figure, "--kind", kind)
        assert status == 0, err
        assert figure.read_bytes().startswith(start)
    assert command("report", tmp_path / "cube", "-o", tmp_path / "page.html")[0] == 0


def test_a_users_regularizer_is_drawn_if_it_is_given(run, tmp_path):
    ds = run(small(16, regularizer=Shrink()))
    assert len(ds.sweep.plot.fits(regularizer=Shrink())) == 5
    with pytest.raises(sweep.InputError, match="stores no code"):
        ds.sweep.plot.fits()
    ds.sweep.report(tmp_path / "page.html")
    assert '"panels":[]' in (tmp_path / "page.html").read_text()


class Shapes(Outliers):
    axes = (sweep.Axis("shape", "shape of the noise", "S"), "n")

    def draw(self, rng, shape, n):
        return super().draw(rng, n, share=0.1 * (shape == HOSTILE))


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_a_users_problem_is_drawn_from_its_declared_axes(run, command, path):
    written = outliers(256, Shapes(), [WorstWeight()], shape=["normal", HOSTILE])
    del written["grid"]["share"]
    ds = run(written, path)
    ax = ds.sweep.plot.curves("worst_weight", hue="shape")
    assert ("S = normal" in legend(ax), ax.get_ylabel()) == (True, "Worst_weight")
    ax = ds.sweep.plot.surface("lam_opt")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("N", "Shape of the noise S")
    assert ds.sweep.plot.fits([1, 10], problem=Shapes())[0].get_ylabel() == "predicted y"
    for options in [], ["--kind", "surface", "--variable", "worst_weight"], ["--x", "n"]:
        assert command("plot", path, "-o", path.with_name("figure.png"), *options)[0] == 0
    assert command("report", path, "-o", path.with_name("page.html"))[0] == 0
    assert (
        "stores no code"
        in command("plot", path, "-o", path.with_name("f.png"), "--kind", "fits")[2]
    )


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda plot: plot.curves("eot"), "did you mean 'eout'"),
        (lambda plot: plot.curves(qf=20), "it has 15, 30, 100"),
        (lambda plot: plot.curves(noise=1), "choose from regularizer, degree"),
        (
            lambda plot: plot.surface("lam_opt", x="lam"),
            "choose from regularizer, degree, n, qf, sigma2",
        ),
        (lambda plot: plot.surface("overfit"), "needs two values of degree"),
        (lambda plot: plot.fits(-1), "negative"),
    ],
)
def test_what_is_not_there_lists_what_is(lecture, draw, cause):
    with pytest.raises(sweep.InputError, match=cause):
        draw(lecture.sweep.plot)
