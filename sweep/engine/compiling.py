"""Compiling the kernels of a first run side by side, on the cores that would wait for them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any

from sweep import kernels
from sweep.cube import Layout, Tile
from sweep.spec import Spec
from sweep.trials import BATCHES

from . import plan
from .progress import COMPILING, say
from .task import Subtask, Task


def compiling_ahead(
    spec: Spec, layout: Layout, tiles: Iterable[Tile], cores: int
) -> AbstractContextManager[Any]:
    """Once a kernel is missing, each regularizer rehearses one step, which asks for its kernels."""

    def rehearsals() -> Iterator["kernels.compilers.Rehearsal"]:
        if any(spec.user_code()):  # It may be slow, and may count its calls.
            return
        for tile in {tile[0]: tile for tile in sorted(tiles, reverse=True)}.values():
            first = Subtask(plan.groups(spec, layout, tile)[0], range(BATCHES), None)
            yield partial(Task([first], seconds=0.0).do, spec)

    return closing(kernels.compilers.Compilers(cores, rehearsals()))


def compiling_aside(is_visible: bool) -> AbstractContextManager[Any]:
    """For work in this one thread, where only the solvers' own rehearsals are known ahead."""
    announcement = [partial(say, COMPILING)] if is_visible else []
    return closing(kernels.compilers.Compilers(min(os.cpu_count() or 1, 2), announcement))
