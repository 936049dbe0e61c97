"""The polynomial problem: its axes, and how a trial is drawn."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.losses import Loss
from sweep.regularizers import Columns, Method
from sweep.schema import Axis, Numbers
from sweep.tails import Tails
from sweep.tails.polynomial import PolynomialTheory
from sweep.trials import Cells, Draws, Trials
from sweep.trials.streams import VALIDATION_SET

from ..base import NOISE_VARIANCE, POINTS, Panel, Problem, Size
from . import streams
from .bases import DEGREE, change_of_basis, check_degree, own_parts
from .draws import PolynomialDraws
from .integration import Integration
from .settings import LEAST_DENSITY, MOST_ORDER, Settings
from .targets import Family, FixedTarget, RandomTargets
from .tilts import tilted_inputs

TARGET_ORDER = Axis(
    "qf",
    "target order",
    "Qf",
    "Q_f",
    expand=Numbers(0, MOST_ORDER, whole=True),
    shared=True,
    optional=True,
)
DENSITY = Axis(
    "density", "density of the target", expand=Numbers(LEAST_DENSITY, 1), shared=True, optional=True
)


class PolynomialProblem(Problem):
    """N uniform inputs on [-1, 1], a polynomial target, normal noise, and a polynomial model."""

    name = "polynomial"
    axes = (replace(DEGREE, default=15), POINTS, TARGET_ORDER, DENSITY, NOISE_VARIANCE)
    Settings = Settings
    noise_axis = NOISE_VARIANCE.name
    panels = (
        Panel("Stochastic noise", along="sigma2", held={}),
        Panel("Deterministic noise", along="qf", held={"sigma2": 0}),
    )
    overfit_maps = (
        Panel("Stochastic noise", along="sigma2", held={"qf": 20}),
        Panel("Deterministic noise", along="qf", held={"sigma2": 0.1}),
    )
    overfit_limit = 0.2

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        super().__init__(tables, grid, folder)
        self.basis, target = self.settings.model.basis, self.settings.target
        check_degree(self.basis, self.grid["degree"][-1])
        self.targets: FixedTarget | RandomTargets
        if target.coefficients:
            self.targets = FixedTarget(np.array(target.coefficients))
            if random := self.grid.keys() & {"qf", "density"}:
                raise InputError(
                    f"grid.{min(random)} describes random targets, but this one is fixed"
                )
            return
        self.targets = RandomTargets(target.parity, target.density)
        if "qf" not in self.grid:
            raise InputError("grid.qf is missing")
        if "density" in self.grid and target.density != 1:
            raise InputError("give density in [grid] or in [target], not in both")
        if target.parity == "odd" and self.grid["qf"][0] == 0:
            raise InputError("an odd target needs qf of at least 1, since order 0 is even")

    def under(self, loss: Loss | None) -> Self:
        if loss and not loss.takes_any_y:
            raise InputError(
                f"the polynomial problem's y is any real number, so it takes no {loss.name} loss; "
                'use problem = "gaussian", a table or a problem of your own'
            )
        return super().under(loss)

    def size(self, labels: Mapping[str, Any]) -> Size:
        free_intercept = not self.settings.model.penalize_intercept
        return Size(labels["n"], Columns.by_order(labels["degree"] + 1, free_intercept))

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> PolynomialDraws:
        (n, columns, _), degree = self.size(cells.labels), cells.labels["degree"]
        orders = int(self.targets.highest_orders(cells.shared)[-1]) + 1
        sparse_targets = cells.responses if "density" in cells.shared else 1
        numbers = (columns.size + cells.responses) * (n + columns.size) + sparse_targets * orders
        trials = trials.within_memory(numbers)
        weight: Floats
        if plain or trials.data_set >= VALIDATION_SET:
            x, weight = streams.plain_inputs(trials, n), np.ones(len(trials))
        else:
            x, weight = tilted_inputs(trials, n, degree)
        families = self.targets.draw(trials, cells.shared, plain)
        design, values = _evaluate(x, degree, families)
        sigma2 = cells.shared["sigma2"]
        noise = np.sqrt(sigma2)[:, None] * trials.normals(streams.NOISE, n)[:, None, None]

        def by_response(of_each_family: list[Floats]) -> Floats:
            return np.repeat(np.concatenate(of_each_family, axis=1), len(sigma2), axis=1)

        def in_every_trial(of_each_response: Any) -> Floats:
            return np.full((len(trials), cells.responses), of_each_response)

        if plain:
            beyond = by_response([family.energy_above(degree) for family in families])
        else:  # No fit has those orders, so their known mean takes the place of the draw.
            labels = {axis: cells.by_response(axis) for axis in cells.shared}
            beyond = in_every_trial(self.targets.deterministic_noise(degree, labels))
        within_model = by_response([family.coefficients(columns.size) for family in families])
        to_legendre, from_legendre = change_of_basis(self.basis, degree)
        is_legendre, first = self.basis == "legendre", families[0]
        if cells.regularizer.takes_inputs:
            design, columns = x[:, None], Columns(1)
        elif not is_legendre:
            design = to_legendre @ design
        return PolynomialDraws(
            cells=cells,
            trials=trials,
            columns=columns,
            points=n,
            weight=by_response(
                [np.outer(weight * f.weight, np.ones(len(f.cuts))) for f in families]
            ),
            design=design,
            y=(values[:, :, None] + noise).reshape(len(trials), -1, n),
            truth=within_model if is_legendre else within_model @ from_legendre,
            noise=in_every_trial(cells.by_response("sigma2")),
            signal=in_every_trial(self.targets.energy),
            basis=self.basis,
            is_plain=plain,
            x=x,
            within_model=within_model,
            beyond=beyond,
            first_target=first.series[:, : first.cuts[0] + 1] * first.scales[0],
        )

    def redraw(self, draws: Draws, data_set: int) -> Draws:
        """A tilt changes a sparse target, so plain trials stay plain."""
        assert isinstance(draws, PolynomialDraws)
        return self.draw(draws.cells, replace(draws.trials, data_set=data_set), draws.is_plain)

    def has_shortcut(self, regularizer: Method) -> bool:
        return regularizer.is_quadratic and isinstance(self.targets, RandomTargets)

    def shortcut(self, cells: Cells) -> Integration:
        assert isinstance(self.targets, RandomTargets)
        penalty = cells.linear.factors(self.size(cells.labels).columns)
        return Integration(cells, self.targets, self.basis, penalty)

    def linear_tails(self, cells: Cells, trials: int) -> Tails:
        n, columns, _ = self.size(cells.labels)
        # Each shared axis gets a dimension of its own, and λ the last.
        *along_each, _ = np.ix_(*cells.shared.values(), cells.path)
        labels = dict(zip(cells.shared, along_each, strict=True))
        qf, fixed_weights = self.targets.highest_orders(labels), None
        if isinstance(self.targets, FixedTarget):
            series = np.pad(self.targets.series, (0, columns.size))[: columns.size]
            fixed_weights = series @ change_of_basis(self.basis, columns.size - 1)[1]
        return PolynomialTheory(
            cells=cells,
            trials=trials,
            n=n,
            columns=columns,
            sigma2=labels["sigma2"],
            holds_target=qf < columns.size,
            is_monomial=self.basis == "monomial",
            own_parts=own_parts(self.basis, columns.size - 1),
            qf=qf,
            density=labels.get("density", self.settings.target.density),
            energy=self.targets.energy_unless_zero(labels),
            fixed_weights=fixed_weights,
        ).tails()

    def usual_place(self, axis: str, grid: Mapping[str, Any]) -> int | None:
        """A target that the largest model can just fit."""
        if axis == "qf" and "degree" in grid:
            return int(abs(grid["qf"] - np.max(grid["degree"])).argmin())
        return None

    def deterministic_noise_axes(self) -> list[str]:
        return [axis for axis in ("degree", "qf") if axis in self.grid]

    def deterministic_noise(self, labels: Mapping[str, Any]) -> Floats:
        return self.targets.deterministic_noise(labels["degree"], labels)


def _evaluate(x: Floats, degree: int, families: list[Family]) -> tuple[Floats, Floats]:
    """The Legendre polynomials (trial, order, point) and the targets (trial, target, point)."""
    first, *others = families
    design, series = kernels.legendre.evaluate(x, degree, first.series, first.cuts)
    values = [series, *(kernels.legendre.evaluate(x, 0, f.series, f.cuts)[1] for f in others)]
    scaled = [each * family.scales[:, None] for each, family in zip(values, families, strict=True)]
    return design, np.concatenate(scaled, axis=1)
