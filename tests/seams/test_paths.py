"""Methods with other tuning axes than λ, or with none, in every query, command and figure."""

import json
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from sweep import Axis, regularizers
from sweep.regularizers import Learner
from tests.plots.test_page import assert_states, numbers, settled, visit  # noqa: F401  `visit` is a fixture.
from tests.support import in_memory, small

from . import neighbours

K, LAM, BINS = [1, 2, 4, 8, 16], [0.001, 0.01, 0.1, 1, 10, 100], ["coarse", "fine", "medium"]


@dataclass(frozen=True)
class Steps(Learner):
    """The mean y in each of some equal bins of x. Its axis has text for labels."""

    bins: str = "medium"

    def train(self, z, y):
        edges = np.linspace(-1, 1, {"coarse": 2, "medium": 5, "fine": 30}[self.bins] + 1)
        inside = np.digitize(z[:, 1], edges)
        means = [y[inside == i].mean() if i in inside else 0 for i in range(len(edges) + 1)]
        return lambda new: np.array(means)[np.digitize(new[:, 1], edges)]


@dataclass(frozen=True)
class Mean(Learner):
    def train(self, z, y):
        return lambda new: np.full(len(new), y.mean())


def written(regularizer, trials=64, **grid):
    """A straight line underfits this target, so that the neighbours win."""
    spec = small(trials, regularizer=regularizer, degree=1, n=64, qf=4, sigma2=0.3)
    del spec["grid"]["lam"]
    return spec | {"grid": spec["grid"] | grid}


