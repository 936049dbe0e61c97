import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep import spec
from tests.support import Shrink, data_spec, small


def axis(name, written):
    return spec.load(small(**{name: written})).grid[name]


def test_axes_are_sorted_merged_and_labelled_as_typed():
    assert axis("sigma2", {"start": 0, "stop": 2, "step": 0.05}) == [i / 20 for i in range(41)]
    assert axis("lam", [1, 0, {"start": 1e-3, "stop": 10, "num": 5, "log": True}]) == [
        0,
        0.001,
        0.01,
        0.1,
        1,
        10,
    ]
    assert axis("lam", {"start": 0, "stop": 0.7, "num": 8}) == [i / 10 for i in range(8)]
    assert axis("n", {"start": 10, "stop": 100, "num": 3, "log": True}) == [10, 32, 100]
    assert axis("n", 30.0) == axis("n", np.int64(30)) == axis("n", range(30, 31)) == [30]
    assert axis("regularizer", ["Lasso", "ridge", "lasso"]) == ["lasso", "ridge"]


@given(
    st.integers(0, 999), st.integers(1, 999), st.integers(0, 200), st.sampled_from([10, 100, 1000])
)
def test_a_stepped_range_hits_every_decimal_and_its_stop(start, step, count, unit):
    written = {"start": start / unit, "stop": (start + count * step) / unit, "step": step / unit}
    assert axis("sigma2", written) == [(start + i * step) / unit for i in range(count + 1)]


def test_defaults():
    written = small(trials=17)
    del written["grid"]["degree"]
    loaded = spec.load(written)
    assert (
        loaded.trials,
        loaded.grid["degree"],
        loaded.problem.settings.model.penalize_intercept,
    ) == (32, [15], True)
    table = spec.load(
        {"grid": {"regularizer": "ridge", "lam": 1}, "data": {"path": "t.csv", "y": "y"}}
    )
    assert (
        table.trials,
        table.grid["degree"],
        table.problem.settings.model.penalize_intercept,
    ) == (4096, [1], False)


def test_a_record_reads_back():
    variant = {
        "regularizers": {
            "mine": {"kind": "elastic_net", "l1_ratio": 0.9},
            "idle": {"kind": "ridge"},
        }
    }
    record = spec.load(small(tables=variant, regularizer=["mine", Shrink()])).record()
    assert record["regularizers"] == {
        "mine": {"kind": "elastic_net", "l1_ratio": 0.9},
        "shrink": {"version": "1"},
    }
    assert spec.from_record(record).record() == record


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", spec.presets())
def test_a_spec_saved_on_windows(tmp_path, name, encoding):
    (tmp_path / "spec.toml").write_text("# café\n" + spec.preset(name), encoding, newline="\r\n")
    assert spec.load(tmp_path / "spec.toml").record() == spec.load(name).record()


def test_names_that_differ_only_in_letter_case_are_told_apart():
    def chosen(name):
        variants = {"Wa": {"kind": "ridge"}, "wa": {"kind": "lasso"}}
        written = small(tables={"regularizers": variants}, regularizer=name)
        return [each.penalty.l1_ratio for each in spec.load(written).regularizers.values()]

    assert (chosen("wa"), chosen("Wa"), chosen(["Wa", "wa"])) == ([1], [0], [0, 1])
    with pytest.raises(sweep.InputError, match="could be 'Wa' or 'wa'"):
        chosen("WA")


