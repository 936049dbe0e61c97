"""What goes on the page, cut down until it fits."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis import optimal_lambda
from sweep.analysis.curves import load_curves
from sweep.analysis.estimates import T_95, standard_error
from sweep.analysis.selection import axes, axis_with, locate, show
from sweep.analysis.wording import describe_optimum, optima_frame, optima_headings, optima_note
from sweep.arrays import Floats
from sweep.errors import InputError, listing
from sweep.schema import Role
from sweep.spec import Spec

from ..choices import is_numeric, longest, prepared, spread, usual, zero_stand_in
from ..style import capitalized
from .pictures import Pictures, rounded

_MODEL = "model size"  # stands in where a problem has no such axis; no axis can have this name
_MOST_MODELS = 4
_MOST_LAMS = 72
_MOST_SURFACE_SIDE = 24
_MOST_SURFACE_CELLS = 20_000


class Content(NamedTuple):
    data: dict[str, Any]  # for the page's script
    labels: tuple[str, str]  # of the pictures' axes
    is_curve: bool
    rows: str  # that the pictures predict, unless they are curves
    table: list[list[str]]  # the header, then the optima
    table_note: str
    spec: str
    left_out: list[str]


def gather(cube: xr.Dataset, spec: Spec, start: dict[str, Any]) -> Content:
    cube = prepared(cube, {})
    if missing := spec.grid.keys() - cube.coords.keys():
        raise InputError(f"the page needs the {min(missing)}, which the selection has dropped")
    size_axis = axis_with(cube, Role.COMPLEXITY) or _MODEL
    if size_axis == _MODEL:
        cube = cube.expand_dims({_MODEL: [0]})
    first = {
        axis: locate(cube, axis, start[axis]) if axis in start else usual(cube, axis)
        for axis in axes(cube)
        if axis != "lam"
    }
    ds = cube.isel(
        {
            size_axis: _keeping(first[size_axis], cube.sizes[size_axis], _MOST_MODELS),
            "lam": spread(cube.sizes["lam"], _MOST_LAMS),
        }
    )
    lam = (
        ds.lam.values
        if ds.sizes["lam"] > 2
        else np.union1d(ds.lam, np.r_[0, np.logspace(-4, 2, 13)])
    )
    sizes = _with_smaller(ds[size_axis].values.tolist())
    pickers = [axis for axis in axes(ds) if axis not in (size_axis, "lam")]
    pictures = Pictures(spec, [{size_axis: size} for size in sizes], lam)
    ds = _thinned(ds, pickers, first, pictures.room(ds))
    optima = optimal_lambda(cube.sel({axis: ds[axis] for axis in axes(ds) if axis != "lam"})).load()

    scenes = []
    for places in product(*(range(ds.sizes[axis]) for axis in pickers)):
        cell = dict(zip(pickers, places, strict=True))
        panels = pictures.at({axis: ds[axis].values[place] for axis, place in cell.items()})
        curves = _curves(ds.isel(cell), optima.isel(cell), size_axis, lam)
        scenes.append({"panels": panels, "curves": curves})
    data = {
        "pickers": [
            {
                "axis": axis,
                "title": _title(ds, axis),
                "labels": _labels(ds, axis),
                "start": locate(ds, axis, cube[axis].values[first[axis]]),
            }
            for axis in pickers
        ],
        "lam": lam.tolist(),
        "zero": zero_stand_in(lam),
        "models": [_model_name(size_axis, size) for size in sizes],
        "model": _model_name(size_axis, cube[size_axis].values[first[size_axis]]),
        "startLam": start.get("lam") if (start.get("lam") or 0) < math.inf else None,
        "hasOptimum": cube.sizes["lam"] > 1,
        "errorsInBand": T_95,
        "scenes": scenes,
        "surface": _surface(cube, ds, size_axis, first[size_axis]),
    }
    left_out = [
        f"The page offers {ds.sizes[axis]:,} of the {cube.sizes[axis]:,} values of {axis}."
        for axis in axes(cube)
        if ds.sizes[axis] < cube.sizes[axis]
    ]
    if unfinished := int((ds.trials < spec.trials).sum()):
        left_out.append(f"{unfinished:,} of these curves do not have all their trials yet.")
    view = pictures.sample and pictures.sample.view
    return Content(
        data,
        view.labels if view else ("", ""),
        bool(view and view.is_curve),
        view.rows if view else "",
        _table(optima, cube.lam.values),
        optima_note(cube.lam.values),
        _spec(spec),
        left_out + data["surface"].pop("notes"),
    )


def _keeping(place: int, size: int, most: int) -> list[int]:
    """Evenly spaced places, with `place` instead of the one nearest to it."""
    places = np.array(spread(size, most))
    places[abs(places - place).argmin()] = place
    return places.tolist()


def _title(ds: xr.Dataset, axis: str) -> str:
    declared = ds[axis].attrs
    return capitalized(f"{declared.get('title', axis)} {declared.get('symbol', '')}".strip())


def _model_name(axis: str, size: Any) -> str:
    return "The model" if axis == _MODEL else f"{axis} = {show(size)}"


def _with_smaller(swept: list[int]) -> list[int]:
    """The sizes of model to draw side by side. Smaller ones join a cube that has too few."""
    lower = [d for d in (2, swept[-1] // 2, 1) if 0 < d < swept[-1] and d not in swept]
    return sorted(swept + list(dict.fromkeys(lower))[: max(3 - len(swept), 0)])


def _thinned(ds: xr.Dataset, pickers: list[str], first: dict[str, int], room: int) -> xr.Dataset:
    counts = {axis: ds.sizes[axis] for axis in pickers}
    while math.prod(counts.values()) > room:
        axis = max(
            counts,
            key=lambda axis: (
                counts[axis] / (3 if axis == "regularizer" else 1) * (counts[axis] > 1)
            ),
        )
        counts[axis] = min(counts[axis] - 1, math.ceil(0.8 * counts[axis]))
    return ds.isel(
        {axis: _keeping(first[axis], ds.sizes[axis], count) for axis, count in counts.items()}
    )


def _curves(
    cell: xr.Dataset, optima: xr.Dataset, size_axis: str, lam: Floats
) -> list[dict[str, Any]]:
    """Expected Eout at each of the slider's λ, for each size of model in the cube."""
    curves = load_curves(cell, [size_axis])
    eout, deviations, reliable = curves.eout, curves.deviations, curves.reliable
    states = np.select(
        [np.isnan(eout), np.isinf(eout), ~reliable], ["unfinished", "infinite", "unreliable"], ""
    )
    places = np.searchsorted(lam, cell.lam.values).tolist()
    return [
        {
            "model": _model_name(size_axis, size),
            "places": places,
            "eout": rounded(eout[i]),
            "se": rounded(standard_error(deviations[i]), 2),
            "states": states[i].tolist(),
            "best": rounded(np.array([optima.lam_opt[i], optima.eout[i]])),
        }
        for i, size in enumerate(cell[size_axis].values.tolist())
    ]


