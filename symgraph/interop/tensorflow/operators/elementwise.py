"""Ops on each element."""

from collections.abc import Sequence

import numpy as np
from tensorboard.compat.proto.types_pb2 import DT_BFLOAT16

from symgraph.core.dtypes import INT32, is_floating
from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import divisor, truncated_quotient
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports, imports_methods
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atan2 Atanh Ceil Cos Cosh Digamma Erf Erfc Exp
    Expm1 Floor Lgamma Log Log1p Mul Neg Pow Reciprocal Round Rsqrt Sign Sin Sinh Sqrt Square
    Sub Tan Tanh"""
imports_methods("math", _SAME_NAME, AddV2="add", Inv="reciprocal", Rint="round")
imports_methods("math", Maximum="max", Minimum="min", SquaredDifference="squared_difference")
imports_methods("math", IsFinite="is_finite", IsInf="is_infinite", IsNan="is_nan")
imports_methods("math", LogicalAnd="and_", LogicalOr="or_")
imports_methods("nn", "Elu Relu Relu6 Selu Sigmoid Softplus Softsign")
imports_methods("bitwise", BitwiseAnd="and_", BitwiseOr="or_", BitwiseXor="xor", Invert="not_")
imports_methods("", SelectV2="where", StopGradient="stop_gradient")

OPERATORS.update(
    Less=lambda node, x, y: x < y,
    LessEqual=lambda node, x, y: x <= y,
    Greater=lambda node, x, y: x > y,
    GreaterEqual=lambda node, x, y: x >= y,
    LogicalNot=lambda node, x: ~x,
    Identity=lambda node, x: x,
    Snapshot=lambda node, x: x,
    DeepCopy=lambda node, x: x,
    CheckNumerics=lambda node, x: provided(x, finiteness_check(node, x)),
    DivNoNan=lambda node, x, y: node.sd.where(y.eq(0), 0, x / node.sd.where(y.eq(0), 1, y)),
    MulNoNan=lambda node, x, y: node.sd.where(y.eq(0), 0, x) * y,
    Xdivy=lambda node, x, y: x / node.sd.where(x.eq(0), 1, y),
    Xlogy=lambda node, x, y: x * node.sd.math.log(node.sd.where(x.eq(0), 1, y)),
    Xlog1py=lambda node, x, y: x * node.sd.math.log1p(node.sd.where(x.eq(0), 0, y)),
    LeakyRelu=lambda node, x: node.sd.nn.leaky_relu(x, node.attribute("alpha", 0.2)),
)


@imports("Equal", "NotEqual")
def equal(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    node.attribute("incompatible_shape_error", True)  # such shapes raise either way
    return x.eq(y) if node.kind == "Equal" else ~x.eq(y)


@imports("IdentityN", result="")
def identities(node: TensorFlowNode, *inputs: SDVariable) -> Sequence[SDVariable]:
    return inputs


@imports("Div", "RealDiv")
def divide(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    return x / y if is_floating(x.dtype) else truncated_quotient(x, divisor(node.target, y))


@imports("FloorDiv")
def floor_divide(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    """The floor of the rounded quotient: 1 by 0.1 is 10, where NumPy has 9."""
    return node.sd.math.floor(x / y) if is_floating(x.dtype) else x // divisor(node.target, y)


@imports("FloorMod", "Mod", "TruncateMod")
def remainder(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    method = node.sd.math.floor_mod if node.kind == "FloorMod" else node.sd.math.mod
    return method(x, divisor(node.target, y))


@imports("ClipByValue")
def clip(node: TensorFlowNode, x: SDVariable, low: SDVariable, high: SDVariable) -> SDVariable:
    """Where the bounds cross, the lower one wins."""
    return node.sd.math.clip_by_value(x, low, node.sd.where(high < low, low, high))


def finiteness_check(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    message = f"a value is NaN or infinite: {node.attribute('message')[:300]!r}"
    return checked(node.sd.math.is_finite(x), message)


@imports("AddN", "AccumulateNV2")
def add_all(node: TensorFlowNode, *parts: SDVariable) -> SDVariable:
    node.attribute("shape", None)
    return node.sd.math.merge_add([expect_shape(x, parts[0].shape, "a term") for x in parts])


@imports("LeftShift", "RightShift")
def shift(node: TensorFlowNode, x: SDVariable, count: SDVariable) -> SDVariable:
    sd = node.sd
    method = sd.bitwise.left_shift if node.kind == "LeftShift" else sd.bitwise.right_shift
    return method(x, sd.math.clip_by_value(count, 0, 8 * x.dtype.itemsize - 1))


@imports("BiasAdd")
def bias_add(node: TensorFlowNode, x: SDVariable, bias: SDVariable) -> SDVariable:
    is_last = node.choice("data_format", "NHWC", "NCHW") == "NHWC"
    return node.sd.nn.bias_add(x, bias, -1 if is_last else 1)


@imports("Select")
def select(node: TensorFlowNode, condition: SDVariable, x: SDVariable, y: SDVariable) -> SDVariable:
    """A vector chooses between rows."""
    shape = [*condition.shape, *[1] * (x.ndim - condition.ndim)]
    return node.sd.where(condition.reshape(shape), x, y)


@imports("Cast", result="DstT")
def convert(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    node.choice("Truncate", False)
    return cast(x, node.attribute("DstT"))


@imports("Bitcast", result="type")
def bitcast(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    """The parts of a wider value lie along a last axis, lowest bits first."""
    sd, dtype = node.sd, node.attribute("type")
    if "T" in node.attributes and node.attributes["T"].type == DT_BFLOAT16:
        # It was widened to a float32, whose upper half it is.
        x = cast(sd.bitwise.right_shift(sd.bitwise.bitcast(x, "uint32"), 16), np.dtype("uint16"))
    if dtype.itemsize == x.dtype.itemsize:
        return sd.bitwise.bitcast(x, dtype)
    narrow, wide = (np.dtype(f"u{size}") for size in sorted([dtype.itemsize, x.dtype.itemsize]))
    shifts = node.target.constant(np.arange(0, 8 * wide.itemsize, 8 * narrow.itemsize, dtype=wide))
    if dtype.itemsize < x.dtype.itemsize:
        whole = sd.expand_dims(sd.bitwise.bitcast(x, wide), -1)
        return sd.bitwise.bitcast(cast(sd.bitwise.right_shift(whole, shifts), narrow), dtype)
    parts = cast(sd.bitwise.bitcast(x.reshape([*x.shape[:-1], *shifts.shape]), narrow), wide)
    return sd.bitwise.bitcast(cast(sd.bitwise.left_shift(parts, shifts).sum(-1), wide), dtype)


@imports("Bucketize", result="")
def bucketize(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    boundaries = np.array(node.attribute("boundaries"), np.float32)
    if (boundaries[1:] < boundaries[:-1]).any():
        raise ModelError("the boundaries are not sorted")
    is_passed = ~(x[..., None] < node.target.constant(boundaries))
    return cast(cast(is_passed, INT32).sum(-1), INT32)
