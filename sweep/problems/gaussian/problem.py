"""The Gaussian problem: its part of the spec, and how a trial is drawn."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.losses import LOGISTIC, MULTINOMIAL, POISSON, SQUARED, Loss
from sweep.predictors import Weights
from sweep.regularizers import Columns
from sweep.schema import Axis, Listed, Lowercase, Numbers, Section
from sweep.tails import Tails, TailTraits
from sweep.tails.counts import least_scale, poisson_tails
from sweep.tails.gaussian import GaussianTheory
from sweep.trials import Cells, Stream, Trials

from ..base import NOISE_VARIANCE, POINTS, Problem, Size
from .correlations import Correlation
from .draws import GaussianDraws
from .integrals import Normal
from .patterns import PATTERN, Pattern, fixed_truth, random_truths

MOST_COLUMNS = 50_000
MOST_ENTRIES = 50_000_000  # of one design, which then takes 400 MB
MOST_RANK = 5_000  # the smaller of n and p, whose cube a fit costs
MOST_LOG_COUNT = 40.0  # Counts must be whole numbers of 64 bits, even 8 deviations above the mean.
NOISE = Stream(4)

_COUNTS = Numbers(1, MOST_COLUMNS, whole=True)
_POSITIVE = Numbers(1e-30, 1e30)
_SIGNED = Numbers(-1e15, 1e15)

Coefficient = Annotated[float, Field(ge=-1e15, le=1e15, strict=True)]
Coefficients = Annotated[list[Coefficient], Listed, Field(min_length=1, max_length=MOST_COLUMNS)]


class Design(Section):
    correlation: Annotated[Literal["ar1", "equal"], Lowercase] = "ar1"


class Target(Section):
    pattern: Annotated[Pattern, Lowercase] | None = None
    coefficients: Coefficients | None = None


class Model(Section):
    fit_intercept: StrictBool | None = None
    standardize: StrictBool | None = None


class Settings(Section):
    model: Model | None = None  # It is left out of a record unless it is written.
    design: Design = Design()
    target: Target = Target()


class GaussianProblem(Problem):
    """Rows of Z are N(0, Σ), and the loss says how y is drawn about η = intercept + Zβ."""

    name = "gaussian"
    axes = (
        POINTS,
        Axis("p", "inputs", "p", "p", expand=_COUNTS, optional=True),
        Axis("s", "non-zero true weights", "s", "s", expand=_COUNTS, optional=True),
        Axis("rho", "correlation", "ρ", r"\rho", expand=Numbers(-0.999999, 0.999999), default=0),
        PATTERN,
        Axis("signal", "signal βᵀΣβ", expand=_POSITIVE, optional=True, shared=True),
        Axis("intercept", "true intercept", expand=_SIGNED, optional=True, shared=True),
        Axis("snr", "signal-to-noise ratio", "SNR", expand=_POSITIVE, optional=True, shared=True),
        replace(NOISE_VARIANCE, optional=True),
    )
    Settings = Settings
    tail_traits = TailTraits(show_on_fresh_points=True)

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        super().__init__(tables, grid, folder)
        self._settle_target()
        n, p = self.grid["n"][-1], self.grid.get("p") or [self._inputs({})]
        if (s := self.grid.get("s", [1])[-1]) > p[0]:
            raise InputError(f"grid.s: {s} non-zero weights do not fit into p = {p[0]}")
        if self.settings.design.correlation == "equal" and self.grid["rho"][0] < 0:
            raise InputError("grid.rho: an equal correlation cannot be negative")
        if n * p[-1] > MOST_ENTRIES or min(n, p[-1]) > MOST_RANK:
            raise InputError(
                f"n = {n:,} with p = {p[-1]:,} is past the limits: {MOST_ENTRIES:,} for n × p, "
                f"and {MOST_RANK:,} for the smaller of the two"
            )

    def _settle_target(self) -> None:
        """β is written out, or else it follows a pattern, which by default is the first."""
        target = self.settings.target
        if target.coefficients:
            if described := [f"grid.{axis}" for axis in ("p", "s", "pattern") if axis in self.grid]:
                raise InputError(f"target.coefficients fixes β, so leave out {described[0]}")
            if target.pattern:
                raise InputError("target.coefficients fixes β, so leave out target.pattern")
            if (scaling := self.grid.keys() & {"signal", "snr"}) and not any(target.coefficients):
                raise InputError(f"grid.{min(scaling)} needs a coefficient that is not 0")
        elif "p" not in self.grid:
            raise InputError("grid.p is missing")
        elif "pattern" in self.grid and target.pattern:
            raise InputError("give pattern in [grid] or in [target], not in both")
        elif "pattern" not in self.grid and not target.pattern:
            self.settings = self.settings.model_copy(update={"target": Target(pattern="first")})

    def under(self, loss: Loss | None) -> Self:
        loss, noise = loss or SQUARED, self.grid.keys() & {"snr", "sigma2"}
        if loss == MULTINOMIAL:
            raise InputError(
                "the gaussian problem has one true weight vector, so it takes no multinomial loss; "
                "use a table or a problem of your own"
            )
        if loss.takes_any_y and len(noise) != 1:
            raise InputError("give exactly one of grid.snr and grid.sigma2")
        if noise and not loss.takes_any_y:
            raise InputError(
                f"grid.{min(noise)} belongs to the squared loss; under the {loss.name} loss, "
                "grid.signal sets how much y tells"
            )
        if loss == POISSON:
            self._check_counts()
        return super().under(loss)

    def _check_counts(self) -> None:
        if "signal" in self.grid:
            signal = self.grid["signal"][-1]
        else:
            signal = max(map(self._own_signal, self.corners()))
        edge = max(map(abs, self.grid.get("intercept", [0]))) + 8 * signal**0.5
        if edge > MOST_LOG_COUNT:
            raise InputError(
                f"with a signal of {signal:.3g}, the log of a mean count may reach ±{edge:.3g}, "
                f"and the limit is {MOST_LOG_COUNT:g}; give a smaller grid.signal or grid.intercept"
            )

    @property
    def _fits_intercept(self) -> bool:
        return bool(self.settings.model and self.settings.model.fit_intercept)

    def _standardizes(self, labels: Mapping[str, Any]) -> bool:
        """One point has no spread to divide by."""
        return bool(self.settings.model and self.settings.model.standardize and labels["n"] > 1)

    def _inputs(self, labels: Mapping[str, Any]) -> int:
        return labels.get("p") or len(self.settings.target.coefficients)

    def _true_weights(self, labels: Mapping[str, Any]) -> int:
        """How many are large. A β of zeros counts as having one, of size 0."""
        if coefficients := self.settings.target.coefficients:
            return max(int(np.count_nonzero(coefficients)), 1)
        return labels.get("s", labels["p"])

    def size(self, labels: Mapping[str, Any]) -> Size:
        has_one = self._fits_intercept
        return Size(labels["n"], Columns(self._inputs(labels) + has_one, free_intercept=has_one))

    def _correlation(self, labels: Mapping[str, Any]) -> Correlation:
        return Correlation(labels["rho"], is_chain=self.settings.design.correlation == "ar1")

    def _fixed_truth(self, labels: Mapping[str, Any]) -> Floats | None:
        if coefficients := self.settings.target.coefficients:
            return np.array(coefficients)
        pattern, p = labels.get("pattern", self.settings.target.pattern), labels["p"]
        return None if pattern == "random" else fixed_truth(pattern, p, labels.get("s", p))

    def _own_signal(self, labels: Mapping[str, Any]) -> float:
        """βᵀΣβ of the pattern before it is rescaled, which is 1 on average for random weights."""
        if (truth := self._fixed_truth(labels)) is None:
            return 1.0
        nothing = Weights(np.zeros((1, 1, 1, len(truth))))
        return self._correlation(labels).distance(nothing, truth[None, None]).item()

    def _responses(self, cells: Cells) -> tuple[Floats, Floats, Floats]:
        """The signal, the intercept and σ² of each response."""

        def along(axis: str, default: float) -> Floats:
            values = cells.by_response(axis) if axis in cells.shared else default
            return np.full(cells.responses, values, float)

        signal = along("signal", self._own_signal(cells.labels))
        sigma2 = signal / along("snr", 1) if "snr" in cells.shared else along("sigma2", 0)
        return signal, along("intercept", 0), sigma2

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> GaussianDraws:
        (n, columns, _), p = self.size(cells.labels), self._inputs(cells.labels)
        trials = trials.within_memory(n * p + cells.responses * (n + p))
        correlation, paths = self._correlation(cells.labels), (len(trials), cells.responses)
        signal, intercept, sigma2 = self._responses(cells)
        design, truth = correlation.draw(trials, p, n), self._fixed_truth(cells.labels)
        if truth is None:
            truth = random_truths(trials, p, self._true_weights(cells.labels))[:, None]
        eta = np.atleast_2d(truth) @ design
        if "signal" in cells.shared:
            own_signal = np.vecdot(truth, correlation.times(truth))[..., None]
            scale = np.sqrt(signal[:, None] / own_signal)
            truth, eta = scale * truth, scale * eta
        y = self._y(trials, eta + intercept[:, None], sigma2)
        truth = np.full((*paths, p), truth)
        if cells.regularizer.takes_inputs:
            columns = Columns(p)
        if columns.free_intercept:
            design = np.insert(design, 0, 1.0, axis=1)
            truth = np.insert(truth, 0, intercept, axis=2)
        return GaussianDraws(
            cells=cells,
            trials=trials,
            columns=columns,
            points=n,
            weight=np.ones(paths),
            design=design,
            y=y,
            truth=truth,
            noise=np.full(paths, sigma2),
            signal=np.full(paths, signal + intercept**2),
            correlation=correlation,
            intercept=np.full(paths, intercept),
            standardizes=self._standardizes(cells.labels),
        )

    def _y(self, trials: Trials, eta: Floats, sigma2: Floats) -> Floats:
        """Draw y (trial, response, point). All responses of a trial have the same luck."""
        if self.loss == LOGISTIC:
            luck = trials.uniforms(NOISE, eta.shape[2])[:, None]
            return (luck < LOGISTIC.mean(eta)).astype(float)
        if self.loss == POISSON:
            means = zip(trials.numbers, np.exp(np.minimum(eta, MOST_LOG_COUNT)), strict=True)
            counts = [[trials.generator(t).poisson(each) for each in mean] for t, mean in means]
            return np.array(counts, float)
        return eta + np.sqrt(sigma2)[:, None] * trials.normal_matrices(NOISE, 1, eta.shape[2])

    def tails(self, cells: Cells, trials: int) -> Tails:
        if self.loss != POISSON or not cells.have_weights:
            return super().tails(cells, trials)
        n, columns, _ = self.size(cells.labels)
        signal, intercept, _ = self._responses(cells)
        # The chance of a count above 0 is 1 − exp(−e^η), which σ(η) is never above.
        informative = n * Normal(intercept, signal).chance()
        scale = least_scale(n) if self._standardizes(cells.labels) else 1.0
        return poisson_tails(cells, columns, informative, self._true_weights(cells.labels), scale)

    def linear_tails(self, cells: Cells, trials: int) -> Tails:
        """A fitted intercept takes up one point. One that is not fitted acts as noise."""
        n, p = cells.labels["n"] - self._fits_intercept, self._inputs(cells.labels)
        signal, intercept, sigma2 = np.reshape(
            self._responses(cells), (3, *cells.response_shape, 1)
        )
        if not n:
            return Tails()
        return GaussianTheory(
            cells=cells,
            trials=trials,
            n=n,
            columns=Columns(p),
            sigma2=sigma2 if self._fits_intercept else sigma2 + intercept**2,
            holds_target=np.array(True),
            true_weights=self._true_weights(cells.labels),
            signal=signal,
            rho=cells.labels["rho"],
            is_standardized=self._standardizes(cells.labels),
        ).tails()
