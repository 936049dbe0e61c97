"""What a run would take, from timing a few of its trials and one commit on this machine."""

import math
import time
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from sweep import averaging
from sweep.cube import Commit, Manifest, Store, Tile, Writer
from sweep.files import PathLike
from sweep.spec import Region, Spec
from sweep.trials import BATCHES

from . import plan
from .backlog import MOST_CELLS, MOST_SUBTASKS, task_seconds
from .forecast import GOLDEN
from .job import Job, JobPlan
from .reuse import ReusedCube, ReusedTile
from .start import Start
from .task import Subtask, Task

MOST_SAMPLES = 32  # groups that are timed for each regularizer
SAMPLE_SECONDS = 0.05  # for each of them
SAMPLING_SECONDS = 4.0  # for all of them, if they are slow
SCHEDULER_SECONDS = 0.006  # that Dask spends on a task


class Estimate(NamedTuple):
    cells: int
    trials: int
    tasks: int  # still to run, on one core
    size: int  # bytes of the finished cube
    core_seconds: float  # still to spend, on trials and on storing them
    is_at_most: bool  # since a precision may stop the run at any time before


def estimate(spec: Spec, path: PathLike, reuse: PathLike | None, overwrite: bool) -> Estimate:
    """What `run` would take with these arguments. The cube is not touched."""
    start = Start.of(spec, path, reuse, overwrite)
    if any(spec.user_code()):
        start.vetting().do(spec)
    manifest, left = _trials_left(spec, start)
    layout, seconds, groups = manifest.layout, 0.0, 0
    for i in range(len(spec.regularizers)):
        if tiles := {tile: trials for tile, trials in left.items() if tile[0] == i}:
            seconds += _computing_seconds(spec, manifest, tiles)
            groups += len(tiles) * len(plan.groups(spec, layout, next(iter(tiles))))
    cells = sum(map(layout.cells, left))
    tasks = math.ceil(
        max(seconds / task_seconds(seconds, 1), cells / MOST_CELLS, groups / MOST_SUBTASKS)
    )
    seconds += tasks * SCHEDULER_SECONDS
    if left:
        seconds += len(left) * _storing_seconds(manifest)
    return Estimate(
        layout.cells(), manifest.trials, tasks, manifest.size, seconds, bool(manifest.precision)
    )


def _trials_left(spec: Spec, start: Start) -> tuple[Manifest, dict[Tile, float]]:
    """The manifest that the cube would have, and the mean trials to go in each unfinished tile."""
    manifest, resumed, sources = start.writer.manifest, start.writer.resumed, [start.reused]
    if resumed:
        manifest = resumed.manifest.continued_by(manifest)
    done = dict.fromkeys(manifest.layout.tiles(), 0.0)
    if resumed and resumed.manifest.differences(manifest):
        sources.append(resumed)
    elif resumed:
        survey = Store(resumed.storage, manifest).survey(with_description=False)
        done = {t: survey.records[t].done if t in survey.records else 0 for t in survey.unfinished}
    for store in filter(None, sources):
        source = ReusedCube(store, spec, manifest)
        for tile in done:
            part = ReusedTile(source, tile)
            if part.is_whole or part.only_missing:  # Otherwise every fit is made again.
                mean_trials = part.trials.sum() / manifest.layout.curves(tile)
                done[tile] = max(done[tile], part.share_of_settings * mean_trials)
    return manifest, {tile: manifest.trials - d for tile, d in done.items() if d < manifest.trials}


def _computing_seconds(spec: Spec, manifest: Manifest, trials_left: dict[Tile, float]) -> float:
    """The work in some tiles of one regularizer, from a few groups that stand for it all."""
    layout, tiles = manifest.layout, list(trials_left)
    bounds = np.cumsum([0, *(trials_left[tile] * layout.curves(tile) for tile in tiles)])
    first = plan.groups(spec, layout, tiles[0])[0]
    _compile(spec, first)
    paces: dict[str, float] = {}
    samples: list[float] = []
    deadline = time.monotonic() + SAMPLING_SECONDS
    while len(samples) < MOST_SAMPLES and (not samples or time.monotonic() < deadline):
        # Pick a point of all the work, then the tile that it falls in, and then the group.
        at = (0.5 + len(samples) * GOLDEN) % 1 * bounds[-1]
        place = int(np.searchsorted(bounds, at, side="right")) - 1
        share_of_tile = (at - bounds[place]) / (bounds[place + 1] - bounds[place])
        groups = plan.groups(spec, layout, tiles[place])
        region = groups[int(share_of_tile * len(groups))]
        if str(region) not in paces:
            paces[str(region)] = _seconds_a_curve(spec, region, trials_left[tiles[place]])
        samples.append(paces[str(region)])
    return mean(samples) * float(bounds[-1])


def _compile(spec: Spec, region: Region) -> None:
    """Do one step of a group's first curve, at a single setting."""
    one_cell = {axis: places[:1] for axis, places in region.items()}
    one_cell |= {axis: [-1] for axis in spec.tuning}
    Task([Subtask(one_cell, range(BATCHES), None)], 0.0).do(spec)


def _seconds_a_curve(spec: Spec, region: Region, trials: float) -> float:
    """What a trial of a group takes for each curve, with its share of setting up and finishing."""
    count, started = math.ceil(trials / BATCHES) * BATCHES, time.perf_counter()
    curves = list(range(math.prod(map(len, region.values()))))
    job = Job(spec, region, JobPlan(curves, 0, count))
    task = Task([Subtask(region, range(count), None)], SAMPLE_SECONDS)
    (outcome,) = task.do(spec)
    job.tree.blocks = outcome.blocks
    if total := job.unbroken_total(more_than=0):
        averaging.finish(spec, job.cells, total[1], total[0])
    rest = (count - job.done) * outcome.seconds_a_trial
    return (time.perf_counter() - started + rest) / count / len(curves)


def _storing_seconds(manifest: Manifest) -> float:
    """What one tile takes to commit, in a temporary folder."""
    with TemporaryDirectory() as folder, Writer(Path(folder, "cube"), manifest) as writer:
        commits = writer.commit_queue(writer.survey(with_description=False))
        tile, started = next(manifest.layout.tiles()), time.perf_counter()
        chunks = {name: manifest.layout.empty_chunk(name) for name in manifest.layout.variables}
        commits.put(Commit(tile, chunks, {}, progress=0, has_met_goal=False))
        commits.wait()
        return time.perf_counter() - started
