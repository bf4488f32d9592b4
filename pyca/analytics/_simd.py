"""A vector of 16 numbers for numba kernels. LLVM maps it onto whatever registers the CPU has.

Kernels use it where the auto-vectoriser cannot keep a tile in registers or would reorder a sum.
Arrays must be C-contiguous, and are indexed as if flat, unchecked. numba's disk cache does not see edits
to this file: delete `__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel

LANES = 16

_numba: Any = extending  # its decorators change signatures in ways that annotations cannot say
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


def _model(manager: Any, vector: Vector) -> Any:
    return PrimitiveModel(
        manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES)
    )


_numba.register_model(Vector)(_model)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) and a == b else None

    _numba.type_callable(function)(lambda context: typer)
    _numba.lower_builtin(function, Vector, Vector)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), pointee.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)([0] * LANES))


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result all have one floating type."""
    kind = values[0].type
    suffix = (
        f"v{LANES}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    )
    prototype = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, f"{name}.{suffix}"), values)


def _load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return Vector(array.dtype)(array, types.intp), generate


def _store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


def _read(typing: Any, array: Any, index: Any) -> Any:
    """One element, without the test for a negative index that `array[index]` makes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, values, element), align=1)

    return array.dtype(array, types.intp), generate


def _write(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type))

    return types.void(array, types.intp, array.dtype), generate


def _splat(typing: Any, value: Any) -> Any:
    return Vector(value)(value), lambda context, builder, signature, values: _spread(builder, values[0])


def _filled(typing: Any, array: Any, value: Any) -> Any:
    """A vector of `value`, converted to the dtype of `array`."""
    signature = Vector(array.dtype)(array, array.dtype)
    return signature, lambda context, builder, signature, values: _spread(builder, values[1])


def _widen(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), LANES)
        return values[0] if vector.dtype == types.float64 else builder.fpext(values[0], wide)

    return Vector(types.float64)(vector), generate


def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, on scalars or vectors, rounded once where the CPU can."""
    return a(a, a, a), lambda context, builder, signature, values: _call(builder, "llvm.fmuladd", *values)


def _where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", values[0], values[1]), values[2], values[3])

    return then(a, a, then, then), generate


def _half_power(typing: Any, vector: Any) -> Any:
    """2 ** -v for v >= 0. Results near the subnormal range become 0, since those are slow to multiply."""
    bits = vector.dtype.bitwidth
    fraction_bits, degree, cutoff = (23, 6, 100.0) if bits == 32 else (52, 12, 900.0)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (power,) = values
        integers = ir.VectorType(ir.IntType(bits), LANES)

        def constant(value: float) -> Any:
            return power.type([value] * LANES)

        # Adding this rounds to a whole number, and leaves that number in the low bits.
        rounder = constant(1.5 * 2.0**fraction_bits)
        rounded = builder.fadd(power, rounder)
        rest = builder.fsub(builder.fsub(rounded, rounder), power)
        taylor = [constant(math.log(2) ** order / math.factorial(order)) for order in range(degree + 1)]
        result = taylor.pop()
        while taylor:
            result = _call(builder, "llvm.fmuladd", result, rest, taylor.pop())
        exponent = builder.shl(builder.bitcast(rounded, integers), integers([fraction_bits] * LANES))
        result = builder.bitcast(builder.sub(builder.bitcast(result, integers), exponent), power.type)
        return builder.select(builder.fcmp_ordered("<", power, constant(cutoff)), result, constant(0.0))

    return vector(vector), generate


def _fold(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Make the intrinsic that combines a vector's lanes pairwise into one number."""

    def fold(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (value,) = values
            while (half := value.type.count // 2) > 0:
                masks = [ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half)]
                value = combine(builder, *(builder.shuffle_vector(value, value, mask) for mask in masks))
            return builder.extract_element(value, _INDEX(0))

        return vector.dtype(vector), generate

    return _numba.intrinsic(fold)


load = _numba.intrinsic(_load)
store = _numba.intrinsic(_store)
read = _numba.intrinsic(_read)
write = _numba.intrinsic(_write)
splat = _numba.intrinsic(_splat)
filled = _numba.intrinsic(_filled)
widen = _numba.intrinsic(_widen)
fma = _numba.intrinsic(_fma)
where_less = _numba.intrinsic(_where_less)
half_power = _numba.intrinsic(_half_power)
total = _fold(lambda builder, a, b: builder.fadd(a, b))
least = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greatest = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
