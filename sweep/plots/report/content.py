"""What goes on the page, cut down until it fits."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweep.analysis import answers, wording
from sweep.analysis.estimates import T_95
from sweep.analysis.overview import Overview
from sweep.analysis.paths import lacks, parameters, paths, tuning_axes
from sweep.analysis.selection import axes, axis_with, locate, show
from sweep.analysis.tuning import has_chosen_rules, without_rules
from sweep.analysis.winners import Winners, places_of_best, unfinished
from sweep.errors import InputError, listing
from sweep.losses import SQUARED
from sweep.schema import Role
from sweep.spec import Spec
from sweep.trials import View

from ..choices import keeping, prepared, spread, usual
from ..style import OKABE_ITO, capitalized
from . import figures
from .figures import Image
from .pictures import Pictures
from .results import Results, results
from .scenes import MODEL, MOST_MODELS, Chosen, Scenes, side_by_side
from .sliders import MOST_STOPS, Slider


class Opening(NamedTuple):
    """What is said and shown of the whole cube, whichever of its settings the pickers offer."""

    title: str
    sentences: list[str]
    figures: list[Image]
    further_figures: list[Image]
    warnings: list[str]


class Content(NamedTuple):
    opening: Opening
    data: dict[str, Any]  # for the page's script
    sliders: list[Slider]
    answer: str  # in the setting that the page opens at
    meaning: str
    view: View | None  # any one of the pictures'
    tables: list[Results]
    spec: str
    left_out: list[str]
    chosen: Chosen | None


def gather(cube: xr.Dataset, spec: Spec, chosen: Chosen | None) -> Content:
    whole = prepared(cube, {})
    if missing := spec.grid.keys() - whole.coords.keys():
        raise InputError(f"the page needs the {min(missing)}, which the selection has dropped")
    size_axis = axis_with(whole, Role.COMPLEXITY) or MODEL
    with_rules = whole.expand_dims({MODEL: [0]}) if size_axis == MODEL else whole
    cube = with_rules if has_chosen_rules(whole) else without_rules(with_rules)
    rivals = [axis for axis in ("regularizer", size_axis, "rule") if cube.sizes.get(axis, 1) > 1]
    pickers = [axis for axis in axes(cube) if axis != size_axis and not all(_is_idle(cube, axis))]
    settings = [axis for axis in pickers if axis not in ("regularizer", *parameters(cube))]
    first = _first_places(cube, settings, rivals, chosen)

    sliders = {axis: Slider.along(cube, axis) for axis in paths(cube).values}
    points = axis_with(cube, Role.POINTS)
    all_rows = {points: chosen.whole.grid[points][0]} if chosen and points else {}
    pictures = Pictures(chosen.whole if chosen else spec, size_axis, all_rows)
    sizes = cube[size_axis].values[spread(cube.sizes[size_axis], MOST_MODELS)].tolist()
    room = pictures.room(cube, sliders, side_by_side(sizes, chosen))
    offered = _offered(cube, pickers, first, room)
    ds = cube.isel(offered).compute()
    sliders = {axis: Slider.along(ds, axis) for axis in paths(ds).values}  # for what is offered
    scenes = Scenes(ds, pickers, sliders, pictures, chosen)
    distinct, scene_numbers = _distinct_choices(ds, pickers)

    # The page may offer only some settings, but each is judged between all of the cube's rivals.
    kept = {axis: offered[axis] for axis in settings}
    compared = [*dict.fromkeys(["regularizer", *rivals])]
    winners = Winners.of(cube.isel(kept), compared)
    tabled = [winners]
    if "rule" in whole.dims and not winners.tuning.rules:
        tabled.append(Winners.of(with_rules.isel(kept), [*compared, "rule"]))
    every_setting = _every_choice(ds, settings)
    sentences = [
        chosen.sentence if chosen else _sentence(winners.at(places), _setting(ds, places))
        for places in every_setting
    ]
    starts = {axis: offered[axis].index(first[axis]) for axis in pickers}
    tuning = winners.tuning
    has_rivals = ds.sizes["regularizer"] > 1 and not tuning.rules
    data: dict[str, Any] = {
        "pickers": [
            _picker(ds, axis) | {"start": starts[axis], "isRival": axis not in settings}
            for axis in pickers
        ],
        "sliders": [slider.described() for slider in sliders.values()],
        "answers": sentences,
        "leaders": [] if chosen else [_leader(winners.at(each)) for each in every_setting],
        "isOfAFit": bool(chosen),
        "isByRule": bool(tuning.rules),
        "colours": [OKABE_ITO[0], *OKABE_ITO[2:], OKABE_ITO[1]],  # Orange is the fit's.
        "errorsInBand": T_95,
        "meanings": list(wording.MEANINGS.items()),
        "sceneNumbers": scene_numbers,
        "scenes": [scenes.at(places) for places in distinct],
        "rivals": [scenes.rivals(places) for places in every_setting if has_rivals],
    }
    answer = sentences[every_setting.index({axis: starts[axis] for axis in settings})]
    cost = "squared error" if spec.loss == SQUARED else f"{spec.loss.name} loss"
    meaning = f"{wording.tuning_note(tuning)} Eout is the mean {cost} on new data."
    says_more = len(tabled) > 1 or any(cube.sizes[axis] > 1 for axis in settings)
    return Content(
        _opening(whole, chosen, says_more),
        data,
        list(sliders.values()),
        answer,
        chosen.meaning if chosen else meaning,
        scenes.view,
        [results(each, settings, pickers, chosen) for each in tabled],
        _spec(spec),
        _left_out(cube, ds, size_axis, sliders),
        chosen,
    )


def _opening(cube: xr.Dataset, chosen: Chosen | None, says_more: bool) -> Opening:
    """Unless the whole cube `says_more`, the answer in its one setting is enough."""
    if chosen:
        return Opening("The chosen model", [], [], [], chosen.warnings)
    overview, waiting = Overview(cube), unfinished(cube)
    progress = f"{int(waiting.sum()):,} of its {waiting.size:,} curves lack some of their trials"
    return Opening(
        overview.question,
        overview.sentences() if says_more or overview.is_about_overfitting else [],
        figures.answering(cube),
        figures.further(cube),
        [f"the run is unfinished: {progress}"] if waiting.any() else [],
    )


def _picker(ds: xr.Dataset, axis: str) -> dict[str, Any]:
    declared = ds[axis].attrs
    return {
        "axis": axis,
        "title": capitalized(f"{declared.get('title', axis)} {declared.get('symbol', '')}".strip()),
        "labels": [show(label) for label in ds[axis].values.tolist()],
        "isIdle": _is_idle(ds, axis),
    }


def _leader(winners: Winners) -> dict[str, str]:
    """The labels of one setting's best rival."""
    labels = {axis: winners.found[f"best_{axis}"].item() for axis in winners.compared}
    return {axis: show(label) for axis, label in labels.items() if pd.notna(label)}


