"""Questions that go back to the problem behind a cube."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from sweep.averaging.variables import COEFFICIENT
from sweep.discovery import look_up
from sweep.engine import probes
from sweep.engine.sampling import plain_fits, sampled
from sweep.errors import InputError, listing
from sweep.regularizers import linear, resolve
from sweep.schema import listed
from sweep.solving import strengths
from sweep.spec import Spec
from sweep.trials import Cells, Fits
from sweep.user_code import UserCode

from .records import spec_of
from .selection import select, show

MOST_REPLAYED = 10**8


def with_objects(spec: Spec, choices: Mapping[str, Any]) -> tuple[Spec, dict[str, Any]]:
    """Put in the user's objects that `choices` holds by kind, such as `problem` or `rule`.

    It may also hold all of them at once, as a `spec` that has been read. Returns the cube's spec
    with the objects, and the choices as plain labels.
    """
    choices = dict(choices)
    given = {}
    if isinstance(choices.get("spec"), Spec):
        given = {(code.kind, code.name): code.instance for code in choices.pop("spec").user_code()}
    if (problem := choices.pop("problem", None)) is not None:
        if not spec.problem.code:
            raise InputError(f"the cube's problem is the built-in {spec.problem.name!r}")
        given["problem", spec.problem.name] = problem
    for kind in choices.keys() & {"regularizer", "rule", "metric"}:
        chosen = listed(choices[kind])
        users = [_code(kind, each) for each in chosen if not isinstance(each, str)]
        given |= {(kind, code.name): code.instance for code in users if code}
        choices[kind] = [getattr(each, "name", each) for each in chosen]

    def restored(code: UserCode) -> UserCode:
        found = given.get((code.kind, code.name))
        return code if found is None else code.restored(found)

    return spec.with_code(restored), choices


def _code(kind: str, given: object) -> UserCode | None:
    return resolve(given).code if kind == "regularizer" else UserCode.wrap(kind, given)


def can_draw(spec: Spec, regularizer: str) -> bool:
    """Whether the spec has all the code for single trials of this regularizer."""
    codes = spec.problem.code, spec.regularizers[regularizer].code
    return all(code.instance is not None for code in codes if code)


def _require_code(ds: xr.Dataset, spec: Spec, regularizers: list[str]) -> None:
    """Refuse to go on without the user's objects, or with ones that have changed."""
    for code in spec.problem.code, *(spec.regularizers[name].code for name in regularizers):
        if code:
            code.require()
    if any(code.instance is not None for code in spec.user_code()):
        recorded = probes.from_record(json.loads(ds.attrs.get("probes", "{}")))
        probes.refuse_changed(spec.prepared(), recorded, "the cube", "Pass it as it was then")


def _labels(ds: xr.Dataset, spec: Spec, choices: Mapping[str, Any]) -> xr.Dataset:
    """The chosen coordinates of a selection. One that it has dropped comes from the spec."""
    found = xr.Dataset()
    for name, axis in spec.axes.items():
        labels = ds[name].variable if name in ds.coords else xr.Variable(name, spec.grid[name])
        found.coords[name] = labels.dims, labels.values, axis.attributes()
    found = select(found, choices)
    for name in spec.axes.keys() - ds.coords.keys():
        if found.sizes[name] > 1:
            options = listing([*map(show, found[name].values.tolist())], 16)
            raise InputError(f"the selection has dropped its {name}; say which of {options} it is")
        found = found.squeeze(name)
    return found


def deterministic_noise(ds: xr.Dataset) -> xr.DataArray:
    """The expected energy of the part of the target that the model cannot fit."""
    spec = spec_of(ds)
    needed = spec.problem.deterministic_noise_axes()
    if not needed:
        raise InputError(f"the {spec.problem.name} problem does not know its deterministic noise")
    others = {
        name: labels[0] for name, labels in spec.grid.items() if name not in {*needed, *ds.coords}
    }
    labels = _labels(ds, spec, others)

    def noise(*values: Any) -> Any:
        return spec.problem.deterministic_noise(dict(zip(needed, values, strict=True)))

    found = xr.apply_ufunc(noise, *(labels[name] for name in needed), keep_attrs=False)
    found = found.drop_vars(found.coords.keys() - ds.coords.keys())
    return found.rename("deterministic_noise").assign_attrs(long_name="deterministic noise")


def sample(ds: xr.Dataset, trials: int = 1000, **choices: Any) -> xr.Dataset:
    """What the first plain trials give, in every cell of a selection and under each rule."""
    _check_count(trials)
    spec, choices = with_objects(spec_of(ds), choices)
    named_rules, named_metrics = choices.pop("rule", None), choices.pop("metric", None)
    labels = _labels(ds, spec, choices)
    of_one_fit = {name: metric for name, metric in spec.metrics.items() if metric.of_one_fit}
    metrics = _at_hand("metric", of_one_fit, named_metrics)
    if named_metrics is None:  # A number for each coefficient would make all the others slow.
        metrics = {name: metric for name, metric in metrics.items() if not metric.per_coefficient}
    if "rule" in ds.coords and named_rules is None:
        spec = replace(spec, rules={name: spec.rules[name] for name in ds.rule.values.flat})
    rules = _at_hand("rule", spec.rules, named_rules)
    if not all(labels.sizes.values()):
        raise InputError("the selection is empty")
    _require_code(ds, spec, np.unique(labels.regularizer).tolist())

    spec = replace(spec, metrics=metrics).prepared()
    found = _sampled(replace(spec, rules={}), labels, int(trials))
    if rules:
        of_rules = labels.drop_vars(list(spec.tuning)).assign_coords(
            rule=np.array([*rules], object)
        )
        by_rules = _sampled(replace(spec, rules=rules), of_rules, int(trials))
        is_one_label = "rule" not in ds.dims and len(rules) == 1
        found = found.assign(by_rules.squeeze("rule") if is_one_label else by_rules)
    if spec.coefficients:
        found = found.assign_coords({COEFFICIENT: np.arange(spec.coefficients)})
        found = (
            found.sel({COEFFICIENT: ds[COEFFICIENT].values}) if COEFFICIENT in ds.coords else found
        )
    found = found.drop_vars(spec.axes.keys() - ds.coords.keys())
    order = dict.fromkeys([*ds.get("eout", ds).dims, "rule"])
    return found.assign_coords(trial=np.arange(trials)).transpose(
        *(dim for dim in order if dim in found.dims), ..., "trial"
    )


