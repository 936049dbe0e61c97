"""The polynomial problem's tables in a spec."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.polynomial import legendre
from pydantic import AfterValidator, Field, StrictBool, model_validator

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.schema import Listed, Lowercase, Section

from .bases import Basis, mean_squares

MOST_ORDER = 2_000
LEAST_DENSITY = 1e-100  # A coefficient grows as 1/√density, and its square must stay in range.
_QUADRATURE_POINTS = (64, 256, 1024, 4096)
_ROUNDING = 1e-25  # A coefficient with a smaller share of the energy is the quadrature's rounding.
_MOST_LOST = 1e-6  # the share of a function's energy that its stored series may lack


def _nonzero_series(coefficients: list[float]) -> list[float]:
    """The series without the zeros at its end, but with at least one term."""
    return np.trim_zeros(coefficients, "b") or [0.0]


Coefficient = Annotated[float, Field(ge=-1e30, le=1e30)]
Series = Annotated[
    list[Coefficient],
    Listed,
    Field(min_length=1, max_length=MOST_ORDER + 1),
    AfterValidator(_nonzero_series),
]


class Model(Section):
    basis: Basis = "legendre"
    penalize_intercept: StrictBool = True


class Target(Section):
    parity: Annotated[Literal["any", "even", "odd"], Lowercase] = "any"
    density: Annotated[float, Field(ge=LEAST_DENSITY, le=1)] = 1.0
    coefficients: Series | None = None
    function: None = None  # A callable, which becomes `coefficients` before it is checked.

    @model_validator(mode="before")
    @classmethod
    def _function_as_series(cls, written: Any) -> Any:
        if not isinstance(written, dict) or written.get("function") is None:
            return written
        if written.get("coefficients") is not None:
            raise InputError("give either function or coefficients")
        return written | {"function": None, "coefficients": legendre_series(written["function"])}

    @model_validator(mode="after")
    def _fixed_or_random(self) -> "Target":
        if self.coefficients and (self.parity != "any" or self.density != 1):
            raise InputError("parity and density describe random targets, but this one is fixed")
        return self


class Settings(Section):
    model: Model = Model()
    target: Target = Target()


def legendre_series(function: Callable[[Floats], Any]) -> list[float]:
    """The Legendre coefficients of a function on [-1, 1], up to where they vanish in rounding."""
    from scipy.special import roots_legendre

    if not callable(function):
        raise InputError(f"function must be a Python callable, not {function!r:.80}")
    for points in _QUADRATURE_POINTS:
        x, weight = roots_legendre(points)
        values, orders = _evaluated(function, x), min(points // 2, MOST_ORDER + 1)
        polynomials = legendre.legvander(x, orders - 1)
        series = (weight * values / 2) @ polynomials / mean_squares(orders)
        energy = weight @ values**2 / 2
        series[series**2 * mean_squares(orders) <= _ROUNDING * energy] = 0.0
        lost = weight @ (values - polynomials @ series) ** 2 / 2
        # A narrow feature can lie between the nodes, so a fine grid has the last word.
        fine = np.linspace(-1, 1, 2 * _QUADRATURE_POINTS[-1] + 2)[1:-1]
        missed = np.mean((_evaluated(function, fine) - legendre.legval(fine, series)) ** 2)
        if max(lost, missed) <= orders * _ROUNDING * energy:
            break
    if not lost <= _MOST_LOST * energy:
        raise InputError(
            f"function is too rough: orders up to {MOST_ORDER:,} miss {lost / energy:.1g} of its "
            "energy. Smooth it, or give the coefficients of a series to use in its place"
        )
    # Rounding keeps a resume from depending on the last bits of the quadrature.
    digits = 12 - int(np.floor(np.log10(energy or 1.0) / 2))
    return [round(float(coefficient), digits) + 0.0 for coefficient in series]


def _evaluated(function: Callable[[Floats], Any], x: Floats) -> Floats:
    try:
        values = np.broadcast_to(function(x.copy()), x.shape).astype(float, casting="same_kind")
    except Exception as error:
        raise InputError(
            f"function must take an array of x and give one of y, but raised "
            f"{type(error).__name__}: {error}"
        ) from error
    if not np.isfinite(values).all():
        raise InputError(f"function is not finite at x = {x[~np.isfinite(values)][0]:g}")
    return values