def variant(**fields):
    return small(tables={"regularizers": {"mine": {"kind": "ridge"} | fields}}, regularizer="mine")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (small(sigma=1), "grid: unknown key 'sigma' .did you mean 'sigma2'"),
        (small() | {"trails": 5}, "did you mean 'trials'"),
        (small(lam={"start": 0, "stop": 1, "stp": 1}), "unknown range key 'stp'"),
        (small(sigma2=-1), "grid.sigma2: -1 is negative"),
        (small(lam=[float("nan")]), "grid.lam: NaN"),
        (small(lam=10**400), "not a finite number"),
        (small(lam="0.1"), "not a number"),
        (small(n=True), "not a number"),
        (small(n=30.5), "grid.n: 30.5 is not a whole number"),
        (small(n=0), "too small"),
        (small(qf=[]), "grid.qf: the axis is empty"),
        (small(regularizer=[]), "grid.regularizer: the axis is empty"),
        (small(lam={"start": 0, "stop": 1, "num": 5, "log": True}), "log range cannot"),
        (small(lam={"start": 0, "stop": 1, "step": 0}), "never lead"),
        (small(lam={"start": 0, "stop": 1}), "a range is"),
        (small(lam={"start": 0, "stop": 1, "step": 1e-12}), "too many"),
        (small(lam={"start": 0, "stop": 1, "num": 10**12}), "too many"),
        (small(lam=range(10**12)), "too many"),
        (small(lam=range(5000), sigma2=range(5000), qf=range(50)), "cells; the limit"),
        (small(degree=201), "past the limit of 200"),
        (small(qf=10**6), "past the limit"),
        (small(n=10**6), "past the limit"),
        (small(regularizer="lassso"), "did you mean 'lasso'"),
        (small(regularizer="l0", degree=40), "at most 21"),
        (small(regularizer=3), "has no name"),
        (small(trials=0), "trials"),
        (small(seed=-1), "seed"),
        (small(tables={"model": {"basis": "fourier"}}), "model.basis: should be 'legendre'"),
        (small(tables={"model": {"basis": "monomial"}}, degree=40), "monomial"),
        (small(tables={"target": {"density": 0}}), "target.density"),
        (small(tables={"target": {"parity": "odd"}}, qf=0), "odd target"),
        (small(tables={"data": {"path": "t.csv", "y": "y"}}), "unknown key 'qf'"),
        (small(tables={"regularizers": {"Ridge": {"kind": "lasso"}}}), "built-in's name"),
        (variant(weights=[1, 2]), "has 2 weights, but degree 4 needs 5"),
        (variant(weights=[1, -2, 1, 1, 1]), "negative"),
        (variant(l1_ratio=0.5), "ridge takes no l1_ratio"),
        (variant(kind="l0"), "unknown kind"),
        (variant(kind="elastic_net", l1_ratio=2), "past the limit of 1"),
        (variant(kind="elastic_net", l1_ratio=[0.1]), "must be one number"),
        (variant(l1=0.5), "unknown key 'l1'"),
        (small(l1_ratio=[-0.1]), "grid.l1_ratio: -0.1 is negative"),
        (small(density=0), "grid.density: 0 is too small"),
        (small(tables={"target": {"density": 0.5}}, density=0.2), "not in both"),
        (small(tables={"target": {"coefficients": [0, 1]}}), "grid.qf describes random targets"),
        (small(tables={"target": {"coefficients": [1], "parity": "odd"}}), "this one is fixed"),
        (small(tables={"target": {"function": "sin"}}), "Python callable"),
        (small(tables={"target": {"function": np.sign}}), "too rough"),
        (small(tables={"target": {"function": math.sin}}), "must take an array"),
        (small(tables={"target": {}, "data": {"path": "t", "y": "y"}}), "takes no .target."),
        (small(tables={"problem": "polinomial"}), "did you mean 'polynomial'"),
        (small(tables={"metrics": ["bias"]}), "did you mean 'bias2'"),
        (data_spec("t.csv") | {"metrics": "bias2"}, "'bias2' needs a known target"),
        ({}, "grid is missing"),
        ({"grid": 3}, "should be a table"),
        ({"grid": {"regularizer": "ridge", "lam": 1}}, "grid.n is missing"),
        ("optimal_lambda", "did you mean 'optimal-lambda'"),
    ],
)
def test_bad_specs(written, cause):
    with pytest.raises(sweep.InputError, match=cause):
        spec.load(written)