@pytest.fixture(scope="module", autouse=True)
def found_as_built_ins():
    steps = Steps("steps", parameters=(Axis("bins", optional=True),))
    with pytest.MonkeyPatch.context() as patch:
        for method in neighbours.REGULARIZER, steps, Mean("mean"):
            patch.setitem(regularizers.built_in(), method.name, method)
        yield


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def mixed_path(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed") / "cube.zarr"
    run(written(["ridge", "knn", "steps", "mean"], 256, lam=LAM, k=K, bins=BINS), path)
    return path


@pytest.fixture
def mixed(mixed_path):
    return sweep.open(mixed_path).load()


def own_curve(ds, name, path):
    """One method's Eout along one axis, straight from the cube."""
    eout = ds.eout.sel(regularizer=name)
    return eout.isel({dim: 0 for dim in eout.dims if dim != path})


def test_a_method_without_lambda_has_no_optimal_one_and_can_win(mixed):
    knn = own_curve(mixed, "knn", "k")
    optima = mixed.sel(regularizer="knn").sweep.best().squeeze().isel(bins=0)
    assert optima.lam_opt.isnull().all() and not optima.at_edge.any()
    np.testing.assert_allclose([optima.eout, optima.eout_se], [knn, own_se(mixed, "knn", "k")])

    best = mixed.squeeze().sweep.best("regularizer", "k", "bins")
    assert (best.best_regularizer, best.best_k) == ("knn", knn.idxmin())
    assert best.lam_opt.isnull() and best.best_bins.item() is None and not best.at_edge
    assert mixed.sel(k=4, bins="fine").sweep.compare("ridge", "knn").winner.item() == "knn"

    every = mixed.sweep.optimal_lambda().lam_opt.notnull().squeeze().all(["k", "bins"])
    assert every.values.tolist() == [True, False, False, False]


def own_se(ds, name, path):
    return own_curve(ds.assign(eout=ds.eout_se), name, path)


def test_the_command_gives_each_method_at_its_own_best(mixed, mixed_path, command):
    status, out, _ = command("best", mixed_path, "--format", "json")
    ridge, knn, steps, mean = json.loads(out)
    assert status == 0
    assert (ridge["k"], ridge["bins"], ridge["lam_opt"] > 0) == (None, None, True)
    for row, path in (knn, "k"), (steps, "bins"):
        curve = own_curve(mixed, row["regularizer"], path)
        assert (row[path], row["lam_opt"]) == (curve.idxmin().item(), None)
        assert row["eout"] == pytest.approx(curve.min().item())
    assert (mean["k"], mean["bins"], mean["lam_opt"]) == (None, None, None)

    table = [line.split() for line in command("best", mixed_path)[1].splitlines()]
    assert ["steps", "-", "medium", "-", "-"] in [row[:5] for row in table]
    over = command("best", mixed_path, "--over", "regularizer", "--over", "k", "--over", "bins")[1]
    assert "knn" in over and "nan" not in over


def test_the_usual_figure_has_each_method_along_its_own_path(mixed):
    panels = mixed.sweep.plot()
    assert len({ax.get_ylim() for ax in panels}) == 1
    colours = set()
    for ax, name, path in zip(panels, ["ridge", "knn", "steps"], ["lam", "k", "bins"], strict=True):
        legend = ax.get_legend()
        names = dict(
            zip((text.get_text() for text in legend.texts), legend.legend_handles, strict=True)
        )
        assert {"ridge", "knn", "steps", "mean"} & names.keys() == {name, "mean"}
        colours.add(names[name].get_color())
        curve = own_curve(mixed, name, path)
        heights = [line.get_ydata() for line in ax.lines]
        assert any(len(y) == len(curve) and np.isclose(y, curve).sum() >= 2 for y in heights)
        (optimum,) = (
            line for line in ax.lines if line.get_markersize() >= 7 and len(line.get_xdata()) == 1
        )
        assert optimum.get_ydata()[0] == pytest.approx(curve.min().item(), rel=0.01)
    assert len(colours) == 3


@pytest.mark.parametrize(
    ("regularizer", "grid", "lead"),
    [
        ("knn", {"k": K, "sigma2": [0.3, 1]}, "Of 2 settings, the least Eout is with k 8"),
        pytest.param("steps", {"bins": BINS}, "is bins medium, for", marks=pytest.mark.slow),
        (
            ["knn", "steps"],
            {"k": [4], "bins": BINS},
            "the oracle tunes them, the best is knn at k 4",
        ),
        ("mean", {}, "There is one fit"),
        pytest.param(["mean", "knn"], {"degree": [1, 2]}, "is knn", marks=pytest.mark.slow),
    ],
)
def test_every_command_works_without_lambda(regularizer, grid, lead, command, tmp_path):
    spec = written(regularizer, 128, **grid) | {"rules": ["validation"], "precision": 0.2}
    (tmp_path / "spec.toml").write_text(
        "\n".join(f"{key} = {json.dumps(value)}" for key, value in spec.items() if key != "grid")
        + "".join(f"\ngrid.{key} = {json.dumps(value)}" for key, value in spec["grid"].items())
    )
    cube = tmp_path / "cube.zarr"
    for arguments in [
        ("run", tmp_path / "spec.toml", "-o", cube),
        ("status", cube),
        ("best", cube),
        ("best", cube, "--over", "regularizer"),
        ("plot", cube, "-o", tmp_path / "figure.svg"),
        ("plot", cube, "-o", tmp_path / "figure.svg", "--kind", "fits"),
        ("report", cube, "-o", tmp_path / "page.html"),
    ]:
        status, out, err = command(*arguments)
        assert status == 0, err
        assert "λ" not in out and "nan" not in out
        assert lead in out or arguments[0] != "run"


def test_the_fits_of_a_method_without_weights_are_its_predictions():
    ds = in_memory(written("mean", 16))
    (panel,) = ds.sweep.plot.fits()
    y = panel.collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(panel.lines[-1].get_ydata(), y.mean())


def test_a_map_leaves_the_path_at_its_best():
    ds = in_memory(written("knn", 128, k=[2, 8], qf=[2, 4], sigma2=[0.1, 1]))
    shown = ds.sweep.plot.surface().collections[0].get_array()
    np.testing.assert_allclose(shown.filled(np.nan), ds.eout.min("k").squeeze().T)


@pytest.mark.parametrize(
    "ask",
    [
        lambda ds: ds.sweep.optimal_lambda(),
        lambda ds: ds.sweep.replay(1),
        lambda ds: ds.sweep.plot.surface("lam_opt"),
        lambda ds: ds.sweep.plot.curves("eaug"),
        lambda ds: ds.sweep.plot.fits(lam=1),
        lambda ds: ds.sweep.plot.path(),
    ],
)
def test_what_needs_lambda_is_refused(ask, mixed):
    for ds in in_memory(written("knn", 16, k=[1, 2])), mixed.sel(regularizer=["knn"]):
        with pytest.raises(sweep.InputError, match=r"needs .*λ, and .*knn"):
            ask(ds)


def test_a_mixed_cube_draws_what_needs_lambda_for_those_that_have_it(mixed):
    reordered = mixed.sel(regularizer=["knn", "ridge"])
    ax = reordered.sweep.plot.curves("d_eff")
    assert ax.get_legend().texts[0].get_text() == "ridge"
    assert reordered.sweep.plot.path().get_ylabel() == "Weight"


@pytest.mark.system
def test_the_slider_follows_the_path_of_the_method(visit, mixed, tmp_path):  # noqa: F811
    mixed.sweep.report(tmp_path / "page.html")
    page, knn = visit(tmp_path / "page.html"), own_curve(mixed, "knn", "k")
    assert page.locator("#pickers select:enabled").count() == 1
    assert (page.inner_text("#lam-name"), numbers(page, "#lam-value")) == (
        "k",
        [knn.idxmin().item()],
    )
    assert page.locator("#rivals svg:visible").count() == 4
    page.locator("#lam").press("Home")
    assert_states(settled(page).inner_text("#readings b"), knn.sel(k=1).item())
    assert numbers(page, ".ein") == [0] and not page.is_visible(".of-a-penalty")
    page.reload()
    assert numbers(settled(page), "#lam-value") == [1]

    picker = page.get_by_label("Regularizer").first
    picker.select_option("steps")
    assert settled(page).inner_text("#lam-value") == "medium"
    assert {*BINS} <= {*page.locator("#eout text:visible").all_text_contents()}
    picker.select_option("ridge")
    assert settled(page).inner_text("#lam-name") == "λ" and page.is_visible(".of-a-penalty")
    picker.select_option("mean")
    assert not settled(page).is_visible("#lam")
    assert_states(page.inner_text("#readings b"), own_curve(mixed, "mean", "").item())


@pytest.mark.slow
def test_a_method_without_lambda_does_not_widen_the_search_for_it(run):
    alone, beside = (run(written(methods, k=4)).lam for methods in ("ridge", ["ridge", "knn"]))
    np.testing.assert_array_equal(beside, alone)
