"""What goes on the page, cut down until it fits."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis.estimates import T_95
from sweep.analysis.selection import axes, axis_with, locate, show
from sweep.analysis.wording import describe_optimum, optima_frame, optima_headings, optima_note
from sweep.arrays import Floats
from sweep.errors import InputError, listing
from sweep.schema import Role
from sweep.spec import Spec

from ..choices import prepared, spread, usual, zero_stand_in
from .pictures import Pictures
from .scenes import MODEL, Chosen, Scenes, model_name, sentence, verdicts
from .surface import described, surface

_MOST_MODELS = 4
_MOST_LAMS = 72
_MEANING = "Eout is the mean squared error on new data."


class Content(NamedTuple):
    data: dict[str, Any]  # for the page's script
    answer: str
    meaning: str
    labels: tuple[str, str]  # of the pictures' axes
    is_curve: bool
    rows: str  # that the pictures predict, unless they are curves
    table: dict[str, Any]
    spec: str
    left_out: list[str]


def gather(cube: xr.Dataset, spec: Spec, chosen: Chosen | None) -> Content:
    cube = prepared(cube, {}).drop_dims("rule", errors="ignore")
    if missing := spec.grid.keys() - cube.coords.keys():
        raise InputError(f"the page needs the {min(missing)}, which the selection has dropped")
    size_axis = axis_with(cube, Role.COMPLEXITY) or MODEL
    if size_axis == MODEL:
        cube = cube.expand_dims({MODEL: [0]})
    rivals = ["regularizer", *(axis for axis in spec.tuning if axis != "lam")]
    first = _first_places(cube, size_axis, rivals, chosen)
    ds = cube.isel({size_axis: _keeping(first[size_axis], cube.sizes[size_axis], _MOST_MODELS)})
    lam, swept = _slider_lams(ds.lam.values), ds[size_axis].values.tolist()
    sizes = swept if chosen else _with_smaller(swept)
    points = axis_with(cube, Role.POINTS)
    all_rows = {points: chosen.whole.grid[points][0]} if chosen and points else {}
    pictures = Pictures(chosen.whole if chosen else spec, size_axis, sizes, all_rows)
    pickers = [axis for axis in axes(ds) if axis not in (size_axis, "lam")]
    ds = _thinned(ds, pickers, first, pictures.room(ds, lam)).load()

    scenes, contests = (
        Scenes(ds, size_axis, lam, pictures, chosen),
        verdicts(ds, size_axis, rivals[1:]),
    )
    settings = [axis for axis in pickers if axis not in rivals]
    starts = {axis: locate(ds, axis, cube[axis].values[first[axis]]) for axis in pickers}
    answers = [
        chosen.sentence if chosen else sentence(contests.isel(places), _setting(ds, places))
        for places in _every_choice(ds, settings)
    ]
    data = {
        "pickers": [
            described(ds, axis) | {"start": starts[axis], "isRival": axis in rivals}
            for axis in pickers
        ],
        "lam": lam.tolist(),
        "zero": zero_stand_in(lam),
        "models": [
            {"name": model_name(size_axis, size), "isSwept": size in swept} for size in sizes
        ],
        "answers": answers,
        "hasOptimum": cube.sizes["lam"] > 1,
        "hasRivals": ds.sizes["regularizer"] > 1,
        "isOfAFit": bool(chosen),
        "errorsInBand": T_95,
        "scenes": [scenes.at(places) for places in _every_choice(ds, pickers)],
        "surface": surface(cube, ds, size_axis, first[size_axis]),
    }
    view = pictures.sample and pictures.sample.view
    return Content(
        data,
        answers[_flat_place(ds, settings, starts)],
        chosen.meaning if chosen else _MEANING,
        view.labels if view else ("", ""),
        bool(view and view.is_curve),
        view.rows if view else "",
        _table(scenes.optima, contests, pickers, settings, ds.lam.values),
        _spec(spec),
        _left_out(cube, ds, spec) + data["surface"].pop("notes"),
    )


def _first_places(
    cube: xr.Dataset, size_axis: str, rivals: list[str], chosen: Chosen | None
) -> dict[str, int]:
    """Where the page opens: at the chosen model, or else at the best one of the usual setting."""
    first = {axis: usual(cube, axis) for axis in axes(cube) if axis != "lam"}
    if chosen:
        return first | {a: locate(cube, a, v) for a, v in chosen.labels.items() if a in first}
    contested = [*rivals, size_axis]
    eout = cube.eout.isel({axis: first[axis] for axis in first if axis not in contested}).load()
    least = eout.round(12).fillna(np.inf).min("lam").argmin(contested)
    return first | {str(axis): int(place) for axis, place in least.items()}


def _slider_lams(swept: Floats) -> Floats:
    if len(swept) > 2:
        return swept[spread(len(swept), _MOST_LAMS)]
    return np.union1d(swept, np.r_[0, np.logspace(-4, 2, 13)])


def _every_choice(ds: xr.Dataset, pickers: list[str]) -> list[dict[str, int]]:
    places = product(*(range(ds.sizes[axis]) for axis in pickers))
    return [dict(zip(pickers, each, strict=True)) for each in places]


def _flat_place(ds: xr.Dataset, pickers: list[str], places: dict[str, int]) -> int:
    """Where a choice is in `_every_choice`."""
    flat = 0
    for axis in pickers:
        flat = flat * ds.sizes[axis] + places[axis]
    return flat


def _setting(ds: xr.Dataset, places: dict[str, int]) -> str:
    varying = {axis: ds[axis][place] for axis, place in places.items() if ds.sizes[axis] > 1}
    return ", ".join(
        f"{v.attrs.get('symbol', k)} = {show(v.item())[:80]}" for k, v in varying.items()
    )


def _left_out(cube: xr.Dataset, ds: xr.Dataset, spec: Spec) -> list[str]:
    offered = dict(ds.sizes) | {"lam": min(ds.sizes["lam"], _MOST_LAMS)}
    notes = [
        f"The page offers {offered[axis]:,} of the {cube.sizes[axis]:,} values of {axis}."
        for axis in axes(cube)
        if offered[axis] < cube.sizes[axis]
    ]
    if unfinished := int((ds.trials < (1 if spec.precision else spec.trials)).sum()):
        notes.append(f"{unfinished:,} of these curves do not have all their trials yet.")
    return notes


def _keeping(place: int, size: int, most: int) -> list[int]:
    """Evenly spaced places, with `place` instead of the one nearest to it."""
    places = np.array(spread(size, most))
    places[abs(places - place).argmin()] = place
    return places.tolist()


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


def _table(
    optima: xr.Dataset, contests: xr.Dataset, pickers: list[str], settings: list[str], lam: Floats
) -> dict[str, Any]:
    dims = [str(dim) for dim in optima.eout.dims if dim != MODEL]
    shown = [dim for dim in dims if optima.sizes[dim] > 1 or dim == "regularizer"]
    has_rivals = contests.contender.size > contests.eout.size
    judged = optima.assign(
        contender=contests.contender.broadcast_like(optima.eout) & has_rivals,
        decided=contests.decided.broadcast_like(optima.eout),
    )
    place_of = {a: {label: i for i, label in enumerate(optima[a].values.tolist())} for a in pickers}
    rows = []
    for row in optima_frame(judged).to_dict("records"):
        *numbers, doubts = describe_optimum(row, lam)
        verdict = ("the best" if row["decided"] else "may be the best") * bool(row["contender"])
        places = {axis: place_of[axis][row[axis]] for axis in pickers}
        rows.append(
            {
                "cells": [
                    *(show(row[dim])[:80] for dim in shown),
                    *numbers,
                    ", ".join(filter(None, [verdict, doubts])),
                ],
                "setting": _flat_place(optima, settings, places),
                "scene": _flat_place(optima, pickers, places),
            }
        )
    names = [optima[dim].attrs.get("title", dim) for dim in shown]
    return {
        "header": [*names, *optima_headings(lam)[:-1], "note"],
        "rows": rows,
        "note": optima_note(lam),
    }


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
