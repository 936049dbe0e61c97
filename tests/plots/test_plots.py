import re
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm

import sweep
from sweep.plots import quantities
from sweep.plots.figures import drawn
from tests.support import (
    Outliers,
    Shrink,
    WorstWeight,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)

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
        {"ridge", "undecided"},
        [0] + [1] * 8,
    )
    ds = run(small(256, regularizer="ridge", degree=[2, 10], n=[15, 24, 200], qf=5, lam=0))
    overfit = ds.sweep.plot.surface(x="n")
    assert legend(overfit) == {"infinite", "unreliable"}
    assert overfit.collections[0].norm.vmax < 1


def longest_line(ax):
    return max(ax.lines, key=lambda line: np.isfinite(line.get_ydata()).sum())


def test_along_another_axis_lambda_is_the_optimal_one_unless_selected(lecture):
    cell = {"regularizer": "ridge", "qf": 30}
    curves = lecture.sel(cell).squeeze()
    best = curves.sweep.optimal_lambda()
    for variable in "eout", "lam_opt":
        ax = lecture.sweep.plot.curves(variable, x="sigma2", **cell)
        np.testing.assert_allclose(
            longest_line(ax).get_xydata(), np.c_[best.sigma2, best[variable]]
        )
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert {best.lam_low[1].item(), best.lam_high[1].item()} <= set(band)
    ax = lecture.sweep.plot.curves(x="sigma2", lam=[0.1, 1], **cell)
    assert {r"$\lambda$ = 0.1", r"$\lambda$ = 1"} <= legend(ax)
    np.testing.assert_allclose(longest_line(ax).get_ydata(), curves.eout.sel(lam=0.1))


def test_the_winner_is_the_best_of_all_regularizers():
    names = ["ridge", "lasso", "low_order"]
    lam = np.geomspace(0.001, 30, 20)
    ds = in_memory(small(1024, regularizer=names, degree=6, qf=[1, 2], sigma2=[0.5, 1], lam=lam))
    assert (ds.sweep.best("regularizer").best_regularizer == "low_order").all()
    assert legend(ds.sweep.plot.surface("winner")) == {"low_order"}


def test_uneven_axes_are_to_scale_and_panels_share_their_colours(lecture):
    left, right = lecture.sweep.plot.surface("eout", x="qf", col="regularizer", vmin=0.2, vmax=1)
    assert left.collections[0].get_coordinates()[0, :, 0].tolist() == [7.5, 22.5, 65, 135]
    assert right.get_title("left") == "lasso"
    assert left.collections[0].get_clim() == right.collections[0].get_clim() == (0.2, 1)


def test_the_books_overfit_maps_and_those_of_single_trials():
    grid = {"degree": [2, 10], "n": [60, 120], "qf": [5, 20, 60], "sigma2": [0, 0.1, 1], "lam": 0}
    ds = in_memory(small(64, regularizer="ridge", **grid))
    over_noise, over_order = ds.sweep.plot()
    assert "$Q_f$ = 20" in over_noise.texts[-1].get_text()
    assert r"$\sigma^2$ = 0.1" in over_order.texts[-1].get_text()
    assert over_order.collections[0].get_clim() == (-0.2, 0.2)
    eout = ds.sel(sigma2=0.1).sweep.sample(1000).eout.squeeze().compute()
    chance = (eout.sel(degree=10) > eout.sel(degree=2)).mean("trial")
    drawn = ds.sweep.plot.surface("overfit_chance", y="qf").collections[0].get_array()
    np.testing.assert_allclose(drawn, chance.T)
    drawn = ds.sweep.plot.surface("median", x="n", y="qf", sigma2=0.1).collections[0].get_array()
    np.testing.assert_allclose(drawn, eout.sel(degree=10).median("trial").T)


@pytest.fixture(scope="module")
def everything():
    """A cube with metrics, rules, a parameter and two sizes of model."""
    tables = {"metrics": ["bias2", "variance", "nonzeros"], "rules": ["gcv", "validation"]}
    grid = {"regularizer": ["ridge", "relaxed_lasso"], "gamma": [0, 1], "degree": [2, 3], "n": 40}
    return in_memory(small(256, 0, tables, **grid, sigma2=[0.2, 0.5]))


def test_regret_by_rule_and_bias_and_variance(everything):
    cell = {"regularizer": "ridge", "degree": 3, "qf": 4, "sigma2": 0.5}
    ax, expected = everything.sweep.plot(**cell), everything.sel(cell).squeeze("n").sweep.regret()
    rules = [label.get_text() for label in ax.get_xticklabels()]
    drawn_regret = expected.regret.where(expected.reliable).sel(rule=rules)
    np.testing.assert_allclose(longest_line(ax).get_ydata(), drawn_regret)
    ax = everything.drop_dims("rule").sweep.plot(**cell)
    assert {"Squared bias", "Variance"} <= legend(ax)


def test_a_tables_path_has_its_inputs_names(saved):
    frame = random_table(60, 20).rename(columns={"x0": "horsepower"})
    assert "horsepower" in legend(in_memory(data_spec(saved(frame))).sweep.plot.path())


