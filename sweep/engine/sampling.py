"""What single trials give in many cells, as lazy Dask arrays."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any
from uuid import uuid4

import numpy as np

from sweep.arrays import Floats, even_cut
from sweep.averaging import realized, realized_variables
from sweep.averaging.variables import COEFFICIENT
from sweep.errors import FitFailed, InputError, listing
from sweep.spec import Spec
from sweep.trials import NUMBERS_AT_ONCE, Cells, Fits, Trials
from sweep.user_code import UserCode

from .plan import most_responses
from .threads import numerical_work

CHUNK_NUMBERS = 2**21
MOST_CHUNK_NUMBERS = 10**8  # A curve's trials stay in one chunk, since quantiles need that.
_THREE_VARIANCES = np.array([0.0, 1.0, 4.0])  # of the noise, so that σ is 0, 1 and 2 units


def plain_fits(spec: Spec, cells: Cells, trials: range) -> Iterator[Fits]:
    """Plain, unweighted trials of some cells with their fits, a few at a time.

    A trial whose draw fails is left out. If all do, it raises `FitFailed`.
    """
    has_any = False
    with cells.named_in_errors():
        for fits in spec.problem.fits(cells, Trials(spec.seed, trials), plain=True):
            draws = fits.draws
            numbers = cells.responses * cells.settings * draws.columns.size
            step = max(NUMBERS_AT_ONCE // numbers, 1)
            for start in range(0, len(draws.trials), step):
                has_any = True
                yield fits[start : start + step]
    if not has_any:
        raise FitFailed(f"at {cells.describe()}, the draw failed in each trial that was asked for")


def sampled(spec: Spec, grid: dict[str, Any], trials: int) -> dict[str, Any]:
    """The variables of `realized` in the first trials, as (dimensions, array, attributes).

    `grid` has the labels along each of their dimensions but `trial`. Numeric ones must rise.
    """
    import dask.array

    variables = realized_variables(spec)
    entries = [spec.coefficients if each.per_coefficient else 1 for each in variables.values()]
    count = sum(entries)
    whole = {axis: len(grid[axis]) for axis in (["rule"] if spec.rules else spec.tuning)}
    curve = count * math.prod(whole.values()) * trials
    if curve > MOST_CHUNK_NUMBERS:
        raise InputError(
            f"a curve's sample holds at most {MOST_CHUNK_NUMBERS:,} numbers; "
            f"ask for fewer trials, or select fewer values of {listing([*whole])}"
        )
    most = most_responses(spec)
    if noise := _parabolic_axis(spec, grid):  # Only three of its labels are fitted.
        most = max(most, most // 3 * len(grid[noise]))
    most = min(CHUNK_NUMBERS // curve, most)
    lengths = even_cut({axis: len(grid[axis]) for axis in spec.shared_axes}, most) | whole
    chunks = [count, *(lengths.get(axis, 1) for axis in grid), trials]
    shape = [count, *map(len, grid.values()), trials]

    def compute(block_info: Any = None) -> Floats:
        _, *spans, _ = block_info[None]["array-location"]
        labels = {axis: grid[axis][slice(*span)] for axis, span in zip(grid, spans, strict=True)}
        return _chunk(spec.with_code(UserCode.private_copy), labels, trials, count)

    arrays = dask.array.map_blocks(
        compute,
        chunks=dask.array.core.normalize_chunks(chunks, shape),
        meta=np.empty([0] * len(shape)),
        name=f"sample-{uuid4().hex}",
    )
    found, dims = {}, (*grid, "trial")
    for (name, each), stop in zip(variables.items(), accumulate(entries), strict=True):
        own = (dims, arrays[stop - 1])
        if each.per_coefficient:
            own = (COEFFICIENT, *dims), arrays[stop - spec.coefficients : stop]
        found[name] = *own, {"long_name": each.title}
    return found


def _chunk(spec: Spec, labels: dict[str, Any], trials: int, count: int) -> Floats:
    """Cells that share their designs. A rule chooses from all of the spec's settings."""
    single = {axis: labels[axis][0] for axis in ("regularizer", *spec.unshared_axes)}
    if noise := _parabolic_axis(spec, labels):
        unit = max(labels[noise]) / _THREE_VARIANCES[-1]  # Far beyond them, digits would be lost.
        at_three = _chunk(spec, labels | {noise: unit * _THREE_VARIANCES}, trials, count)
        sigma = np.sqrt(np.divide(labels[noise], unit))
        return _parabolas(at_three, sigma, axis=1 + list(labels).index(noise))
    cells = spec.cells(labels | single)
    values = np.full((count, cells.responses, len(spec.rules) or cells.settings, trials), np.nan)
    with numerical_work(), suppress(FitFailed):
        for fits in plain_fits(spec, cells, range(trials)):
            numbers = fits.draws.trials.numbers
            with cells.named_in_errors():
                found = np.array(realized(spec, fits))
            values[..., numbers.start : numbers.stop] = np.moveaxis(found, 1, -1)
    idle = spec.tuning.keys() - cells.tuning.keys()
    shape = [1 if axis in idle else len(each) for axis, each in labels.items()]
    return np.broadcast_to(
        values.reshape(count, *shape, trials), (count, *map(len, labels.values()), trials)
    )


def _parabolic_axis(spec: Spec, labels: dict[str, Any]) -> str | None:
    """The axis of the noise, if three of its labels give all that is asked of these cells."""
    noise = spec.problem.noise_axis
    is_linear_in_y = all(spec.regularizers[name].is_quadratic for name in labels["regularizer"])
    has_many = noise and len(labels[noise]) > len(_THREE_VARIANCES)
    return noise if has_many and is_linear_in_y and not spec.needs_fits else None


def _parabolas(at_three: Floats, sigma: Floats, axis: int) -> Floats:
    """The errors at each σ, from those at 0, 1 and 2. A fit that is linear in y is linear in σ."""
    at_0, at_1, at_2 = np.split(at_three, 3, axis)
    curvature = (at_2 - at_1 - (at_1 - at_0)) / 2
    sigma = sigma.reshape(-1, *[1] * (at_three.ndim - axis - 1))
    errors = curvature * sigma
    errors += at_1 - at_0 - curvature
    errors *= sigma
    errors += at_0
    return np.maximum(errors, 0.0, out=errors)
