"""What a query makes least or greatest: Eout, or a metric in its place.

Queries are written for Eout, of which less is better. So a metric enters as a *cost*: itself, or
its negative if more is better. They call that cost `eout`, until `Objective.restored` ends it.
"""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from sweep.averaging.variables import BETTER, COEFFICIENT, RULE
from sweep.discovery import look_up
from sweep.errors import InputError
from sweep.metrics import Metric, resolve
from sweep.tails.error_bars import FEWEST_TRIALS

from .estimates import Estimates, estimates, fewest_trials, with_margin
from .failures import failed
from .records import spec_of
from .selection import axes, broadcast, require_free, require_variables

Answer = TypeVar("Answer", xr.Dataset, pd.DataFrame)

_ATTRIBUTE = "objective"


class Objective(NamedTuple):
    metric: Metric | None = None

    @classmethod
    def of(cls, ds: xr.Dataset) -> "Objective":
        """The one that `judged_by` has given a selection."""
        return ds.attrs.get(_ATTRIBUTE, cls())

    def given_to(self, ds: xr.Dataset) -> xr.Dataset:
        return ds.assign_attrs({_ATTRIBUTE: self})

    @property
    def name(self) -> str:
        return self.metric.name if self.metric else "eout"

    @property
    def title(self) -> str:
        return self.metric.name if self.metric else "Eout"

    @property
    def sign(self) -> int:
        return -1 if self.metric and self.metric.greater_is_better else 1

    def signed(self, answer: Answer) -> Answer:
        """An answer with the objective's own values in place of costs, under the same names."""
        if self.sign > 0:
            return answer
        flipped: Any = {name: 0 - answer[name] for name in ("eout", "difference") if name in answer}
        return answer.assign(**flipped)

    def restored(self, answer: Answer) -> Answer:
        """The same, under the objective's own name."""
        if not self.metric:
            return answer
        names = {
            old: old.replace("eout", self.name) for old in ("eout", "eout_se") if old in answer
        }
        if isinstance(answer, pd.DataFrame):
            return self.signed(answer).rename(columns=names)
        titles = {name: each.attrs.get("long_name", "") for name, each in answer.items()}
        answer = self.signed(answer.copy())
        for name, title in titles.items():
            if self.sign < 0:
                title = title.replace("least", "greatest").replace("lower Eout", "higher Eout")
            answer[name].attrs["long_name"] = title.replace("Eout", self.name)
        return answer.rename(names)


def metric_of(ds: xr.Dataset, choice: Any) -> Metric | None:
    """The cube's metric that a name or a user's object stands for, or None for Eout."""
    if choice is None:
        return None
    known = {"eout": None} | spec_of(ds).metrics
    metric = look_up("metric", choice if isinstance(choice, str) else resolve(choice).name, known)
    if not metric or not metric.code:
        return metric
    if not isinstance(choice, str):
        return resolve(metric.code.restored(choice).instance)
    require_variables(ds, [metric.name])
    directions = {word: direction for direction, word in BETTER.items()}
    return replace(
        metric, greater_is_better=directions[ds[metric.name].attrs.get("better", "less")]
    )


def judged_by(ds: xr.Dataset, choice: Any) -> xr.Dataset:
    """The selection, for queries about a metric in place of Eout."""
    if not (metric := metric_of(ds, choice)):
        return ds
    if metric.greater_is_better is None:
        raise InputError(
            f"neither more nor less of {metric.name!r} is better, so it has no optimum; "
            "`table` gives it for methods that are tuned by Eout"
        )
    require_free(ds, [metric.name])
    return Objective(metric).given_to(along_coefficients(ds, metric))


def along_coefficients(ds: xr.Dataset, metric: Metric | None) -> xr.Dataset:
    """For a metric of each coefficient, the selection with that dimension as one of its axes."""
    if (
        not metric
        or metric.name not in ds
        or COEFFICIENT not in {*ds[metric.name].dims} - {*axes(ds)}
    ):
        return ds
    own = {COEFFICIENT: ds.sizes[COEFFICIENT]}
    lacking = {name: ds[name].variable for name in ds if COEFFICIENT not in ds[name].dims}
    return ds.assign({name: each.set_dims({**each.sizes, **own}) for name, each in lacking.items()})


def costs(ds: xr.Dataset, dims: list[str], prefix: str = "") -> Estimates:
    """Like `estimates`, for the metric that a selection is judged by."""
    objective, of_eout = Objective.of(ds), estimates(ds, dims, prefix)
    metric, name = objective.metric, prefix + objective.name
    assert metric
    if prefix == RULE and not metric.of_one_fit:
        raise InputError(f"a single fit has no {metric.name}, and so nor has a rule's choice")
    tallies = {each.name: each.tally(prefix) for each in metric.measures} | {
        "eout": f"{prefix}eout"
    }
    require_variables(ds, [f"{name}_se", "trials", *(f"{each}_batch" for each in tallies.values())])
    batches = {n: broadcast(ds, ds[f"{t}_batch"], [*dims, "batch"]) for n, t in tallies.items()}
    trials = broadcast(ds, fewest_trials(ds, dims), dims)
    with np.errstate(all="ignore"):
        value, deviations = metric.by_batch(batches)
        error = broadcast(ds, ds[f"{name}_se"], dims)
        deviations = with_margin(objective.sign * deviations, error)

    is_enough = (trials >= FEWEST_TRIALS) & (broadcast(ds, failed(ds, prefix), dims) == 0)
    reliable = np.isfinite(error) & (is_enough if metric.is_bounded else of_eout.reliable)
    # A cell that is done and has no value never competes. NaN would say that it is still to come.
    cost = np.where(np.isnan(value) & ~np.isnan(of_eout.eout), np.inf, objective.sign * value)
    return Estimates(cost, deviations, reliable & ~rests_on_one_table(ds))


def rests_on_one_table(ds: xr.Dataset) -> np.bool_:
    """Whether all trials share a sample. Only the error of a mean of Eout allows for that."""
    return np.bool_("component" in ds.dims)
