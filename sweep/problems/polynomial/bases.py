"""The model's basis functions, in Legendre coordinates."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from numpy.polynomial import legendre

from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.schema import Axis, Lowercase, Numbers, Role

MOST_MONOMIAL_DEGREE = 30

Basis = Annotated[Literal["legendre", "orthonormal", "monomial"], Lowercase]

DEGREE = Axis(
    "degree", "model order", "Q", "Q", role=Role.COMPLEXITY, expand=Numbers(0, 200, whole=True)
)


def check_degree(basis: str, degree: int) -> None:
    """Refuse a degree that the basis cannot bear."""
    if basis == "monomial" and degree > MOST_MONOMIAL_DEGREE:
        raise InputError(
            f"grid.degree: the limit for the monomial basis is {MOST_MONOMIAL_DEGREE}, "
            "since doubles cannot tell higher powers apart"
        )


def mean_squares(count: int) -> Floats:
    """E[L_q²] for x uniform on [-1, 1], for the first `count` orders."""
    return 1 / (2 * np.arange(count) + 1.0)


@lru_cache(maxsize=32)
def change_of_basis(basis: str, degree: int) -> tuple[Floats, Floats]:
    """The matrix whose row q is basis function q as a Legendre series, and its inverse."""
    p = degree + 1
    if basis != "monomial":
        scale = mean_squares(p) ** (-0.5 if basis == "orthonormal" else 0)
        return np.diag(scale), np.diag(1 / scale)
    forward, inverse = np.zeros((2, p, p))
    for q, unit in enumerate(np.eye(p)):
        forward[q, : q + 1], inverse[q, : q + 1] = legendre.poly2leg(unit), legendre.leg2poly(unit)
    return forward, inverse


def own_parts(basis: str, degree: int) -> Floats:
    """The mean square of the part of each basis function that the others cannot replace."""
    _, from_legendre = change_of_basis(basis, degree)
    return 1 / (from_legendre**2 / mean_squares(degree + 1)[:, None]).sum(axis=0)
