"""Sums along the fixed tree."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sweep.trials import Sums, SumTree, aligned_blocks


@given(st.integers(0, 500), st.integers(0, 500), st.sampled_from([1, 4, 64, 2**62]))
def test_blocks_are_aligned_and_cover_the_trials(start, count, longest):
    blocks = list(aligned_blocks(range(start, start + count), longest))
    assert [number for block in blocks for number in block] == list(range(start, start + count))
    assert all(
        len(b).bit_count() == 1 and b.start % len(b) == 0 and len(b) <= longest for b in blocks
    )


@given(st.permutations(range(112)), st.integers(0, 112))
def test_the_order_of_arrival_changes_no_bit_and_gaps_are_known(order, seen):
    values = np.random.default_rng(0).lognormal(0, 10, 112)

    def tree_of(numbers):
        tree = SumTree()
        for i in numbers:
            tree.add(range(i, i + 1), Sums({"each": values[i : i + 1]}, {"all": values[i]}, {}))
        return tree

    missing = [number for gap in tree_of(order[:seen]).gaps(range(112)) for number in gap]
    assert missing == sorted(order[seen:])
    shuffled, plain = (tree.total(tree.unbroken(0)) for tree in map(tree_of, (order, range(112))))
    assert shuffled.pooled == plain.pooled
    np.testing.assert_array_equal(shuffled.by_batch["each"], plain.by_batch["each"])
    np.testing.assert_allclose(plain.by_batch["each"], values.reshape(-1, 16).sum(axis=0))
    np.testing.assert_allclose(plain.pooled["all"], math.fsum(values))
