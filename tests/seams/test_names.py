"""The general layers work from declarations, and never name an axis of one problem."""

import ast
import re

import pytest

from sweep import problems, regularizers
from sweep.spec import load
from tests.support import ROOT, data_spec, gaussian, random_table, small

AXES = {axis.name for kind in problems.built_in().values() for axis in kind.axes}
AXES -= {"signal", "intercept"}  # These words also name a part of any target, and of any model.
GENERAL = ["metrics", "rules", "spec", "cube", "averaging", "engine", "analysis", "plots"]
FILES = [file for layer in GENERAL for file in sorted((ROOT / "sweep" / layer).rglob("*.*"))]


def names_in(source):
    """Strings, attributes and keywords. A local variable such as `n` names nothing outside."""
    for node in ast.walk(ast.parse(source)):
        for kind, field in (ast.Constant, "value"), (ast.Attribute, "attr"), (ast.keyword, "arg"):
            if isinstance(node, kind):
                yield getattr(node, field)


def test_no_general_layer_names_an_axis_of_a_problem():
    found = {}
    for file in FILES:
        if file.suffix == ".py":
            found[file] = AXES.intersection(names_in(file.read_text("utf-8")))
        elif file.suffix in (".js", ".html"):
            words = re.findall(r"\w\w+", file.read_text("utf-8"))
            found[file] = AXES.intersection(words)
    assert len(found) > 40
    assert {file.name: names for file, names in found.items() if names} == {}


def files_naming(names, layers):
    """The files of some layers that have any of these names. The first format had its own."""
    files = (file for layer in layers for file in (ROOT / "sweep" / layer).rglob("*.py"))
    naming = (file for file in files if names.intersection(names_in(file.read_text("utf-8"))))
    return {file.name for file in naming} - {"format1.py"}


def test_the_engine_and_the_cube_name_no_axis_of_a_method():
    axes = {axis.name for method in regularizers.built_in().values() for axis in method.axes}
    assert "lam" in axes
    assert files_naming(axes, ["engine", "cube"]) == set()


def test_no_general_layer_names_a_coordinate_of_a_problem(tmp_path):
    random_table().to_csv(table := tmp_path / "table.csv", index=False)
    examples = small(), gaussian(), data_spec(table)
    names = {name for each in examples for name in load(each).prepared().problem.coordinates()}
    assert "holdout" in names
    assert files_naming(names, GENERAL) == set()


@pytest.mark.parametrize("source", ["ds.qf", "ds['degree']", "ds.isel(sigma2=0)"])
def test_the_search_finds_each_way_of_naming_one(source):
    assert AXES.intersection(names_in(source))


def test_no_library_error_names_a_flag():
    sources = (file for file in (ROOT / "sweep").rglob("*.py") if "cli" not in file.parts)
    for file in sources:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Raise):
                assert not re.search(r"--[a-z{]", ast.unparse(node)), file
