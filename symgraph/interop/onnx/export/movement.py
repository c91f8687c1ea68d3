"""Primitives that make, move, gather or scatter elements."""

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, INT64
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.interop.onnx.export.elementwise import is_nan
from symgraph.interop.onnx.export.nodes import ENTRIES, Call, NodeWriter, OnnxValue, exports
from symgraph.ops.primitives import indexing, views
from symgraph.ops.primitives.data_sizes import SizeFromValue
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.windows import Overlap, Slide, Sliding, Windows

ENTRIES |= {
    Arange: lambda node, call: node.grid(call.op.length),
    views.Identity: lambda node, call: call.inputs[0],
    views.StopGradient: lambda node, call: call.inputs[0],
    Cast: lambda node, call: call.inputs[0],
    views.Reshape: lambda node, call: node.reshape(call.inputs[0], call.shape),
    views.BroadcastTo: lambda node, call: node.expand(call.inputs[0], call.shape),
    views.Permute: lambda node, call: node.permute(call.inputs[0], call.op.axes),
}


@exports(Scalar)
def _scalar(node: NodeWriter, call: Call) -> OnnxValue:
    if isinstance(call.op.value, Size):
        return node.size(call.op.value)
    return node.constant(call.op.value, call.dtype)


@exports(SizeFromValue)
def _size_from_value(node: NodeWriter, call: Call) -> OnnxValue:
    size = node.reshape(node.cast(call.inputs[0], INT64), [1])
    return node("ConstantOfShape", node("Concat", size, node.constant([0]), axis=0), dtype=FLOAT32)


@exports(views.Concat)
def _concat(node: NodeWriter, call: Call) -> OnnxValue:
    return node("Concat", *(node.cast(x, call.dtype) for x in call.inputs), axis=call.op.axis)


@exports(views.Slice)
def _slice(node: NodeWriter, call: Call) -> OnnxValue:
    [x], op = call.inputs, call.op
    for axis, (start, step, count) in enumerate(zip(op.starts, op.steps, op.shape, strict=True)):
        if step < 0:  # ONNX would count a stop of -1 from the end
            x = node("Gather", x, node.grid(count, start, step), axis=axis)
        elif (start, step, count) != (0, 1, call.shapes[0][axis]):
            bounds = start, start + step * count, axis, step
            x = node("Slice", x, *(node.shape([bound]) for bound in bounds))
    return x


def _scatter_rows(
    node: NodeWriter,
    x: OnnxValue,
    shape: Shape,
    places: OnnxValue,
    axis: int,
    into: OnnxValue,
    how: str,
) -> OnnxValue:
    """Send each slice of `x` on `axis` to the place in `into` that the vector `places` names."""
    aligned = node.reshape(places, with_size((1,) * len(shape), axis, shape[axis]))
    places = node.expand(aligned, shape)
    return node("ScatterElements", into, places, x, axis=axis, reduction=how)


@exports(views.Pad)
def _pad(node: NodeWriter, call: Call) -> OnnxValue:
    x, op, shape = node.widened(call.inputs[0]), call.op, call.shapes[0]
    fill = node.constant(op.fill_as(call.dtype), x.dtype)
    for axis, (start, step, size) in enumerate(zip(op.starts, op.steps, op.shape, strict=True)):
        count, padded = shape[axis], with_size(shape, axis, size)
        if step != 1:
            places = node.grid(count, start, step)
            x = _scatter_rows(node, x, shape, places, axis, node.expand(fill, padded), "none")
        elif (start, count) != (0, size):
            before = start * sizes.minimum(count, 1)  # an empty grid may start anywhere
            first, last = (
                node.expand(fill, with_size(shape, axis, margin))
                for margin in (before, size - count - before)
            )
            x = node("Concat", first, x, last, axis=axis)
        shape = padded
    return x


