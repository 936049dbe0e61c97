"""Fitting designs that are singular only by an accident of rounding."""

from collections.abc import Callable

import numpy as np

from sweep.arrays import Floats
from sweep.predictors import Paths

_PERTURBATIONS = (1e-15, 1e-13, 1e-11, 1e-9, 1e-7)
"""Relative changes to a design, tried in turn. The first is a few roundings. The square of the last
is above the rounding of ZᵀZ, which makes that matrix positive definite."""


def solve_or_perturb(solve: Callable[[Floats, Floats], Paths], design: Floats, y: Floats) -> Paths:
    """Call `solve(design, y)`, and try again with a perturbed design where it finds one singular.

    Tilted inputs crowd on purpose, so a user's solver of the normal equations now and then meets a
    pivot of exactly zero at λ = 0. Such a trial has almost no weight, and must not end the run.
    `design` is (trial, column, point) and `y` is (trial, response, point).
    """
    try:
        return solve(design, y)
    except Exception as error:
        columns, points = design.shape[1:]
        if points < columns or not _is_singular(error):  # With fewer points it is no accident.
            raise
    each = [_solve_one(solve, design[t : t + 1], y[t : t + 1]) for t in range(len(design))]
    return Paths.joined(each, axis=0)


def _solve_one(solve: Callable[[Floats, Floats], Paths], design: Floats, y: Floats) -> Paths:
    rng, perturbed = np.random.default_rng(0), design
    for size in _PERTURBATIONS:
        try:
            return solve(perturbed, y)
        except Exception as error:
            if not _is_singular(error):
                raise
        perturbed = design * (1 + size * rng.standard_normal(design.shape))
    return solve(perturbed, y)


def _is_singular(error: BaseException | None) -> bool:
    """Whether an error, or any error that caused it, reports a singular matrix."""
    return error is not None and (
        isinstance(error, np.linalg.LinAlgError) or _is_singular(error.__cause__)
    )
