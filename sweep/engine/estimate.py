"""What a run would take, from timing a few of its trials on this machine."""

import math
import time
from statistics import mean
from typing import NamedTuple

import numpy as np

from sweep import spec as specs
from sweep.cube import Store, Survey, Tile
from sweep.spec import Region, Spec
from sweep.trials import BATCHES

from . import plan
from .api import PathLike, prepare
from .backlog import task_seconds
from .reuse import ReusedCube
from .task import Piece, Task, perform

MOST_SAMPLES = 24  # groups that are timed for each regularizer
SAMPLE_SECONDS = 0.05  # for each of them
SAMPLING_SECONDS = 4.0  # for all of them, if they are slow
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and fall in step with no grid.


class Estimate(NamedTuple):
    cells: int
    trials: int
    tasks: int  # still to run, on one core
    size: int  # bytes of the finished cube
    core_seconds: float  # still to spend


def estimate(
    source: specs.Source,
    path: PathLike,
    trials: int | None = None,
    reuse: PathLike | None = None,
    overwrite: bool = False,
) -> Estimate:
    """What `run` would take with these arguments. No cube is written."""
    spec = specs.load(source, trials).prepared()
    writer, old = prepare(spec, path, reuse, overwrite)
    store, layout = Store(writer.path, writer.manifest), writer.manifest.layout
    survey = Survey({}, list(layout.tiles()), spec.trials, 0.0, [], False)
    if resumed := writer.cube_to_resume():
        store.manifest = resumed.manifest.resumed(store.manifest)
        survey, layout = store.survey(with_description=False), store.manifest.layout
    done = {tile: record.done for tile, record in survey.records.items()}
    if old:
        reused = ReusedCube(old, store.manifest).fill(spec, store, survey)
        done |= {tile.tile: tile.progress for tile, _ in reused}
    left = {tile: survey.target - done.get(tile, 0) for tile in survey.unfinished}
    seconds = sum(
        _seconds(spec, store, {tile: work for tile, work in left.items() if tile[0] == i and work})
        for i in range(len(spec.regularizers))
    )
    tasks = math.ceil(seconds / task_seconds(seconds, threads=1))
    return Estimate(
        layout.cells(), survey.target, tasks, layout.tile_bytes * layout.tile_count, seconds
    )


def _seconds(spec: Spec, store: Store, trials_left: dict[Tile, float]) -> float:
    """The work in some tiles of one regularizer, from a few groups that stand for it all."""
    if not trials_left:
        return 0.0
    layout, tiles = store.manifest.layout, list(trials_left)
    bounds = np.cumsum([0, *(trials_left[tile] * layout.curves(tile) for tile in tiles)])
    _seconds_a_curve(spec, plan.groups(spec, layout, tiles[0])[0], 1)  # This one also compiles.
    paces: dict[str, float] = {}
    samples, deadline = [], time.monotonic() + SAMPLING_SECONDS
    for i in range(MOST_SAMPLES):
        at = (0.5 + i * _GOLDEN) % 1 * bounds[-1]
        place = int(np.searchsorted(bounds, at, side="right")) - 1
        groups = plan.groups(spec, layout, tiles[place])
        region = groups[
            int((at - bounds[place]) / (bounds[place + 1] - bounds[place]) * len(groups))
        ]
        if str(region) not in paces:
            paces[str(region)] = _seconds_a_curve(spec, region, store.manifest.trials)
        samples.append(paces[str(region)])
        if time.monotonic() > deadline:
            break
    return mean(samples) * float(bounds[-1])


def _seconds_a_curve(spec: Spec, region: Region, trials: int) -> float:
    """What one more trial of a group takes, for each of its curves."""
    piece = Piece(region, range(max(trials, BATCHES)), None)
    (outcome,) = perform(spec, Task([piece], SAMPLE_SECONDS), is_cancelled=lambda: False)
    return outcome.seconds_a_trial / spec.cells_in(region).responses
