"""The error that more splits cannot remove, because all of them come from one table.

Let e_i be row i's mean loss when it is held out, and u_t the mean of (loss − e_i) over the rows
that split t holds out. For m rows of which n train, Eout would vary over tables of the same
population by var(e)/m, from the rows that score, and by var(u)·n/m, from the rows that train.

Where rows come in groups, or in stretches of time, the group takes the place of the row.

A cube cannot keep a number for each row or split. So each is added, with a random sign, to one of
a few components. Their squares still add up to the variance, and so do those of any combination
of cells. The 16 splits of a round are scored together, so that each can be set against the others.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import scipy

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints
from sweep.trials import COMPONENTS, NUMBERS_AT_ONCE, T_95, SampleNoise

from .splitting import FEWEST_GROUPS

_SKEW = 3


def score_round(
    residuals: Sequence[Callable[[Ints], Floats]],
    held_out: Bools,
    units: Ints | None,
    training_share: float,
    first_trial: int,
    settings: int,
    width: int,
    weight: Floats,
    optimism: float,
) -> tuple[Floats, SampleNoise]:
    """Each split's mean loss (split, 1, setting), and the round's part of the table's own error.

    `residuals[t](rows)` gives the roots of the weighted losses (row, setting), and holds `width`
    numbers for each row. `held_out` is (split, row). Rows with the same number in `units` are one
    group. The `optimism` of stratified splits is an error that every setting shares.
    """
    splits, rows = held_out.shape
    times_held_out = held_out.sum(axis=0)
    counted = weight * (times_held_out > 0)
    widening = allowance_for_few(units, weight)
    units = np.arange(rows) if units is None else units
    count = int(units.max()) + 1
    # A loss is part of the mean that it is compared with, which takes (c − 1)/c of its variance.
    unbias = np.sqrt(times_held_out / np.maximum(times_held_out - 1, 1))
    loss, surprise = np.zeros((2, splits, settings))
    signed_loss, signed_rows = np.zeros((COMPONENTS, settings)), np.zeros((COMPONENTS, 1))
    step = max(NUMBERS_AT_ONCE // 4 // max(width, COMPONENTS), 256)
    for start in range(0, rows, step):
        part = slice(start, start + step)
        row_loss = np.zeros((len(units[part]), settings))
        for t, chosen in enumerate(map(np.flatnonzero, held_out[:, part])):
            found = residuals[t](start + chosen)
            kernels.scoring.add_losses(found, chosen, unbias[part], row_loss, loss[t], surprise[t])
        row_loss /= np.maximum(times_held_out[part], 1)[:, None]
        surprise -= (held_out[:, part] * unbias[part]) @ row_loss
        signs = np.zeros((COMPONENTS, len(row_loss)))
        signs[units[part] % COMPONENTS, np.arange(len(row_loss))] = _signs(count)[units[part]]
        signed_loss += signs @ row_loss
        signed_rows += signs @ counted[part, None]

    scored = np.einsum("tr,r->t", held_out, weight)[:, None]
    eout = loss / scored
    centred = signed_loss - signed_rows * eout.mean(axis=0)
    scoring = splits * centred / counted.sum()
    training = np.zeros((COMPONENTS, settings))
    components = (first_trial + np.arange(splits)) % COMPONENTS
    training[components] = surprise / scored * np.sqrt(training_share)
    shared = splits * optimism * _signs(COMPONENTS) / np.sqrt(COMPONENTS)
    noise = SampleNoise(widening * scoring.T[None] + shared, widening * training.T[None])
    return eout[:, None], noise


@lru_cache(maxsize=4)
def _signs(units: int) -> Floats:
    """A sign for each row or group. No seed changes them, so none moves the error."""
    return np.where(np.random.default_rng(0).random(units) < 0.5, -1.0, 1.0)


def allowance_for_few(units: Ints | None, weight: Floats | None = None) -> float:
    """How much to widen the error of few groups, so that the usual 95% interval still holds.

    That interval has 15 degrees of freedom, and is for a mean without skew. A mean of few squared
    errors is skewed: when it comes out low, so does its error. Simulation set that last factor.
    Uneven weights make rows or groups count as fewer even ones.
    """
    count = 0 if units is None else int(units.max()) + 1
    widening = _for_freedom(count) * (1 + _SKEW / count) if count else 1.0
    if weight is None or not np.ptp(weight):
        return widening

    def allowance(of_rows: Floats) -> float:
        counts = effective_counts(of_rows if units is None else np.bincount(units, of_rows))
        for_spread, for_skew = np.maximum(counts, FEWEST_GROUPS)
        return float(_for_freedom(for_spread) * (1 + _SKEW / for_skew))

    return widening * max(allowance(weight) / allowance(np.ones(len(weight))), 1.0)


def effective_counts(weight: np.ndarray) -> tuple[float, float]:
    """How many even weights would give a mean the spread that these do, and how many the skew."""
    shares = weight / weight.sum()
    squares, cubes = float((shares**2).sum()), float((shares**3).sum())
    return 1 / squares, squares**3 / cubes**2


def _for_freedom(count: float) -> float:
    freedom = max(count - 1, 1)
    return float(np.sqrt(count / freedom) * max(scipy.special.stdtrit(freedom, 0.975) / T_95, 1))
