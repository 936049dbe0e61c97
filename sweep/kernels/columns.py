"""Passes over chosen rows of a table (row, column), without copying them first."""

from sweep.arrays import Floats, Ints

from .jit import kernel


@kernel
def extremes(x: Floats, rows: Ints, low: Floats, high: Floats) -> None:
    """Widen `low` and `high` to hold each column's values."""
    for i in rows:
        for j in range(len(low)):
            low[j] = x[i, j] if x[i, j] < low[j] else low[j]
            high[j] = x[i, j] if x[i, j] > high[j] else high[j]


@kernel
def polynomials(
    x: Floats,
    rows: Ints,
    middle: Floats,
    stretch: Floats,
    recurrence: Floats,
    places: Ints,
    values: Floats,
    out: Floats,
) -> None:
    """Set `out[row]` to 1, and then to polynomials of u = (x − middle)·stretch.

    Row q of `recurrence` gives P[q+1] = a·u·P[q] − b·P[q−1]. `values` is scratch space for
    (P[−1], P[0], P[1], ...) of every column, and `places` picks the features from it, flattened.
    """
    flat, width = values.reshape(-1), len(middle)
    is_straight = len(recurrence) == 1 and len(places) == width  # Each column is one feature.
    for k in range(len(rows)):
        row, features = x[rows[k]], out[k, 1:]
        out[k, 0] = 1.0
        if is_straight:
            a = recurrence[0, 0]
            for j in range(width):
                features[j] = a * (row[j] - middle[j]) * stretch[j]
            continue
        for q in range(len(recurrence)):
            before, current, following = values[q], values[q + 1], values[q + 2]
            a, b = recurrence[q, 0], recurrence[q, 1]
            for j in range(width):
                following[j] = a * (row[j] - middle[j]) * stretch[j] * current[j] - b * before[j]
        for feature in range(len(places)):
            features[feature] = flat[places[feature]]