def _first_places(
    cube: xr.Dataset, settings: list[str], rivals: list[str], chosen: Chosen | None
) -> dict[str, int]:
    """Where the page opens: at the chosen model, or else at the best one of the usual setting."""
    first = {axis: usual(cube, axis) for axis in axes(cube, but=["lam"])}
    if chosen:
        return first | {a: locate(cube, a, v) for a, v in chosen.labels.items() if a in first}
    setting = {axis: first[axis] for axis in settings}
    if not cube.trials.isel(setting).any():  # Open where the run has got furthest instead.
        furthest = cube.trials.compute().argmax(...)
        setting = {axis: int(furthest[axis]) for axis in settings}
    best = places_of_best(cube.isel(setting), [*rivals, *parameters(cube)])
    return first | setting | {axis: place.item() for axis, place in best.items()}


def _sentence(winners: Winners, setting: str) -> str:
    return answers.given(setting and f"At {setting}", answers.about_winners(winners))


def _is_idle(ds: xr.Dataset, axis: str) -> list[bool]:
    """For each method, whether a picker has no say: it lacks the axis, or its slider has it."""
    if axis not in tuning_axes(ds):
        return [False] * ds.sizes["regularizer"]
    return (lacks(ds, axis) | (paths(ds) == axis)).values.tolist()


