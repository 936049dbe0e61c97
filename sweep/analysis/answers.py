"""What a sweep found, in a sentence or two."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import xarray as xr

from .contenders import best
from .selection import show
from .wording import with_error

UNDECIDED = "undecided"
_MOST_NAMED = 4


def contest(ds: xr.Dataset, over: Sequence[str], parameters: Sequence[str]) -> xr.Dataset:
    """`best` over some axes, with a `winner`. Each setting is at its best `parameters`."""
    parameters = [axis for axis in parameters if axis in ds.dims]
    found = best(ds, *over, *parameters)
    contender = found.contender.any(parameters)
    decided = (contender.sum(list(over)) == 1) & found.reliable & ~found.at_edge
    leader = xr.apply_ufunc(
        np.vectorize(lambda *labels: _name(over, labels), otypes=[object]),
        *(found[f"best_{axis}"] for axis in over),
    )
    found = found.drop_dims(parameters).drop_vars("contender", errors="ignore")
    return found.assign(
        contender=contender, decided=decided, leader=leader, winner=leader.where(decided, UNDECIDED)
    )


def _name(axes: Sequence[str], labels: Sequence[object]) -> str:
    """A setting in words, such as "ridge at degree 10"."""
    words = (
        show(label) if axis == "regularizer" else f"{axis} {show(label)}"
        for axis, label in zip(axes, labels, strict=True)
        if label is not None
    )
    return " at ".join(words)


def about_winners(found: xr.Dataset) -> str:
    """From a `contest`."""
    if found.winner.size == 1:
        if np.isnan(found.eout.item()):
            return "No mean is finite, or no trial is done yet."
        doubt = "" if found.decided.item() else ", but another may be as good"
        return f"The best is {found.leader.item()}{_at_lam(found)}{doubt}."
    counts, total = Counter(found.winner.values.ravel().tolist()), found.winner.size
    undecided = counts.pop(UNDECIDED, 0)
    if not counts:
        return f"No winner is clear in any of the {total:,} settings."
    rest = f"; {undecided:,} {'is' if undecided == 1 else 'are'} undecided" * bool(undecided)
    return f"Of {total:,} settings, the least Eout is with {_tally(counts)}{rest}."


def _tally(counts: Counter[str]) -> str:
    parts = [f"{name} in {count:,}" for name, count in counts.most_common(_MOST_NAMED)]
    if others := counts.total() - sum(count for _, count in counts.most_common(_MOST_NAMED)):
        parts.append(f"others in {others:,}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _at_lam(one: xr.Dataset) -> str:
    lam = "" if np.isnan(one.lam_opt.item()) else f" with λ = {one.lam_opt.item():.4g}"
    return f"{lam}, for an expected Eout of {with_error(one.eout.item(), one.eout_se.item())}"


def about_optima(optima: xr.Dataset) -> str:
    """From `optimal_lambda` or a `contest`."""
    if optima.eout.isnull().all():
        return "No mean is finite, or no trial is done yet."
    if optima.eout.size == 1:
        doubts = {
            "is unreliable": not optima.reliable.item(),
            "may lie beyond the grid": optima.at_edge.item(),
        }
        doubt = "".join(f" That {words}." for words, applies in doubts.items() if applies)
        subject = (
            "The fit is at its one λ" if np.isnan(optima.lam_opt.item()) else "The best fit is"
        )
        return f"{subject}{_at_lam(optima)}.{doubt}"
    sound = optima[["lam_opt", "eout"]].where(optima.reliable & ~optima.at_edge)
    if sound.eout.isnull().all():
        return "No optimum is both reliable and inside the grid; run more trials, or widen lam."
    if sound.lam_opt.isnull().all():
        return f"The expected Eout {_range(sound.eout)}."
    return f"The optimal λ {_range(sound.lam_opt)}, and the Eout there {_range(sound.eout)}."


def _range(values: xr.DataArray) -> str:
    low, high = f"{values.min().item():.3g}", f"{values.max().item():.3g}"
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def about_overfitting(measure: xr.Dataset, larger: str, smaller: str, errors: float) -> str:
    """From `overfit_measure`. A difference counts if it is this many standard `errors`."""
    is_clear = measure.reliable & (abs(measure.difference) > errors * measure.difference_se)
    worse, better = (int((is_clear & (sign * measure.difference > 0)).sum()) for sign in (1, -1))
    total, unclear = measure.difference.size, int((~is_clear).sum())
    rest = f"; {unclear:,} are undecided" * bool(unclear)
    text = (
        f"Of {total:,} settings, {larger} overfits in {worse:,}, where it does worse than "
        f"{smaller}. It does better in {better:,}{rest}."
    )
    if measure.reliable.any():
        text += f"\nThe overfit measure {_range(measure.difference.where(measure.reliable))}."
    return text


def about_rules(regret: xr.Dataset) -> str:
    """From `regret`."""
    sound = regret.regret.where(regret.reliable)
    if sound.isnull().all():
        return "No rule's regret is reliable yet; run more trials."
    if regret.sizes["rule"] == 1:
        return f"The regret of {regret.rule.item()} {_range(sound)}."
    least = sound.fillna(np.inf).argmin("rule").where(sound.notnull().any("rule"), -1)
    counts = Counter(str(regret.rule.values[i]) for i in least.values.ravel() if i >= 0)
    lead = f"Of {least.size:,} settings, the least regret is with {_tally(counts)}"
    if len(counts) == 1:
        lead = f"The rule that loses least is {next(iter(counts))}"
    return f"{lead}; its regret {_range(sound.min('rule'))}."
