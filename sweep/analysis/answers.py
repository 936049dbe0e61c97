"""What a sweep found, in a sentence or two."""

import math
from collections import Counter
from typing import Any

import pandas as pd
import xarray as xr

from sweep.trials import T_95

from .optimum import is_conclusive
from .winners import Winners
from .wording import AT_EDGE, UNRELIABLE, as_frame, doubts, setting_name, with_error

_MOST_NAMED = 4
_NOTHING = "No mean is finite, or no trial is done yet."


def given(condition: str, sentence: str) -> str:
    """A sentence after the condition under which it holds, if there is one."""
    return f"{condition}, {sentence[0].lower()}{sentence[1:]}" if condition else sentence


def about_winners(winners: Winners, measure: str = "Eout") -> str:
    """The best setting, or a tally of the winners if there are several comparisons."""
    if winners.found.eout.size == 1:
        return _about_one_comparison(winners)
    counts, total = _wins(winners), winners.is_clear.size
    if not counts:
        return f"No winner is clear in any of the {total:,} settings."
    undecided = total - counts.total()
    rest = f"; {undecided:,} {'is' if undecided == 1 else 'are'} undecided" * bool(undecided)
    return f"Of {total:,} settings, the least {measure} is with {_tally(counts)}{rest}."


def _wins(winners: Winners) -> Counter[str]:
    """How many comparisons each rival clearly wins."""
    leaders = as_frame(winners.found[[f"best_{axis}" for axis in winners.rivals]])
    clear = leaders[winners.is_clear.values.ravel()].to_dict("records")
    return Counter(setting_name(row, winners.rivals) for row in clear)


def _about_one_comparison(winners: Winners) -> str:
    row = _only_row(winners.found.drop_vars("contender"))
    if math.isnan(row["eout"]):
        return _NOTHING
    subject = "The best so far" if winners.unfinished.item() else "The best"
    name = setting_name(row, winners.compared)
    if winners.tuning.rules and "rule" not in winners.compared:
        name += f" tuned by {winners.tuning.name}"
    if row["decided"] or winners.found.contender.size == 1:
        rivalry = ""
    elif winners.is_clear.item():
        parameters = [axis for axis in winners.compared if axis not in winners.rivals]
        its_own = [axis for axis in parameters if pd.notna(row[f"best_{axis}"])]
        rivalry = f", but another {' or '.join(its_own)} may be as good"
    else:
        rivalry = ", but another may be as good"
    progress = " The run is unfinished." * winners.unfinished.item()
    return f"{subject} is {name}{_at_lam(row)}{rivalry}.{_doubted(row)}{progress}"


def _only_row(answer: xr.Dataset) -> dict[Any, Any]:
    return {name: values.item() for name, values in answer.items()}


def _doubted(row: dict[Any, Any]) -> str:
    return f" That is {' and '.join(doubts(row))}." if doubts(row) else ""


def _tally(counts: Counter[str]) -> str:
    parts = [f"{name} in {count:,}" for name, count in counts.most_common(_MOST_NAMED)]
    if others := counts.total() - sum(count for _, count in counts.most_common(_MOST_NAMED)):
        parts.append(f"others in {others:,}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _at_lam(row: dict[Any, Any]) -> str:
    lam = "" if math.isnan(row["lam_opt"]) else f" with λ = {row['lam_opt']:.4g}"
    return f"{lam}, for an expected Eout of {with_error(row['eout'], row['eout_se'])}"


def about_optima(optima: xr.Dataset) -> str:
    """From `optimal_lambda` or `best`."""
    optima = optima[["lam_opt", "eout", "eout_se", "reliable", "at_edge"]]
    if optima.eout.isnull().all():
        return _NOTHING
    if optima.eout.size == 1:
        row = _only_row(optima)
        subject = "There is one fit" if math.isnan(row["lam_opt"]) else "The best fit is"
        return f"{subject}{_at_lam(row)}.{_doubted(row)}"
    sound = optima[["lam_opt", "eout"]].where(is_conclusive(optima))
    if sound.eout.isnull().all():
        remedy = "run more trials" + ", or widen lam" * bool(optima.at_edge.any())
        return f"No optimum is both reliable and inside the grid; {remedy}."
    rest = _left_out(optima)
    if sound.lam_opt.isnull().all():
        return f"The expected Eout {_range(sound.eout)}.{rest}"
    there = sound.eout.where(sound.lam_opt.notnull())
    return f"The optimal λ {_range(sound.lam_opt)}, and the Eout there {_range(there)}.{rest}"


def _left_out(optima: xr.Dataset) -> str:
    """How many optima are in doubt, and so count in no range."""
    counts = {UNRELIABLE: int((~optima.reliable).sum()), AT_EDGE: int(optima.at_edge.sum())}
    parts = [f"{count:,} {doubt}" for doubt, count in counts.items() if count]
    return f" That leaves out {' and '.join(parts)}." if parts else ""


def _range(values: xr.DataArray) -> str:
    low, high = f"{values.min().item():.3g}", f"{values.max().item():.3g}"
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def about_overfitting(measure: xr.Dataset, larger: str, smaller: str) -> str:
    """From `overfit_measure`. A difference counts if its 95% interval leaves out zero."""
    is_clear = measure.reliable & (abs(measure.difference) > T_95 * measure.difference_se)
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


def about_rules(regret: xr.Dataset, winners: Winners) -> str:
    """From `regret`, and the comparison between the rules."""
    sound = regret.regret.where(regret.reliable)
    if sound.isnull().all():
        return "No rule's regret is reliable yet; run more trials."
    if regret.sizes["rule"] == 1:
        return f"The regret of {regret.rule.item()} {_range(sound)}."
    wins = _wins(winners)
    if len(wins) == 1 and winners.is_clear.all():
        (rule,) = wins
        own = sound.sel(rule=rule)
        amount = f"; its regret {_range(own)}" if own.notnull().any() else ""
        return f"The rule that loses least is {rule}{amount}."
    least = f"Of the regrets that are reliable, the least {_range(sound.min('rule'))}."
    return f"{about_winners(winners, 'regret')} {least}"
