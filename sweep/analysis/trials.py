"""Questions that go back to the problem behind a cube."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from sweep import problems
from sweep.errors import InputError, listing
from sweep.problems import Cells, Problem, RandomTargets
from sweep.regularizers import Custom, Regularizer
from sweep.solving import strengths
from sweep.spec import Spec
from sweep.version import METHOD_VERSION

from .selection import select, show


def spec_of(ds: xr.Dataset) -> Spec:
    if "spec" not in ds.attrs:
        raise InputError("this needs the cube's attributes, which the selection has dropped")
    return Spec.from_record(json.loads(ds.attrs["spec"]))


def problem_of(ds: xr.Dataset) -> Problem:
    """The problem that filled a cube. A table is read again, and its hash checked."""
    spec = spec_of(ds)
    if ds.attrs["method_version"] != METHOD_VERSION:
        raise InputError("this cube's trials were drawn by another version of the sampling method")
    return problems.create(spec)


def deterministic_noise(ds: xr.Dataset) -> xr.DataArray:
    """The expected energy of the target's orders that the degree cannot fit."""
    spec = spec_of(ds)
    if spec.data:
        raise InputError("a table's target is unknown, and so is its deterministic noise")
    noise = xr.apply_ufunc(
        RandomTargets(spec).deterministic_noise, ds.degree, ds.qf, keep_attrs=False
    )
    return noise.rename("deterministic_noise").assign_attrs(long_name="deterministic noise")


def replay(ds: xr.Dataset, trials: int = 1000, **cell: Any) -> xr.Dataset:
    """Recompute the first `trials` single trials of a cell: data, target, weights, Ein and Eout.

    Give a label for each axis that has several. `lam` may be any value or list of values, and
    defaults to the cube's own. For a user's regularizer, give the object as `regularizer`.
    """
    if not isinstance(trials, int | np.integer) or trials < 1:
        raise InputError(f"trials must be a whole number of at least 1, not {trials!r}")
    problem = problem_of(ds)
    cells = cells_at(ds, problem, cell)
    labels = {"regularizer": cells.regularizer.name, "degree": cells.degree, "n": cells.n}
    labels |= {axis: values[0] for axis, values in cells.own.items()}
    result = problem.replay(cells, range(trials)).assign_coords(labels)
    return result.squeeze("lam") if np.ndim(cell.get("lam", ds.lam)) == 0 else result


def cells_at(ds: xr.Dataset, problem: Problem, cell: dict[str, Any]) -> Cells:
    """The cells along λ that some labels pick."""
    cell = dict(cell)
    lam = np.unique(strengths("lam", cell.pop("lam", ds.lam.values)))
    if np.isinf(lam[-1]):
        raise InputError("lam must be finite")
    own_object = not isinstance(cell.get("regularizer", ""), str)
    given = Custom.wrap(cell["regularizer"]) if own_object else None
    chosen = select(ds, cell | ({"regularizer": given.name} if given else {}))
    labels = {a: np.atleast_1d(chosen[a].values) for a in problem.spec.axes() if a != "lam"}
    for axis, values in labels.items():
        if len(values) != 1:
            raise InputError(f"choose one {axis} of {listing([*map(show, values.tolist())], 16)}")
    name, degree, n = (labels.pop(axis).item() for axis in ("regularizer", "degree", "n"))
    return Cells(_runnable(problem.spec.penalties()[name], given), degree, n, labels, lam)


def _runnable(recorded: Regularizer, given: Custom | None) -> Regularizer:
    if not isinstance(recorded, Custom) or recorded.user is not None:
        return recorded
    if given is None:
        raise InputError(
            f"a cube stores no code: pass your {recorded.name!r} object as regularizer="
        )
    if given.version != recorded.version:
        raise InputError(
            f"the cube used version {recorded.version} of {given.name!r}, not {given.version}"
        )
    return replace(recorded, user=given.user)
