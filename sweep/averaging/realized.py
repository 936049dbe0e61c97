"""The cube's variables in single trials, before any mean is taken."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.spec import Spec
from sweep.trials import Fits

from .choosing import choose, measure_all
from .variables import RULE


class Realized(NamedTuple):
    title: str
    per_coefficient: bool = False


def realized_variables(spec: Spec) -> dict[str, Realized]:
    """What `realized` gives, in its order. All of the spec's metrics must be of one fit."""
    eout = {"eout": Realized("realized Eout")}
    metrics = {name: Realized(m.title, m.per_coefficient) for name, m in spec.metrics.items()}
    if not spec.rules:
        return eout | {"ein": Realized("realized Ein")} | metrics
    labels = {axis: Realized(spec.axes[axis].title or axis) for axis in _numeric_axes(spec)}
    return {
        RULE + name: each._replace(title=f"{each.title} of the rule's choice")
        for name, each in (eout | metrics | labels).items()
    }


def realized(spec: Spec, fits: Fits) -> list[Floats]:
    """The variables of the rules' choices if the spec has rules, and else those of every fit.

    Each is shaped (trial, response, rule or setting). A metric of each coefficient takes up one
    entry for each.
    """
    measured = measure_all(spec, fits)
    if not spec.rules:
        return [fits.eout, fits.ein, *_metrics(spec, measured | {"eout": fits.eout})]
    choices, tuning = choose(spec, fits, measured, sample_noise=False), fits.draws.cells.tuning
    eout = choices.by_batch[f"{RULE}eout"]
    by_setting = dict(zip(tuning, np.meshgrid(*tuning.values(), indexing="ij"), strict=True))
    labels = [
        by_setting[axis].ravel()[choices.settings] if axis in tuning else np.nan
        for axis in _numeric_axes(spec)
    ]
    return [
        eout,
        *_metrics(spec, measured | choices.by_batch, RULE),
        *(np.where(np.isnan(eout), np.nan, each) for each in labels),
    ]


def _metrics(spec: Spec, measured: Mapping[str, Floats], prefix: str = "") -> list[Floats]:
    """A metric of one trial is what it would be if that trial were the only one."""
    found = []
    for metric in spec.metrics.values():
        own = {each.name: measured[each.tally(prefix)] for each in metric.measures}
        values = metric.finish({"eout": measured[f"{prefix}eout"]} | own)
        found += list(np.moveaxis(values, 3, 0)) if metric.per_coefficient else [values]
    return found


def _numeric_axes(spec: Spec) -> list[str]:
    return [axis for axis, labels in spec.tuning.items() if not isinstance(labels[0], str)]
