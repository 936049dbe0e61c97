"""No name that a user may give an axis or a metric clashes with that of a result."""

import csv

import matplotlib.pyplot as plt
import pytest

import sweep
from sweep.cli.summary import summary
from sweep.plots.quantities import WINNERS, names
from tests.support import Outliers, WorstWeight, contents, in_memory, outliers

RULES = {"rules": ["gcv", "bic"]}


def with_axis(name, trials=16):
    class Renamed(Outliers):
        axes = sweep.Axis("n", role=sweep.schema.Role.COMPLEXITY), name

        def draw(self, rng, /, n, **share):
            return super().draw(rng, n, *share.values())

    written = outliers(trials, Renamed())
    written["grid"][name] = written["grid"].pop("share")
    return written


def with_metric(name):
    return outliers(16, metrics=[type("Named", (WorstWeight,), {"name": name})()])


def test_every_name_of_a_result_is_refused_for_an_axis(run, path, command):
    written = with_axis("share") | RULES
    ds, problem = run(written, path), written["problem"]
    one = {"regularizer": "ridge", "n": 20, "share": 0}
    arguments = {
        "optimal_lambda": ([], {}),
        "best": (["regularizer", "n", "rule"], {}),
        "compare": (["ridge", "lasso"], {}),
        "regret": ([], {}),
        "why_unreliable": ([], {}),
        "overfit_measure": ([40, 20], {}),
        "sample": ([2], {"problem": problem}),
        "replay": ([2], {"problem": problem} | one),
    }
    others = {
        "table",
        "plot",
        "report",
        "deterministic_noise",
    }  # They give no Dataset of a user's problem.
    assert {name for name in dir(ds.sweep) if name[0] != "_"} == {*arguments, *others}
    used = set()
    for query, (given, keywords) in arguments.items():
        found = getattr(ds.sweep, query)(*given, **keywords)
        used |= {*found.variables, *found.dims}
    for options in [], ["--over", "regularizer"], ["--rules"]:
        out = command("best", path, "--format", "csv", *options)[1]
        used |= {*next(csv.reader(out.splitlines()))}
    for name in used - {*ds.eout.dims}:
        with pytest.raises(sweep.InputError, match=f"name '{name}'; rename your axis"):
            in_memory(with_axis(name))


def test_every_variable_of_a_figure_is_refused_for_a_metric(run, tmp_path):
    for name in *names(in_memory(outliers(16) | RULES)), *WINNERS, "rule_of_thumb":
        with pytest.raises(sweep.InputError, match=f"name '{name}'; rename your"):
            run(with_metric(name), tmp_path / "cube")
    assert contents(tmp_path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["width", "leader", "hue", "x", "ax", "method", "best_guess"])
def test_other_names_work_everywhere(run, path, command, name):
    ds = run(with_axis(name, 64) | RULES, path)
    assert "fell short" in summary(ds, "cube", precision=1e-9)
    for line in (
        ["best", path, "--over", "regularizer"],
        ["best", path, "--over", name, "--over", "rule", "--format", "json"],
        ["plot", path, "-o", path.with_name("figure.png"), "--sel", f"{name}=0", "--x", "n"],
        ["report", path, "-o", path.with_name("page.html")],
    ):
        assert command(*line)[0] == 0
    plt.close("all")


def test_a_stored_cube_with_such_an_axis_is_told_how_to_go_on(lecture):
    for name, query in (
        ("winner", lambda ds: ds.sweep.compare("ridge", "lasso")),
        ("contender", lambda ds: ds.sweep.best("regularizer")),
        ("lam_opt", lambda ds: ds.sweep.optimal_lambda()),
    ):
        with pytest.raises(sweep.InputError, match=f"axis '{name}' .* Dataset.rename"):
            query(lecture.rename(qf=name))
