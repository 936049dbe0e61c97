"""The lecture's experiment: random Legendre targets, seen through noise at uniform inputs."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.polynomial import legendre

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.regularizers import Paths
from sweep.regularizers.quadratic import Quadratic
from sweep.spec import Spec

from .base import Cells, Picture, Problem, check_replay_size
from .bases import change_of_basis, mean_squares
from .divergence import diverges
from .streams import Stream, Trials

_NUMBERS_AT_ONCE = 2**19  # few enough to stay in the cache, and enough to hide Python


class _Sample(NamedTuple):
    x: Floats  # (trial, point)
    y: Floats  # (trial, qf × σ², point)
    design: Floats  # (trial, order, point)
    a: Floats  # (trial, order): the target before it is cut at qf and scaled
    truth: Floats  # (trial, qf × σ², order): the target's coefficients within the model


def _drawing_points(order: int) -> Floats:
    """Enough points to draw a polynomial smoothly, closer near the ends, where it turns faster."""
    return -np.cos(np.linspace(0, np.pi, min(40 + 8 * order, 600)))


class RandomTargets(Problem):
    """Targets and noise are integrated out where the fit is linear in y, and drawn otherwise."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.own_axes = {"qf": "order of the target, Qf", "sigma2": "noise variance, σ²"}
        self.extra_variables = {}

    def sums(self, cells: Cells, batches: range, indices: range) -> dict[str, Floats]:
        trials = Trials.rectangle(self.spec.seed, batches, indices)
        route = self._integrated if isinstance(cells.regularizer, Quadratic) else self._drawn
        distance, rss, omega, d_eff = route(cells, trials, len(batches))
        sigma2 = cells.own["sigma2"][:, None]
        eout = np.where(
            self._infinite(cells) & (sigma2 > 0), np.inf, distance + len(indices) * sigma2
        )
        return {"eout_batch": eout, "ein": rss / cells.n, "omega": omega, "d_eff": d_eff}

    def trials_at_once(self, cells: Cells) -> int:
        if isinstance(cells.regularizer, Quadratic):
            return max(_NUMBERS_AT_ONCE // cells.n // 8, 1) * 8
        responses, p = cells.shape[0] * cells.shape[1], cells.degree + 1
        return max(_NUMBERS_AT_ONCE // ((p + responses) * (cells.n + p) + cells.own["qf"][-1]), 1)

    def seconds(self, cells: Cells) -> float:
        (bands, noises, lams), n, p = cells.shape, cells.n, cells.degree + 1
        orders, rank = max(int(cells.own["qf"][-1]) + 1, p), min(n, p)
        if isinstance(cells.regularizer, Quadratic):
            forms = rank * (rank + 16) * (8 * orders + (bands + 2) * lams) / 80
            return 1e-9 * (500 + n * (20 + min(n, orders)) + 2 * p * rank**2 + forms)
        path = cells.regularizer.seconds(n, p, cells.lam) + 2e-9 * n
        return 1e-9 * (30 * (n + orders) + n * (orders + p * p / 16) / 3) + bands * noises * path

    def deterministic_noise(self, degree: Ints | int, qf: Ints) -> Floats:
        """The expected energy of the target's orders above `degree`."""
        return self._variance(qf) * (self._energy(qf) - self._energy(np.minimum(degree, qf)))

    def _kept(self, count: int) -> Floats:
        """1 for each order that the target's parity allows."""
        even_and_odd = {"any": (1.0, 1.0), "even": (1.0, 0.0), "odd": (0.0, 1.0)}
        return np.array(even_and_odd[self.spec.target.parity])[np.arange(count) % 2]

    def _variance(self, qf: Ints) -> Floats:
        """The variance of each allowed coefficient, which makes E[f²] = 1."""
        return 1 / self._energy(qf)

    def _energy(self, last: Ints) -> Floats:
        """Σ E[L_q²] over the allowed orders up to `last`."""
        count = np.max(last) + 1
        return np.cumsum(self._kept(count) * mean_squares(count))[last]

    def _infinite(self, cells: Cells) -> Floats:
        orders, basis = np.arange(cells.degree + 1), self.spec.model.basis
        at_zero, above = (
            diverges(orders[cells.regularizer.unshrunk(orders, lam)], cells.n, basis)
            for lam in (0, 1)
        )
        return np.where(cells.lam == 0, at_zero or above, above)

    def _integrated(self, cells: Cells, trials: Trials, batches: int) -> list[Floats]:
        """Exact expectations over targets and noise, summed over the draws of x."""
        degree, qf, sigma2 = cells.degree, cells.own["qf"], cells.own["sigma2"]
        penalty = cells.regularizer.penalty(np.arange(degree + 1))
        columns = np.argsort(penalty > 0, kind="stable")
        scale = np.sqrt(np.where(penalty > 0, penalty, 1.0))[columns]
        basis, inverse = change_of_basis(self.spec.model.basis, degree)
        cuts = np.union1d(qf, min(degree, qf[-1]))
        eout, rss, omega, d_eff = kernels.spectral.integrate(
            trials.inputs(cells.n).reshape(batches, -1, cells.n),
            basis[columns] / scale[:, None],
            np.ascontiguousarray(inverse[:, columns] * scale),
            int(np.count_nonzero(penalty == 0)),
            self._kept(max(degree, qf[-1]) + 1),
            cuts,
            cells.lam,
        )
        if cells.n > degree and cells.lam[0] == 0:  # Least squares recovers these orders exactly.
            eout[:, np.flatnonzero(cuts <= degree), 0] = 0.0

        def combine(sources: Floats) -> Floats:
            sources = np.maximum(sources, 0.0)
            target = np.cumsum(sources, axis=1)[:, np.searchsorted(cuts, qf), None]
            return (
                target * self._variance(qf)[:, None, None]
                + sources[:, -1, None, None] * sigma2[:, None]
            )

        return [combine(eout), combine(rss), combine(omega), d_eff[:, None, None]]

    def _drawn(self, cells: Cells, trials: Trials, batches: int) -> list[Floats]:
        """Sums over drawn trials. What no fit can reach enters by its known expectation."""
        sample, depth = self._sample(cells, trials), len(trials.place) // batches
        step = max(_NUMBERS_AT_ONCE // (math.prod(cells.shape) * (cells.degree + 5)), 1)
        sums = np.zeros((4, batches, sample.y.shape[1], len(cells.lam)))
        for batch, start in product(range(batches), range(0, depth, step)):
            part = slice(batch * depth + start, batch * depth + min(start + step, depth))
            paths, distance = self._fit(cells, sample, part)
            kernels.scoring.accumulate((distance, *paths[1:]), sums, batch)
        distance, *others = sums.reshape(4, batches, *cells.shape)
        beyond = self.deterministic_noise(cells.degree, cells.own["qf"])[:, None, None]
        return [distance + depth * beyond, *others]

    def _sample(self, cells: Cells, trials: Trials) -> _Sample:
        qf, sigma2, p = cells.own["qf"], cells.own["sigma2"], cells.degree + 1
        count, density = max(p, qf[-1] + 1), self.spec.target.density
        x = trials.inputs(cells.n)
        a = trials.normals(Stream.TARGET, count) * self._kept(count)
        if density < 1:
            a *= (trials.uniforms(Stream.SPARSITY, count) < density) / np.sqrt(density)
        scale = np.sqrt(self._variance(qf))[:, None]
        design, f = kernels.legendre.evaluate(x, cells.degree, a, qf)
        noise = np.sqrt(sigma2)[:, None] * trials.normals(Stream.NOISE, cells.n)[:, None, None]
        y = ((scale * f)[:, :, None] + noise).reshape(len(x), -1, cells.n)

        basis, _ = change_of_basis(self.spec.model.basis, cells.degree)
        design = design if self.spec.model.basis == "legendre" else basis @ design
        truth = a[:, None, :p] * (scale * (np.arange(p) <= qf[:, None]))
        return _Sample(x, y, design, a, np.repeat(truth, len(sigma2), axis=1))

    def _fit(self, cells: Cells, sample: _Sample, part: slice) -> tuple[Paths, Floats]:
        """The paths of some trials, and their E_x[(g − f)²] over the model's own orders."""
        p, (basis, _) = cells.degree + 1, change_of_basis(self.spec.model.basis, cells.degree)
        paths = cells.solve(sample.design[part], sample.y[part], np.arange(p))
        series = paths.weights if self.spec.model.basis == "legendre" else paths.weights @ basis
        distance = np.empty(paths.rss.shape)
        kernels.scoring.squared_distance(series, sample.truth[part], mean_squares(p), distance)
        return paths, distance

    def replay(self, cells: Cells, trials: range) -> xr.Dataset:
        (qf,), (sigma2,), p = cells.own["qf"], cells.own["sigma2"], cells.degree + 1
        check_replay_size(len(trials) * (p * (cells.n + len(cells.lam)) + qf))
        sample = self._sample(cells, Trials.dealt(self.spec.seed, trials))
        paths, distance = self._fit(cells, sample, slice(None))
        target = sample.a[:, : qf + 1] * np.sqrt(self._variance(cells.own["qf"]))
        beyond = (target**2 * mean_squares(qf + 1))[:, p:].sum(axis=1, keepdims=True)
        along = ("trial", "lam")
        return xr.Dataset(
            {
                "x": (("trial", "point"), sample.x),
                "y": (("trial", "point"), sample.y[:, 0]),
                "target": (("trial", "target_order"), target),
                "weights": ((*along, "order"), paths.weights[:, 0]),
                "ein": (along, paths.rss[:, 0] / cells.n),
                "eout": (along, distance[:, 0] + beyond + sigma2),
                "omega": (along, paths.omega[:, 0]),
                "d_eff": (along, paths.d_eff[:, 0]),
            },
            {"trial": trials, "lam": cells.lam, "order": range(p), "target_order": range(qf + 1)},
        )

    def picture(self, cells: Cells, trial: int) -> Picture:
        one = self.replay(cells, range(trial, trial + 1)).isel(trial=0)
        along, fine = (_drawing_points(order) for order in (cells.degree, cells.own["qf"][0]))
        basis, _ = change_of_basis(self.spec.model.basis, cells.degree)
        return Picture(
            labels=("x", "y"),
            points=np.array([one.x, one.y]),
            held_out=np.empty((2, 0)),
            along=along,
            target=np.array([fine, legendre.legval(fine, one.target.values)]),
            fits=legendre.legval(along, (one.weights.values @ basis).T),
            is_curve=True,
            features=[f"order {q}" for q in one.order.values],
            weights=one.weights.values,
            ein=one.ein.values,
            omega=one.omega.values,
        )
