"""Trials of a user's own problem, stacked, and scored by their truth or on their test set."""

from dataclasses import dataclass, replace

import numpy as np

from sweep.arrays import Floats
from sweep.predictors import Predictors, Weights
from sweep.regularizers import Columns
from sweep.scores import Predicted
from sweep.trials import (
    Cells,
    DesignDraws,
    Draws,
    KnownTargetDraws,
    TargetDraws,
    Trial,
    Trials,
)


def as_draws(cells: Cells, trials: Trials, stacked: dict[str, Floats], outputs: int) -> Draws:
    count, points, size = stacked["Z"].shape
    columns = Columns.by_order(size)._replace(outputs=outputs)
    design, y = np.ascontiguousarray(stacked["Z"].swapaxes(1, 2)), stacked["y"][:, None]
    common = cells, trials, columns, points, np.ones((count, 1)), design, y
    if "target_test" in stacked:
        z_test, y_test, target = (stacked[name] for name in ("Z_test", "y_test", "target_test"))
        noise, signal = (np.mean(v**2, axis=1, keepdims=True) for v in (y_test - target, target))
        return WithTestTarget(*common, noise, signal, z_test, y_test, target)
    if "truth" not in stacked:
        return WithTestSet(*common, stacked["Z_test"], stacked["y_test"])
    truth, covariances = stacked["truth"][:, None], stacked.get("covariance")
    signal = _mean_square(truth[:, None], covariances)[:, 0]
    return WithTruth(*common, stacked["sigma2"][:, None], signal, truth, covariances)


def _mean_square(w: Floats, covariances: Floats | None) -> Floats:
    """wᵀΣw, with each trial's Σ as a matrix, a diagonal, or None for the identity."""
    if covariances is None:
        return np.vecdot(w, w)
    if covariances.ndim == 2:
        return np.vecdot(w * covariances[:, None, None], w)
    return np.vecdot(w @ covariances[:, None], w)


@dataclass(frozen=True, eq=False)
class WithTruth(KnownTargetDraws):
    covariances: Floats | None

    def excess(self, w: Weights) -> Floats:
        return _mean_square(w.dense() - self.truth[:, :, None], self.covariances)

    def mean_square(self, w: Weights) -> Floats:
        return _mean_square(w.dense(), self.covariances)

    def covariance(self, trial: int) -> Floats | None:
        return None if self.covariances is None else self.covariances[trial].copy()

    def is_like(self, other: "WithTruth") -> bool:
        """Whether the two differ only in their data and their truth."""
        return (
            self.design.shape == other.design.shape
            and np.array_equal(self.noise, other.noise)
            and np.array_equal(self.covariances, other.covariances)  # type: ignore[arg-type]
        )


@dataclass(frozen=True, eq=False)
class WithTestSet(DesignDraws):
    z_test: Floats  # (trial, row, column)
    y_test: Floats  # (trial, row)

    def eout(self, fits: Predictors) -> Floats:
        loss, tests = self.cells.regularizer.loss, zip(self.z_test, self.y_test, strict=True)
        totals = [loss.total(y, fits.predict(trial, 0, z)) for trial, (z, y) in enumerate(tests)]
        return np.array(totals)[:, None] / self.y_test.shape[1]

    def predicted(self, fits: Predictors, trial: int) -> Predicted:
        return Predicted(self.y_test[trial], fits.predict(trial, 0, self.z_test[trial]))

    def trial(self, trial: int, response: int) -> Trial:
        test = {"Z_test": self.z_test[trial].copy(), "y_test": self.y_test[trial].copy()}
        return replace(super().trial(trial, response), **test)


@dataclass(frozen=True, eq=False)
class WithTestTarget(WithTestSet, TargetDraws):
    target_test: Floats  # (trial, row)

    def trial(self, trial: int, response: int) -> Trial:
        return replace(super().trial(trial, response), target_test=self.target_test[trial].copy())
