"""Constants, casts, arithmetic and logic."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT64, accumulator
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import divisor, truncated_quotient
from symgraph.interop.onnx.node import OPERATORS, OnnxNode, imports
from symgraph.interop.onnx.tensors import dtype_of
from symgraph.ops.expressions.rounding import nearest_bfloat16
from symgraph.ops.primitives.elementwise import cast

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p
    Neg Reciprocal Round Sign Sin Sinh Sqrt Tan"""
_MATH = {kind: kind.lower() for kind in _SAME_NAME.split()} | {"IsNaN": "is_nan"}
_OPERATORS: dict[str, Callable[..., SDVariable]] = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul,
    "And": operator.and_, "Or": operator.or_, "Xor": operator.xor, "Not": operator.invert,
    "BitwiseAnd": operator.and_, "BitwiseOr": operator.or_, "BitwiseXor": operator.xor,
    "BitwiseNot": operator.invert,
    "Equal": SDVariable.eq, "Less": operator.lt, "LessOrEqual": operator.le,
    "Greater": operator.gt, "GreaterOrEqual": operator.ge,
}  # fmt: skip
_CONSTANT_FORMS = {
    "value": None,
    "sparse_value": None,
    "value_float": FLOAT32,
    "value_floats": FLOAT32,
    "value_int": INT64,
    "value_ints": INT64,
}

OPERATORS.update(
    Identity=lambda node, x: node.sd.identity(x),
    Where=lambda node, condition, a, b: node.sd.where(condition, a, b),
)


@imports("Constant")
def constant(node: OnnxNode) -> SDVariable:
    for name, dtype in _CONSTANT_FORMS.items():
        if name in node.attributes:
            return node.target.constant(np.asarray(node.attribute(name), dtype))
    raise UnsupportedOperationError("only a constant of numbers can be imported")


@imports("Cast", "CastLike")
def cast_to(node: OnnxNode, x: SDVariable, model: SDVariable | None = None) -> SDVariable:
    node.read |= {"saturate", "round_mode"}  # they concern only 8-bit floats, which are refused
    if node.attribute("to", None) == TensorProto.BFLOAT16:
        return nearest_bfloat16(x)
    return cast(x, dtype_of(node.attribute("to")) if model is None else model.dtype)


@imports("BitCast")
def bit_cast(node: OnnxNode, x: SDVariable) -> SDVariable:
    dtype = dtype_of(node.attribute("to"))
    return node.sd.bitwise.bitcast(node.sd.cast_to(x, "uint8") if x.dtype.kind == "b" else x, dtype)


@imports(*_MATH)
def function(node: OnnxNode, x: SDVariable) -> SDVariable:
    compute: Callable[[SDVariable], SDVariable] = getattr(node.sd.math, _MATH[node.kind])
    return compute(x)


@imports(*_OPERATORS)
def python_operator(node: OnnxNode, *inputs: SDVariable) -> SDVariable:
    return _OPERATORS[node.kind](*inputs)


@imports("Div")
def divide(node: OnnxNode, a: SDVariable, b: SDVariable) -> SDVariable:
    if a.dtype.kind == "f":
        return a / b
    # Sizes round the same way down as towards zero, and a plain `//` keeps their names.
    known, b = node.target.known, divisor(node.target, b)
    if all(known.peek(x) is not None for x in (a, b)):
        values: list[Any] = [known(a), known(b)]
        if all(all(map(sizes.is_never_negative, value.ravel().tolist())) for value in values):
            return a // b
    return truncated_quotient(a, b)


@imports("Mod")
def modulo(node: OnnxNode, a: SDVariable, b: SDVariable) -> SDVariable:
    b = divisor(node.target, b)
    return node.sd.math.mod(a, b) if node.attribute("fmod", 0) else a % b


@imports("Pow")
def power(node: OnnxNode, x: SDVariable, exponent: SDVariable) -> SDVariable:
    if x.dtype.kind != "f" and exponent.dtype.kind == "f":
        return cast(x, FLOAT64) ** exponent
    is_literal = x.dtype.kind == "f" and exponent.ndim == 0
    if is_literal and (number := node.target.numbers(exponent)) is not None:
        return x ** float(number)  # a literal lets a square become a product
    return x ** (exponent if x.dtype.kind == "f" else cast(exponent, x.dtype))


@imports("BitShift")
def bit_shift(node: OnnxNode, x: SDVariable, count: SDVariable) -> SDVariable:
    shifts = {"LEFT": node.sd.bitwise.left_shift, "RIGHT": node.sd.bitwise.right_shift}
    return shifts[node.attribute("direction")](x, count)


@imports("IsInf")
def is_infinite(node: OnnxNode, x: SDVariable) -> SDVariable:
    above = x.eq(np.inf) & bool(node.attribute("detect_positive", 1))
    return above | (x.eq(-np.inf) & bool(node.attribute("detect_negative", 1)))


@imports("Clip")
def clip(
    node: OnnxNode, x: SDVariable, low: SDVariable | None = None, high: SDVariable | None = None
) -> SDVariable:
    """A bound that is left out is the largest finite number, so an infinity is clipped too."""
    math = node.sd.math
    if x.dtype.kind != "f":
        x = x if low is None else math.max(x, low)
        return x if high is None else math.min(x, high)
    largest = float(np.finfo(x.dtype).max)
    if node.opset < 11:
        largest = min(largest, float(np.finfo(FLOAT32).max))
        bounds = node.attribute("min", -largest), node.attribute("max", largest)
        return math.clip_by_value(x, *bounds)
    return math.clip_by_value(
        x, -largest if low is None else low, largest if high is None else high
    )


@imports("Sum", "Min", "Max")
def combine(node: OnnxNode, *parts: SDVariable) -> SDVariable:
    math = node.sd.math
    return reduce({"Sum": math.add, "Min": math.min, "Max": math.max}[node.kind], parts)


@imports("Mean")
def mean(node: OnnxNode, *parts: SDVariable) -> SDVariable:
    wide = [cast(part, accumulator(part.dtype)) for part in parts]
    return reduce(node.sd.math.add, wide) / len(parts)
