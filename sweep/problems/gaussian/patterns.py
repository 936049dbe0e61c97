"""The true weights."""

from typing import Any, Literal, get_args

import numpy as np

from sweep.arrays import Floats
from sweep.discovery import look_up
from sweep.schema import Axis
from sweep.schema.values import numbers_or_text
from sweep.trials import Stream, Trials

Pattern = Literal["first", "spaced", "decreasing", "decaying", "random"]

PLACES = Stream(2, is_target=True)
VALUES = Stream(3, is_target=True)

_MOST_HALVINGS = 200  # Later weights stay this small, since one that underflowed would count as 0.


def _patterns(written: Any) -> list[str]:
    known = {name: name for name in get_args(Pattern)}
    labels = numbers_or_text(written)
    return list(dict.fromkeys(look_up("pattern", str(label), known) for label in labels))


PATTERN = Axis("pattern", "pattern of the true weights", expand=_patterns, optional=True)


def fixed_truth(pattern: Pattern, p: int, s: int) -> Floats:
    """The weights of a pattern that is the same in every trial."""
    truth = np.zeros(p)
    if pattern == "spaced":
        truth[np.round(np.linspace(0, p - 1, s)).astype(int)] = 1.0
    else:
        truth[:s] = np.linspace(10, 0.5, s) if pattern == "decreasing" else 1.0
    if pattern == "decaying":
        truth[s:] = 0.5 ** np.minimum(np.arange(1, p - s + 1), _MOST_HALVINGS)
    return truth


def random_truths(trials: Trials, p: int, s: int) -> Floats:
    """`s` weights N(0, 1/s) at random places, as (trial, column). A larger s only adds places."""
    order = trials.uniforms(PLACES, p)
    is_used = order <= np.partition(order, s - 1)[:, [s - 1]]
    return is_used * trials.normal_matrices(VALUES, 1, p)[:, 0] / np.sqrt(s)
