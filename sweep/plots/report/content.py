"""What goes on the page, cut down until it fits."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from sweep.analysis import answers, wording
from sweep.analysis.estimates import T_95
from sweep.analysis.paths import lacks, parameters, paths, tuning_axes
from sweep.analysis.reasons import unreliable_notes
from sweep.analysis.selection import axes, axis_with, locate, show
from sweep.analysis.tuning import has_chosen_rules, without_rules
from sweep.analysis.winners import Winners, places_of_best, unfinished
from sweep.errors import InputError, listing
from sweep.losses import SQUARED
from sweep.schema import Role
from sweep.spec import Spec

from ..choices import keeping, prepared, spread, usual
from .pictures import Pictures
from .results import results
from .scenes import MODEL, MOST_MODELS, Chosen, Scenes, side_by_side
from .sliders import MOST_STOPS, Slider
from .surface import described, surface


class Content(NamedTuple):
    data: dict[str, Any]  # for the page's script
    sliders: list[Slider]
    answer: str
    meaning: str
    labels: tuple[str, str]  # of the pictures' axes
    is_curve: bool
    rows: str  # that the pictures predict, unless they are curves
    table: dict[str, Any]
    spec: str
    left_out: list[str]
    chosen: Chosen | None


def gather(cube: xr.Dataset, spec: Spec, chosen: Chosen | None) -> Content:
    cube = prepared(cube, {})
    cube = cube if has_chosen_rules(cube) else without_rules(cube)
    if missing := spec.grid.keys() - cube.coords.keys():
        raise InputError(f"the page needs the {min(missing)}, which the selection has dropped")
    size_axis = axis_with(cube, Role.COMPLEXITY) or MODEL
    if size_axis == MODEL:
        cube = cube.expand_dims({MODEL: [0]})
    rivals = [axis for axis in ("regularizer", size_axis, "rule") if cube.sizes.get(axis, 1) > 1]
    pickers = [axis for axis in axes(cube) if axis != size_axis and _is_picked(cube, axis)]
    settings = [axis for axis in pickers if axis not in ("regularizer", *parameters(cube))]
    first = _first_places(cube, settings, rivals, chosen)

    sliders = {axis: Slider.along(cube, axis) for axis in paths(cube).values}
    points = axis_with(cube, Role.POINTS)
    all_rows = {points: chosen.whole.grid[points][0]} if chosen and points else {}
    pictures = Pictures(chosen.whole if chosen else spec, size_axis, all_rows)
    sizes = cube[size_axis].values[spread(cube.sizes[size_axis], MOST_MODELS)].tolist()
    room = pictures.room(cube, sliders, side_by_side(sizes, chosen))
    offered = _offered(cube, pickers, first, room)
    ds = cube.isel(offered)
    sliders = {axis: Slider.along(ds, axis) for axis in paths(ds).values}  # for what is offered
    scenes = Scenes(ds, size_axis, pickers, sliders, pictures, chosen)

    # The page may offer only some settings, but each is judged between all of the cube's rivals.
    judged = cube.isel({axis: offered[axis] for axis in settings})
    winners = Winners.of(judged, [*dict.fromkeys(["regularizer", *rivals])])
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
            described(ds, axis) | {"start": starts[axis], "isRival": axis not in settings}
            for axis in pickers
        ],
        "sliders": [slider.described() for slider in sliders.values()],
        "answers": sentences,
        "hasOptimum": any(len(slider.grid) > 1 for slider in sliders.values()),
        "isOfAFit": bool(chosen),
        "isByRule": bool(tuning.rules),
        "errorsInBand": T_95,
        "meanings": list(wording.MEANINGS.items()),
        "scenes": [scenes.at(places) for places in _every_choice(ds, pickers)],
        "rivals": [scenes.rivals(places) for places in every_setting if has_rivals],
        "surface": surface(cube, ds, pickers, size_axis, first[size_axis]),
    }
    table = results(winners, settings, pickers)
    table["note"] = wording.PLUS_MINUS if chosen else wording.optima_note(tuning)
    reasons = unreliable_notes(judged, of_optima=not tuning.rules, of_rules=bool(tuning.rules))
    table["note"] = " ".join([table["note"], *reasons])
    surface_notes = data["surface"].pop("notes") if data["surface"] else []
    view = pictures.sample and pictures.sample.view
    cost = "squared error" if spec.loss == SQUARED else f"{spec.loss.name} loss"
    return Content(
        data,
        list(sliders.values()),
        sentences[every_setting.index({axis: starts[axis] for axis in settings})],
        chosen.meaning
        if chosen
        else f"{wording.tuning_note(tuning)} Eout is the mean {cost} on new data.",
        view.labels if view else ("", ""),
        bool(view and view.is_curve),
        view.rows if view else "",
        table,
        _spec(spec),
        _left_out(cube, ds, size_axis, sliders) + surface_notes + table.pop("notes"),
        chosen,
    )


def _first_places(
    cube: xr.Dataset, settings: list[str], rivals: list[str], chosen: Chosen | None
) -> dict[str, int]:
    """Where the page opens: at the chosen model, or else at the best one of the usual setting."""
    first = {axis: usual(cube, axis) for axis in axes(cube) if axis != "lam"}
    if chosen:
        return first | {a: locate(cube, a, v) for a, v in chosen.labels.items() if a in first}
    setting = {axis: first[axis] for axis in settings}
    if not cube.trials.isel(setting).any():  # Open where the run has got furthest instead.
        furthest = cube.trials.compute().argmax(...)
        setting = {axis: int(furthest[axis]) for axis in settings}
    best = places_of_best(cube.isel(setting), [*rivals, *parameters(cube)])
    return first | setting | {axis: place.item() for axis, place in best.items()}


def _sentence(winners: Winners, setting: str) -> str:
    """The answer in one setting."""
    text = answers.about_winners(winners)
    return f"At {setting}, {text[0].lower()}{text[1:]}" if setting else text


def _is_picked(cube: xr.Dataset, axis: str) -> bool:
    """Whether an axis has a picker. A tuning axis has none if it is only ever the slider's."""
    return axis not in tuning_axes(cube) or bool((~lacks(cube, axis) & (paths(cube) != axis)).any())


