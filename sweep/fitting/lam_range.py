"""The λ that are worth a search: from where the penalty starts to matter to a constant fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sweep.arrays import Floats
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.predictors import linear_predictions
from sweep.regularizers import Regularizer, built_in, linear
from sweep.regularizers.from_lasso import FromLasso
from sweep.spec import lam_between

_WIDEST = 60  # λ is sought from 10 to the minus this, to 10 to this.
_FLAT = 0.995  # of the whole rise in training loss. Larger λ all give the constant fit.
_SETTLED = 1e-3  # A decade that lowers the training loss by under this share has changed nothing.
_EXACT = 1e-3  # of the constant fit's loss. A fit that is closer has little left to change.
_OVERFITTED = 1.2  # times the least held-out error
_MANY_WEIGHTS = 500  # Past these, a λ that is far too small takes long to fit, and so does 0.


def probes(regularizer: Regularizer) -> list[Regularizer]:
    """The regularizers to find the range of λ with.

    A user's code might fail at an extreme λ, so ridge and lasso are tried in its place. Where
    the lasso's range will do, it is the quicker to find.
    """
    if isinstance(regularizer, FromLasso) and regularizer.acts_as_the_lasso:
        return [regularizer.lasso]
    if not regularizer.code:
        return [regularizer]
    return [replace(linear(built_in()[n]), loss=regularizer.loss) for n in ("ridge", "lasso")]


def lams_that_matter(
    probe: Regularizer, data: Observations, factors: Floats, held_out: Callable[[float], float]
) -> list[float]:
    """Those of one regularizer on all rows. `held_out` gives a rough cross-validated error."""
    if probe.loss == SQUARED and not data.is_sparse:  # A whole path costs no more than one fit.
        decades = np.arange(-_WIDEST, _WIDEST + 1.0)
        rss = probe.path(data, np.r_[0, 10**decades, np.inf], factors).loss
        return [0.0, *_between_the_ends(rss, float((data.y**2).sum()))]
    return _Walk(probe, data.without_d_eff(), factors, held_out).lams()


def _between_the_ends(rss: Floats, sum_of_squares: float) -> list[float]:
    """The λ over which the fit changes, from its RSS at 0, at each of the decades and at ∞."""
    rise, whole_rise = rss[1:-1] - rss[0], rss[-1] - rss[0]
    if not whole_rise > 1e-24 * sum_of_squares:  # The penalty changes nothing but the rounding.
        return []
    # A rise counts from 1e-5 of the least RSS. An exact fit has none, so rounding sets a floor,
    # and a weak signal may rise by little more in all, so a thousandth of that is enough.
    least_rise = min(1e-5 * rss[0] + 1e-11 * whole_rise, 1e-3 * whole_rise)
    last_unchanged = int(np.argmax(rise > least_rise)) - 1
    first_flat = np.flatnonzero(rise < _FLAT * whole_rise).max(initial=0) + 1
    return lam_between(last_unchanged - _WIDEST, first_flat + 0.2 - _WIDEST)


@dataclass
class _Walk:
    """Down from a large λ a step at a time, for solvers whose fits cost more the smaller λ is."""

    probe: Regularizer
    data: Observations
    factors: Floats
    held_out: Callable[[float], float]

    def __post_init__(self) -> None:
        self._weight = self.data.weights[0]
        self._losses: dict[float, float] = {}
        self._is_large = len(self.factors) * self.data.outputs > _MANY_WEIGHTS

    def loss_at(self, decade: float) -> float:
        """The training loss at λ = 10^decade, or NaN if there is no fit."""
        if decade not in self._losses:
            found = self.probe.path(self.data, np.array([10.0**decade]), self.factors)
            self._losses[decade] = found.loss.item()
        return self._losses[decade]

    def lams(self) -> list[float]:
        """From the decade at which the fit settles or overfits, to that at which it is constant."""
        constant, free = self.loss_at(np.inf), self._free_loss()
        zero = [0.0] * bool(np.isfinite(free))
        if not (constant > 0 and self.factors.any()) or constant - free <= 1e-12 * constant:
            return zero  # The penalty changes nothing but the rounding.
        all_in, step = self._decade_of_shortest_column(), 0.5 if self._is_large else 1.0
        low = high = max(self._decade_of_steepest_column(), all_in)
        while low > -_WIDEST and not (low <= all_in and self._is_settled(low, free)):
            if self._is_overfitted(low):
                low, zero = low + step / 2 * self._is_overfitted(low + step / 2), []
                break
            low -= step
        least = np.nan_to_num(np.fmin(free, self.loss_at(low)))
        flat = constant - (1 - _FLAT) * (constant - least)
        while high < _WIDEST and not self.loss_at(high) >= flat:  # It passes those with no fit.
            high += 1
        while high - 1 > low and self.loss_at(high - 1) >= flat:
            high -= 1
        return [*zero, *lam_between(low, high + 0.2)]

    def _decade_of_steepest_column(self) -> float:
        """Just above where the lasso takes its first column."""
        data, is_penalized = self.data, self.factors > 0
        w = self.probe.path(data, np.array([np.inf]), self.factors).weights
        (prediction,) = data.with_offset(0, linear_predictions(w, data.design[0].T))
        slope = self.probe.loss.slope(data.y[0, 0], prediction).reshape(data.points, -1)
        gradient = abs(data.design[0] @ (slope * self._weight[:, None])).max(axis=1)
        steepest = (gradient[is_penalized] / self.factors[is_penalized]).max(initial=10.0**-_WIDEST)
        return min(float(np.ceil(np.log10(steepest))), _WIDEST)

    def _decade_of_shortest_column(self) -> float:
        """About where that starts to get a weight, under either penalty."""
        squares = self.data.design[0] ** 2
        scales = np.minimum(squares @ self._weight, np.sqrt(squares @ self._weight**2))
        least = scales[(scales > 0) & (self.factors > 0)].min(initial=10.0**_WIDEST)
        return max(float(np.floor(np.log10(least))), -_WIDEST)

    def _free_loss(self) -> float:
        """The training loss at λ = 0, or NaN if that has no fit or is not worth its cost."""
        is_small = len(self.factors) < self.data.points and not self._is_large
        return self.loss_at(-np.inf) if is_small else np.nan

    def _is_settled(self, decade: float, free: float) -> bool:
        """Whether a smaller λ would change little."""
        loss, before, constant = (self.loss_at(each) for each in (decade, decade + 1, np.inf))
        if np.isfinite(free):
            return loss - free <= _SETTLED * min(free + _EXACT * constant, constant - free)
        has_stopped = before < _FLAT * constant and before - loss < _SETTLED * loss
        return has_stopped or not loss > _EXACT * constant

    def _is_overfitted(self, decade: float) -> bool:
        """Whether held-out rows fare far worse than the training rows, and than at a larger λ."""
        mean_loss = self.loss_at(decade) / self._weight.sum()
        error = self.held_out(10.0**decade)
        larger = sorted(each for each in self._losses if decade < each < np.inf)
        is_worse = (error > _OVERFITTED * self.held_out(10.0**each) for each in larger)
        return error > 2 * mean_loss and any(is_worse)
