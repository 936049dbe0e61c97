"""Running a sweep, and estimating one."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cloudpickle
import xarray as xr

from sweep import cube, problems
from sweep import spec as specs
from sweep.cube import Store, Tile, Writer
from sweep.errors import InputError
from sweep.problems import Problem

from .plan import Plan, manifest_for
from .progress import Progress, say
from .reuse import Donor

if TYPE_CHECKING:
    from distributed import Client

    from .pools import Pool

PathLike = str | os.PathLike[str]
WAIT_SECONDS = 120.0
MOST_WORKERS = 10_000


def run(
    spec: specs.Source | Problem,
    path: PathLike,
    client: "Client | None" = None,
    *,
    trials: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | None = None,
    wait: float = WAIT_SECONDS,
    reuse: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run a sweep, or resume or top up the cube at `path`, and open the result.

    Parameters
    ----------
    spec
        A preset's name, a TOML file, or a mapping of the same shape.
    path
        The cube. Only this process writes to it, so workers need no shared disk.
    client, scheduler, cluster
        At most one of: a Dask client, a scheduler's address, a batch queue such as "slurm".
        With none, the sweep runs on this machine.
    trials
        Takes the place of the spec's count.
    workers
        Threads on this machine (default: every core), or jobs in a batch queue (default: 1).
    wait
        Seconds to bear having no workers. Time in the queue of `cluster` does not count.
    reuse
        An old cube to copy matching slices from.
    overwrite
        Replace the cube at `path`.
    progress
        Report on standard error.
    """
    tell = say if progress else lambda message: None
    if isinstance(spec, Problem):
        problem = spec
    else:
        problem = problems.create(specs.load(spec, trials))
        for note in problem.notes():
            tell(note)
    writer, old = _prepare(problem, path, reuse, overwrite)
    from .driver import drive  # Bad input is refused before Dask is imported.

    with _pool(writer.path, client, workers, scheduler, cluster, wait) as pool, writer:
        survey = writer.survey()
        if survey.damage:
            tell(f"recomputing {len(survey.damage)} damaged tiles")
        if survey.progress:
            done = int(100 * survey.progress)
            tell(f"resuming: {done}% of {survey.target:,} trials a cell are done")
        held = dict(survey.trials)
        if old:
            _copy(Donor(old, writer.manifest), writer, held, tell)
        plan = Plan(problem, writer.manifest, held)
        if seconds := plan.seconds():
            with Progress(seconds, progress) as shown:
                drive(plan, pool, writer, shown)
    return cube.open(writer.path)


class Estimate(NamedTuple):
    cells: int
    trials: int
    tasks: int  # still to run
    size: int  # bytes of the finished cube
    core_seconds: float  # still to spend


def estimate(problem: Problem, path: PathLike, reuse: PathLike | None, overwrite: bool) -> Estimate:
    """What a run would take. Nothing is written."""
    writer, old = _prepare(problem, path, reuse, overwrite)
    manifest, held = writer.manifest, {}
    if standing := writer.standing():
        manifest, held = standing.manifest.resumed(manifest), standing.survey().trials
    if old:
        held |= {tile: trials for tile, trials, _ in Donor(old, manifest).tiles(held)}
    plan, layout = Plan(problem, manifest, held), manifest.layout
    size = layout.tile_bytes * layout.tile_total
    return Estimate(layout.cells(), manifest.trials, plan.tasks(), size, plan.seconds())


def _prepare(
    problem: Problem, path: PathLike, reuse: PathLike | None, overwrite: bool
) -> tuple[Writer, Store | None]:
    """Refuse whatever can be refused without touching the disk or a cluster."""
    if "://" in str(path):
        raise InputError(f"a cube is a folder on a mounted disk, not a URL such as {path}")
    writer = Writer(Path(path).expanduser(), manifest_for(problem), overwrite)
    old = Store.at(reuse) if reuse else None
    if old and writer.path.resolve().is_relative_to(old.path.resolve()):
        raise InputError("--reuse starts a new cube, so the output must be another path")
    writer.standing()
    for name, regularizer in problem.spec.penalties().items():
        try:
            cloudpickle.dumps(regularizer)
        except Exception as error:
            raise InputError(f"regularizer {name!r} cannot be sent to workers: {error}") from error
    return writer, old


def _pool(
    path: Path,
    client: "Client | None",
    workers: int | None,
    scheduler: str | None,
    cluster: str | None,
    wait: float,
) -> "Pool":
    from . import jobqueue, pools

    if sum(choice is not None for choice in (client, scheduler, cluster)) > 1:
        raise InputError("choose at most one of a client, --scheduler and --cluster")
    if workers is not None and (client or scheduler):
        raise InputError("--workers cannot resize a cluster that is already running")
    if workers is not None and workers not in range(1, MOST_WORKERS + 1):
        raise InputError(f"--workers must be from 1 to {MOST_WORKERS:,}, not {workers}")
    if not wait > 0:
        raise InputError(f"--wait must be a positive number of seconds, not {wait}")
    if client is not None:
        return pools.Borrowed(client, wait)
    if scheduler is not None:
        return pools.Remote(scheduler, wait)
    if cluster is not None:
        return jobqueue.BatchQueue(cluster, workers, path, wait)
    return pools.Laptop(workers, wait)


def _copy(donor: Donor, writer: Writer, held: dict[Tile, int], tell: Callable[[str], None]) -> None:
    layout, cells = writer.manifest.layout, 0
    for tile, trials, means in donor.tiles(held):
        writer.commit(tile, trials, means)
        held[tile], cells = trials, cells + layout.cells(tile)
    why = "; ".join(donor.obstacles) or "no slice is missing here and within the trial count there"
    tell(f"reused {cells:,} of {layout.cells():,} cells" + ("" if cells else f": {why}"))
