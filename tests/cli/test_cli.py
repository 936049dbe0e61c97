import csv
import json
import os
import pty
import re
import sys

import pytest

from sweep import spec
from sweep.engine import progress
from tests.support import contents, finish, process, small, write_spec

WIDE = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]


def test_init_prints_a_spec_that_runs(command, tmp_path):
    status, text, _ = command("init", "optimal-lambda")
    (tmp_path / "spec.toml").write_text(text)
    assert (status, spec.load(tmp_path / "spec.toml").record()) == (
        0,
        spec.load("optimal-lambda").record(),
    )
    status, out, _ = command(
        "run", tmp_path / "spec.toml", "-o", tmp_path / "cube", "--trials", 1024
    )
    row = next(
        line.split() for line in out.splitlines() if line.split()[:3] == ["ridge", "15", "0.25"]
    )
    assert (status, row[3], row[7][:4]) == (0, "0.592", "0.43")


def test_the_summary_of_a_large_grid_is_short_and_flags_doubt(command, tmp_path):
    written = small(16, regularizer="ridge", n=[5, 20], qf=list(range(1, 40)), lam=[1e-6, 1e-5])
    _, out, _ = command("run", write_spec(tmp_path / "spec.toml", written), "-o", tmp_path / "cube")
    assert len(out.splitlines()) < 35
    assert "of 156 optima" in out
    assert "unreliable, at the grid's edge" in out


def test_best_as_csv_and_json(command, lecture, lecture_path):
    selection = (
        "--sel",
        "sigma2=0.25",
        "--sel",
        "Regularizer=Ridge",
        "--sel",
        "qf=15",
        "--sel",
        "qf=30",
    )
    rows = list(
        csv.DictReader(command("best", lecture_path, *selection, "--format", "csv")[1].splitlines())
    )
    expected = lecture.sel(sigma2=0.25, regularizer="ridge", qf=[15, 30]).sweep.optimal_lambda()
    assert list(rows[0]) == ["regularizer", "degree", "n", "qf", "sigma2", *expected]
    assert [float(row["lam_opt"]) for row in rows] == pytest.approx(expected.lam_opt.values.ravel())
    records = json.loads(command("best", lecture_path, *selection, "--format", "json")[1])
    assert [{key: str(value) for key, value in record.items()} for record in records] == rows


@pytest.mark.parametrize("options", [[], ["--over", "regularizer"]])
@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_best_prints_the_same_a_piece_at_a_time(command, lecture_path, monkeypatch, form, options):
    _, at_once, _ = command("best", lecture_path, "--format", form, *options)
    monkeypatch.setattr("sweep.analysis.pieces._ROWS_AT_ONCE", 2)
    assert command("best", lecture_path, "--format", form, *options)[1].split() == at_once.split()


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        (
            small(512, regularizer=["ridge", "low_order"], qf=1, sigma2=[0.5, 1], lam=WIDE),
            "Of 2 settings, the least Eout is with low_order in 2.",
        ),
        (
            small(512, regularizer="ridge", degree=[1, 3], n=60, qf=[1, 3], sigma2=0.1, lam=0),
            "Of 2 settings, degree 3 overfits in 1, where it does worse than degree 1.",
        ),
        (
            small(512, regularizer="ridge", qf=4, sigma2=0.5, lam=WIDE)
            | {"rules": ["validation", "cv2_1se"]},
            "The rule that loses least is validation",
        ),
    ],
)
def test_a_summary_leads_with_the_answer(command, tmp_path, path, written, answer):
    assert command("run", write_spec(tmp_path / "spec.toml", written), "-o", path)[1].startswith(
        answer
    )


def test_output_keeps_names_as_text_and_json_strict(command, run, tmp_path):
    name = '=HYPERLINK("x"),[bold]'
    run(
        small(tables={"regularizers": {name: {"kind": "ridge"}}}, regularizer=name, lam=1),
        tmp_path / "c",
    )
    rows = list(csv.reader(command("best", tmp_path / "c", "--format", "csv")[1].splitlines()))
    assert rows[1][0] == "'" + name
    assert name in command("best", tmp_path / "c")[1]
    assert json.loads(command("best", tmp_path / "c", "--format", "json")[1])[0]["lam_high"] is None


