"""The random streams."""

import numpy as np
import pytest
from scipy import stats

from sweep.kernels import sampling
from sweep.problems.polynomial import streams
from sweep.trials import Stream, Trials


def test_direction_numbers_are_those_of_scipy():
    table, engine = sampling.directions(), stats.qmc.Sobol(128, scramble=False)
    points = engine.random_base2(14)
    np.testing.assert_array_equal(table[:, :14].T / 2**30, points[2 ** np.arange(1, 15) - 1])


def test_a_batch_is_stratified_and_batches_differ():
    first, second, *_ = (
        Trials(0, range(4096)).uniforms(streams.INPUTS, 64).reshape(256, 16, 64).swapaxes(0, 1)
    )
    assert (np.arange(256) == np.sort((first * 256).astype(int), axis=0).T).all()
    assert len({*map(tuple, (first[:, :2] * 16).astype(int))}) == 256
    assert not np.isclose(first, second, atol=1e-9, rtol=0).any()


@pytest.mark.parametrize("count", [2, 40, 70])
def test_streams_and_data_sets_are_independent_within_a_trial(count):
    every = [each for each in vars(streams).values() if isinstance(each, Stream)]
    uses = [(s, data_set) for s in every for data_set in range(1 if s.is_target else 3)]
    u = np.vstack(
        [
            np.hstack([Trials(seed, range(48, 64), k).uniforms(s, count) for s, k in uses])
            for seed in range(500)
        ]
    )
    assert abs(np.corrcoef(u.T) - np.eye(u.shape[1])).max() < 6 / np.sqrt(len(u))


def test_two_data_sets_are_spread_evenly_together():
    """Two scrambles of one Sobol dimension would fill only 16 of these 256 squares."""
    pairs = np.hstack([Trials(0, range(4096), k).uniforms(streams.INPUTS, 1) for k in (0, 1)])
    assert len({*map(tuple, (pairs[::16] * 16).astype(int))}) == 256
