"""Running a sweep."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from sweep import cube
from sweep import spec as specs
from sweep.cube import Store, Writer
from sweep.errors import InputError
from sweep.spec import Spec

from .backlog import Backlog
from .plan import manifest_for
from .progress import Progress, say
from .reuse import ReusedCube

if TYPE_CHECKING:
    from distributed import Client

    from .pools import Pool

PathLike = str | os.PathLike[str]
WAIT_SECONDS = 120.0
MOST_WORKERS = 10_000


def run(
    spec: specs.Source | Spec,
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
    spec : str, path or mapping
        A preset's name, a TOML file, or a mapping of the same shape.
    path : str or path
        The cube. Only this process writes to it, so workers need no shared disk.
    client : distributed.Client, optional
        A running cluster. With none of `client`, `scheduler` and `cluster`, this machine works.
    trials : int, optional
        Takes the place of the spec's count.
    workers : int, optional
        Threads on this machine (default: every core), or jobs in a batch queue (default: 1).
    scheduler : str, optional
        The address of a running Dask scheduler.
    cluster : str, optional
        A kind of batch queue to start workers in, such as "slurm".
    wait : float
        Seconds to bear having no workers. Time in the queue of `cluster` does not count.
    reuse : str or path, optional
        An old cube to copy matching cells from.
    overwrite : bool
        Replace the cube at `path`.
    progress : bool
        Report on standard error.

    Returns
    -------
    xarray.Dataset
        The cube, as `open` gives it.

    Raises
    ------
    InputError
        If the spec or an option is bad. Nothing has then changed on disk.
    RunError
        If the run cannot go on. What it had committed is safe, and the same call resumes it.

    Examples
    --------
    >>> grid = {"regularizer": "ridge", "n": 30, "qf": 15, "sigma2": 0.25, "lam": [0.1, 0.6, 3]}
    >>> small = sweep.run({"trials": 1024, "grid": grid}, "small.zarr", progress=False)
    >>> small.eout.idxmin("lam").item()
    0.6
    """
    tell = say if progress else lambda message: None
    if not isinstance(spec, Spec):
        spec = specs.load(spec, trials).prepared()
        for note in spec.problem.notes():
            tell(note)
    writer, old = prepare(spec, path, reuse, overwrite)
    from .driver import drive  # Bad input is refused before Dask is imported.

    with _pool(writer.path, client, workers, scheduler, cluster, wait) as pool, writer:
        survey = writer.survey(with_description=False)
        if survey.damage:
            tell(f"recomputing {len(survey.damage)} damaged tiles")
        if survey.progress:
            percent = int(100 * survey.progress)
            tell(f"resuming: {percent}% of {survey.target:,} trials a cell are done")
        if old:
            tell(ReusedCube(old, writer.manifest).copy_into(spec, writer, survey))
            survey = writer.survey(with_description=False)
        if survey.unfinished:
            with Progress(progress) as shown:
                drive(spec, Backlog(spec, writer, survey), pool, shown)
    return cube.open(writer.path)


def prepare(
    spec: Spec, path: PathLike, reuse: PathLike | None, overwrite: bool
) -> tuple[Writer, Store | None]:
    """Refuse whatever can be refused without touching the disk or a cluster."""
    if "://" in str(path):
        raise InputError(f"a cube is a folder on a mounted disk, not a URL such as {path}")
    for code in spec.user_code():
        code.require()
        code.private_copy()
    spec.check_rules_by_drawing()
    writer = Writer(Path(path).expanduser(), manifest_for(spec), overwrite)
    old = Store.at(reuse) if reuse else None
    if old and writer.path.resolve().is_relative_to(old.path.resolve()):
        raise InputError("`reuse` starts a new cube, so the output must be another path")
    writer.cube_to_resume()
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
        raise InputError("choose at most one of `client`, `scheduler` and `cluster`")
    if workers is not None and (client or scheduler):
        raise InputError("`workers` cannot resize a cluster that is already running")
    if workers is not None and workers not in range(1, MOST_WORKERS + 1):
        raise InputError(f"`workers` must be from 1 to {MOST_WORKERS:,}, not {workers}")
    if not wait > 0:
        raise InputError(f"`wait` must be a positive number of seconds, not {wait}")
    if client is not None:
        return pools.Borrowed(client, wait)
    if scheduler is not None:
        return pools.Remote(scheduler, wait)
    if cluster is not None:
        return jobqueue.BatchQueue(cluster, workers, path, wait)
    return pools.Laptop(workers, wait)