def _at_hand(kind: str, parts: dict[str, Any], names: list[str] | None) -> dict[str, Any]:
    """The rules or metrics that are named, or else all but those of a user's that are not given."""
    if names is None:
        return {n: p for n, p in parts.items() if not p.code or p.code.instance is not None}
    named = [look_up(kind, name, parts) for name in names]
    for part in named:
        if part.code:
            part.code.require()
    return {part.name: part for part in named}


def _sampled(spec: Spec, labels: xr.Dataset, trials: int) -> xr.Dataset:
    """The engine takes each axis's distinct labels in order. A selection may have them in any."""
    grid: dict[str, list[Any]] = {}
    places: dict[str, Any] = {}  # of the selection's labels among the sorted ones
    for name in (axis for axis in spec.axes if axis in labels.coords):
        distinct, order = np.unique(labels[name].values, return_inverse=True)
        grid[name] = distinct.tolist()
        if not labels[name].ndim:
            places[name] = 0
        elif not np.array_equal(order, np.arange(len(distinct))):
            places[name] = order
    grid |= {"rule": list(spec.rules)} if spec.rules else {}
    return xr.Dataset(sampled(spec, grid, trials)).isel(places).assign_coords(labels.coords)


def replay(ds: xr.Dataset, trials: int = 1000, **cell: Any) -> xr.Dataset:
    """The first plain trials of one cell: their data, target, weights, Ein and Eout."""
    _check_count(trials)
    spec, cell = with_objects(spec_of(ds), cell)
    cells = cells_at(ds, spec, cell)
    linear(cells.regularizer)
    parts = []
    for fits in plain_fits(spec.prepared(), cells, range(trials)):
        _check_replayed(trials * cells.settings * fits.draws.columns.size)  # the weights alone
        with cells.named_in_errors():
            parts.append(_replayed(fits))
        numbers_a_trial = sum(each.size for each in parts[0].values()) / parts[0].sizes["trial"]
        _check_replayed(trials * numbers_a_trial)
    *held, path = cells.tuning
    labels = cells.labels_at(0) | {axis: cells.tuning[axis][0] for axis in held}
    found = _joined(parts).assign(fits.draws.common_data()).assign_coords(labels)
    return found.squeeze(path) if np.ndim(cell.get(path, ds.get(path, 0))) == 0 else found


def _check_replayed(numbers: float) -> None:
    if numbers > MOST_REPLAYED:
        raise InputError(
            f"a replay holds at most {MOST_REPLAYED:,} numbers; "
            "ask for fewer trials, or for fewer values of lam"
        )


def _joined(parts: list[xr.Dataset]) -> xr.Dataset:
    """Trials side by side. Any with fewer points than the others are padded with NaN."""
    most = max(part.sizes["point"] for part in parts)
    if any(part.sizes["point"] < most for part in parts):
        parts = [part.pad(point=(0, most - part.sizes["point"])) for part in parts]
    return xr.concat(parts, "trial", join="outer")


def _replayed(fits: Fits) -> xr.Dataset:
    *_, path = fits.draws.cells.tuning
    draws, paths, along = fits.draws, fits.paths, ("trial", path)
    column, names = draws.column_names()
    weights = np.where(fits.failed[..., None], np.nan, paths.weights.dense())
    results = {
        "weights": ((*along, column), weights[:, 0]),
        "ein": (along, fits.ein[:, 0]),
        "eout": (along, fits.eout[:, 0]),
        "omega": (along, paths.omega[:, 0]),
        "d_eff": (along, paths.d_eff[:, 0]),
    }
    coords = {"trial": draws.trials.numbers, path: draws.cells.path, column: names}
    return xr.Dataset(draws.data() | results, coords)


def cells_at(ds: xr.Dataset, spec: Spec, cell: Mapping[str, Any]) -> Cells:
    """The cells along a method's path that some labels pick. λ need not be on the grid."""
    cell = dict(cell)
    given_lam = cell.pop("lam", None)
    labels = _labels(
        ds if given_lam is None else ds.assign_coords(lam=ds.get("lam", 0.0)), spec, cell
    )

    def only(axis: str) -> Any:
        values = np.atleast_1d(labels[axis].values).tolist()
        if len(values) != 1:
            raise InputError(f"choose one {axis} of {listing([*map(show, values)], 16)}")
        return values[0]

    name = only("regularizer")
    _require_code(ds, spec, [name])
    own = spec.regularizers[name].swept(spec.tuning)
    path = {axis: np.atleast_1d(labels[axis].values) for axis in own[-1:]}
    if "lam" in path:
        path["lam"] = np.unique(strengths("lam", path["lam"] if given_lam is None else given_lam))
        if np.isinf(path["lam"][-1]):
            raise InputError("lam must be finite")
    held = {axis: only(axis) for axis in ("regularizer", *spec.problem.grid, *own[:-1])}
    return spec.curve(held, path)


def _check_count(trials: object) -> None:
    if not isinstance(trials, int | np.integer) or trials < 1:
        raise InputError(f"trials must be a whole number of at least 1, not {trials!r}")
