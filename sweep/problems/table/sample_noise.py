"""The error that more splits cannot remove, because all of them come from one table.

Let e_i be row i's mean loss when it is held out, and u_t the mean of (loss − e_i) over the rows
that split t holds out. For m rows of which n train, Eout would vary over tables of the same
population by var(e)/m, from the rows that score, and by var(u)·n/m, from the rows that train.

A cube cannot keep a number for each row or split. So each is added, with a random sign, to one of
a few components. Their squares still add up to the variance, and so do those of any combination
of cells. The 16 splits of a round are scored together, so that each can be set against the others.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints
from sweep.trials import COMPONENTS, NUMBERS_AT_ONCE, SampleNoise


def score_round(
    residuals: Sequence[Callable[[Ints], Floats]],
    held_out: Bools,
    training_share: float,
    first_trial: int,
    weights_shape: tuple[int, ...],
) -> tuple[Floats, SampleNoise]:
    """Each split's mean loss (split, 1, setting), and the round's part of the table's own error.

    `residuals[t](rows)` gives (row, setting), and `held_out` is (split, row).
    """
    (splits, rows), settings = held_out.shape, weights_shape[0]
    times_held_out, signs = held_out.sum(axis=0), _signs(rows)
    # A loss is part of the mean that it is compared with, which takes (c − 1)/c of its variance.
    unbias = np.sqrt(times_held_out / np.maximum(times_held_out - 1, 1))
    loss, surprise = np.zeros((2, splits, settings))
    signed_loss = np.zeros((COMPONENTS, settings))
    step = max(NUMBERS_AT_ONCE // 4 // max(weights_shape) // COMPONENTS, 4) * COMPONENTS
    for start in range(0, rows, step):
        part = slice(start, start + step)
        row_loss = np.zeros((len(signs[part]), settings))
        for t, chosen in enumerate(map(np.flatnonzero, held_out[:, part])):
            found = residuals[t](start + chosen)
            kernels.scoring.add_losses(found, chosen, unbias[part], row_loss, loss[t], surprise[t])
        times = np.maximum(times_held_out[part], 1)[:, None]
        row_loss[: len(times)] /= times
        surprise -= (held_out[:, part] * unbias[part]) @ row_loss[: len(times)]
        signed_loss += _by_component(signs[part], row_loss)

    scored = np.count_nonzero(held_out[0])
    eout = loss / scored
    is_seen = np.pad(times_held_out > 0, (0, len(signs) - rows))[:, None]
    centred = signed_loss - _by_component(signs, is_seen) * eout.mean(axis=0)
    scoring = splits * centred / is_seen.sum()
    training = np.zeros((COMPONENTS, settings))
    components = (first_trial + np.arange(splits)) % COMPONENTS
    training[components] = surprise / scored * np.sqrt(training_share)
    return eout[:, None], SampleNoise(scoring.T[None], training.T[None])


def _by_component(signs: Floats, values: Floats | Bools) -> Floats:
    """Add the rows of `values`, with their signs, to the components in turn."""
    by_turn = values.reshape(-1, COMPONENTS, values.shape[1])
    return np.einsum("tc,tcs->cs", signs.reshape(-1, COMPONENTS), by_turn)


@lru_cache(maxsize=2)
def _signs(rows: int) -> Floats:
    """A sign for each row, padded to whole turns. No seed changes them, so none moves the error."""
    return np.where(np.random.default_rng(0).random(rows + -rows % COMPONENTS) < 0.5, -1.0, 1.0)
