"""The manual's examples and the notebooks run as written."""

import re
import shutil

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from sweep import spec
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def folder(tmp_path, lecture_path, monkeypatch):
    shutil.copytree(lecture_path, tmp_path / "cube.zarr")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shell_output(page, command):
    """Run a page's own commands, and give what they print, as the first words of each line."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    results = [command(*line.split()[1:]) for line in lines if line.startswith("sweep ")]
    assert [err for status, _, err in results if status] == []
    return [line.split()[:4] for _, out, _ in results for line in out.splitlines()]


def shown_output(page):
    lines = [line for block in blocks(page, "text") for line in block.splitlines()]
    return [line.split()[:4] for line in lines if line != "..."]


@pytest.mark.slow
def test_the_tutorial_and_the_readme_show_what_the_product_prints(folder, command, capsys):
    tutorial = ROOT / "docs" / "tutorial.md"
    (folder / "spec.toml").write_text(blocks(tutorial, "toml")[0])
    examples_of(tutorial)["cars"].to_csv("new-cars.csv", index=False)
    (folder / "docs").mkdir()
    examples_of(PAGES[0])
    assert capsys.readouterr().out.splitlines() == ["0.592 gives Eout 0.439", "lasso"]
    for page in tutorial, PAGES[0]:
        printed = shell_output(page, command)
        assert [line for line in shown_output(page) if line not in printed] == []


def examples_of(page):
    names = {}
    for block in blocks(ROOT / "docs" / page, "python"):
        exec(block, names)
    plt.close("all")
    return names


def test_the_python_page(folder):
    assert examples_of("python.md")["chance"].sel(sigma2=0.5).min() > 0.9


@pytest.mark.slow
def test_the_page_on_results(folder, command):
    page = ROOT / "docs" / "results.md"
    assert examples_of(page)["verdict"].winner.values.ravel().tolist() == ["lasso"] * 2
    printed = shell_output(page, command)
    assert [line for line in shown_output(page) if line not in printed] == []


def test_the_page_on_losses():
    np.testing.assert_allclose(examples_of("losses.md")["w"], [[0.5, 0, 0]], atol=0.1)


def test_the_page_on_rules(folder):
    loo, own = examples_of("rules.md")["regret"].regret.values.ravel()
    assert loo < own


@pytest.mark.slow
def test_the_page_on_studies_and_its_scikit_learn_regularizer(folder):
    names = examples_of("studies.md")
    both = names["both"].sweep.optimal_lambda()
    np.testing.assert_allclose(*both.eout.values, rtol=1e-6)


@pytest.mark.slow
def test_the_page_on_estimators(folder):
    names = examples_of("estimators.md")
    assert names["verdict"].best_regularizer.item() == "kernel"
    assert names["best"].best_regularizer.item() == "ridge"
    assert np.isfinite(names["table"].rule_absolute_error).all()


@pytest.mark.slow
def test_the_page_on_published_studies(tmp_path, monkeypatch, command):
    page = ROOT / "docs" / "published-studies.md"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.py").write_text(blocks(page, "python")[0], "utf-8")
    (tmp_path / "groups.toml").write_text(blocks(page, "toml")[1], "utf-8")
    run, table = (line.split()[1:] for line in blocks(page, "sh")[1].splitlines())
    assert command(*run)[0] == 0
    status, out, _ = command(*table)
    assert status == 0
    assert re.search(r"rescaled.*\*\*", out) and not re.search(r"lasso.*\*\*", out)
    status, _, refusal = command(*table[:-2])
    assert status == 2 and re.search("stores no code.*--spec", refusal)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_specs_are_valid_and_links_lead_somewhere(page, tmp_path):
    (tmp_path / "study.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    for block in blocks(page, "toml"):
        (tmp_path / "spec.toml").write_text(block, "utf-8")
        assert spec.load(tmp_path / "spec.toml").trials
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if "Warning" in output.get("text", "")]
