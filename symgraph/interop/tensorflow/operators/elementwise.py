"""Ops on each element."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core.dtypes import is_floating
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import divisor, truncated_quotient
from symgraph.interop.tensorflow.node import Node, imports, imports_methods
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atan2 Atanh Ceil Cos Cosh Digamma Erf Erfc Exp
    Expm1 Floor Lgamma Log Log1p Mul Neg Pow Reciprocal Round Rsqrt Sign Sin Sinh Sqrt Square
    Sub Tan Tanh"""
imports_methods("math", {kind: kind.lower() for kind in _SAME_NAME.split()})
imports_methods(
    "math",
    {
        "AddV2": "add",
        "Inv": "reciprocal",
        "Rint": "round",
        "Maximum": "max",
        "Minimum": "min",
        "SquaredDifference": "squared_difference",
        "IsFinite": "is_finite",
        "IsInf": "is_infinite",
        "IsNan": "is_nan",
        "LogicalAnd": "and_",
        "LogicalOr": "or_",
    },
)
imports_methods(
    "nn",
    {
        kind: kind.lower()
        for kind in ("Elu", "Relu", "Relu6", "Selu", "Sigmoid", "Softplus", "Softsign")
    },
)
imports_methods(
    "bitwise", {"BitwiseAnd": "and_", "BitwiseOr": "or_", "BitwiseXor": "xor", "Invert": "not_"}
)
imports_methods("", {"SelectV2": "where", "StopGradient": "stop_gradient"})

_OPERATORS: dict[str, Any] = {
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "LogicalNot": operator.invert,
}


@imports(*_OPERATORS)
def python_operator(node: Node, *inputs: SDVariable) -> Any:
    return _OPERATORS[node.kind](*inputs)


@imports("Equal", "NotEqual")
def equal(node: Node, x: SDVariable, y: SDVariable) -> SDVariable:
    node.attribute("incompatible_shape_error", True)  # such shapes raise either way
    return x.eq(y) if node.kind == "Equal" else ~x.eq(y)


@imports("Identity", "Snapshot", "DeepCopy")
def identity(node: Node, x: SDVariable) -> SDVariable:
    return x


@imports("IdentityN", result="")
def identities(node: Node, *inputs: SDVariable) -> Sequence[SDVariable]:
    return inputs


@imports("Div", "RealDiv")
def divide(node: Node, x: SDVariable, y: SDVariable) -> SDVariable:
    return x / y if is_floating(x.dtype) else truncated_quotient(x, divisor(node.builder, y))


@imports("FloorDiv")
def floor_divide(node: Node, x: SDVariable, y: SDVariable) -> SDVariable:
    """The floor of the rounded quotient: 1 by 0.1 is 10, where NumPy has 9."""
    return node.sd.math.floor(x / y) if is_floating(x.dtype) else x // divisor(node.builder, y)


@imports("FloorMod", "Mod", "TruncateMod")
def remainder(node: Node, x: SDVariable, y: SDVariable) -> SDVariable:
    method = node.sd.math.floor_mod if node.kind == "FloorMod" else node.sd.math.mod
    return method(x, divisor(node.builder, y))


@imports("ClipByValue")
def clip(node: Node, x: SDVariable, low: SDVariable, high: SDVariable) -> SDVariable:
    """Where the bounds cross, the lower one wins."""
    return node.sd.math.clip_by_value(x, low, node.sd.where(high < low, low, high))


def finiteness_check(node: Node, x: SDVariable) -> SDVariable:
    message = f"a value is NaN or infinite: {node.attribute('message')[:300]!r}"
    return checked(node.sd.math.is_finite(x), message)


@imports("CheckNumerics")
def check_numerics(node: Node, x: SDVariable) -> SDVariable:
    return provided(x, finiteness_check(node, x))


@imports("DivNoNan")
def divide_or_zero(node: Node, x: SDVariable, y: SDVariable) -> SDVariable:
    return node.sd.where(y.eq(0), 0, x / node.sd.where(y.eq(0), 1, y))


@imports("AddN", "AccumulateNV2")
def add_all(node: Node, *parts: SDVariable) -> SDVariable:
    node.attribute("shape", None)
    return node.sd.math.merge_add([expect_shape(x, parts[0].shape, "a term") for x in parts])


@imports("LeftShift", "RightShift")
def shift(node: Node, x: SDVariable, count: SDVariable) -> SDVariable:
    sd = node.sd
    method = sd.bitwise.left_shift if node.kind == "LeftShift" else sd.bitwise.right_shift
    return method(x, sd.math.clip_by_value(count, 0, 8 * x.dtype.itemsize - 1))


@imports("LeakyRelu")
def leaky_relu(node: Node, x: SDVariable) -> SDVariable:
    return node.sd.nn.leaky_relu(x, node.attribute("alpha", 0.2))


@imports("BiasAdd")
def bias_add(node: Node, x: SDVariable, bias: SDVariable) -> SDVariable:
    is_last = node.choice("data_format", "NHWC", "NCHW") == "NHWC"
    return node.sd.nn.bias_add(x, bias, -1 if is_last else 1)


@imports("Select")
def select(node: Node, condition: SDVariable, x: SDVariable, y: SDVariable) -> SDVariable:
    """A vector chooses between rows."""
    shape = [*condition.shape, *[1] * (x.ndim - condition.ndim)]
    return node.sd.where(condition.reshape(shape), x, y)


@imports("Cast", result="DstT")
def convert(node: Node, x: SDVariable) -> SDVariable:
    node.choice("Truncate", False)
    return cast(x, node.attribute("DstT"))


@imports("Bitcast", result="type")
def bitcast(node: Node, x: SDVariable) -> SDVariable:
    """The parts of a wider value lie along a last axis, lowest bits first."""
    sd, dtype = node.sd, node.attribute("type")
    if dtype.itemsize == x.dtype.itemsize:
        return sd.bitwise.bitcast(x, dtype)
    narrow, wide = (np.dtype(f"u{size}") for size in sorted([dtype.itemsize, x.dtype.itemsize]))
    shifts = node.builder.constant(np.arange(0, 8 * wide.itemsize, 8 * narrow.itemsize, dtype=wide))
    if dtype.itemsize < x.dtype.itemsize:
        whole = sd.expand_dims(sd.bitwise.bitcast(x, wide), -1)
        return sd.bitwise.bitcast(cast(sd.bitwise.right_shift(whole, shifts), narrow), dtype)
    parts = cast(sd.bitwise.bitcast(x.reshape([*x.shape[:-1], *shifts.shape]), narrow), wide)
    return sd.bitwise.bitcast(cast(sd.bitwise.left_shift(parts, shifts).sum(-1), wide), dtype)
