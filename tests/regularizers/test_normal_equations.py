"""Ridge by the normal equations: exact where they are trusted, and trusted on usual designs."""

import mpmath
import numpy as np
import pytest

from sweep.solvers.normal_equations import by_normal_equations

LAM = np.array([0, 1e-12, 1e-5, 0.3, 1e4, 1e14])


def design(n, p, condition, seed):
    """Z, whose singular values fall evenly from 1 to 1/`condition`."""
    rng, rank = np.random.default_rng(seed), min(n, p)
    left, right = (np.linalg.qr(rng.normal(size=(each, rank)))[0] for each in (n, p))
    return left * np.geomspace(1, 1 / condition, rank) @ right.T


def solved(z, y, free):
    found = by_normal_equations(z.T[None], y[None, None], LAM, np.arange(z.shape[1]) < free)
    return found.is_sound.item(), *(each[0, 0] for each in found[1:])


@mpmath.workdps(120)
def exactly(z, y, lam, free):
    """w, rss and d_eff. A tiny λ stands for the limit at 0."""
    z, y = mpmath.matrix(z), mpmath.matrix(y)
    ridge = mpmath.diag([0] * free + [lam or mpmath.mpf("1e-50")] * (z.cols - free))
    to_weights = (z.T * z + ridge) ** -1 * z.T
    hat, w = z * to_weights, to_weights * y
    d_eff = sum(hat[i, i] for i in range(z.rows))
    return np.array(w.tolist(), float).ravel(), float(mpmath.norm(y - z * w) ** 2), float(d_eff)


@pytest.mark.parametrize("free", [0, 2])
@pytest.mark.parametrize(("n", "p"), [(3, 3), (20, 9), (9, 9), (9, 20), (19, 17)])
@pytest.mark.parametrize("condition", [2, 200])
def test_eleven_digits_are_kept_up_to_the_limit_of_conditioning(n, p, free, condition):
    z = design(n, p, condition, seed=n + p)
    y = np.random.default_rng(0).normal(size=n)
    is_sound, w, rss, d_eff = solved(z, y, free)
    assert is_sound
    for m, lam in enumerate(LAM):
        true_w, true_rss, true_d_eff = exactly(z, y, lam, free)
        for part in slice(free), slice(free, None):
            assert np.linalg.norm((w[m] - true_w)[part]) <= 2e-11 * np.linalg.norm(true_w[part])
        assert rss[m] == pytest.approx(true_rss, rel=1e-10, abs=1e-60)
        assert d_eff[m] == pytest.approx(true_d_eff, rel=1e-11, abs=0)
    assert d_eff[0] == min(n, p)


def test_the_rss_of_a_close_fit_does_not_cancel():
    z, rng = design(30, 6, 10, seed=0), np.random.default_rng(0)
    y = z @ rng.normal(size=6) + 1e-7 * rng.normal(size=30)
    expected = [exactly(z, y, lam, 0)[1] for lam in LAM]
    np.testing.assert_allclose(solved(z, y, 0)[2], expected, rtol=1e-8)


@pytest.mark.parametrize("free", [0, 1])
def test_rows_of_zeros_change_only_the_rss(free):
    z, y = design(6, 15, 10, seed=0), np.random.default_rng(0).normal(size=8)
    is_sound, w, rss, d_eff = solved(np.insert(z, [0, 5], 0, axis=0), y, free)
    _, true_w, true_rss, true_d_eff = solved(z, np.delete(y, [0, 6]), free)
    assert is_sound
    np.testing.assert_allclose(w, true_w, rtol=1e-10)
    np.testing.assert_allclose(rss, true_rss + y[0] ** 2 + y[6] ** 2, rtol=1e-12)
    np.testing.assert_allclose(d_eff, true_d_eff, rtol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(40, 10), (10, 40)])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda z: design(*z.shape, 1000, seed=0),
        lambda z: z * 1e120,
        lambda z: z * 1e-160,
        lambda z: z * 0,
        lambda z: np.c_[z[:, :1], z[:, :1], z[:, 2:]],
        lambda z: np.c_[z[:, :2], z[:, 2:] * 1e-13 + z[:, :1]],
    ],
    ids=["ill conditioned", "huge", "tiny", "zero", "equal free columns", "all near a free one"],
)
def test_a_design_that_would_lose_digits_is_declined(n, p, spoil):
    assert not solved(spoil(design(n, p, 2, seed=0)), np.ones(n), free=2)[0]


def test_a_trial_has_the_same_bits_after_any_other():
    designs = np.array([design(30, 11, c, seed=0).T for c in (1e9, 5, 3)])
    designs[0, 3] = 1e200
    y, free = np.random.default_rng(0).normal(size=(3, 2, 30)), np.zeros(11, bool)
    together = by_normal_equations(designs, y, LAM, free)
    assert together.is_sound.tolist() == [False, True, True]
    for found, alone in zip(
        together, by_normal_equations(designs[2:], y[2:], LAM, free), strict=True
    ):
        np.testing.assert_array_equal(found[2:], alone)
