"""An axis as users write it: a value, a range, or a list of both."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from sweep.errors import InputError, unknown

_RANGE_KEYS = ("start", "stop", "step", "num", "log")


@dataclass(frozen=True)
class Axis:
    """The values that an axis may hold. Calling it expands what the user wrote."""

    lowest: float
    highest: float
    whole: bool = False
    longest: int = 10_000

    def __call__(self, written: Any) -> list[Any]:
        if hasattr(written, "__array__"):
            written = np.asarray(written)[()]
        single = isinstance(written, str | Mapping) or not isinstance(written, Iterable)
        values: set[float] = set()
        for count, item in enumerate([written] if single else written, 1):
            values.update(self._range(item) if isinstance(item, Mapping) else [self._value(item)])
            self._limit(max(count, len(values)))
        if not values:
            raise InputError("the axis is empty")
        return sorted(values)

    def _limit(self, count: float) -> None:
        if count > self.longest:
            raise InputError(f"{count:.3g} values are too many; the limit is {self.longest:,}")

    def _value(self, written: Any) -> float:
        value = _number(written)
        if value < self.lowest:
            fault = "negative" if value < 0 else "too small"
            raise InputError(f"{value:g} is {fault}; the least allowed is {self.lowest:g}")
        if value > self.highest:
            raise InputError(f"{value:g} is past the limit of {self.highest:g}")
        if self.whole and value % 1:
            raise InputError(f"{value} is not a whole number")
        return int(value) if self.whole else value + 0.0  # which turns -0.0 into 0.0

    def _range(self, written: Mapping[str, Any]) -> list[float]:
        for key in written:
            if key not in _RANGE_KEYS:
                raise InputError(unknown("range key", key, _RANGE_KEYS))
        log = written.get("log", False)
        keys = set(written) - {"log"}
        if keys != {"start", "stop", "num"} and (keys != {"start", "stop", "step"} or log):
            raise InputError("a range is {start, stop, step} or {start, stop, num, log}")
        if not isinstance(log, bool):
            raise InputError(f"log must be true or false, not {log!r}")
        start, stop = sorted(_number(written[end]) for end in ("start", "stop"))
        if log and start <= 0:
            raise InputError("a log range cannot start at or pass through 0; list 0 beside it")
        if "step" in written:
            values = self._stepped(*(_number(written[key]) for key in ("start", "stop", "step")))
        else:
            values = self._spaced(start, stop, _number(written["num"]), log)
        return [self._value(value) for value in values]

    def _stepped(self, start: float, stop: float, step: float) -> list[float]:
        if step == 0 or (stop - start) / step < 0:
            raise InputError(f"steps of {step:g} never lead from {start:g} to {stop:g}")
        steps = (stop - start) / step
        self._limit(steps + 1)
        first, stride = Decimal(repr(start)), Decimal(repr(step))
        return [_as_typed(float(first + i * stride)) for i in range(int(steps + 1e-9) + 1)]

    def _spaced(self, start: float, stop: float, num: float, log: bool) -> list[float]:
        if num % 1 or num < (1 if start == stop else 2):
            raise InputError(f"num must be a whole number that covers both ends, not {num:g}")
        self._limit(num)
        values = (np.geomspace if log else np.linspace)(start, stop, int(num))
        inner = [round(v) if log and self.whole else _as_typed(v) for v in values[1:-1]]
        return [start, *inner, stop]


def _as_typed(value: float) -> float:
    """Shed rounding error, so that a label is the number that a person would type."""
    return float(f"{value:.13g}")


def _number(written: Any) -> float:
    if isinstance(written, bool) or not isinstance(written, Real):
        raise InputError(f"{written!r} is not a number")
    try:
        value = float(written)
    except OverflowError:
        value = math.inf
    if not math.isfinite(value):
        raise InputError(f"{'NaN' if math.isnan(value) else value} is not a finite number")
    return value
