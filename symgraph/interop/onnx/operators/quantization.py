"""Linear quantisation, and products of quantised tensors.

Integers carry no gradient, so each quantised tensor has a floating surrogate that is not rounded.
Where the integers become floats again, the gradient goes straight through to the surrogate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symgraph.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType, as_dtype, is_floating
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OPERATORS, OnnxNode, imports
from symgraph.interop.onnx.operators.convolution import convolution
from symgraph.ops.composites.elementwise import StraightThrough
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.reductions import largest
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import StopGradient, along

# The ordinary operators that quantisers apply to integers. Each means the same for floats.
_ON_QUANTIZED = {
    "Add", "Cast", "CastLike", "Clip", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather",
    "GatherElements", "GatherND", "Identity", "Max", "MaxPool", "Min", "Mul", "Pad", "ReduceMax",
    "ReduceMin", "ReduceSum", "Relu", "Reshape", "Resize", "Slice", "SpaceToDepth", "Split",
    "Squeeze", "Sub", "Tile", "Transpose", "Unsqueeze", "Where",
}  # fmt: skip


def _as_floats(node: OnnxNode, x: SDVariable, dtype: DType) -> SDVariable:
    surrogate = node.target.surrogates.get(x)
    return cast(x, dtype) if surrogate is None else StraightThrough.of(cast(x, dtype), surrogate)


def keep_surrogates(
    node: OnnxNode, results: Sequence[SDVariable | None]
) -> list[SDVariable | None]:
    """The results of an ordinary operator, with the gradients of its quantised inputs kept."""
    surrogates = node.target.surrogates
    count = 1 if node.kind.startswith("Gather") else len(node.inputs)  # indices stay integers
    if node.kind not in _ON_QUANTIZED or surrogates.keys().isdisjoint(node.inputs[:count]):
        return list(results)
    floats = [_as_floats(node, x, FLOAT32) if x in surrogates else x for x in node.inputs[:count]]
    if node.kind.startswith("Cast"):
        twins: Sequence[SDVariable | None] = floats[:1]
    else:
        again = replace(node, inputs=[*floats, *node.inputs[count:]])
        made = OPERATORS[node.kind](again, *again.inputs)
        twins = [made] if isinstance(made, SDVariable) else made
    kept = list(results)
    for position, (result, twin) in enumerate(zip(results, twins, strict=True)):
        if result is None or twin is None or not is_floating(twin.dtype):
            continue
        if twin.shape != result.shape:  # each has its own names for sizes that depend on data
            twin = twin.reshape(result.shape)
        if is_floating(result.dtype):
            kept[position] = StraightThrough.of(result, twin)
        elif result.dtype.kind in "iu":
            surrogates.setdefault(result, twin)
    return kept


def _on_axis(parameter: SDVariable, axis: int, rank: int) -> SDVariable:
    if parameter.shape == (1,):
        return parameter.reshape(())
    return along(parameter, normalize_axis(axis, rank), rank) if parameter.ndim == 1 else parameter


def _spread(node: OnnxNode, parameter: SDVariable, x: SDVariable) -> SDVariable:
    """A scale or zero point for the whole of `x`, for each place on an axis, or for each block."""
    axis, block = node.attribute("axis", 1), node.attribute("block_size", 0)
    if not block:
        return _on_axis(parameter, axis, x.ndim)
    return node.sd.gather(parameter, Arange.of(x.shape[axis], INT32, node.sd.graph) // block, axis)


def _quantized(node: OnnxNode, x: SDVariable, zero: SDVariable | None, dtype: DType) -> SDVariable:
    if dtype.kind not in "iu":
        raise UnsupportedOperationError(f"quantising to {dtype} is not implemented")
    sd, limits, wide = node.sd, np.iinfo(dtype), FLOAT64 if x.dtype == FLOAT64 else FLOAT32
    x, rounded = cast(x, wide), cast(sd.math.round(x), wide)
    if zero is not None:
        x, rounded = x + cast(zero, wide), rounded + cast(zero, wide)
    clipped = sd.math.clip_by_value(rounded, limits.min, limits.max)
    result = cast(clipped, dtype)
    is_saturated = (rounded < limits.min) | (rounded > limits.max)
    node.target.surrogates[result] = sd.where(is_saturated, StopGradient.of(clipped), x)
    return result


def _centred(node: OnnxNode, x: SDVariable, zero: SDVariable | None, axis: int) -> SDVariable:
    """In float64, where sums of products of bytes are exact and as fast as BLAS."""
    x = _as_floats(node, x, FLOAT64)
    return x if zero is None else x - _on_axis(cast(zero, FLOAT64), axis, x.ndim)


def _accumulated(node: OnnxNode, total: SDVariable) -> SDVariable:
    result = cast(cast(total, INT64), INT32)  # a sum past 32 bits wraps around
    node.target.surrogates[result] = total
    return result


@imports("QuantizeLinear")
def quantize(
    node: OnnxNode, x: SDVariable, scale: SDVariable, zero: SDVariable | None = None
) -> SDVariable:
    node.attribute("saturate", 1)  # concerns only 8-bit floats
    dtype = node.dtype("output_dtype", as_dtype("uint8") if zero is None else zero.dtype)
    precision = node.dtype("precision", scale.dtype)
    ratio = cast(x, precision) / cast(_spread(node, scale, x), precision)
    return _quantized(node, ratio, None if zero is None else _spread(node, zero, x), dtype)


@imports("DequantizeLinear")
def dequantize(
    node: OnnxNode, x: SDVariable, scale: SDVariable, zero: SDVariable | None = None
) -> SDVariable:
    y = _as_floats(node, x, FLOAT32)
    y = y if zero is None else y - cast(_spread(node, zero, x), FLOAT32)
    return cast(y * _spread(node, scale, x), node.dtype("output_dtype", scale.dtype))


@imports("DynamicQuantizeLinear")
def quantize_by_range(node: OnnxNode, x: SDVariable) -> list[SDVariable]:
    sd, dtype = node.sd, as_dtype("uint8")
    # A gradient through the range would hand the sum of all rounding errors to two elements.
    fixed, axes = StopGradient.of(x), tuple(range(x.ndim))
    below, high = (sd.math.max(largest(y, axes).reshape(()), 0) for y in (-fixed, fixed))
    low = -below
    scale = sd.where(high.eq(low), 1, (high - low) / 255)
    zero = _quantized(node, -low / scale, None, dtype)
    result = _quantized(node, x / scale, zero, dtype)
    node.target.surrogates[result] = x / scale + cast(zero, x.dtype)  # the range holds them all
    return [result, scale, zero]


@imports("MatMulInteger")
def integer_product(node: OnnxNode, a: SDVariable, b: SDVariable, *_zeros: object) -> SDVariable:
    a, b = _centred(node, a, node.input(2), -2), _centred(node, b, node.input(3), -1)
    return _accumulated(node, a @ b)


@imports("ConvInteger")
def integer_convolution(
    node: OnnxNode, x: SDVariable, weights: SDVariable, *_zeros: object
) -> SDVariable:
    x, weights = _centred(node, x, node.input(2), 1), _centred(node, weights, node.input(3), 0)
    return _accumulated(node, convolution(node, x, weights))


@imports("QLinearMatMul")
def quantized_product(node: OnnxNode, *inputs: SDVariable) -> SDVariable:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    factor = _on_axis(a_scale, -2, a.ndim) * _on_axis(b_scale, -1, b.ndim) / scale
    y = _centred(node, a, a_zero, -2) @ _centred(node, b, b_zero, -1)
    return _quantized(node, y * factor, zero, zero.dtype)


@imports("QLinearConv")
def quantized_convolution(node: OnnxNode, *inputs: SDVariable) -> SDVariable:
    x, x_scale, x_zero, weights, weight_scale, weight_zero, scale, zero = inputs[:8]
    bias = None if (given := node.input(8)) is None else _as_floats(node, given, FLOAT64)
    x, weights = _centred(node, x, x_zero, 1), _centred(node, weights, weight_zero, 0)
    y = convolution(node, x, weights, bias)
    factor = x_scale * _on_axis(weight_scale, 1, y.ndim) / scale
    return _quantized(node, y * factor, zero, zero.dtype)
