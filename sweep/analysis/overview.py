"""The question that a whole cube asks and its answer, which a run and a page both open with."""

from functools import cached_property

import xarray as xr

from sweep.schema import Role

from . import answers
from .contrasts import overfit_measure, regret
from .optimum import curve_optima
from .paths import parameters, path_axes
from .selection import axis_with, select
from .tuning import Tuning, has_chosen_rules
from .winners import Winners, usual_rivals
from .wording import tuning_note


class Overview:
    """Each query is made once, so that a table can show what the sentences rest on."""

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds, self.rivals = ds, usual_rivals(ds)
        compares_sizes = self.rivals == [axis_with(ds, Role.COMPLEXITY)]
        self.is_about_overfitting = compares_sizes and not path_axes(ds)
        self.is_about_rules = ds.sizes.get("rule", 1) > 1 and "regularizer" not in self.rivals

    @cached_property
    def optima(self) -> xr.Dataset:
        return curve_optima(self._ds)

    @cached_property
    def winners(self) -> Winners:
        return Winners.of(self._ds, self.rivals or ["regularizer"])

    @cached_property
    def regret(self) -> xr.Dataset:
        return regret(self._ds)

    @cached_property
    def overfit(self) -> xr.Dataset:
        smallest, largest = self._ds[self.rivals[0]].values[[0, -1]]
        return overfit_measure(self._ds, largest, smallest)

    @property
    def question(self) -> str:
        if self.is_about_overfitting:
            return "Where a larger model overfits"
        if "regularizer" in self.rivals:
            return "Which method, and how much to regularize"
        return "Which rule chooses best" if self.is_about_rules else "How much to regularize"

    def sentences(self) -> list[str]:
        """The answer first, and then what else there is to say."""
        ds, found = self._ds, self._about_methods()
        if "rule" not in ds.dims:
            return found
        of_rules = answers.about_rules(self.regret, Winners.of(ds, ["rule"]))
        if "regularizer" in self.rivals and not has_chosen_rules(ds):
            # Methods are first compared as they would be used, which is with a rule.
            rule = ds.rule.values[0]
            by_rule = answers.about_winners(Winners.of(select(ds, {"rule": rule}), self.rivals))
            if self.winners.found.eout.size > 1:
                by_rule = answers.given(f"As {rule} tunes them", by_rule)
            by_oracle = answers.given("As the oracle tunes them", found[0])
            return [by_rule, of_rules, by_oracle, *found[1:]]
        found.append(tuning_note(Tuning.of(ds)))
        return [of_rules, *found] if self.is_about_rules else [*found, of_rules]

    def _about_methods(self) -> list[str]:
        ds = self._ds
        if self.is_about_overfitting:
            (axis,) = self.rivals
            larger, smaller = (f"{axis} {size}" for size in ds[axis].values[[-1, 0]])
            return [answers.about_overfitting(self.overfit, larger, smaller)]
        if not (self.rivals or parameters(ds) or has_chosen_rules(ds)):
            return [answers.about_optima(self.optima)]
        if self.winners.found.eout.size == 1:
            return [answers.about_winners(self.winners)]
        tally = [answers.about_winners(self.winners)] if self.rivals else []
        return [*tally, answers.about_optima(self.winners.found)]
