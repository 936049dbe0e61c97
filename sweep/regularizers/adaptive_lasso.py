"""Zou's adaptive lasso: Ω(w) = Σ |w|/|ŵ|, for a first fit ŵ."""

from dataclasses import replace

import numpy as np

from sweep import notes
from sweep.arrays import Floats
from sweep.losses import SQUARED
from sweep.observations import Observations
from sweep.predictors import Paths
from sweep.solvers.leverages import by_leverages
from sweep.solvers.likelihood import in_row_space, is_wide_and_even

from .base import Shrinkage
from .from_lasso import FromLasso
from .ridge import REGULARIZER as RIDGE

_RIDGE_LAMS = np.geomspace(1e-4, 100, 25)  # times the mean squared length of a row of Z
_MOST_REFITS, _FOLDS = 128, 10
"""Where leaving out each point takes more refits than this, it gives way to so many folds."""


class AdaptiveLasso(FromLasso):
    """It is the lasso on columns that are multiplied by |ŵ|.

    ŵ is the unpenalized fit. If p >= N, or there is no such fit, it is ridge by leave-one-out.
    With several classes, |ŵ| is the length of a column's weights.
    """

    acts_as_the_lasso = False

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        sizes = np.where(factors > 0, self._first_sizes(data, factors), 1.0)
        by_response = []
        for response in range(data.y.shape[1]):
            own = data._replace(y=data.y[:, response : response + 1]).scaled(sizes[:, response])
            found = self.lasso.paths(own, lam, factors)
            w, by_entry = found.weights, np.tile(sizes[:, [response]], data.outputs)
            places = np.minimum(w.column_at_each_place(), w.columns - 1)
            scale = np.take_along_axis(by_entry, places, axis=2)[:, :, None]
            by_response.append(found._replace(predictors=w.with_values(w.values * scale)))
        return Paths.joined(by_response, axis=1)

    def _first_sizes(self, data: Observations, factors: Floats) -> Floats:
        """|ŵ| as (trial, response, column)."""
        ridge, plain = replace(RIDGE, loss=self.loss), (factors > 0).astype(float)
        data = data.without_d_eff()
        w = np.full((*data.y.shape[:2], data.outputs * data.columns), np.nan)
        # A condensed table has a point more than it has columns, so none of those is left out.
        n = np.maximum(data.total_weight, np.count_nonzero(data.weights, axis=1))
        with notes.collected():  # These fits are only tried, so their failures are not told.
            if (is_tall := n > data.columns).any():
                found = ridge.paths(data, np.zeros(1), plain)
                exists = is_tall[:, None] & ~found.failed[..., 0]
                w[exists] = found.weights.dense()[exists, 0]
            for trial, response in np.argwhere(np.isnan(w[..., 0])).tolist():
                w[trial, response] = self._ridge_by_leave_one_out(data.one(trial, response), plain)
        return np.linalg.norm(w.reshape(*w.shape[:2], data.outputs, -1), axis=2)

    def _ridge_by_leave_one_out(self, data: Observations, factors: Floats) -> Floats:
        ridge, weight = replace(RIDGE, loss=self.loss), data.weights[0]
        lam = _RIDGE_LAMS * (factors @ data.design[0] ** 2 @ weight / weight.sum() or 1.0)
        if self.loss == SQUARED and not data.is_sparse:
            errors = by_leverages(*data.least_squares(), lam, factors)[0][0, 0]
        else:
            errors = self._errors_by_refits(data, lam, factors)
        best = len(lam) - 1 - errors[::-1].argmin()
        return ridge.path(data, lam[[best]], factors).weights[0]

    def _errors_by_refits(self, data: Observations, lam: Floats, factors: Floats) -> Floats:
        """Ridge's summed loss on held-out points, at each λ."""
        ridge, n, weight = replace(RIDGE, loss=self.loss), data.points, data.weights[0]
        if is_wide_and_even(data, factors):  # Once, for all of the folds.
            data, factors, _ = in_row_space(data, factors)
        errors, folds = np.zeros(len(lam)), n if n <= _MOST_REFITS else _FOLDS
        for fold in range(folds):
            held_out = weight * (np.arange(n) % folds == fold)
            if (weight - held_out).any():
                rest = ridge.paths(data._replace(weight=(weight - held_out)[None]), lam, factors)
                scored = data._replace(weight=held_out[None])
                errors += rest.weights.total_loss(self.loss, scored)[0, 0]
        return errors

    def shrinkage(self, factors: Floats) -> Shrinkage:
        """A huge ŵ lifts its own penalty, so λ is about the price of a weight of any size."""
        return Shrinkage(np.zeros(len(factors)), np.zeros(len(factors)), selects=True)


REGULARIZER = AdaptiveLasso("adaptive_lasso")