def _distinct_choices(ds: xr.Dataset, pickers: list[str]) -> tuple[list[dict[str, int]], list[int]]:
    """The choices that differ in more than idle pickers, and which of them each choice is."""
    is_idle = {axis: _is_idle(ds, axis) for axis in pickers}
    distinct: dict[tuple[int, ...], int] = {}
    numbers = []
    for places in _every_choice(ds, pickers):
        key = tuple(0 if is_idle[a][places["regularizer"]] else places[a] for a in pickers)
        numbers.append(distinct.setdefault(key, len(distinct)))
    return [dict(zip(pickers, key, strict=True)) for key in distinct], numbers


def _every_choice(ds: xr.Dataset, pickers: list[str]) -> list[dict[str, int]]:
    places = product(*(range(ds.sizes[axis]) for axis in pickers))
    return [dict(zip(pickers, each, strict=True)) for each in places]


def _setting(ds: xr.Dataset, places: dict[str, int]) -> str:
    varying = {axis: ds[axis][place] for axis, place in places.items() if ds.sizes[axis] > 1}
    return ", ".join(f"{v.attrs.get('symbol', k)} = {show(v.item())}" for k, v in varying.items())


def _left_out(
    cube: xr.Dataset, ds: xr.Dataset, size_axis: str, sliders: dict[str, Slider]
) -> list[str]:
    offered = dict(ds.sizes) | {size_axis: MOST_MODELS}
    offered |= {axis: min(ds.sizes[axis], MOST_STOPS) for axis in sliders if axis}
    return [
        f"The controls offer {offered[axis]:,} of the {cube.sizes[axis]:,} values of {axis}."
        for axis in axes(cube)
        if offered[axis] < cube.sizes[axis]
    ]


def _offered(
    ds: xr.Dataset, pickers: list[str], first: dict[str, int], room: int
) -> dict[str, list[int]]:
    """The places on each picker's axis that leave no more scenes than the page has room for."""
    counts = {axis: ds.sizes[axis] for axis in pickers}
    is_idle = {axis: _is_idle(ds, axis) for axis in pickers if axis != "regularizer"}
    # A reader would give up a method's parameters first, and the methods last.
    worth = {"regularizer": 3.0} | dict.fromkeys(parameters(ds), 1 / 3)
    while True:
        offered = {axis: keeping(first[axis], ds.sizes[axis], n) for axis, n in counts.items()}
        scenes = sum(
            math.prod(counts[axis] for axis, idle in is_idle.items() if not idle[method])
            for method in offered["regularizer"]
        )
        if scenes <= room:
            return offered
        lengths = {axis: n / worth.get(axis, 1) for axis, n in counts.items() if n > 1}
        longest = max(lengths, key=lengths.__getitem__)
        counts[longest] = min(counts[longest] - 1, math.ceil(0.8 * counts[longest]))


def _spec(spec: Spec) -> str:
    """The spec, with long axes cut short, and a file's path cut to its name."""

    def lines(table: dict[str, Any], prefix: str) -> list[str]:
        found = []
        for key, value in table.items():
            if isinstance(value, dict):
                found += lines(value, f"{prefix}{key}.")
                continue
            value = Path(value).name if prefix + key in spec.problem.file_keys else value
            text = json.dumps(value, ensure_ascii=False)
            if isinstance(value, list):
                text = f"[{listing([json.dumps(each, ensure_ascii=False) for each in value], 120)}]"
            found.append(f"{prefix}{key} = {text}")
        return found

    return "\n".join(lines(spec.record(), ""))[:200_000]
