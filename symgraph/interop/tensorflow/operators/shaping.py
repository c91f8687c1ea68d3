"""Ops that rearrange, join and cut tensors."""

import string
from collections.abc import Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import padded_with
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.blocks import rearrange
from symgraph.ops.expressions.padding import cropped
from symgraph.ops.primitives.bounds import checked, provided

OPERATORS.update(
    Reshape=lambda node, x, shape: node.target.reshaped(x, node.target.entries(shape)),
    ExpandDims=lambda node, x, axis: node.sd.expand_dims(x, node.integer(axis)),
    Transpose=lambda node, x, axes: node.sd.permute(x, node.integers(axes)),
    BroadcastTo=lambda node, x, shape: node.sd.broadcast_to(x, node.target.sizes(shape)),
    Pack=lambda node, *parts: node.sd.stack(parts, node.attribute("axis", 0)),
    ConcatV2=lambda node, *inputs: node.sd.concat(inputs[:-1], node.integer(inputs[-1])),
)


@imports("Squeeze")
def squeeze(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    axes = node.attribute("squeeze_dims", [])
    if not axes and not all(isinstance(size, int) for size in x.shape):
        raise UnsupportedOperationError(
            "without squeeze_dims, every size must be known" + node.target.advice(x)
        )
    return node.sd.squeeze(x, axes or [axis for axis, size in enumerate(x.shape) if size == 1])


@imports("Tile")
def tile(node: TensorFlowNode, x: SDVariable, repeats: SDVariable) -> SDVariable:
    return node.sd.tile(x, node.target.sizes(expect_shape(repeats, (x.ndim,), "the repeats")))


@imports("Unpack")
def unpack(node: TensorFlowNode, x: SDVariable) -> Sequence[SDVariable]:
    shape, axis = list(x.shape), node.attribute("axis", 0)
    shape[axis] = node.attribute("num")
    return node.sd.unstack(x.reshape(shape), axis)


@imports("ParallelConcat")
def concat_rows(node: TensorFlowNode, *parts: SDVariable) -> SDVariable:
    node.attribute("shape")
    return node.sd.concat(parts)


@imports("Split")
def split(node: TensorFlowNode, axis: SDVariable, x: SDVariable) -> Sequence[SDVariable]:
    return node.sd.split(x, node.attribute("num_split"), node.integer(axis))


@imports("SplitV")
def split_by_sizes(
    node: TensorFlowNode, x: SDVariable, lengths: SDVariable, axis: SDVariable
) -> Sequence[SDVariable]:
    node.attribute("num_split")
    parts, along = node.target.sizes(lengths), node.integer(axis)
    rest = x.shape[along] - sum(part for part in parts if part != -1)
    return node.sd.split(x, [rest if part == -1 else part for part in parts], along)


@imports("ReverseV2")
def reverse(node: TensorFlowNode, x: SDVariable, axes: SDVariable) -> SDVariable:
    return node.sd.reverse(x, chosen) if (chosen := node.integers(axes)) != [] else x


@imports("ReverseSequence")
def reverse_sequence(node: TensorFlowNode, x: SDVariable, lengths: SDVariable) -> SDVariable:
    time, batch = node.attribute("seq_dim"), node.attribute("batch_dim", 0)
    return node.sd.reverse_sequence(x, lengths, time, batch)


@imports("Roll")
def roll(node: TensorFlowNode, x: SDVariable, shifts: SDVariable, axes: SDVariable) -> SDVariable:
    sd, listed = node.sd, np.ravel(node.integers(axes)).tolist()
    for shift, axis in zip(shifts.reshape([-1]), listed, strict=True):
        size = x.shape[axis]
        x = sd.gather(x, (sd.range(size) - shift) % sd.scalar(sizes.maximum(size, 1), INT64), axis)
    return x


@imports("Pad", "PadV2")
def pad(
    node: TensorFlowNode, x: SDVariable, widths: SDVariable, value: SDVariable | None = None
) -> SDVariable:
    sd, flat = node.sd, node.target.sizes(widths)
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    return sd.nn.pad(x, pairs) if value is None else padded_with(x, pairs, value)


@imports("MirrorPad")
def mirror_pad(node: TensorFlowNode, x: SDVariable, widths: SDVariable) -> SDVariable:
    sd, pairs = node.sd, node.integers(widths)
    mode = node.choice("mode", "REFLECT", "SYMMETRIC").lower()
    least = [max(pair) + (mode == "reflect") if any(pair) else 0 for pair in pairs]
    if not all(sizes.is_never_negative(n - k) for n, k in zip(x.shape, least, strict=True)):
        fits = node.target.size_vector(x.shape) >= node.target.size_vector(least)
        x = provided(x, checked(fits, "the padding is wider than what it mirrors"))
    return sd.nn.pad(x, pairs, mode)


@imports("SpaceToBatchND", "BatchToSpaceND")
def batch_blocks(
    node: TensorFlowNode, x: SDVariable, block: SDVariable, widths: SDVariable
) -> SDVariable:
    # A small letter stands for an axis, and its capital counts within a block of that axis.
    axes = string.ascii_lowercase[1 : x.ndim]
    steps = node.integers(block)
    flat = node.target.sizes(expect_shape(widths, (*block.shape, 2), "the widths"))
    known = dict(zip(axes.upper()[: len(steps)], steps, strict=True))
    spread = " ".join(["a", *(axis + axis.upper() * (axis.upper() in known) for axis in axes)])
    batched = " ".join(["".join(known) + "a", *axes])
    pairs = list(zip(flat[::2], flat[1::2], strict=True))
    if node.kind == "SpaceToBatchND":
        x = node.sd.nn.pad(x, [(0, 0), *pairs, *[(0, 0)] * (len(axes) - len(steps))])
        return rearrange(x, spread, batched, **known)
    return cropped(rearrange(x, batched, spread, **known), pairs, 1)


@imports("SpaceToDepth", "DepthToSpace")
def blocks(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    cnn = node.sd.cnn
    method = cnn.space_to_depth if node.kind == "SpaceToDepth" else cnn.depth_to_space
    layout = node.choice("data_format", "NHWC", "NCHW")
    return method(x, node.attribute("block_size"), data_format=layout)


@imports("EnsureShape")
def ensure_shape(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    if (declared := node.attribute("shape")) is None:
        return x
    if len(declared) != x.ndim:
        raise ShapeError(f"{x.describe()} must have the shape {declared}")
    shape = (own if size is None else size for size, own in zip(declared, x.shape, strict=True))
    return expect_shape(x, tuple(shape), "the input")