def _every_choice(ds: xr.Dataset, pickers: list[str]) -> list[dict[str, int]]:
    places = product(*(range(ds.sizes[axis]) for axis in pickers))
    return [dict(zip(pickers, each, strict=True)) for each in places]


def _setting(ds: xr.Dataset, places: dict[str, int]) -> str:
    varying = {axis: ds[axis][place] for axis, place in places.items() if ds.sizes[axis] > 1}
    return ", ".join(
        f"{v.attrs.get('symbol', k)} = {show(v.item())[:80]}" for k, v in varying.items()
    )


def _left_out(
    cube: xr.Dataset, ds: xr.Dataset, size_axis: str, sliders: dict[str, Slider]
) -> list[str]:
    offered = dict(ds.sizes) | {size_axis: MOST_MODELS}
    offered |= {axis: min(ds.sizes[axis], MOST_STOPS) for axis in sliders if axis}
    notes = [
        f"The page draws {offered[axis]:,} of the {cube.sizes[axis]:,} values of {axis}."
        for axis in axes(cube)
        if offered[axis] < cube.sizes[axis]
    ]
    if waiting := int(unfinished(cube).sum()):
        notes.append(f"{waiting:,} of the cube's curves do not have all their trials yet.")
    return notes


def _offered(
    ds: xr.Dataset, pickers: list[str], first: dict[str, int], room: int
) -> dict[str, list[int]]:
    """The places on each picker's axis that the page has room for."""
    counts = {axis: ds.sizes[axis] for axis in pickers}
    while math.prod(counts.values()) > room:
        # Thin the longest axis. Regularizers are the last thing that a reader would give up.
        lengths = {a: n / 3 if a == "regularizer" else n for a, n in counts.items() if n > 1}
        axis = max(lengths, key=lengths.__getitem__)
        counts[axis] = min(counts[axis] - 1, math.ceil(0.8 * counts[axis]))
    return {axis: keeping(first[axis], ds.sizes[axis], count) for axis, count in counts.items()}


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
