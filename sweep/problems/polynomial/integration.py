"""The fast path of the quadratic penalties: targets and noise are integrated out exactly.

The fit is linear in y, so its expected errors given x are sums over independent *sources*: bands
of the target's orders, and unit noise. Only x is drawn, and every Qf and σ² is a combination of
the same sources. A target's density changes no second moment, and so does not matter.

Bias and variance are integrated in the same way, given the x of two data sets.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.trials import BATCHES, Cells, Sums, Trials, power_of_two

from ..base import Shortcut
from .bases import change_of_basis
from .targets import RandomTargets
from .tilts import tilted_inputs

_OPERATIONS_AT_ONCE = 2**27  # a few hundredths of a second, beside which a call costs nothing
_MOST_TRIALS_AT_ONCE = 4096
_OF_PAIRS = frozenset({"pair_error", "pair_spread"})


class Integration(Shortcut):
    def __init__(self, cells: Cells, targets: RandomTargets, basis: str, penalty: Floats) -> None:
        self._cells, self._targets, self._basis, self._penalty = cells, targets, basis, penalty
        self._n, self._degree = cells.labels["n"], cells.labels["degree"]
        qf = cells.shared["qf"]
        self._cuts = np.union1d(qf, min(self._degree, qf[-1]))  # No band straddles the degree.
        self._orders = max(self._degree, qf[-1]) + 1
        rank = min(self._n, len(penalty))
        reducing = self._n * (64 + min(self._n, self._orders))
        scoring = rank**2 * (len(penalty) + self._orders + len(self._cuts) * len(cells.lam))
        quick = power_of_two(_OPERATIONS_AT_ONCE / (reducing + scoring))
        self.trials_at_once = min(max(quick, BATCHES), _MOST_TRIALS_AT_ONCE)
        # The metrics of sparse targets are weighted by the targets' tilt, which needs them drawn.
        is_dense = "density" not in cells.shared and targets.density == 1
        self.measures = _OF_PAIRS | ({"noise_variance", "signal_variance"} if is_dense else set())

    def sums(self, trials: Trials, measures: Mapping[str, str]) -> Sums:
        penalty, lam = self._penalty, self._cells.lam
        free_first = np.argsort(penalty > 0, kind="stable")
        scale = np.sqrt(np.where(penalty > 0, penalty, 1.0))[free_first]
        to_legendre, from_legendre = change_of_basis(self._basis, self._degree)
        of_pairs = _OF_PAIRS.intersection(measures)
        data_sets = [trials, replace(trials, data_set=1)] if of_pairs else [trials]
        inputs = (tilted_inputs(each, self._n, self._degree) for each in data_sets)
        x, weight = map(np.array, zip(*inputs, strict=True))
        weight = weight.reshape(len(data_sets), -1, BATCHES)
        found = kernels.spectral.integrate(
            x.reshape(*weight.shape, self._n),
            weight,
            to_legendre[free_first] / scale[:, None],
            np.ascontiguousarray(from_legendre[:, free_first] * scale),
            int(np.count_nonzero(penalty == 0)),
            self._targets.allowed(self._orders),
            self._cuts,
            lam,
        )._asdict()
        by_batch = {"excess": found["eout"].copy(), "weight": weight[0].sum(axis=0)}
        if measures:
            of_each = np.repeat(by_batch["weight"][:, None, None], self._cells.responses, axis=1)
            measured = {
                "weight": of_each,
                "noise_variance": of_each * self._cells.by_response("sigma2")[:, None],
                "signal_variance": of_each * self._targets.energy,
            }
            if of_pairs:
                error, spread = map(self._combine, (found["pair_error"], found["pair_spread"]))
                # Only rounding can break this bound, where the fits are exact.
                measured |= {"pair_error": error, "pair_spread": np.minimum(spread, 2 * error)}
            by_batch |= {tally: measured[name] for name, tally in measures.items()}
        pooled = {name: found[name].sum(axis=0) for name in ("rss", "omega", "d_eff")}
        return Sums(by_batch, pooled, {})

    def expand(self, sums: Sums) -> Sums:
        cells, weight = self._cells, sums.by_batch["weight"][:, None, None]
        by_batch = {
            "eout": self._combine(sums.by_batch["excess"], test_noise=weight),
            "weight": np.repeat(weight, cells.responses, axis=1),
        }
        pooled = {
            "ein": self._combine(sums.pooled["rss"]) / self._n,
            "omega": self._combine(sums.pooled["omega"]),
            "d_eff": np.tile(sums.pooled["d_eff"], (cells.responses, 1)),
        }
        return Sums(by_batch, pooled, {})

    def _combine(self, sources: Floats, test_noise: Floats | float = 0.0) -> Floats:
        """From (..., source, λ) to (..., response, λ). `test_noise` adds to the unit noise."""
        qf, sigma2 = self._cells.shared["qf"], self._cells.shared["sigma2"]
        sources = np.maximum(sources, 0.0)
        of_target = np.cumsum(sources, axis=-2).take(np.searchsorted(self._cuts, qf), axis=-2)
        of_target *= self._targets.variance(qf)[:, None]
        densities = self._cells.responses // (len(qf) * len(sigma2))
        of_target = np.repeat(of_target, densities, axis=-2)
        of_noise = (sources[..., -1:, :] + test_noise) * sigma2[:, None]
        combined = of_target[..., :, None, :] + of_noise[..., None, :, :]
        return combined.reshape(*sources.shape[:-2], self._cells.responses, -1)
