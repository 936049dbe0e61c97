"""SIMD: eight doubles as one value, so that a kernel uses vector instructions and reads as scalar.

Inside a kernel, `load(array, i, j)` gives the eight elements from `array[i, j]` onward, and
`store(value, array, i, j)` writes them. Each of the eight positions is a *lane*. Arithmetic works
lane by lane, and a number stands for eight copies of itself. LLVM maps the type to whatever
registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sweep.arrays import Floats

WIDTH = 8

Vector = Any
"""A vector value, in annotations."""

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("simd_vector")


_vector = _VectorType()


@register_model(_VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def padded(count: int) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def row_length(count: int) -> int:
    """As `padded`, for a matrix that is read down its columns.

    Rows that lie a multiple of 2,048 bytes apart compete for a few places in the cache.
    """
    return padded(count) + WIDTH * (padded(count) % 256 == 0)


def zeros(*shape: int) -> Floats:
    """A zeroed array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.zeros(size + WIDTH)
    start = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[start : start + size].reshape(shape)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _operation(emit: Callable[..., Any], result: Any = _vector) -> Any:
    """Turn `emit(builder, *vectors)` into a function that kernels can call."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(cgutils.unpack_tuple(builder, args[0]), signature.args[0], strict=True)
        return emit(builder, *(_as_vector(context, builder, *each) for each in operands))

    def typer(context: Any, *operands: Any) -> Any:
        return result(types.StarArgTuple.from_types(operands)), codegen

    return intrinsic(typer)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [value])

    return emit


def _across(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        for step in (4, 2, 1):
            value = combine(
                builder, value, _shuffle(builder, value, [i ^ step for i in range(WIDTH)])
            )
        return builder.extract_element(value, _INDEX(0))

    return _operation(emit, types.float64)


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FRACTION_BITS = _BITS([52] * WIDTH)
_BIASED = _VECTOR([2.0**52 + 1023] * WIDTH)  # Added to k, it has the exponent of 2^k as last bits.


def _two_to_the(builder: Any, k: Any) -> Any:
    bits = builder.bitcast(builder.fadd(k, _BIASED), _BITS)
    return builder.bitcast(builder.shl(bits, _FRACTION_BITS), _VECTOR)


def _exponent(builder: Any, x: Any) -> Any:
    bits = builder.lshr(builder.bitcast(x, _BITS), _FRACTION_BITS)
    bits = builder.or_(bits, builder.bitcast(_VECTOR([2.0**52] * WIDTH), _BITS))
    return builder.fsub(builder.bitcast(bits, _VECTOR), _BIASED)


broadcast = _operation(lambda builder, number: number)  # one number in every lane
counting_from = _operation(lambda builder, first: builder.fadd(first, _VECTOR([*range(WIDTH)])))
sqrt = _operation(_llvm("sqrt"))
magnitude = _operation(_llvm("fabs"))
rounded = _operation(_llvm("rint"))
two_to_the = _operation(_two_to_the)  # for a whole number within ±1022
exponent = _operation(_exponent)  # log₂ of a positive number, rounded down
larger = _operation(lambda builder, a, b: _if_less(builder, a, b, b, a))
smaller = _operation(lambda builder, a, b: _if_less(builder, a, b, a, b))
if_less = _operation(_if_less)  # if_less(a, b, then, otherwise), lane by lane
total = _across(lambda builder, a, b: builder.fadd(a, b))  # the sum of the lanes
least = _across(lambda builder, a, b: _if_less(builder, a, b, a, b))  # the smallest lane
largest = _across(lambda builder, a, b: _if_less(builder, a, b, b, a))


def _define(python_operators: tuple[Any, Any], instruction: str) -> None:
    def typer(context: Any) -> Any:
        return lambda a, b: _vector if _vector in (a, b) else None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, signature.args, strict=True)
        a, b = (_as_vector(context, builder, *each) for each in operands)
        return getattr(builder, instruction)(a, b)

    for python_operator in python_operators:
        type_callable(python_operator)(typer)
        for kinds in (_vector, _vector), (_vector, types.Number), (types.Number, _vector):
            lower_builtin(python_operator, *kinds)(codegen)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")


def _address(context: Any, builder: Any, kinds: Any, args: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), kinds[1], strict=True)
    ]
    index += [context.get_constant(types.intp, 0)] * (kinds[0].ndim - len(index))
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _index_type(array: Any, index: Any) -> Any:
    """The index as one argument. An index that is one short means the start of that row."""
    assert array.layout == "C" and array.dtype == types.float64
    assert array.ndim - len(index) in (0, 1)
    return types.StarArgTuple.from_types(index)


def _load(context: Any, array: Any, *index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, args), align=8)

    return _vector(array, _index_type(array, index)), codegen


def _store(context: Any, value: Any, array: Any, *index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[0], _address(context, builder, signature.args[1:], args[1:]), align=8)
        return context.get_dummy_value()

    return types.none(_vector, array, _index_type(array, index)), codegen


load: Callable[..., Vector] = intrinsic(_load)
store: Callable[..., None] = intrinsic(_store)
