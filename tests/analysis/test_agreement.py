"""The command, the accessor, the figures and the page give one answer, on random cubes."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from sweep.analysis.records import spec_of
from sweep.analysis.selection import select
from sweep.plots.report import content
from tests.support import small

PARAMETERS = {"relaxed_lasso": "gamma", "elastic_net": "l1_ratio"}


def random_cube(seed, run, path):
    """Few points make cells unreliable, short grids give edges, and some tiles have no trials."""
    rng = np.random.default_rng(seed)

    def some(labels, least, most):
        places = rng.choice(len(labels), rng.integers(least, most + 1), replace=False)
        return [labels[place] for place in sorted(places)]

    names = some(["ridge", "lasso", "low_order", *PARAMETERS], 2, 3)
    grid = {PARAMETERS[name]: some([0.2, 0.6, 1], 2, 3) for name in names if name in PARAMETERS}
    grid["degree"] = some(range(1, 8), 1, rng.choice([1, 2, 6]))
    grid |= {"n": some([9, 25, 80], 2, 2), "qf": int(rng.integers(2, 7)), "sigma2": 0.3}
    grid["lam"] = np.geomspace(rng.choice([0.003, 0.1]), rng.choice([1, 100, 100]), 12)
    rules = some(["validation", "bic", "cv3"], 0, 2)
    tables = {"rules": rules, "target": {"density": rng.choice([0.3, 1.0])}}
    run(small(256, seed, tables, regularizer=names, **grid), path)
    if rng.random() < 0.3:
        records = sorted((path / "ledger" / "tiles").glob("[0-9]*"))
        records[rng.integers(len(records))].unlink()
    return sweep.open(path), [None, *rules[:1]]


def contenders(best, over):
    """The distinct contenders of one contest, by their labels."""
    rows = best.contender.squeeze(drop=True).to_dataframe().reset_index()
    rows = rows[rows.contender].to_dict("records")
    own = {"regularizer", "degree"}
    return {
        tuple(
            f"{row.get(axis, best[axis].values[0])}".removesuffix(".0")
            for axis in over
            if axis in own or axis == PARAMETERS.get(row["regularizer"])
        )
        for row in rows
    }


def check_the_command(command, path, rule, best, over):
    line = [
        "best",
        path,
        *(f"--over={axis}" for axis in over),
        *[f"--sel=rule={rule}"] * bool(rule),
    ]
    for record in json.loads(command(*line, "--format", "json")[1]):
        own = best.sel({axis: record[axis] for axis in ("n", *over)})
        for name, values in own.items():
            assert record[name] == (None if values.isnull() else values.item())
        assert record["tuning"] == (rule or "oracle")
    for n, row in zip(best.n, command(*line)[1].splitlines()[3:], strict=False):
        own = best.sel(n=n)
        count = len(contenders(own, over))
        assert row.endswith("  decided") == own.decided
        assert count < 2 or own.eout.isnull() or f" {count} contenders" in row
        assert ("unreliable" in row) == (own.eout.notnull() & ~own.reliable)
        assert ("edge" in row) == own.at_edge


def check_the_figure(ds, rule, over):
    """A winner map is for one degree."""
    ds, options = ds.isel(degree=[-1]), {"rule": rule} if rule else {}
    best = ds.sweep.best(*over, **options)
    drawn = ds.sweep.plot.surface("winner", x="n", y="qf", **options).collections[0].get_array()
    plt.close("all")
    for n, cell in zip(best.n, drawn[0], strict=True):
        own = best.sel(n=n)
        names = {labels[0] for labels in contenders(own, over)}
        assert (cell is np.ma.masked) == ~own.reliable
        if own.reliable:
            winner = names.pop() if len(names) == 1 and not own.at_edge else None
            assert [None, *ds.regularizer.values][int(cell)] == winner


def check_the_page(ds, rule, best, over):
    chosen = select(ds, {"rule": rule} if rule else {})
    page = content.gather(chosen, spec_of(ds).prepared(), None)
    assert (f"the rule {rule}" if rule else "the oracle") in page.meaning
    (offered,) = (each["labels"] for each in page.data["pickers"] if each["axis"] == "n")
    for setting, n in enumerate(map(int, offered)):
        own, answer = best.sel(n=n), page.data["answers"][setting]
        if own.eout.isnull():
            assert "no trial is done yet" in answer
            continue
        assert re.search(rf"[Tt]he best (so far )?is {own.best_regularizer.item()}\b", answer)
        for axis in over[1:]:
            if ds.sizes[axis] > 1:
                named = re.findall(rf"{axis} (\d[\d.]*)", answer)
                assert (
                    list(map(float, named))
                    == own[f"best_{axis}"].dropna("qf").values.ravel().tolist()
                )
        assert ("unreliable" in answer) == ~own.reliable
        assert ("edge" in answer) == own.at_edge
        assert ("so far" in answer) == (ds.trials.sel(n=n) == 0).any()
        assert (not re.search("may be as good|That is", answer)) == own.decided

        rows = [row["cells"] for row in page.tables[0].rows if row["setting"] == setting]
        marked = [row for row in rows if "the best" in row[-1]]
        assert len(marked) == len(contenders(own, over))
        assert {row[0] for row in marked} == {labels[0] for labels in contenders(own, over)}
        assert (marked[0][-1] == "the best") == own.decided


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))]
)
def test_all_four_agree(seed, run, path, command, monkeypatch):
    monkeypatch.setattr("sweep.plots.report.pictures.can_draw", lambda *_: False)  # for speed
    monkeypatch.setattr("sweep.plots.report.figures._images", lambda _: [])
    room = 100 if seed % 2 else 4  # With little room, the page offers only some of the rivals.
    monkeypatch.setattr("sweep.plots.report.pictures.Pictures.room", lambda *_: room)
    ds, rules = random_cube(seed, run, path)
    for rule in rules:
        parameters = [axis for axis in ds.eout.dims if axis in PARAMETERS.values() and not rule]
        over = ["regularizer", "degree", *parameters]
        best = ds.sweep.best(*over, rule=rule)
        means = ds.rule_eout.sel(rule=rule) if rule else ds.sweep.optimal_lambda().eout
        np.testing.assert_allclose(best.eout, means.min(over))
        check_the_command(command, path, rule, best, over)
        check_the_figure(ds, rule, over)
        check_the_page(ds, rule, best, over)
