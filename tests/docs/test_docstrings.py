"""Every public function has a docstring with an example, and the example runs."""

import doctest
import inspect
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.accessor import Accessor
from sweep.plots import Plots


def public():
    for name in sweep.__all__:
        value = getattr(sweep, name)
        is_plain_class = inspect.isclass(value) and not (
            issubclass(value, Exception) or "User" in name
        )
        if inspect.isfunction(value) or is_plain_class:
            yield value
    for owner in Accessor, Plots, sweep.Model:
        yield from (
            f for name, f in vars(owner).items() if inspect.isfunction(f) and name[0] != "_"
        )


@pytest.mark.parametrize("documented", list(public()), ids=lambda each: each.__qualname__)
def test_its_parameters_are_described_and_its_example_runs(
    documented, lecture_path, tmp_path, monkeypatch
):
    text = inspect.getdoc(documented)
    if inspect.isfunction(documented):
        described = " ".join(line.split(" : ")[0] for line in text.splitlines() if line[:1].strip())
        assert all(
            name in described for name in inspect.signature(documented).parameters.keys() - {"self"}
        )
    monkeypatch.chdir(tmp_path)
    shutil.copytree(lecture_path, "cube.zarr")
    x = np.arange(40.0)
    table = pd.DataFrame({"x": x, "y": 1 + 2 * x + np.sin(x**2) / 10})
    names = {"sweep": sweep, "ds": sweep.open("cube.zarr"), "table": table}
    examples = doctest.DocTestParser().get_doctest(text, names, documented.__qualname__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    plt.close("all")
    assert (failed, attempted > 0) == (0, True)
