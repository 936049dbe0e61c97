"""Compiling a first run's kernels in other processes."""

import sys

import numpy as np
import pytest

import sweep
from sweep.kernels import active_set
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