def _surface(cube: xr.Dataset, ds: xr.Dataset, size_axis: str, size: int) -> dict[str, Any]:
    """The optimal λ over the two longest axes, for each choice on the others."""
    too_few = len(axes(cube)) < 4
    x, y = longest(cube, 2, but=["lam"] if too_few else ["lam", _MODEL])
    x, y = sorted([x, y], key=lambda axis: not is_numeric(cube, axis))
    others = [axis for axis in axes(ds) if axis not in (x, y, size_axis, "lam")]
    layers = math.prod(ds.sizes[axis] for axis in others)
    side = min(_MOST_SURFACE_SIDE, math.isqrt(_MOST_SURFACE_CELLS // layers))
    part = cube.sel({axis: ds[axis] for axis in others}).isel(
        {size_axis: size} | {axis: spread(cube.sizes[axis], side) for axis in (x, y)}
    )
    best = optimal_lambda(part).transpose(*others, x, y)
    flags = np.select([best.lam_opt.isnull(), ~best.reliable, best.at_edge], [3, 2, 1], 0)
    return {
        "axes": [
            {"axis": axis, "title": _title(part, axis), "labels": _labels(part, axis)}
            for axis in (x, y)
        ],
        "others": others,
        "holdsModel": size_axis not in (x, y, _MODEL),
        "lam": rounded(best.lam_opt.values.ravel(), 4),
        "flags": flags.ravel().tolist(),
        "notes": [
            f"The surface shows {part.sizes[axis]} of the {cube.sizes[axis]:,} values of {axis}."
            for axis in (x, y)
            if part.sizes[axis] < cube.sizes[axis]
        ],
    }


def _table(optima: xr.Dataset, lam: Floats) -> list[list[str]]:
    dims = [str(dim) for dim in optima.eout.dims if dim != _MODEL]
    rows = optima_frame(optima).to_dict("records")
    body = [[*(show(row[dim])[:80] for dim in dims), *describe_optimum(row, lam)] for row in rows]
    return [[*dims, *optima_headings(lam)[:-1], "note"], *body]


def _spec(spec: Spec) -> str:
    """The spec, with long axes cut short, and a file's path cut to its name."""

    def lines(table: dict[str, Any], prefix: str) -> list[str]:
        found = []
        for key, value in table.items():
            if isinstance(value, dict):
                found += lines(value, f"{prefix}{key}.")
                continue
            value = Path(value).name if prefix + key in spec.problem.file_keys else value
            items = [
                json.dumps(item, ensure_ascii=False)
                for item in (value if isinstance(value, list) else [value])
            ]
            found.append(
                f"{prefix}{key} = "
                + (f"[{listing(items, 120)}]" if isinstance(value, list) else items[0])
            )
        return found

    return "\n".join(lines(spec.record(), ""))[:200_000]


def _labels(ds: xr.Dataset, axis: str) -> list[str]:
    return [show(label)[:80] for label in ds[axis].values.tolist()]
