"""How the methods are tuned: by the oracle, at their optimal λ, or by a rule from the data.

An answer is the oracle's unless a rule is chosen. A query can name one, and a selection chooses
the rules that it keeps if it has left others out. That is told from the spec and the dimensions,
since a selection may drop its labels. So squeezing a cube that has one rule chooses nothing.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.averaging.variables import RULE
from sweep.errors import InputError

from .curves import load_choices
from .optimum import Optima, optima
from .paths import lacks, parameters
from .records import declared
from .selection import NAMES_ITS_RULES, axes, select, with_lam_axis

ORACLE, FIXED = "oracle", "fixed"
UNNAMED_RULE = "the selected rule"
"""Stands in for a label that a selection has dropped."""

RuleChoice = str | Sequence[str] | None


class Tuning(NamedTuple):
    """A selection, and the way in which its methods are tuned."""

    ds: xr.Dataset  # with `lam` as a dimension, and `rule` too if rules tune it
    rules: list[str]  # none, if the oracle does
    drops_rule: bool = False  # The rule was given as one label, so answers do not run along it.

    @classmethod
    def of(cls, ds: xr.Dataset, rule: RuleChoice = None, over: Collection[str] = ()) -> "Tuning":
        """The tuning for a query that may name a `rule`, or compare them all in `over`."""
        if rule is None and "rule" not in over and not has_chosen_rules(ds):
            return cls(with_lam_axis(ds), [])
        return cls.by_rules(ds, rule)

    @classmethod
    def by_rules(cls, ds: xr.Dataset, rule: RuleChoice = None) -> "Tuning":
        """By this rule, or else by each that the selection has."""
        if f"{RULE}eout_batch" not in ds:
            raise InputError(
                "this needs a cube whose spec lists some `rules`, "
                "and a selection that keeps their variables"
            )
        if "rule" in axes(ds) or "lam" in ds[f"{RULE}eout_batch"].dims:
            raise InputError("this selection has broadcast the rules against λ; select by label")
        drops_rule = isinstance(rule, str) or "rule" not in ds.dims
        ds = with_rule_axis(ds)
        if rule is not None:
            ds = select(ds, {"rule": rule})
        if not ds.sizes["rule"]:
            raise InputError("the selection is empty")
        of_rules = {name: ds.variables[name] for name in (*_of_rules(ds), "rule")}
        ds = with_lam_axis(without_rules(ds)).assign(of_rules)
        return cls(ds, ds.rule.values.tolist(), drops_rule)

    @property
    def has_optimum(self) -> bool:
        """Whether any method has an optimal λ. None has under a rule, or with only one λ."""
        return not self.rules and self.ds.sizes["lam"] > 1 and not lacks(self.ds, "lam").all()

    @property
    def name(self) -> str:
        return ", ".join(self.rules) or (ORACLE if self.has_optimum else FIXED)

    @property
    def searched(self) -> list[str]:
        """The axes along which it chooses. The oracle leaves the parameters to the query."""
        return [*parameters(self.ds), "lam"] if self.rules else ["lam"]

    @property
    def dims(self) -> list[str]:
        """The dimensions of the tuned methods. Any rules take the place of what they search."""
        return axes(self.ds, but=self.searched) + (["rule"] if self.rules else [])

    def outcomes(self, piece: xr.Dataset, dims: list[str]) -> Optima:
        """How the tuned methods of a piece of the selection do, shaped by `dims`."""
        return optima(piece, dims, load_choices) if self.rules else optima(piece, dims)

    def labelled(self, answer: xr.Dataset) -> xr.Dataset:
        """An answer that says which tuning it is for."""
        if self.drops_rule and "rule" in answer.dims:
            answer = answer.squeeze("rule", drop=self.rules == [UNNAMED_RULE])
        return answer.assign_attrs(tuning=self.name)


def has_chosen_rules(ds: xr.Dataset) -> bool:
    """Whether a selection asks about its rules, and not about the oracle."""
    if f"{RULE}eout_batch" not in ds and "rule" not in ds.coords:
        return False
    if NAMES_ITS_RULES in ds.attrs:
        return True
    if spec := declared(ds):
        return ds.sizes.get("rule", 1) < len(spec.rules)
    if "rule" not in ds.dims:
        raise InputError(
            "the selection has dropped the cube's attributes, which tell whether it chooses a "
            "rule; name the `rule`, or keep its dimension for the oracle's answer"
        )
    return False


def with_rule_axis(ds: xr.Dataset) -> xr.Dataset:
    """Make `rule` a dimension again, if a selection has taken one label of it."""
    if "rule" in ds.dims or not _of_rules(ds):
        return ds
    listed = list(spec.rules) if (spec := declared(ds)) else []
    known = listed[0] if len(listed) == 1 else UNNAMED_RULE
    label = ds.rule.item() if "rule" in ds.coords else known
    variables = {
        name: ds[name].variable.set_dims(["rule", *ds[name].dims]) for name in _of_rules(ds)
    }
    return without_rules(ds).assign(variables).assign_coords(rule=np.array([label], object))


def without_rules(ds: xr.Dataset) -> xr.Dataset:
    """Only the cells at fixed λ, about which every answer is the oracle's."""
    return ds.drop_vars([*_of_rules(ds), "rule"], errors="ignore") if _of_rules(ds) else ds


def _of_rules(ds: xr.Dataset) -> list[str]:
    names = [name for name in map(str, ds.data_vars) if name.startswith(RULE)]
    return names if f"{RULE}eout_batch" in names else []
