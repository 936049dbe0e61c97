"""One trial with its fits along a method's path, for the figures and the page alike."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.engine.sampling import plain_fits
from sweep.regularizers import Need
from sweep.spec import Spec
from sweep.trials import Cells, View

_WITHOUT_WEIGHTS = 1_000  # About so many times slower is an estimator than a linear solver.


class Picture(NamedTuple):
    view: View
    fits: Floats  # (setting, along)
    column: str  # what a column of Z is called
    names: list[str]  # of the columns
    has_names: bool  # whether those are a user's own, and not numbers
    weights: Floats | None  # (setting, column), if the method has any
    ein: Floats
    omega: Floats
    complexity: Floats  # (λ/N)·Ω, or NaN without a penalty
    work: float  # roughly the entries of Z that fitting reads, so that no clock is needed

    @classmethod
    def of(cls, spec: Spec, cells: Cells, trial: int) -> "Picture":
        """A plain trial of cells that differ only along their path."""
        (fits,) = plain_fits(spec, cells, range(trial, trial + 1))
        with cells.named_in_errors():
            view = fits.draws.view()
            predictions = view.heights(fits.paths.predictors.predict(0, 0, view.design))
        has_failed = fits.failed[0, 0, :, None]
        has_weights = Need.WEIGHTS in cells.regularizer.offers()
        column, labels = fits.draws.column_names()
        entries = len(predictions) * fits.draws.points * len(labels)
        return cls(
            view,
            fits=np.where(has_failed, np.nan, predictions),
            column=column,
            names=[each if isinstance(each, str) else f"{column} {each}" for each in labels],
            has_names=isinstance(labels[0], str),
            weights=np.where(has_failed, np.nan, fits.paths.weights.of(0, 0))
            if has_weights
            else None,
            ein=fits.ein[0, 0],
            omega=fits.paths.omega[0, 0],
            complexity=cells.tuning.get("lam", np.nan) / fits.draws.points * fits.paths.omega[0, 0],
            work=entries * (1 if has_weights else _WITHOUT_WEIGHTS),
        )

    def frame(self) -> tuple[float, float]:
        """The vertical range: that of the data and the target, however wild the fit."""
        view, (x, y) = self.view, self.view.target
        target = y[abs(x) < 0.95] if view.is_curve else y  # A polynomial shoots off at its ends.
        heights = np.r_[view.points[1], view.held_out[1], target, view.span]
        margin = 0.3 * np.ptp(heights) or 0.5 * abs(heights[0]) or 1.0
        return float(heights.min() - 0.7 * margin), float(heights.max() + margin)
