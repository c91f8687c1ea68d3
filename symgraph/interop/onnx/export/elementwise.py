"""Elementwise primitives. Each formula gets its inputs promoted, in a working dtype."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from symgraph.core.dtypes import BOOL, FLOAT64, INT64
from symgraph.core.op import DynamicCustomOp
from symgraph.interop.onnx.export.nodes import (
    ENTRIES,
    Call,
    NodeWriter,
    NotExportableError,
    OnnxValue,
    exports,
)
from symgraph.ops.primitives import arithmetic, functions, logic
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.special import XLogY

_SAME_NAME = "Abs Floor Ceil Round Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh"
_DIRECT: dict[type[DynamicCustomOp], str] = {
    **{
        (vars(functions) | vars(arithmetic))[name]: name
        for name in [*_SAME_NAME.split(), "Acosh", "Atanh", "Erf"]
    },
    arithmetic.Add: "Add",
    arithmetic.Subtract: "Sub",
    arithmetic.Multiply: "Mul",
    arithmetic.Divide: "Div",
    arithmetic.Negative: "Neg",
    arithmetic.Maximum: "Max",
    arithmetic.Minimum: "Min",
    logic.Equal: "Equal",
    logic.Less: "Less",
    logic.LessEqual: "LessOrEqual",
    logic.Greater: "Greater",
    logic.GreaterEqual: "GreaterOrEqual",
}
_NO_FLOAT64 = {
    *(functions.Tan, functions.Asin, functions.Acos, functions.Atan, functions.Atan2),
    *(functions.Sinh, functions.Cosh, functions.Asinh, functions.Acosh, functions.Atanh),
}
# These give the same bits for int64 as for uint64, which onnxruntime lacks.
_WRAPPING = {arithmetic.Add, arithmetic.Subtract, arithmetic.Multiply}


def _direct(kind: str, node: NodeWriter, *inputs: OnnxValue) -> OnnxValue:
    is_whole = kind in ("Floor", "Ceil", "Round") and inputs[0].dtype.kind != "f"
    return inputs[0] if is_whole else node(kind, *inputs)


def is_nan(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    return node("IsNaN", x) if x.dtype.kind == "f" else node("Less", x, x)


def _is_infinite(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    return node("Equal", node("Abs", x), np.inf) if x.dtype.kind == "f" else node("Less", x, x)


def _has_minus_sign(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    return node("Less", node("Add", x, node("Div", 1, x)), 0)


def _truncated_remainder(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    if x.dtype.kind == "f":
        return node("Mod", x, y, fmod=1)
    y = node("Where", node("Equal", y, 0), 1, y)
    return node("Sub", x, node("Mul", node("Div", x, y), y))


def _is_wrapped(node: NodeWriter, rest: OnnxValue, y: OnnxValue) -> OnnxValue:
    return node("Less", node("Mul", node("Sign", rest), node("Sign", y)), 0)


def _remainder(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    rest = _truncated_remainder(node, x, y)
    return node("Where", _is_wrapped(node, rest, y), node("Add", rest, y), rest)


def _floor_divide(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    if x.dtype.kind != "f":
        return node.floor_divide(x, y)
    rest = _truncated_remainder(node, x, y)
    whole = node("Round", node("Div", node("Sub", x, rest), y))
    whole = node("Sub", whole, node.cast(_is_wrapped(node, rest, y), x.dtype))
    return node("Where", node("Equal", y, 0), node("Div", x, y), whole)


def _power(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    if x.dtype.kind != "f":
        raise NotExportableError("onnxruntime rounds integer powers")
    return node("Pow", x, y)


def _expm1(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    # Dividing by the logarithm of the rounded power cancels its rounding error.
    power = node("Exp", x)
    plain = node("Sub", power, 1)
    small = node("Mul", plain, node("Div", x, node("Log", power)))
    result = node("Where", node("Less", node("Abs", x), 1), small, plain)
    return node("Where", node("Equal", power, 1), x, result)


def log1p(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    total = node("Add", x, 1)
    plain = node("Log", total)
    small = node("Mul", plain, node("Div", x, node("Sub", total, 1)))
    result = node("Where", node("Less", x, 1), small, plain)
    return node("Where", node("Equal", total, 1), x, result)


def _logarithm(base: int, node: NodeWriter, x: OnnxValue) -> OnnxValue:
    wide = node.cast(x, FLOAT64)
    rough = node("Div", node("Log", wide), math.log(base))
    whole = node("Round", rough)
    is_power = node("Equal", node.cast(node("Pow", base, whole), x.dtype), x)
    return node("Where", is_power, whole, rough)


def _erfc(node: NodeWriter, x: OnnxValue) -> OnnxValue:
    """Laplace's continued fraction gives the tail, where `1 - erf(x)` cancels."""
    fraction = x
    for depth in range(12, 0, -1):
        fraction = node("Add", x, node("Div", depth / 2, fraction))
    bell = node("Exp", node("Neg", node("Mul", x, x)))
    tail = node("Div", bell, node("Mul", fraction, math.sqrt(math.pi)))
    return node("Where", node("Greater", x, 2), tail, node("Sub", 1, node("Erf", x)))


