"""The page's pickers: which axes have one, which labels they offer, and where they open."""

import math
from itertools import product
from typing import Any, NamedTuple

import xarray as xr

from sweep.analysis.paths import lacks, parameters, paths, tuning_axes
from sweep.analysis.selection import axes, locate, show
from sweep.analysis.winners import places_of_best

from ..choices import keeping, usual
from ..style import capitalized

Places = dict[str, int]


class Pickers(NamedTuple):
    """Every axis has one, but for the size of the model and those that only a slider moves."""

    axes: list[str]
    settings: list[str]  # those of them that set the problem, and do not choose a rival
    first: Places  # where the page opens

    @classmethod
    def of(
        cls, cube: xr.Dataset, size_axis: str, rivals: list[str], labels: dict[str, Any] | None
    ) -> "Pickers":
        """They open at a chosen model's `labels`, or else at the best one of the usual setting."""
        own = [axis for axis in axes(cube, but=[size_axis]) if not all(_is_idle(cube, axis))]
        settings = [axis for axis in own if axis not in ("regularizer", *parameters(cube))]
        first = {axis: usual(cube, axis) for axis in own}
        if labels:
            chosen = {axis: locate(cube, axis, labels[axis]) for axis in own if axis in labels}
            return cls(own, settings, first | chosen)
        setting = {axis: first[axis] for axis in settings}
        if not cube.trials.isel(setting).any():  # Open where the run has got furthest instead.
            furthest = cube.trials.compute().argmax(...)
            setting = {axis: int(furthest[axis]) for axis in settings}
        best = places_of_best(cube.isel(setting), [*rivals, *parameters(cube)])
        return cls(own, settings, first | setting | {a: place.item() for a, place in best.items()})

    def offered(self, cube: xr.Dataset, room: int) -> dict[str, list[int]]:
        """The places on each axis that leave no more scenes than the page has `room` for."""
        counts = {axis: cube.sizes[axis] for axis in self.axes}
        is_idle = {axis: _is_idle(cube, axis) for axis in self.axes if axis != "regularizer"}
        # A reader would give up a method's parameters first, and the methods last.
        worth = {"regularizer": 3.0} | dict.fromkeys(parameters(cube), 1 / 3)
        while True:
            offered = {a: keeping(self.first[a], cube.sizes[a], n) for a, n in counts.items()}
            scenes = sum(
                math.prod(counts[axis] for axis, idle in is_idle.items() if not idle[method])
                for method in offered["regularizer"]
            )
            if scenes <= room:
                return offered
            lengths = {axis: n / worth.get(axis, 1) for axis, n in counts.items() if n > 1}
            longest = max(lengths, key=lengths.__getitem__)
            counts[longest] = min(counts[longest] - 1, math.ceil(0.8 * counts[longest]))

    def distinct_choices(self, ds: xr.Dataset) -> tuple[list[Places], list[int]]:
        """The choices that differ in more than idle pickers, and which of them each choice is."""
        is_idle = {axis: _is_idle(ds, axis) for axis in self.axes}
        distinct: dict[tuple[int, ...], int] = {}
        numbers = []
        for places in every_choice(ds, self.axes):
            key = tuple(0 if is_idle[a][places["regularizer"]] else places[a] for a in self.axes)
            numbers.append(distinct.setdefault(key, len(distinct)))
        return [dict(zip(self.axes, key, strict=True)) for key in distinct], numbers

    def described(self, ds: xr.Dataset, axis: str, start: int) -> dict[str, Any]:
        """One of them, as the page's script needs it."""
        title, symbol = ds[axis].attrs.get("title", axis), ds[axis].attrs.get("symbol", "")
        return {
            "axis": axis,
            "title": capitalized(f"{title} {symbol}".strip()),
            "labels": [show(label) for label in ds[axis].values.tolist()],
            "isIdle": _is_idle(ds, axis),
            "start": start,
            "isRival": axis not in self.settings,
        }


def every_choice(ds: xr.Dataset, pickers: list[str]) -> list[Places]:
    places = product(*(range(ds.sizes[axis]) for axis in pickers))
    return [dict(zip(pickers, each, strict=True)) for each in places]


def _is_idle(ds: xr.Dataset, axis: str) -> list[bool]:
    """For each method, whether a picker has no say: it lacks the axis, or its slider has it."""
    if axis not in tuning_axes(ds):
        return [False] * ds.sizes["regularizer"]
    return (lacks(ds, axis) | (paths(ds) == axis)).values.tolist()
