"""The values of an axis as users write them: a value, a range, or a list of both."""

import ast
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from sweep.errors import InputError

from .section import check_keys

LONGEST_AXIS = 10_000
_RANGE_KEYS = ("start", "stop", "step", "num", "log")


@dataclass(frozen=True)
class Numbers:
    """The numbers that an axis may hold. Calling it expands and sorts what the user wrote."""

    lowest: float
    highest: float
    whole: bool = False

    def __call__(self, written: Any) -> list[Any]:
        values: set[float] = set()
        for count, item in enumerate(_items(written), 1):
            values.update(self._range(item) if isinstance(item, Mapping) else [self._value(item)])
            _check_length(max(count, len(values)))
        if not values:
            raise InputError("the axis is empty")
        return sorted(values)

    def _value(self, written: Any) -> float:
        value = _number(written)
        if value < self.lowest:
            fault = "negative" if value < 0 <= self.lowest else "too small"
            raise InputError(f"{value:g} is {fault}; the least allowed is {self.lowest:g}")
        if value > self.highest:
            raise InputError(f"{value:g} is past the limit of {self.highest:g}")
        if self.whole and value % 1:
            raise InputError(f"{value} is not a whole number")
        return int(value) if self.whole else value + 0.0  # which turns -0.0 into 0.0

    def _range(self, written: Mapping[str, Any]) -> list[float]:
        check_keys(written, _RANGE_KEYS, "range key")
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
        _check_length(steps + 1)
        first, stride = Decimal(repr(start)), Decimal(repr(step))
        return [_as_typed(float(first + i * stride)) for i in range(int(steps + 1e-9) + 1)]

    def _spaced(self, start: float, stop: float, num: float, log: bool) -> list[float]:
        if num % 1 or num < (1 if start == stop else 2):
            raise InputError(f"num must be a whole number that covers both ends, not {num:g}")
        _check_length(num)
        values = (np.geomspace if log else np.linspace)(start, stop, int(num))
        inner = [round(v) if log and self.whole else _as_typed(v) for v in values[1:-1]]
        return [start, *inner, stop]


def numbers_or_text(written: Any) -> list[Any]:
    """The labels of an axis that may hold anything.

    Text keeps its order. Numbers are sorted, and stay integers if all were written as integers.
    """
    items = list(islice(_items(written), LONGEST_AXIS + 1))
    _check_length(len(items))
    if not any(isinstance(item, str) for item in items):
        values = Numbers(-1e300, 1e300)(items)
        is_whole = all(map(_has_only_integers, items)) and not any(value % 1 for value in values)
        return [int(value) for value in values] if is_whole else values
    if not all(isinstance(item, str) for item in items):
        raise InputError("the labels must be all numbers or all text")
    return list(dict.fromkeys(map(str, items)))


def any_labels(written: Any) -> list[Any]:
    """The labels of an estimator's parameter, whose values may be of any plain kind.

    Unless all are numbers, each label is the text that Python would write, such as "None".
    """
    items = [_plain(item) for item in islice(_items(written), LONGEST_AXIS + 1)]
    if all(isinstance(item, Real | Mapping) and not isinstance(item, bool) for item in items):
        return numbers_or_text(items)
    labels = []
    for item in items:
        for value in numbers_or_text(item) if isinstance(item, Mapping) else [item]:
            labels.append(str(value))
            if not isinstance(value, str) and value_of_label(str(value)) != value:
                raise InputError(f"{value!r:.80} is not a number, text, None, a boolean or a tuple")
    return numbers_or_text(labels)


def value_of_label(label: Any) -> Any:
    """The value that one of `any_labels` stands for."""
    label = _plain(label)
    try:
        return ast.literal_eval(label) if isinstance(label, str) else label
    except (ValueError, SyntaxError):
        return label


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _has_only_integers(item: Any) -> bool:
    parts = item.values() if isinstance(item, Mapping) else [item]
    return all(isinstance(part, Integral) and -(2**53) <= int(part) <= 2**53 for part in parts)


def _items(written: Any) -> Iterable[Any]:
    """What was listed, or the one thing that was written in place of a list."""
    if hasattr(written, "__array__"):
        written = np.asarray(written)[()]
    is_single = isinstance(written, str | Mapping) or not isinstance(written, Iterable)
    return [written] if is_single else written


def _check_length(count: float) -> None:
    if count > LONGEST_AXIS:
        raise InputError(f"{count:.3g} values are too many; the limit is {LONGEST_AXIS:,}")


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
