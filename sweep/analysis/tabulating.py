"""What a paper's table holds: each entry with its error, and the contenders of each column."""

from typing import Any

import xarray as xr

from sweep.averaging.variables import RULE
from sweep.discovery import look_up
from sweep.errors import InputError, listing

from .contenders import best
from .medians import with_medians
from .objective import Objective, along_coefficients, metric_of, rests_on_one_table
from .paths import parameters
from .selection import axes, is_axis, require_free, show
from .tuning import UNNAMED_RULE, Tuning
from .typesetting import Table
from .winners import at_best, at_best_cell, unfinished
from .wording import ONE_TABLE, tuning_note

MOST_ENTRIES = 10_000
_STATS = {"mean": "Mean", "median": "Median"}
_HELD_LAM = "held λ"  # λ under another name, so that no query searches along it


def tabulate(
    ds: xr.Dataset,
    rows: str,
    columns: str,
    metric: Any = None,
    stat: str = "mean",
    rule: str | None = None,
    trials: int | None = None,
    **objects: Any,
) -> Table:
    """Eout or a metric along two dimensions, with each entry tuned by the oracle or by a rule."""
    stat = look_up("stat", stat, _STATS)
    if stat == "Mean" and trials is not None:
        raise InputError("`trials` is for a median; a mean has all of the cube's trials")
    chosen = metric_of(ds, metric)
    ds = along_coefficients(ds, chosen)
    known = {dim: dim for dim in (*axes(ds), *["rule"] * ("rule" in ds.dims))}
    shown = [look_up("dimension", dim, known) for dim in (rows, columns)]
    tuning = Tuning.of(ds, rule, over=shown)
    _check_layout(tuning, shown)
    title = chosen.title if chosen else "Eout"
    caption = [f"{stat} {title}{_fixed_labels(tuning, shown)}."]

    judged = chosen
    if tuning.rules:  # Its `rule` is a dimension, whatever the selection's is.
        ds = tuning.ds
    if stat == "Median":
        if UNNAMED_RULE in tuning.rules:
            raise InputError("a median needs the rule's name, which the selection has dropped")
        if chosen and not isinstance(metric, str):
            objects["metric"] = metric
        ds, judged = with_medians(ds, chosen, RULE * bool(tuning.rules), trials, **objects)
        caption.append(f"A median is of {int(ds.trials.max()):,} trials.")
    elif unfinished(ds).any():
        caption.append("The run is unfinished.")

    has_direction = not chosen or chosen.greater_is_better is not None
    if "lam" in shown:
        ds = ds.rename(lam=_HELD_LAM)
    elif not has_direction and not tuning.rules:
        ds = _at_least_eout(ds, shown)
    dims = [_HELD_LAM if dim == "lam" else dim for dim in shown]
    entries = _entries(Objective(judged).given_to(ds), dims, tuning.rules or None)
    if "lam" in shown:
        entries = entries.rename({_HELD_LAM: "lam"})
    if not has_direction:
        entries["contender"] = xr.zeros_like(entries.contender)

    caption.append(_about_tuning(tuning, shown, f"{stat.lower()} {title}" * has_direction))
    if judged and rests_on_one_table(ds):
        caption.append(ONE_TABLE)
    return Table(entries.assign_attrs(tuning=tuning.name), " ".join(caption))


def _check_layout(tuning: Tuning, shown: list[str]) -> None:
    ds = tuning.ds
    require_free(ds, ["value", "se"])
    if shown[0] == shown[1]:
        raise InputError(f"the rows and the columns are both {shown[0]}; name two dimensions")
    for dim in shown:
        if tuning.rules and dim in tuning.searched:
            raise InputError(f"a rule chooses {dim}, so a table of its choices cannot run along it")
    for dim in tuning.dims:
        if dim not in (*shown, *parameters(ds)) and ds.sizes[dim] > 1:
            labels = listing([*map(show, ds[dim].values.tolist())], 16)
            raise InputError(f"a table has two dimensions; select one {dim} of {labels}")
    if (count := ds.sizes[shown[0]] * ds.sizes[shown[1]]) > MOST_ENTRIES:
        raise InputError(f"the table has {count:,} entries; the limit is {MOST_ENTRIES:,}")


def _at_least_eout(ds: xr.Dataset, shown: list[str]) -> xr.Dataset:
    """Each entry's cell of least mean Eout, with no trace of the axes along which it was sought."""
    searched = [axis for axis in parameters(ds) if axis not in shown]
    ds = at_best(ds, searched)
    return (at_best_cell(ds) if "lam" in ds.dims else ds).drop_vars(
        [*searched, "lam"], errors="ignore"
    )


def _entries(ds: xr.Dataset, shown: list[str], rules: list[str] | None) -> xr.Dataset:
    """Each entry at its best parameters. It is a contender if any setting of them is."""
    searched = [] if rules else [axis for axis in parameters(ds) if axis not in shown]
    own = Objective.of(ds).signed(best(ds, *searched, rule=rules))
    contender = best(ds, shown[0], *searched, rule=rules).contender.any(searched)
    entries = own[["eout", "eout_se", "reliable", "at_edge"]].rename(eout="value", eout_se="se")
    entries = entries.assign(contender=contender & entries.value.notnull())
    for variable in entries.values():
        variable.attrs.clear()
    others = [dim for dim in entries.dims if dim not in shown]
    return entries.squeeze(others).transpose(*shown)


def _fixed_labels(tuning: Tuning, shown: list[str]) -> str:
    """The labels that all entries share."""
    ds = tuning.ds
    held = [name for name in ds.coords if is_axis(ds, name) and name not in (*shown, "rule")]
    held = [name for name in held if name not in (tuning.searched if tuning.rules else [])]
    labels = [
        f"{a} = {show(ds[a].item())}" for a in held if ds[a].size == 1 and ds[a].notnull().all()
    ]
    return f" at {', '.join(labels)}" * bool(labels)


def _about_tuning(tuning: Tuning, shown: list[str], goal: str) -> str:
    if tuning.rules:
        return tuning_note(tuning)
    searched = [
        a for a in (*parameters(tuning.ds), "lam") if a not in shown and tuning.ds.sizes[a] > 1
    ]
    if not searched:
        return "Nothing is tuned: each entry is one fixed setting."
    names = " and ".join("λ" if axis == "lam" else axis for axis in searched)
    return f"Each is tuned by the oracle, at the {names} of best {goal or 'mean Eout on the grid'}."
