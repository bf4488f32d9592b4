"""A vector of 16 numbers for numba kernels. LLVM maps it onto whatever registers the CPU has.

Kernels use it where the auto-vectoriser cannot keep a tile in registers or would reorder a sum.
Arrays must be C-contiguous, and are indexed as if flat, unchecked. numba's disk cache does not see edits
to this file: delete `__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.datamodel.models import PrimitiveModel

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import jit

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


def spread(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)([0] * LANES))


def call(builder: Any, name: str, *values: Any) -> Any:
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
    return Vector(value)(value), lambda context, builder, signature, values: spread(builder, values[0])


def _filled(typing: Any, array: Any, value: Any) -> Any:
    """A vector of `value`, converted to the dtype of `array`."""
    signature = Vector(array.dtype)(array, array.dtype)
    return signature, lambda context, builder, signature, values: spread(builder, values[1])


def _widen(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.VectorType(ir.DoubleType(), LANES)
        return values[0] if vector.dtype == types.float64 else builder.fpext(values[0], wide)

    return Vector(types.float64)(vector), generate


def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, on scalars or vectors, rounded once where the CPU can."""
    return a(a, a, a), lambda context, builder, signature, values: call(builder, "llvm.fmuladd", *values)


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
            result = call(builder, "llvm.fmuladd", result, rest, taylor.pop())
        exponent = builder.shl(builder.bitcast(rounded, integers), integers([fraction_bits] * LANES))
        result = builder.bitcast(builder.sub(builder.bitcast(result, integers), exponent), power.type)
        return builder.select(builder.fcmp_ordered("<", power, constant(cutoff)), result, constant(0.0))

    return vector(vector), generate


def _unequal(typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which two vectors of integers differ."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("!=", *values), ir.IntType(LANES))
        return builder.zext(bits, context.get_value_type(types.intp))

    return types.intp(a, a), generate


def _at_most(typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a <= b."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(LANES))
        return builder.zext(bits, context.get_value_type(types.intp))

    return types.intp(a, a), generate


def _lowest_bit(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, values: builder.cttz(values[0], cgutils.true_bit)


def _prefetch(typing: Any, array: Any, index: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` bytes after an element. It may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.gep(_address(context, builder, signature, values, ir.IntType(8)), [values[2]])
        prototype = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], prototype)
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, keep, as data

    return types.void(array, types.intp, types.intp), generate


def _four_columns(typing: Any, array: Any, index: Any, width: Any, rows: Any, slot: Any) -> Any:
    """Return 4 vectors: lane i of vector j is array[index + rows[slot + i] * width + j]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def shuffle(a: Any, b: Any, order: Any) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(order))(list(order)))

        def load_row(lane: int) -> Any:
            row = builder.load(builder.gep(first_row, [_INDEX(lane)]))
            address = builder.gep(start, [builder.mul(row, values[2])])
            return builder.load(builder.bitcast(address, ir.VectorType(element, 4).as_pointer()), align=1)

        def join(a: Any, b: Any, c: Any, d: Any) -> Any:
            return shuffle(shuffle(a, b, range(8)), shuffle(c, d, range(8)), range(16))

        def in_fours(a: Any, b: Any, *picks: int) -> Any:
            return shuffle(a, b, [four + pick for four in range(0, LANES, 4) for pick in picks])

        element = context.get_value_type(array.dtype)
        start = _address(context, builder, signature, values, element)
        first_row = builder.gep(context.make_array(rows)(context, builder, values[3]).data, [values[4]])
        a, b, c, d = (join(*map(load_row, range(lane, LANES, 4))) for lane in range(4))
        pairs = [[in_fours(*two, at, 16 + at, at + 1, 17 + at) for two in ((a, b), (c, d))] for at in (0, 2)]
        columns = [in_fours(*pair, at, at + 1, 16 + at, 17 + at) for pair in pairs for at in (0, 2)]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(Vector(array.dtype), 4)(array, types.intp, types.intp, rows, types.intp), generate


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


# Kernels that compile side by side would write different signatures to one index of numba's cache.
@jit(no_cpython_wrapper=True, cache=False)
def scratch(count: int, like: Array) -> Array:
    """Return at least `count` unset values of the dtype of `like`. They start on a cache line, so no vector spans two."""
    memory = np.empty(count + LANES, like.dtype)
    return memory[(-np.int64(memory.ctypes.data) & 63) // like.itemsize :]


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
unequal = _numba.intrinsic(_unequal)
at_most = _numba.intrinsic(_at_most)
lowest_bit = _numba.intrinsic(_lowest_bit)
prefetch = _numba.intrinsic(_prefetch)
four_columns = _numba.intrinsic(_four_columns)
total = _fold(lambda builder, a, b: builder.fadd(a, b))
least = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greatest = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
