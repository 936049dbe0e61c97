"""A few numbers that tell whether a user's object gave the same results in some trials.

A hash would change with the last bit, which another machine may round otherwise. So each part of
the results is reduced to a sum with fixed random signs, which moves as little as the results do,
and to a sum of squares, which says how much of a move is rounding.
"""

from collections.abc import Collection, Iterator

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Need
from sweep.rules import Evidence
from sweep.spec import Spec
from sweep.trials import Cells, Fits
from sweep.user_code import UserCode

from .reproducing import fits_of, reproducible_errors

Fingerprint = Floats
"""Shaped (2, part): the signed sums and the sums of squares. Those of several blocks add up."""

_BANDS = 4  # of a path. Each is a part, so that wild fits at one end hide no change elsewhere.
_LARGEST = 1e100  # Its square must not overflow.
_MOST_AT_ONCE = 64  # trials


def codes_at(spec: Spec, regularizer: str) -> list[UserCode]:
    """The objects that act in a regularizer's cells. Each comes after those that it depends on."""

    def acts(code: UserCode) -> bool:
        if code.kind == "metric":
            return spec.metrics[code.name].applies_to(spec.regularizers[regularizer])
        return code.kind != "regularizer" or code.name == regularizer

    return [code for code in spec.user_code() if acts(code)]


def blocks(numbers: range) -> Iterator[range]:
    """Some trials, in blocks that start small and double."""
    size = 1
    while numbers:
        yield numbers[:size]
        numbers, size = numbers[size:], min(2 * size, _MOST_AT_ONCE)


def fingerprints(
    spec: Spec, cells: Cells, numbers: range, only: Collection[str] | None = None
) -> dict[str, Fingerprint]:
    """What each object gives in some trials of one curve, by the object's `identity`."""
    codes = codes_at(spec, cells.regularizer.name)
    codes = [code for code in codes if only is None or code.identity in only]
    # A fingerprint stays 0 if every draw fails.
    found: dict[str, Fingerprint] = {code.identity: np.zeros((2, 1)) for code in codes}
    for block in blocks(numbers):
        with reproducible_errors(spec, cells, block):
            for fits in fits_of(spec, cells, block):
                for code in codes:
                    parts = _results(spec, code, fits)
                    sums = [_reduced(part, fits.draws.trials.numbers) for part in parts]
                    found[code.identity] = found[code.identity] + np.transpose(sums)
    return found


def discrepancy(first: Fingerprint, second: Fingerprint, tolerance: float) -> Floats:
    """By how much each part differs, beyond this share of its size. At most 0 if it agrees."""
    return abs(first[0] - second[0]) - tolerance * np.sqrt(np.maximum(first[1], second[1]))


def _results(spec: Spec, code: UserCode, fits: Fits) -> list[Floats]:
    """All that an object gives, in parts whose first axis is the trial."""
    count, cells = len(fits.draws.trials), fits.draws.cells
    if code.kind == "problem":
        trials = [vars(fits.draws.trial(i, 0)).values() for i in range(count)]
        by_field = zip(*trials, strict=True)
        return [np.zeros(count) if each[0] is None else np.array(each) for each in by_field]
    if code.kind == "regularizer" and Need.WEIGHTS not in cells.regularizer.offers():
        by_fit = [fits.ein, fits.eout]
    elif code.kind == "regularizer":
        by_fit = [fits.paths.weights.dense(), fits.paths.omega, fits.paths.d_eff]
    elif code.kind == "metric":
        by_fit = [measure.compute(fits) for measure in spec.metrics[code.name].measures]
    else:
        by_fit = [spec.rules[code.name].criterion(Evidence(spec.problem, fits))]
    by_path = (values.reshape(count, cells.paths, cells.path_length, -1) for values in by_fit)
    bands = min(_BANDS, cells.path_length)
    return [band for values in by_path for band in np.array_split(values, bands, axis=2)]


def _reduced(part: Floats, numbers: range) -> tuple[float, float]:
    """The two sums of one part. They do not depend on which trials are computed together."""
    values = np.where(np.isfinite(part), part, 0.0).clip(-_LARGEST, _LARGEST)
    values = values.reshape(len(numbers), -1)
    # Cubes store these sums, and NumPy promises to keep only the raw stream of a generator.
    by_place = np.random.PCG64(1).random_raw(values.shape[1]) / 2**63 - 1
    by_trial = np.cos(np.array(numbers))
    return by_trial @ values @ (by_place + np.sign(by_place)) / 2, np.square(values).sum()
