"""The Gaussian problem: its part of the spec, and how a trial is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.predictors import Weights
from sweep.regularizers import Columns
from sweep.schema import Axis, Lowercase, Numbers, Role, Section
from sweep.tails import Tails, TailTraits
from sweep.tails.gaussian import GaussianTheory
from sweep.trials import Cells, KnownTargetDraws, Stream, Trials

from ..base import Problem, Size
from .correlations import CORRELATIONS, Correlation
from .patterns import Pattern, fixed_truth, random_truths

MOST_COLUMNS = 50_000
MOST_ENTRIES = 50_000_000  # of one design, which then takes 400 MB
MOST_RANK = 5_000  # the smaller of n and p, whose cube a fit costs
MOST_COLUMNS_OF_A_MATRIX = 5_000  # A user's metric is given Σ only up to this size.
NOISE = Stream(4)


class Design(Section):
    correlation: Annotated[Literal["ar1", "equal"], Lowercase] = "ar1"


class Target(Section):
    pattern: Annotated[Pattern, Lowercase] = "first"


class Settings(Section):
    design: Design = Design()
    target: Target = Target()


@dataclass(frozen=True, eq=False)
class GaussianDraws(KnownTargetDraws):
    correlation: Correlation

    scores_on_support = True

    def excess(self, w: Weights) -> Floats:
        return w.each(partial(self.correlation.distance, truth=self.truth))

    def mean_square(self, w: Weights) -> Floats:
        return w.each(partial(self.correlation.distance, truth=np.zeros(self.truth.shape)))

    def covariance(self, trial: int) -> Floats | None:
        if not self.correlation.rho:
            return None
        if self.columns.size > MOST_COLUMNS_OF_A_MATRIX:
            raise InputError(
                f"a metric of your own is given Σ, so p may be at most "
                f"{MOST_COLUMNS_OF_A_MATRIX:,} unless rho is 0"
            )
        return self.correlation.matrix(self.columns.size)


class GaussianProblem(Problem):
    """Rows of Z are N(0, Σ), and y = Zβ + σε. There is no intercept, and no standardizing."""

    name = "gaussian"
    axes = (
        Axis(
            "n",
            "training points",
            "N",
            "N",
            role=Role.POINTS,
            expand=Numbers(1, 100_000, whole=True),
        ),
        Axis("p", "inputs", "p", "p", expand=Numbers(1, MOST_COLUMNS, whole=True)),
        Axis(
            "s",
            "non-zero true weights",
            "s",
            "s",
            expand=Numbers(1, MOST_COLUMNS, whole=True),
            optional=True,
        ),
        Axis("rho", "correlation", "ρ", r"\rho", expand=Numbers(-0.999999, 0.999999), default=0),
        Axis(
            "snr",
            "signal-to-noise ratio",
            "SNR",
            expand=Numbers(1e-30, 1e30),
            optional=True,
            shared=True,
        ),
        Axis(
            "sigma2",
            "noise variance",
            "σ²",
            r"\sigma^2",
            expand=Numbers(0, 1e30),
            optional=True,
            shared=True,
        ),
    )
    Settings = Settings
    tail_traits = TailTraits(show_on_fresh_points=True)

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        super().__init__(tables, grid, folder)
        n, p = self.grid["n"][-1], self.grid["p"]
        if ("snr" in self.grid) == ("sigma2" in self.grid):
            raise InputError("give exactly one of grid.snr and grid.sigma2")
        if (s := self.grid.get("s", [1])[-1]) > p[0]:
            raise InputError(f"grid.s: {s} non-zero weights do not fit into p = {p[0]}")
        if self.settings.design.correlation == "equal" and self.grid["rho"][0] < 0:
            raise InputError("grid.rho: an equal correlation cannot be negative")
        if n * p[-1] > MOST_ENTRIES or min(n, p[-1]) > MOST_RANK:
            raise InputError(
                f"n = {n:,} with p = {p[-1]:,} is past the limits: {MOST_ENTRIES:,} for n × p, "
                f"and {MOST_RANK:,} for the smaller of the two"
            )

    def size(self, labels: Mapping[str, Any]) -> Size:
        return Size(labels["n"], Columns(labels["p"]))

    def _correlation(self, cells: Cells) -> Correlation:
        return CORRELATIONS[self.settings.design.correlation](cells.labels["rho"])

    def _fixed_truth(self, cells: Cells) -> Floats | None:
        pattern, p = self.settings.target.pattern, cells.labels["p"]
        return None if pattern == "random" else fixed_truth(pattern, p, cells.labels.get("s", p))

    def _signal_and_noise(self, cells: Cells) -> tuple[float, Floats]:
        """βᵀΣβ, which is 1 on average for random weights, and σ² of each response."""
        signal, truth = 1.0, self._fixed_truth(cells)
        if truth is not None:
            nothing = Weights(np.zeros((1, 1, 1, len(truth))))
            signal = self._correlation(cells).distance(nothing, truth[None, None]).item()
        shared = cells.shared
        return signal, shared["sigma2"] if "sigma2" in shared else signal / shared["snr"]

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> GaussianDraws:
        n, p, responses = cells.labels["n"], cells.labels["p"], cells.responses
        trials = trials.within_memory(n * p + responses * (n + p))
        correlation, (signal, sigma2) = self._correlation(cells), self._signal_and_noise(cells)
        design, truth = correlation.draw(trials, p, n), self._fixed_truth(cells)
        if truth is None:
            truth = random_truths(trials, p, cells.labels.get("s", p))[:, None]
        noise = trials.normal_matrices(NOISE, 1, n)
        return GaussianDraws(
            cells=cells,
            trials=trials,
            columns=Columns(p),
            points=n,
            weight=np.ones((len(trials), responses)),
            design=design,
            y=np.atleast_2d(truth) @ design + np.sqrt(sigma2)[:, None] * noise,
            truth=np.full((len(trials), responses, p), truth),
            noise=np.full((len(trials), responses), sigma2),
            signal=np.full((len(trials), responses), signal),
            correlation=correlation,
        )

    def linear_tails(self, cells: Cells, trials: int) -> Tails:
        n, columns, _ = self.size(cells.labels)
        signal, sigma2 = self._signal_and_noise(cells)
        return GaussianTheory(
            cells=cells,
            trials=trials,
            n=n,
            columns=columns,
            sigma2=sigma2[:, None],
            holds_target=np.array(True),
            true_weights=cells.labels.get("s", columns.size),
            signal=signal,
            rho=cells.labels["rho"],
        ).tails()
