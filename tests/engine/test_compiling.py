"""Compiling a first run's kernels in other processes."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import sweep
from sweep import spec
from sweep.averaging import Summation
from sweep.engine import plan
from sweep.engine.task import Subtask, Task
from sweep.kernels import active_set, jit
from tests.support import assert_same_bits, finish, in_memory, small, write_spec

RUN = """
import sweep
from numba.core import event
from sweep.kernels import compilers
{before}
with event.install_recorder("numba:compile") as compiled:
    sweep.run("spec.toml", "cube", workers=2, progress=False)
print(bool(compiled.buffer))"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "compiles_here"), [("", False), ("compilers._PROGRAM = 'raise SystemExit'", True)]
)
def test_a_first_run_compiles_in_processes_unless_they_die(tmp_path, before, compiles_here):
    written = small(regularizer="ridge")
    write_spec(tmp_path / "spec.toml", written)
    script, env = RUN.format(before=before), {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    result = finish(sys.executable, "-c", script, cwd=tmp_path, env=env)
    assert result == (0, f"{compiles_here}\n", "")
    assert_same_bits(sweep.open(tmp_path / "cube").load(), in_memory(written))


def test_the_stable_solver_is_rehearsed_with_the_types_that_it_is_called_with():
    data, lam, factors = np.ones((1, 1, 1)), np.ones(1), np.ones(1)
    unsolved, w, measures = np.ones((1, 1), int), np.zeros((1, 1, 1, 1)), np.zeros((3, 1, 1, 1))
    active_set.finish(data, data, lam, factors, 0 * factors, unsolved, w, measures)
    before = active_set._finish.signatures
    active_set.rehearse()
    assert active_set._finish.signatures == before


def test_compiling_is_no_part_of_a_trials_pace(monkeypatch):
    """It would count as work done, and the time left would be shown as far too short."""
    loaded, real, clock = spec.load(small(regularizer="lasso")).prepared(), Summation.sum, [0.0]
    region = plan.groups(
        loaded, (layout := plan.manifest_for(loaded).layout), next(layout.tiles())
    )[0]

    def take(seconds):
        clock[0] += seconds

    def compile_and_sum(self, block):
        jit._compile(None, take, 20.0)
        take(0.5 * len(block))
        return real(self, block)

    monkeypatch.setattr(jit, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(Summation, "sum", compile_and_sum)
    (outcome,) = Task([Subtask(region, range(1), None)], seconds=0.0).do(loaded)
    assert outcome.seconds_a_trial == pytest.approx(0.5)
