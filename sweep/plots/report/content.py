"""What goes on the page, cut down until it fits."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweep.analysis import answers, wording
from sweep.analysis.overview import Overview
from sweep.analysis.paths import paths
from sweep.analysis.selection import axes, axis_with, show
from sweep.analysis.tuning import has_chosen_rules, without_rules
from sweep.analysis.winners import Winners, unfinished
from sweep.errors import InputError, listing
from sweep.losses import SQUARED
from sweep.schema import Role
from sweep.spec import Spec
from sweep.trials import T_95, View

from ..choices import prepared, spread
from ..style import OKABE_ITO
from . import figures
from .figures import Image
from .pickers import Pickers, Places, every_choice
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
    pickers = Pickers.of(cube, size_axis, rivals, chosen.labels if chosen else None)
    settings = pickers.settings

    points = axis_with(cube, Role.POINTS)
    all_rows = {points: chosen.whole.grid[points][0]} if chosen and points else {}
    pictures = Pictures(chosen.whole if chosen else spec, size_axis, all_rows)
    sizes = cube[size_axis].values[spread(cube.sizes[size_axis], MOST_MODELS)].tolist()
    offered = pickers.offered(cube, pictures.room(cube, side_by_side(sizes, chosen)))
    ds = cube.isel(offered).compute()
    scenes = Scenes(ds, pickers.axes, pictures, chosen)
    distinct, scene_numbers = pickers.distinct_choices(ds)

    # The page may offer only some settings, but each is judged between all of the cube's rivals.
    kept = {axis: offered[axis] for axis in settings}
    compared = [*dict.fromkeys(["regularizer", *rivals])]
    winners = Winners.of(cube.isel(kept), compared)
    tabled = [winners]
    if "rule" in whole.dims and not winners.tuning.rules:
        tabled.append(Winners.of(with_rules.isel(kept), [*compared, "rule"]))
    every_setting = every_choice(ds, settings)
    sentences = [chosen.sentence if chosen else _sentence(winners, ds, s) for s in every_setting]
    starts = {axis: offered[axis].index(pickers.first[axis]) for axis in pickers.axes}
    tuning = winners.tuning
    has_rivals = ds.sizes["regularizer"] > 1 and not tuning.rules
    data: dict[str, Any] = {
        "pickers": [pickers.described(ds, axis, start) for axis, start in starts.items()],
        "sliders": [slider.described() for slider in scenes.sliders.values()],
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
        list(scenes.sliders.values()),
        answer,
        chosen.meaning if chosen else meaning,
        scenes.view,
        [results(each, pickers, chosen) for each in tabled],
        _spec(spec),
        _left_out(cube, ds, size_axis),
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


def _leader(winners: Winners) -> dict[str, str]:
    """The labels of one setting's best rival."""
    labels = {axis: winners.found[f"best_{axis}"].item() for axis in winners.compared}
    return {axis: show(label) for axis, label in labels.items() if pd.notna(label)}


def _sentence(winners: Winners, ds: xr.Dataset, setting: Places) -> str:
    """The answer in one setting, after the labels that tell it from the others."""
    labels = [
        f"{ds[axis].attrs.get('symbol', axis)} = {show(ds[axis][place].item())}"
        for axis, place in setting.items()
        if ds.sizes[axis] > 1
    ]
    condition = f"At {', '.join(labels)}" if labels else ""
    return answers.given(condition, answers.about_winners(winners.at(setting)))


def _left_out(cube: xr.Dataset, ds: xr.Dataset, size_axis: str) -> list[str]:
    offered = dict(ds.sizes) | {size_axis: MOST_MODELS}
    offered |= {axis: min(ds.sizes[axis], MOST_STOPS) for axis in paths(ds).values if axis}
    return [
        f"The controls offer {offered[axis]:,} of the {cube.sizes[axis]:,} values of {axis}."
        for axis in axes(cube)
        if offered[axis] < cube.sizes[axis]
    ]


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
