"""The lecture's experiment: polynomial targets, seen through noise at uniform inputs."""

from .problem import PolynomialProblem

PROBLEM = PolynomialProblem
