"""`sweep.run`: from a spec to a finished cube, finding the range of λ if the spec has none."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import xarray as xr

from sweep import cube, notes
from sweep import spec as specs
from sweep.analysis.lam_range import rules_at_largest_lam, wider_lam
from sweep.engine import Runner, Workers
from sweep.engine.api import WAIT_SECONDS
from sweep.engine.progress import say
from sweep.engine.reproducing import run_alone
from sweep.engine.threads import numerical_work
from sweep.errors import InputError, UserCodeError, listing, unknown
from sweep.files import PathLike
from sweep.spec import Spec
from sweep.trials import Cells

if TYPE_CHECKING:
    from distributed import Client

_SCOUTING_TRIALS = 256  # enough to see where the optima lie, before the trials that count


def run(
    spec: specs.Source | Spec,
    path: PathLike,
    client: "Client | None" = None,
    *,
    trials: int | None = None,
    precision: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: str | None = None,
    wait: float = WAIT_SECONDS,
    reuse: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run a sweep, or resume, top up or grow the cube at `path`, and open the result.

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
    precision : float, optional
        Stop each curve once the 95% half-width of its best Eout is within this fraction.
    workers : int, optional
        Cores of this machine (default: all), or jobs in a batch queue (default: 1).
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
    with Runner(path, Workers(client, workers, scheduler, cluster, wait), progress) as runner:
        if not isinstance(spec, Spec):
            spec = specs.load(spec, trials, precision).prepared()
            for note in spec.problem.notes():
                runner.tell(note)
        if spec.finds_lam:
            spec = with_lam_found_so_far(spec, reuse, None if overwrite else path)
            ds = _run_finding_lam(runner, spec, reuse, overwrite)
        else:
            ds = runner.run(spec, reuse, overwrite)
        for note, count in sorted(runner.notes.items()):
            runner.tell(f"{note} ({count:,} times)" if count > 1 else note)
        for note in rules_at_largest_lam(ds):
            runner.tell(note)
        return ds


def _run_finding_lam(
    runner: Runner, spec: Spec, reuse: PathLike | None, overwrite: bool
) -> xr.Dataset:
    if reuse:  # Scouting does not look at it, and would write the cube before it was refused.
        runner.check(spec, reuse, overwrite)
    scouting = replace(spec, trials=min(spec.trials, _SCOUTING_TRIALS), precision=None)
    ds = _widened(runner, scouting, runner.run(scouting, None, overwrite))
    spec = spec.with_lam(ds.lam.values.tolist())
    return _widened(runner, spec, runner.run(spec, reuse))


def run_trial(spec: specs.Source, trial: int, cell: Mapping[str, Any]) -> None:
    """Run one trial of a sweep in this thread, to debug your own objects. It needs no cube.

    A run that your code stops prints this call. Your exception comes through as it was raised, so
    a traceback and a debugger show its frames. Where it raises `FitFailed`, the reason is printed.

    Parameters
    ----------
    spec : str, path or mapping
        As it was given to `run`.
    trial : int
        The trial's number, from 0.
    cell : mapping
        A label on each axis that has several. A tuning axis such as `lam` may have a list, and by
        default has all the labels of the spec.

    Examples
    --------
    >>> grid = {"regularizer": "ridge", "n": [20, 30], "qf": 15, "sigma2": 0.25, "lam": [0.1, 3]}
    >>> sweep.run_trial({"grid": grid}, 37, {"n": 30})
    """
    if not isinstance(trial, Integral) or trial < 0:
        raise InputError(f"a trial's number is a whole number from 0, not {trial!r}")
    loaded = specs.load(spec).prepared()
    for code in loaded.user_code():
        code.require()
    try:
        with numerical_work(), notes.collected() as noted:
            run_alone(loaded, _curve_at(loaded, cell), int(trial))
    except UserCodeError as error:
        failure = error.__cause__ or error
    else:
        for note in noted:
            say(note)
        return
    raise failure  # Outside the handler, so that the traceback shows nothing else.


def _curve_at(spec: Spec, cell: Mapping[str, Any]) -> Cells:
    if foreign := cell.keys() - spec.grid.keys():
        raise InputError(unknown("axis", min(foreign), spec.grid))
    labels = dict(cell)
    for axis in "regularizer", *spec.problem.grid:
        choices = spec.grid[axis]
        if axis not in labels and len(choices) > 1:
            raise InputError(f"choose one {axis} of {listing([*map(str, choices)])}")
        if labels.setdefault(axis, choices[0]) not in choices:
            raise InputError(unknown(axis, labels[axis], choices))
    path = {axis: spec.axes[axis].expand(labels[axis]) for axis in labels.keys() & spec.tuning}
    return spec.curve(labels, path)


def with_lam_found_so_far(spec: Spec, *cubes: PathLike | None) -> Spec:
    """Go on from the λ of the last of these cubes that exists."""
    for path in filter(None, cubes):
        if manifest := cube.latest_manifest(path):
            spec = spec.with_lam(manifest.layout.coordinates["lam"].labels)
    return spec


def _widened(runner: Runner, spec: Spec, ds: xr.Dataset) -> xr.Dataset:
    """Grow the cube along λ until it holds every optimum."""
    while lam := wider_lam(ds):
        ds = runner.run(spec.with_lam(lam))
    return ds
