"""Inputs, constants, and tensors made from a shape."""

from __future__ import annotations

from typing import Any

from symgraph.core import sizes
from symgraph.core.dtypes import INT32, INT64, is_floating
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import Node, imports, imports_methods
from symgraph.ops.views import move_axis

imports_methods("", {"ZerosLike": "zeros_like", "OnesLike": "ones_like"})


@imports("Const")
def constant(node: Node) -> SDVariable:
    return node.builder.constant(node.attribute("value"))


@imports("Placeholder")
def placeholder(node: Node) -> SDVariable:
    if (shape := node.attribute("shape", None)) is None:
        raise UnsupportedOperationError("its rank is unknown: give it a shape before freezing")
    return node.sd.placeholder(None, shape, node.attribute("dtype"))


@imports("PlaceholderWithDefault")
def placeholder_with_default(node: Node, default: SDVariable) -> SDVariable:
    node.attribute("shape", None)  # what is fed in its place has the default's shape
    return node.builder.known.leave_open(node.sd.identity(default))


@imports("Shape", "ShapeN", result="out_type")
def shape(node: Node, *inputs: SDVariable) -> list[SDVariable]:
    return [node.builder.size_vector(x.shape, node.attribute("out_type", INT32)) for x in inputs]


@imports("Size", result="out_type", default="int32")
def size(node: Node, x: SDVariable) -> SDVariable:
    return node.sd.scalar(sizes.product(x.shape), INT64)


@imports("Rank", result="out_type", default="int32")
def rank(node: Node, x: SDVariable) -> SDVariable:
    return node.sd.scalar(x.ndim, INT64)


@imports("BroadcastArgs")
def broadcast_shapes(node: Node, *shapes: SDVariable) -> SDVariable:
    longest = sizes.maximum(shapes[0].shape[0], shapes[1].shape[0])
    first, second = (
        node.sd.concat([node.sd.fill([longest - x.shape[0]], 1, x.dtype), x]) for x in shapes
    )
    return node.sd.where(first.eq(1), second, first)


@imports("Fill")
def fill(node: Node, shape: SDVariable, value: SDVariable) -> SDVariable:
    return node.sd.fill(node.builder.sizes(shape), value)


@imports("Range", result="Tidx", default="int32")
def arange(node: Node, *bounds: SDVariable) -> SDVariable:
    dtype = bounds[0].dtype
    given: list[Any] = [x if is_floating(dtype) else node.builder.entries(x)[0] for x in bounds]
    return node.sd.range(given[0], given[1], given[2], dtype)


@imports("LinSpace")
def linspace(node: Node, start: SDVariable, stop: SDVariable, count: SDVariable) -> SDVariable:
    return node.sd.linspace(start, stop, node.builder.sizes(count)[0])


@imports("OneHot")
def one_hot(
    node: Node, labels: SDVariable, depth: SDVariable, on: SDVariable, off: SDVariable
) -> SDVariable:
    sd = node.sd
    is_on = sd.expand_dims(labels, -1).eq(sd.range(node.builder.sizes(depth)[0]))
    axis = range(is_on.ndim)[node.attribute("axis", -1)]
    return sd.where(move_axis(is_on, is_on.ndim - 1, axis), on, off)
