"""Linear quantisation, and products of quantised tensors."""

from __future__ import annotations

import numpy as np

from symgraph.core.dtypes import FLOAT32, FLOAT64, INT32, DType, as_dtype
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.interop.onnx.operators.convolution import convolution
from symgraph.interop.onnx.tensors import dtype_of
from symgraph.ops.elementwise import cast
from symgraph.ops.sources import Arange
from symgraph.ops.views import along


def _on_axis(parameter: SDVariable, axis: int, rank: int) -> SDVariable:
    if parameter.shape == (1,):
        return parameter.reshape(())
    return along(parameter, normalize_axis(axis, rank), rank) if parameter.ndim == 1 else parameter


def _spread(node: Node, parameter: SDVariable, x: SDVariable) -> SDVariable:
    """A scale or zero point for the whole of `x`, for each place on an axis, or for each block."""
    axis, block = node.attribute("axis", 1), node.attribute("block_size", 0)
    if not block:
        return _on_axis(parameter, axis, x.ndim)
    return node.sd.gather(parameter, Arange.of(x.shape[axis], INT32, node.sd) // block, axis)


def _stated_dtype(node: Node, name: str, default: DType) -> DType:
    code = node.attribute(name, 0)
    return dtype_of(code) if code else default


def _quantized(x: SDVariable, zero: SDVariable | None, dtype: DType) -> SDVariable:
    if dtype.kind not in "iu":
        raise UnsupportedOperationError(f"quantising to {dtype} is not implemented")
    math, limits = x.sd.math, np.iinfo(dtype)
    x = cast(math.round(x), FLOAT64 if x.dtype == FLOAT64 else FLOAT32)
    x = x if zero is None else x + cast(zero, x.dtype)
    return cast(math.clip_by_value(x, limits.min, limits.max), dtype)


def _centred(x: SDVariable, zero: SDVariable | None, axis: int) -> SDVariable:
    """In float64, where sums of products of bytes are exact and as fast as BLAS."""
    x = cast(x, FLOAT64)
    return x if zero is None else x - _on_axis(cast(zero, FLOAT64), axis, x.ndim)


@imports("QuantizeLinear")
def quantize(
    node: Node, x: SDVariable, scale: SDVariable, zero: SDVariable | None = None
) -> SDVariable:
    node.attribute("saturate", 1)  # concerns only 8-bit floats
    dtype = _stated_dtype(node, "output_dtype", as_dtype("uint8") if zero is None else zero.dtype)
    precision = _stated_dtype(node, "precision", scale.dtype)
    ratio = cast(x, precision) / cast(_spread(node, scale, x), precision)
    return _quantized(ratio, None if zero is None else _spread(node, zero, x), dtype)


@imports("DequantizeLinear")
def dequantize(
    node: Node, x: SDVariable, scale: SDVariable, zero: SDVariable | None = None
) -> SDVariable:
    y = cast(x, FLOAT32)
    y = y if zero is None else y - cast(_spread(node, zero, x), FLOAT32)
    return cast(y * _spread(node, scale, x), _stated_dtype(node, "output_dtype", scale.dtype))


@imports("DynamicQuantizeLinear")
def quantize_by_range(node: Node, x: SDVariable) -> list[SDVariable]:
    sd, dtype = node.sd, as_dtype("uint8")
    low, high = sd.math.min(x.min(), 0), sd.math.max(x.max(), 0)
    scale = sd.where(high.eq(low), 1, (high - low) / 255)
    zero = _quantized(-low / scale, None, dtype)
    return [_quantized(x / scale, zero, dtype), scale, zero]


@imports("MatMulInteger")
def integer_product(node: Node, a: SDVariable, b: SDVariable, *_zeros: object) -> SDVariable:
    return cast(_centred(a, node.input(2), -2) @ _centred(b, node.input(3), -1), INT32)


@imports("ConvInteger")
def integer_convolution(
    node: Node, x: SDVariable, weights: SDVariable, *_zeros: object
) -> SDVariable:
    y = convolution(node, _centred(x, node.input(2), 1), _centred(weights, node.input(3), 0))
    return cast(y, INT32)


@imports("QLinearMatMul")
def quantized_product(node: Node, *inputs: SDVariable) -> SDVariable:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    factor = _on_axis(a_scale, -2, a.ndim) * _on_axis(b_scale, -1, b.ndim) / scale
    return _quantized(
        (_centred(a, a_zero, -2) @ _centred(b, b_zero, -1)) * factor, zero, zero.dtype
    )


@imports("QLinearConv")
def quantized_convolution(node: Node, *inputs: SDVariable) -> SDVariable:
    x, x_scale, x_zero, weights, weight_scale, weight_zero, scale, zero = inputs[:8]
    bias = None if (given := node.input(8)) is None else cast(given, FLOAT64)
    y = convolution(node, _centred(x, x_zero, 1), _centred(weights, weight_zero, 0), bias)
    return _quantized(y * (x_scale * _on_axis(weight_scale, 1, y.ndim) / scale), zero, zero.dtype)
