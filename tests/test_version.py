"""The check that a driver and its workers run the same code."""

import runpy
import shutil

import pytest

from sweep import version
from tests.support import ROOT


@pytest.fixture
def package(tmp_path):
    caches = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "sweep", tmp_path / "sweep", ignore=caches)


def build_of(package):
    return runpy.run_path(str(package / "version.py"))["build"]()


@pytest.mark.parametrize(
    "file", ["user_code.py", "tables/table.py", "kernels/sobol.txt", "a/new.py"]
)
def test_any_file_of_the_package_changes_the_build(package, file):
    (package / file).parent.mkdir(exist_ok=True)
    with (package / file).open("a") as text:
        text.write("1")
    assert build_of(package) != version.build()


def test_caches_litter_and_line_ends_do_not(package):
    (package / "__pycache__").mkdir()
    for litter in "__pycache__/errors.pyc", ".DS_Store":
        (package / litter).write_bytes(b"\xff")
    errors = package / "errors.py"
    errors.write_text(errors.read_text("utf-8"), "utf-8", newline="\r\n")
    assert build_of(package) == version.build()
