"""A small sweep, computed in this thread with no cluster and no disk."""

import json

import numpy as np
import xarray as xr

from sweep.cube import as_dataset
from sweep.spec import Spec
from sweep.trials import aligned_blocks

from .plan import manifest_for
from .threads import numerical_work
from .tiles import OpenTile


def in_memory(spec: Spec) -> xr.Dataset:
    """The cube that a run would store, to the same bits."""
    manifest = manifest_for(spec)
    layout = manifest.layout
    arrays = {n: np.full(layout.shape(n), layout.variables[n].fill) for n in layout.visible}
    for place in layout.tiles():
        tile, region = OpenTile(spec, manifest, place), tuple(layout.region(place).values())
        _complete(tile)
        for name, array in arrays.items():
            array[region] = tile.chunks[name][tuple(map(slice, array[region].shape))]
    return as_dataset(layout, arrays, {"spec": json.dumps(spec.record())})


def _complete(tile: OpenTile) -> None:
    for group in tile.groups:
        while job := group.job:
            with numerical_work(), job.cells.named_in_errors():
                for block in aligned_blocks(range(job.plan.start, job.plan.stop)):
                    tile.add(group, block, job.summation.sum(block))
