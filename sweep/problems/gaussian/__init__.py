"""Correlated Gaussian inputs and a linear, often sparse, truth."""

from .problem import GaussianProblem

PROBLEM = GaussianProblem