AXES = "regularizer", "degree", "sigma2", "n", "gamma", "lam", "rule"
VARIABLES = "eout eaug nonzeros lam_opt median overfit overfit_chance winner regret rule_lam"
OPTIONS = {
    "variable": [[name] for name in VARIABLES.split()] + [["ein", "eout"], ["eout", "regret"]],
    **dict.fromkeys(["x", "y", "hue", "col"], AXES),
    **dict.fromkeys(["xscale", "yscale", "cscale"], ("log",)),
    "vmax": [0.5, 5],
    "kind": ["curves", "surface", "fits", "path"],
    "sel": [{"lam": ["1"]}, {"lam": ["0.1", "1"]}, {"rule": ["gcv"]}, {"degree": ["2"]}],
}
KINDS_TAKE = {
    "curves": {"variable", "x", "hue", "col", "xscale", "yscale", "vmax"},
    "surface": {"variable", "x", "y", "col", "xscale", "yscale", "cscale", "vmax"},
    "fits": set(),
    "path": set(),
}
DOES_NOT_VARY_ALONG = {
    "eaug": {"rule"},
    "ein": {"rule"},
    "median": {"rule"},
    "lam_opt": {"lam", "rule"},
    "overfit": {"degree", "rule"},
    "overfit_chance": {"degree", "rule"},
    "winner": {"regularizer", "gamma", "lam"},
    "regret": {"gamma", "lam"},
    "rule_lam": {"gamma", "lam"},
}
SYMBOLS = {"degree": "$Q$", "n": "$N$", "sigma2": "sigma^2", "gamma": "gamma", "lam": "lambda"}
TITLES = SYMBOLS | {"regularizer": "Regularizer", "rule": "Rule"}
LABELS = SYMBOLS | {"regularizer": "ridge", "rule": "gcv"}


def makes_sense(options, kind, choices):
    """Whether there is such a figure of `everything`."""
    variables = options.get("variable", [])
    axes = [options[place] for place in ("x", "y", "hue", "col") if place in options]
    kinds = {each for each in KINDS_TAKE if kind in (None, each)}
    kinds -= {"surface"} if len(variables) > 1 else {"curves"} if "winner" in variables else set()
    barred = {axis for each in variables for axis in DOES_NOT_VARY_ALONG.get(each, [])}
    if "rule" in axes:  # It chooses these.
        barred |= {"gamma", "lam"}
    has_too_few_labels = (variables == ["lam_opt"] and choices == {"lam": ["1"]}) or (
        variables in (["overfit"], ["overfit_chance"]) and "degree" in choices
    )
    return (
        any(options.keys() <= KINDS_TAKE[each] for each in kinds)
        and len(set(axes) - barred) == len(axes)
        and not has_too_few_labels
    )


def assert_obeys(panels, options):
    ax, variables = panels[0], options.get("variable", [])
    mesh = next((each for each in ax.collections if isinstance(each, QuadMesh)), None)
    assert all(panel.has_data() for panel in panels)
    for place, axis in ("x", ax.xaxis), ("y", ax.yaxis):
        if place in options:
            assert TITLES[options[place]] in axis.get_label_text()
        if f"{place}scale" in options and variables != ["overfit"]:
            assert axis.get_scale() == "log"
    if options.get("hue", "n") != "n":  # One N needs no legend, and no panels.
        assert LABELS[options["hue"]] in " ".join(legend(ax))
    if options.get("col", "n") != "n" and len(panels) > 1:
        assert LABELS[options["col"]] in ax.get_title("left")
    if variables != ["winner"]:  # Its colours are names.
        if "vmax" in options:
            assert (mesh.norm.vmax if mesh else ax.get_ylim()[1]) == options["vmax"]
        if "cscale" in options and mesh.get_array().max() > 0:
            assert isinstance(mesh.norm, LogNorm)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:More than 20 figures")
@pytest.mark.parametrize(("first", "second"), [*combinations(OPTIONS, 2)])
def test_every_pair_of_options_is_obeyed_or_makes_no_sense(everything, first, second, monkeypatch):
    monkeypatch.setattr(quantities, "SAMPLED_TRIALS", 4)
    for values in product(OPTIONS[first], OPTIONS[second]):
        print(options := dict(zip((first, second), values, strict=True)))
        kind, choices = options.pop("kind", None), options.pop("sel", {})
        try:
            panels = np.ravel(drawn(everything, kind, options, choices))
        except sweep.InputError as error:
            is_below_every_value = options.get("vmax") == 0.5 and "values run from" in str(error)
            has_names = re.match("(regularizer|rule) has names", str(error))
            if not (is_below_every_value or (has_names and options.keys() & {"xscale", "yscale"})):
                assert not makes_sense(options, kind, choices), error
            assert len(str(error)) > 20
        else:
            assert makes_sense(options, kind, choices)
            assert_obeys(panels, options)
            assert len(panels) > 1 or options.get("col") in (None, "n", *choices)
        plt.close("all")


def test_a_log_scale_is_refused_on_an_axis_of_names(lecture):
    with pytest.raises(sweep.InputError, match="regularizer has names"):
        lecture.sweep.plot.curves(x="regularizer", xscale="log")


def test_noise_alone_takes_little_of_a_maps_colours():
    """With random weights, ridge's optimal λ is p / snr whatever N and the correlation are."""
    grid = {"regularizer": "ridge", "n": [20, 30, 40], "rho": [0, 0.2, 0.4]}
    tables = {"target": {"pattern": "random"}}
    ds = in_memory(gaussian(256, 0, tables, **grid, lam=np.geomspace(0.5, 50, 21)))
    mesh = ds.sweep.plot.surface("lam_opt").collections[0]
    assert 0 < np.ptp(mesh.norm(mesh.get_array()).compressed()) < 0.3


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
@pytest.mark.slow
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


@pytest.mark.slow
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
@pytest.mark.slow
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
