"""The solver for any loss and any penalty: accelerated proximal gradient steps.

It asks a loss only for its slope, and a penalty only for its proximal map. Each λ starts from
w = 0, so that no fit depends on the rest of the grid, even under a penalty that is not convex.
There it finds a stationary point, which need not be the lowest.
"""

import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitError
from sweep.observations import Observations
from sweep.predictors import Paths, Weights, linear_predictions

from .base import Solver

_TOLERANCE = 1e-11  # of the optimality conditions, as a share of the gradient at w = 0
_MOST_STEPS = 200_000  # They grow as the condition number of Z, which may then be about 10,000.


class ProximalGradient(Solver):
    gives_d_eff = False
    suits_sparse = True  # It makes them dense, as the last resort.

    def applies(self) -> bool:
        return True

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        design, (trials, responses, _) = data.dense(), data.y.shape
        if lam[0] == 0 and (np.linalg.matrix_rank(design) < len(factors)).any():
            raise FitError("at λ = 0 the columns do not determine the fit; use a λ above 0")
        factors = np.tile(factors, data.outputs)
        w = np.empty((trials, responses, len(lam), len(factors)))
        for path in np.ndindex(trials, responses):
            w[path] = self._minimize(
                data._replace(design=design).one(*path), np.outer(lam, factors)
            )
        weights, omega = Weights(w), self.penalty.omega(w, factors)
        no_d_eff = np.full(omega.shape, np.nan)
        return Paths(weights, weights.total_loss(self.loss, data), omega, no_d_eff)

    def _minimize(self, data: Observations, factors: Floats) -> Floats:
        """The weights (fit, column) on one training set. Each fit has its own factors times λ."""
        design, y = data.design[0], data.y[0, 0]
        weighted = design if data.weight is None else design * data.weight

        def gradient(w: Floats) -> Floats:
            slope = self.loss.slope(y, data.with_offset(0, linear_predictions(w, design.T)))
            return (np.moveaxis(slope, 1, -1) @ weighted.T).reshape(w.shape)

        w, ahead = np.zeros((2, *factors.shape))
        tolerance = _TOLERANCE * abs(gradient(w)).max(axis=1, keepdims=True)
        # The first step is too long for the usual losses, and is halved as need be.
        step = np.full(tolerance.shape, 8 / (np.vecdot(design, weighted).max() or 1.0))
        run, is_open = np.zeros(tolerance.shape), np.ones(tolerance.shape, bool)
        for _ in range(_MOST_STEPS):
            slope = gradient(ahead)
            proposed = self.penalty.proximal(ahead - step * slope, step * factors)
            move = proposed - ahead
            # A convex loss falls along any step that is no longer than its curvature allows.
            curvature = _dot(gradient(proposed) - slope, move)
            is_settled = abs(move).max(axis=1, keepdims=True) <= step * tolerance
            is_safe = is_settled | (2 * step * curvature <= _dot(move, move))
            moves = is_open & is_safe
            # Momentum builds up over a run of steps, and starts again once it points uphill.
            run = np.where(moves & (_dot(move, proposed - w) > 0), run + 1, 0)
            w, last = np.where(moves, proposed, w), w
            ahead = w + run / (run + 3) * (w - last)
            step = np.where(is_safe, step, step / 2)
            is_open &= ~is_settled
            if not is_open.any():
                return w
        raise FitError(
            f"no minimum was reached in {_MOST_STEPS:,} steps: there is none, or the columns are "
            "nearly dependent; use a larger λ"
        )


def _dot(first: Floats, second: Floats) -> Floats:
    """The inner product for each fit, as a column."""
    return np.vecdot(first, second)[:, None]