def test_a_dry_run_predicts_the_size_and_writes_nothing(command, lecture_path, tmp_path):
    status, out, _ = command("run", "optimal-lambda", "-o", tmp_path / "cube", "--dry-run")
    figures = {line[:13].strip(): line[13:].split()[0] for line in out.splitlines()}
    stored = sum(file.stat().st_size for file in lecture_path.rglob("*") if file.is_file())
    assert (status, figures["cells"], contents(tmp_path)) == (0, "846", {})
    assert float(figures["size on disk"]) == pytest.approx(stored / 1e6, rel=0.05)
    assert (
        "tasks to run   0" in command("run", "optimal-lambda", "-o", lecture_path, "--dry-run")[1]
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("init optimal", "choose from bias-variance"),
        ("run broken.toml -o new", "not valid TOML"),
        ("run absent.toml -o new", "there is no file absent.toml"),
        ("run . -o new", "cannot read"),
        ("run overfit -o absent/new", "not an existing folder"),
        ("run overfit -o broken.toml/new", "not an existing folder"),
        ("run overfit -o broken.toml", "is not a cube"),
        ("run overfit -o new --trials 0", "trials"),
        ("run overfit -o new --workers 0", "--workers"),
        ("run overfit -o new --reuse .", "is not a cube"),
        ("run overfit -o new --cluster slrum", "did you mean 'slurm'"),
        ("run overfit -o new --cluster pbs", "jobqueue.pbs.cores"),
        ("run overfit -o new --cluster pbs --scheduler x", "at most one"),
        ("run overfit -o new --scheduler nonsense://", "cannot reach"),
        ("status .", "is not a cube"),
        ("best absent", "does not exist"),
        ("best CUBE --sel sigma=0", "did you mean 'sigma2'"),
        ("best CUBE --sel sigma2=7", "it has 0, 0.25, 0.5"),
        ("best CUBE --sel sigma2", "AXIS=VALUE"),
        ("plot CUBE -o figure.bmp", ".png or .svg or .pdf"),
        ("plot CUBE -o absent/figure.png", "not an existing folder"),
        ("plot CUBE -o figure.png --kind pie", "curves, surface, fits"),
        ("plot CUBE -o figure.png --kind fits --hue n", "--hue does not apply to --kind fits"),
        ("report CUBE -o broken.toml", "must end in .html"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(
    command, lecture_path, tmp_path, monkeypatch, line, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.toml").write_text("[grid")
    before = contents(tmp_path)
    status, out, err = command(*(lecture_path if word == "CUBE" else word for word in line.split()))
    assert (status, out, contents(tmp_path)) == (2, "", before)
    assert cause in err
    assert len(err.splitlines()) == 1


LIST_IMPORTS = """
import sys, sweep.cli
sweep.cli.invoke(sys.argv[1:])
print(*sys.modules)"""
FOR_RUNS = {"distributed", "numba", "scipy.linalg"}
FOR_OTHERS = {"altair", "matplotlib", "sweep.fitting"}


@pytest.mark.parametrize(
    ("line", "used", "unused"),
    [
        ("--help", "typer", {"numpy", "pydantic", "scipy", "xarray"}),
        ("run spec.toml -o cube", "sweep.spec", FOR_RUNS | FOR_OTHERS | {"dask"}),  # a bad spec
        ("status CUBE", "sweep.cube", FOR_RUNS | FOR_OTHERS | {"scipy.special"}),
        ("best CUBE", "sweep.analysis", FOR_RUNS | FOR_OTHERS),
        ("predict --help", "sweep.fitting", FOR_RUNS | {"altair", "matplotlib"}),
    ],
)
def test_a_command_imports_only_what_it_uses(tmp_path, lecture_path, line, used, unused):
    write_spec(tmp_path / "spec.toml", small(regularizer="l0", degree=50))
    arguments = [lecture_path if word == "CUBE" else word for word in line.split()]
    _, out, _ = finish(sys.executable, "-c", LIST_IMPORTS, *arguments, cwd=tmp_path)
    imported = set(out.splitlines()[-1].split())
    assert used in imported
    _, of_xarray, _ = finish(sys.executable, "-c", "import sys, xarray; print(*sys.modules)")
    unavoidable = {"dask"} & set(of_xarray.split())  # Some versions of xarray import it.
    assert not imported & (unused - unavoidable)


@pytest.mark.parametrize(
    "imports",
    [
        "import sweep, xarray",
        "import xarray, sweep",
        "import sweep, importlib.util as u; u.find_spec('xarray'); import xarray",
        "import sweep.cube, xarray",
    ],
)
def test_datasets_have_the_accessor_whichever_is_imported_first(lecture_path, imports):
    script = f"{imports}; print(*xarray.open_zarr({str(lecture_path)!r}).sweep.optimal_lambda())"
    status, out, err = finish(sys.executable, "-c", script)
    assert (status, err) == (0, "")
    assert "lam_opt" in out.split()


def test_a_log_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    with progress.Progress(visible=True) as shown:
        for note in "", "", "waiting for workers", "waiting for workers":
            shown.show(0.25, note, is_idle=False)
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith("25% done, about ") and first.endswith(" left")
    assert second.endswith("left, waiting for workers")
    with progress.Progress(visible=True) as shown:
        shown.show(0.25, "", is_idle=False, is_least=True)
    assert capsys.readouterr().err.startswith("25% done, at least ")


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_hears_of_the_first_compile(tmp_path):
    write_spec(tmp_path / "spec.toml", small(2**17, regularizer="ridge"))
    screen, terminal, shown = *pty.openpty(), b""
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TERM": "xterm"}
    with process(
        "sweep", "run", "spec.toml", "-o", "cube", cwd=tmp_path, stderr=terminal, env=env
    ) as child:
        os.close(terminal)
        with pytest.raises(OSError):  # which is how a terminal ends
            while True:
                shown += os.read(screen, 4096)
        assert child.wait() == 0
    assert re.search(r"\r[━╸╺ ]{20} \d+% done", re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()))
    assert progress.COMPILING in shown.decode()
    assert list((tmp_path / "cache").rglob("*.nbc"))


def test_the_best_setting_names_no_parameter_that_its_regularizer_lacks(run, path, command):
    grid = {"regularizer": ["ridge", "elastic_net"], "l1_ratio": [0.9, 1], "qf": 4, "sigma2": 0.5}
    run(small(2048, **grid, lam={"start": 0.1, "stop": 30, "num": 20, "log": True}), path)
    _, out, _ = command("best", path, "--over", "regularizer", "--over", "l1_ratio")
    (row,) = (line.split() for line in out.splitlines() if line.startswith("ridge"))
    assert (row[1], row[-1]) == ("-", "decided")
    _, out, _ = command("best", path, "--over", "l1_ratio")
    assert [line.split()[1] for line in out.splitlines() if " ± " in line] == ["-", "0.9"]
