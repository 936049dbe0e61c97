"""Whatever is unreliable says why, and its remedy works."""

import numpy as np
import pytest

from tests.support import data_spec, in_memory, random_table, small, write_spec


def cell(trials, n, lam, rules=(), **grid):
    grid = {"regularizer": "ridge", "degree": 10, "qf": 10, "sigma2": 1} | grid
    return small(trials, 0, {"rules": list(rules)}, n=n, lam=lam, **grid)


@pytest.mark.parametrize(
    ("written", "reason", "mended"),
    [
        (cell(256, 15, 0), "infinite; use a larger λ", cell(256, 15, 1)),
        (cell(16, 80, 1), "under 64 trials", cell(64, 80, 1)),
        (cell(64, 40, 1e-3), "over 5% of its mean; run more trials", cell(4096, 40, 1e-3)),
        (
            cell(1024, 25, 30, regularizer="l0", degree=6),
            "draws too rare.*more points",
            cell(1024, 200, 30, regularizer="l0", degree=6),
        ),
    ],
)
def test_a_cells_reason_and_its_remedy(written, reason, mended):
    assert in_memory(written).sweep.why_unreliable().why.str.contains(reason).item()
    assert in_memory(mended).sweep.why_unreliable().why.item() == ""


def test_a_precise_rule_that_is_unreliable_says_why(command, tmp_path):
    written = cell(1024, 20, [0, 1, 3, 10], ["cv5_1se"], sigma2=4)
    ds = in_memory(written)
    assert not ds.rule_reliable.item()
    assert "leave the smallest λ out" in ds.sweep.why_unreliable().rule_why.item()
    assert in_memory(cell(1024, 20, [1, 3, 10], ["cv5_1se"], sigma2=4)).rule_reliable.item()

    spec, cube = write_spec(tmp_path / "spec.toml", written), tmp_path / "cube"
    printed = [
        command("run", spec, "-o", cube)[1],
        command("best", cube)[1],
        command("best", cube, "--over", "rule")[1],
        command("best", cube, "--rules", "--format", "csv")[2],
    ]
    assert all("A rule's mean is unreliable where" in text for text in printed)


def test_few_groups_are_the_reason_for_cells_and_rules_alike(saved):
    frame = random_table(600).assign(site=np.arange(600) % 12)
    written = data_spec(saved(frame), 64, {"group": "site"}, regularizer="ridge") | {"rules": "aic"}
    found = in_memory(written).sweep.why_unreliable()
    assert all(each.str.contains("under 20 groups").all() for each in found.values())


def test_exactly_the_unreliable_cells_have_a_reason(lecture):
    assert ((lecture.sweep.why_unreliable().why == "") == lecture.reliable).all()


def test_only_the_cells_behind_an_answer_are_explained(command, lecture_path, run, path):
    assert "unreliable" not in command("best", lecture_path)[1]
    ds = run(small(16), path)
    note = "A result is unreliable where it has under 64 trials; run more."
    assert note in command("best", path)[1]
    ds.sweep.report(path.with_suffix(".html"))
    assert note in path.with_suffix(".html").read_text("utf-8")
