"""Branching code on `simd` vectors: each lane is a case of its own, and masks stand in for branches.

Importing this gives vectors division, comparisons and `abs`, gives masks `&`, `|` and `~`, and lets a number
stand for a vector of it. As with `simd.py`, delete `__pycache__` after an edit.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import types
from numba.core.datamodel.models import PrimitiveModel
from numba.core.typing import templates

from pyca.analytics.kernels.common.simd import LANES, Vector, call, spread

_numba: Any = extending  # its decorators change signatures in ways that annotations cannot say
_templates: Any = templates
_MASK, _DOUBLES = Vector(types.boolean), Vector(types.float64)


def _to_vector(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return spread(builder, context.cast(builder, value, source, target.dtype))


_numba.lower_cast(types.Number, Vector)(_to_vector)


def _vector_among(operands: Any) -> Any:
    return next((each for each in operands if isinstance(each, Vector)), None)


def _define(function: Any, generate: Callable[..., Any] | None, result: Any = None, arity: int = 2) -> None:
    def generic(template: Any, operands: Any, keywords: Any) -> Any:
        vector = _vector_among(operands)
        return vector and (result or vector)(*[vector] * arity)

    _templates.infer_global(function)(type("OnVectors", (_templates.AbstractTemplate,), {"generic": generic}))
    if generate:
        _numba.lower_builtin(function, *[Vector] * arity)(
            lambda context, builder, signature, values: generate(builder, *values)
        )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _function in (operator.add, operator.sub, operator.mul):
    _define(_function, None)
for _symbol, _name in {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}.items():
    _define(getattr(operator, _name), _comparison(_symbol), _MASK)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.invert, ir.IRBuilder.not_, arity=1)
_define(abs, lambda builder, a: call(builder, "llvm.fabs", a), arity=1)


def _on_each_lane(name: str) -> Any:
    def typer(typing: Any, vector: Any) -> Any:
        return vector(vector), lambda context, builder, signature, values: call(builder, name, *values)

    return _numba.intrinsic(typer)


def _choosing(symbol: str) -> Any:
    def typer(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered(symbol, *values), *values)

        vector = _vector_among((a, b))
        return vector(vector, vector), generate

    return _numba.intrinsic(typer)


def _where(typing: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    vector = _vector_among((then, otherwise)) or _DOUBLES
    return vector(_MASK, vector, vector), lambda context, builder, signature, values: builder.select(*values)


def _any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(_MASK), generate


class _Fields(types.Type):
    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        super().__init__(f"Fields({', '.join(names)})")


def _field_address(builder: Any, fields: _Fields, start: Any, name: str) -> Any:
    return builder.gep(start, [ir.IntType(32)(fields.names.index(name))])


def _get_field(context: Any, builder: Any, fields: Any, start: Any, name: str) -> Any:
    return builder.load(_field_address(builder, fields, start, name), align=8)


def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    builder.store(values[1], _field_address(builder, signature.args[0], values[0], name), align=8)


def _field_type(template: Any, fields: _Fields, name: str) -> Any:
    return _DOUBLES if name in fields.names else None


_POINTER = ir.VectorType(ir.DoubleType(), LANES).as_pointer()
_numba.register_model(_Fields)(lambda manager, fields: PrimitiveModel(manager, fields, _POINTER))
_numba.lower_getattr_generic(_Fields)(_get_field)
_numba.lower_setattr_generic(_Fields)(_set_field)
_templates.infer_getattr(
    type("FieldTypes", (_templates.AttributeTemplate,), {"key": _Fields, "generic_resolve": _field_type})
)


def fields(*names: str) -> Any:
    """Make the function that views a contiguous (names, LANES) float64 array as a record of vectors."""

    def view(typing: Any, array: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.bitcast(context.make_array(array)(context, builder, values[0]).data, _POINTER)

        return _Fields(names)(array), generate

    return _numba.intrinsic(view)


floor, ceil = _on_each_lane("llvm.floor"), _on_each_lane("llvm.ceil")
lesser, greater = _choosing("<"), _choosing(">")
where = _numba.intrinsic(_where)
any_lane = _numba.intrinsic(_any_lane)
sqrt = _on_each_lane("llvm.sqrt")