def _xlogy(node: NodeWriter, x: OnnxValue, y: OnnxValue) -> OnnxValue:
    is_void = node("And", node("Equal", x, 0), node("Equal", y, y))
    return node("Where", is_void, 0, node("Mul", x, node("Log", y)))


def _atan2(node: NodeWriter, y: OnnxValue, x: OnnxValue) -> OnnxValue:
    height, width = node("Abs", y), node("Abs", x)
    is_diagonal, slope = node("Equal", height, width), node("Div", height, width)
    angle = node("Atan", node("Where", is_diagonal, node("Sign", height), slope))
    angle = node("Where", _has_minus_sign(node, x), node("Sub", math.pi, angle), angle)
    return node("Where", _has_minus_sign(node, y), node("Neg", angle), angle)


_FORMULAS: dict[type[DynamicCustomOp], Callable[..., OnnxValue]] = {
    **{kind: partial(_direct, name) for kind, name in _DIRECT.items()},
    arithmetic.Square: lambda node, x: node("Mul", x, x),
    arithmetic.Sign: lambda node, x: node("Where", is_nan(node, x), x, node("Sign", x)),
    arithmetic.Power: _power,
    arithmetic.FloorDivide: _floor_divide,
    arithmetic.Remainder: _remainder,
    arithmetic.TruncatedRemainder: _truncated_remainder,
    functions.Relu: lambda node, x: node("Max", x, 0),
    # onnxruntime's own Sigmoid has no correct digits in the lower tail.
    functions.Sigmoid: lambda node, x: node("Div", 1, node("Add", node("Exp", node("Neg", x)), 1)),
    functions.Expm1: _expm1,
    functions.Log1p: log1p,
    functions.Log2: partial(_logarithm, 2),
    functions.Log10: partial(_logarithm, 10),
    functions.Erfc: _erfc,
    functions.Atan2: _atan2,
    XLogY: _xlogy,
    logic.NotEqual: lambda node, x, y: node("Not", node("Equal", x, y)),
    logic.IsNaN: is_nan,
    logic.IsInfinite: _is_infinite,
    logic.IsFinite: lambda node, x: node("Equal", node("Sub", x, x), 0),
}


def _promoted(node: NodeWriter, call: Call) -> list[OnnxValue]:
    dtypes = call.op.signature([x.dtype for x in call.inputs])
    return [*map(node.cast, call.inputs, dtypes)]


def formula(node: NodeWriter, call: Call) -> OnnxValue:
    if call.dtype == FLOAT64 and type(call.op) in _NO_FLOAT64:
        raise NotExportableError("onnxruntime has it only up to float32")
    inputs = _promoted(node, call)
    if call.dtype == np.uint64 and type(call.op) in _WRAPPING:
        inputs = [node.cast(x, INT64) for x in inputs]
    return _FORMULAS[type(call.op)](node, *map(node.widened, inputs))


ENTRIES.update(dict.fromkeys(_FORMULAS, formula))


@exports(logic.And, logic.Or, logic.Xor, logic.Not)
def _logical(node: NodeWriter, call: Call) -> OnnxValue:
    prefix = "" if call.dtype == BOOL else "Bitwise"
    return node(prefix + type(call.op).__name__, *_promoted(node, call))


@exports(logic.RightShift)
def _right_shift(node: NodeWriter, call: Call) -> OnnxValue:
    if call.dtype.kind != "u":
        raise NotExportableError("it has no ONNX form for signed integers")
    x, count = (node.cast(x, np.dtype(np.uint64)) for x in _promoted(node, call))
    # onnxruntime leaves a shift by 64 bits or more undefined, so the result is masked then.
    is_small = node("Equal", node.cast(node("BitShift", count, 6, direction="RIGHT"), INT64), 0)
    shifted = node.cast(node("BitShift", x, count, direction="RIGHT"), INT64)
    return node("Mul", shifted, node.cast(is_small, INT64))


@exports(Where)
def _where(node: NodeWriter, call: Call) -> OnnxValue:
    condition, *branches = _promoted(node, call)
    return node("Where", condition, *map(node.widened, branches))


@exports(CheckRange)
def _check_range(node: NodeWriter, call: Call) -> OnnxValue:
    op, x = call.op, node.cast(call.inputs[0], FLOAT64)
    is_within = node("And", node("GreaterOrEqual", x, op.low), node("LessOrEqual", x, op.high))
    message = op.what if call.dtype == BOOL else f"{op.what} is out of range"
    return node.checked(call.inputs[0], node("Not", is_within), message)
