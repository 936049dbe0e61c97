"""A user's table: each trial fits some random rows, and scores the rest or a test table."""

from .problem import TableProblem

__all__ = ["TableProblem"]

PROBLEM = TableProblem