def _window_places(node: NodeWriter, slide: Slide, size: Extent) -> OnnxValue:
    """Of shape (positions, kernel)."""
    grid = node.grid(slide.positions(size), 0, slide.stride)
    starts = node("Unsqueeze", grid, node.constant([1]))
    return node("Add", starts, node.constant(range(0, slide.reach, slide.dilation)))


def _window_order(op: Sliding) -> tuple[int, list[int]]:
    """The first spatial axis, and the axes of windows among (..., position, kernel, ...) pairs."""
    first = 2 if op.channels_first else 1
    end = first + 2 * op.spatial_rank
    positions, kernel = range(first, end, 2), range(first + 1, end, 2)
    return first, [*op.arranged(range(first), positions, kernel, range(end, end + 2 - first))]


@exports(Windows)
def _windows(node: NodeWriter, call: Call) -> OnnxValue:
    [x], (first, order) = call.inputs, _window_order(call.op)
    for axis, slide in reversed([*enumerate(call.op.slides, first)]):
        x = node("Gather", x, _window_places(node, slide, call.shapes[0][axis]), axis=axis)
    return node.permute(x, order)


@exports(Overlap)
def _overlap(node: NodeWriter, call: Call) -> OnnxValue:
    first, order = _window_order(call.op)
    x = node.permute(node.widened(call.inputs[0]), views.inverse_permutation(order))
    slides, shape = [*enumerate(call.op.slides, first)], call.shape
    for axis, slide in slides:
        shape = with_size(shape, axis, slide.positions(shape[axis]) * slide.kernel)
    x = node.reshape(x, shape)
    for axis, slide in slides:
        places = _window_places(node, slide, call.shape[axis])
        summed = with_size(shape, axis, call.shape[axis])
        zeros = node.expand(node.constant(0, x.dtype), summed)
        x, shape = _scatter_rows(node, x, shape, places, axis, zeros, "add"), summed
    return x


@exports(indexing.CheckIndex, indexing.CheckRow, indexing.CheckLength, indexing.CheckSegment)
def _check_index(node: NodeWriter, call: Call) -> OnnxValue:
    x, size = node.cast(node.widened(call.inputs[0]), INT64), node.size(call.op.size)
    if not call.op.is_label:
        x = node("Where", node("Less", x, 0), node("Add", x, size), x)
    is_outside = node("Or", node("Less", x, 0), node("GreaterOrEqual", x, size))
    return node.checked(x, is_outside, "an index or label is out of range")


@exports(indexing.TakeAlong)
def _take_along(node: NodeWriter, call: Call) -> OnnxValue:
    x, indices, axis = call.inputs[0], node.cast(call.inputs[1], INT64), call.op.axis
    if all(size == 1 for size in with_size(call.shapes[1], axis, 1)):
        return node("Gather", x, node.reshape(indices, [call.shape[axis]]), axis=axis)
    return node("GatherElements", x, node.expand(indices, call.shape), axis=axis)


@exports(indexing.ScatterAlong, indexing.ScatterProd, indexing.ScatterMax, indexing.ScatterMin)
def _scatter(node: NodeWriter, call: Call) -> OnnxValue:
    op, x = call.op, node.widened(call.inputs[0])
    indices = node.expand(node.cast(call.inputs[1], INT64), call.shapes[0])

    def scattered(values: OnnxValue, neutral: object, how: str) -> OnnxValue:
        into = node.expand(node.constant(neutral, x.dtype), call.shape)
        return node("ScatterElements", into, indices, values, axis=op.axis, reduction=how)

    how = op.ufunc.__name__[:3]
    result = scattered(x, op.neutral(call.dtype), how)
    if how in ("max", "min") and x.dtype.kind == "f":  # onnxruntime would skip a NaN
        return node("Add", result, scattered(node("Where", is_nan(node, x), x, 0), 0, "add"))
    return result


@exports(indexing.TruePositions)
def _true_positions(node: NodeWriter, call: Call) -> OnnxValue:
    flat = node.reshape(call.inputs[0], [sizes.product(call.shapes[0])])
    return node("Squeeze", node("NonZero", flat, dtype=INT64), node.constant([0]))
