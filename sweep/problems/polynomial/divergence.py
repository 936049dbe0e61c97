"""When noise makes the expected Eout infinite."""

from sweep.arrays import Ints


def diverges(unshrunk: Ints, n: int, basis: str) -> bool:
    """Whether least squares on these orders is known to have infinite mean variance.

    The n inputs all fall within δ of each other with probability δ^(n−1), and of a given point
    with probability δ^n. If they can resolve a combination of the unshrunk functions that vanishes
    to order ν there, the fit's variance grows as δ^(−2ν).
    """
    resolved = min(n, len(unshrunk))
    if not resolved:
        return False
    anywhere = resolved - 1
    if basis == "monomial":
        at_zero = sorted(unshrunk)
    else:
        odd = int((unshrunk % 2).sum())
        at_zero = sorted([*range(0, 2 * (len(unshrunk) - odd), 2), *range(1, 2 * odd, 2)])
    has_root = len(unshrunk) == 1 and unshrunk[0] > 0
    return 2 <= n <= 2 * anywhere + 1 or n <= 2 * max(at_zero[resolved - 1], int(has_root))
