"""Gradients of ops that move elements: each moves them back."""

from symgraph.core.registry import Gradients, gradient
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.rolling import Roll
from symgraph.ops.primitives import views as ops
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.windows import Overlap, Windows


@gradient(ops.Identity, ops.BroadcastTo, Cast, CheckRange)
def identity(op: Primitive, grad: SDVariable) -> Gradients:
    return [grad]


@gradient(ops.Reshape)
def reshape(op: ops.Reshape, grad: SDVariable) -> Gradients:
    return [ops.reshape(grad, op.arg().shape)]


@gradient(ops.Permute)
def permute(op: ops.Permute, grad: SDVariable) -> Gradients:
    return [grad.permute(ops.inverse_permutation(op.axes))]


@gradient(ops.Slice)
def slice_(op: ops.Slice, grad: SDVariable) -> Gradients:
    return [ops.Pad.of(grad, op.starts, op.steps, op.arg().shape)]


@gradient(ops.Pad)
def pad(op: ops.Pad, grad: SDVariable) -> Gradients:
    return [ops.Slice.of(grad, op.starts, op.steps, op.arg().shape)]


@gradient(Roll)
def roll(op: Roll, grad: SDVariable) -> Gradients:
    return [Roll.of(grad, -op.shift, op.axis)]


@gradient(ops.Concat)
def concat(op: ops.Concat, grad: SDVariable) -> Gradients:
    start: Extent = 0
    parts = []
    for part in op.inputs:
        parts.append(ops.slice_axis(grad, op.axis, start, part.shape[op.axis]))
        start += part.shape[op.axis]
    return parts


@gradient(Windows)
def windows(op: Windows, grad: SDVariable) -> Gradients:
    return [Overlap.of(grad, op.slides, op.channels_first, op.arg().shape)]


@gradient(Overlap)
def overlap(op: Overlap, grad: SDVariable) -> Gradients:
    return [Windows.of(grad, op.slides, op.channels_first)]
