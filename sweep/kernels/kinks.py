"""Where a straight segment of the lasso's path ends.

With t = λ/2, each active weight and each inactive column's correlation with the residual is
`start + t * slope` along a segment. As t falls, the segment ends at the first *kink*: a weight
reaches 0 and its column leaves, or a correlation reaches ±t·penalty and its column enters.
"""

from typing import Any

import numpy as np

from .jit import helper
from .simd import WIDTH, broadcast, counting_from, if_less, least, load, magnitude


@helper
def next_kink(lines: Any, count: int, t: float) -> tuple[float, int]:
    """The highest kink up to `t` among the first `count` columns, and its place. 0 means none.

    `lines` is a record of four arrays: `start`, `slope`, `pull` and `bound`. The *pull* of an
    active column is its sign times its penalty, and that of any other is 0. The bound of an
    inactive column is its penalty, or ∞ if it may not enter.
    """
    highest, which = broadcast(0.0), broadcast(0.0)
    for a in range(0, count, WIDTH):
        start, slope = load(lines.start, a), load(lines.slope, a)
        pull, bound = load(lines.pull, a), load(lines.bound, a)
        # A column is past its limit by `overshoot` at t = 0, and by `rate` less for each unit of t.
        outward = if_less(start, 0.0, 0.0 - slope, slope)
        past_bound = if_less(bound, np.inf, magnitude(start), 0.0)
        overshoot = if_less(0.0, magnitude(pull), 0.0 - pull * start, past_bound)
        rate = if_less(0.0, magnitude(pull), pull * slope, bound - outward)
        kink = if_less(0.0, overshoot, if_less(0.0, rate, overshoot / rate, t), 0.0)
        which = if_less(highest, kink, counting_from(a), which)
        highest = if_less(highest, kink, kink, highest)
    kink = -least(0.0 - highest)
    return min(kink, t), int(least(if_less(highest, kink, np.inf, which)))
