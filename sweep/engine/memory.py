"""A small sweep, computed in this process with no cluster and no disk."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import xarray as xr

from sweep.cube import as_dataset
from sweep.spec import Spec
from sweep.trials import Sums, aligned_blocks, power_of_two

from .job import Job
from .plan import manifest_for
from .threads import numerical_work
from .tiles import OpenTile

_BLOCKS_A_THREAD = 4  # With fewer, some threads would wait long for the last one.


def in_memory(spec: Spec, most_threads: int = 1) -> xr.Dataset:
    """The cube that a run would store, to the same bits. One thread means the caller's."""
    from dask.system import CPU_COUNT

    manifest = manifest_for(spec)
    layout, threads = manifest.layout, min(most_threads, CPU_COUNT)
    arrays = {n: np.full(layout.shape(n), layout.variables[n].fill) for n in layout.visible}
    for place in layout.tiles():
        tile, region = OpenTile(spec, manifest, place), tuple(layout.region(place).values())
        for group in tile.groups:
            while job := group.job:
                for block, sums in _blocks_of(job, threads):
                    tile.add(group, block, sums)
        for name, array in arrays.items():
            array[region] = tile.chunks[name][tuple(map(slice, array[region].shape))]
    return as_dataset(layout, arrays, {"spec": json.dumps(spec.record())})


def _blocks_of(job: Job, threads: int) -> Iterator[tuple[range, Sums]]:
    trials, summed = range(job.plan.start, job.plan.stop), partial(_summed, job)
    if threads == 1:
        yield from map(summed, aligned_blocks(trials))
        return
    share = power_of_two(len(trials) / (threads * _BLOCKS_A_THREAD))
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(
            summed, aligned_blocks(trials, max(share, job.summation.shortest_block))
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for no block.


def _summed(job: Job, block: range) -> tuple[range, Sums]:
    with numerical_work(), job.cells.named_in_errors():
        return block, job.summation.sum(block)
