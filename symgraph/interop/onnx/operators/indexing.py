"""Operators that read or write at given positions."""

from typing import Any

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64
from symgraph.core.errors import ModelError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import distinct, padded_with
from symgraph.interop.onnx.node import OPERATORS, OnnxNode, imports
from symgraph.interop.onnx.operators.shapes import by_axis, integers
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.gathering import scatter
from symgraph.ops.expressions.padding import cropped
from symgraph.ops.expressions.ranges import true_coordinates
from symgraph.ops.expressions.scattering import merge_indexed_axes
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex, TruePositions
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import along, flattened, slice_axis

_FAR = 2**31 - 1  # exporters write "to the end" as the largest int32 or int64

OPERATORS.update(
    Gather=lambda node, x, indices: node.sd.gather(x, indices, node.attribute("axis", 0)),
    NonZero=lambda node, x: true_coordinates(x.neq(0)),
)


def _positions(node: OnnxNode, x: SDVariable, axis: int) -> SDVariable:
    return along(node.sd.range(x.shape[axis]), axis, x.ndim)


def _sliced(
    node: OnnxNode, x: SDVariable, axis: int, start: Any, end: Any, step: Any
) -> SDVariable:
    sd, size = node.sd, x.shape[axis]
    if isinstance(start, SDVariable) or isinstance(end, SDVariable) or not isinstance(step, int):
        start, end, step, length = node.target.vector([start, end, step, size])
        start, end = (sd.where(bound < 0, bound + length, bound) for bound in (start, end))
        back = cast(step < 0, INT64)
        start = sd.math.clip_by_value(start, 0, length - back)
        end = sd.math.clip_by_value(end, -back, length - back)
        return sd.gather(x, sd.range(start, end, step), axis)
    if step < 0 and isinstance(start, int) and start < -1:
        start = sizes.maximum(start + size, 0)  # where Python would select nothing
    if not isinstance(size, int) and isinstance(end, int):
        end = None if (end if step > 0 else -end) >= _FAR else end
    item = slice(None if step > 0 and start == 0 else start, end, step)
    return (
        x if item.start is None and end is None and step == 1 else x[(*[slice(None)] * axis, item)]
    )


@imports("Slice")
def slice_(node: OnnxNode, x: SDVariable, *_: SDVariable | None) -> SDVariable:
    starts, ends = integers(node, "starts", node.input(1)), integers(node, "ends", node.input(2))
    if starts is None or ends is None:
        raise ModelError("the starts or the ends are missing")
    axes = integers(node, "axes", node.input(3)) or list(range(len(starts)))
    steps = integers(node, "steps", node.input(4)) or [1] * len(starts)
    starts = by_axis(node, [0] * x.ndim, axes, starts)
    ends = by_axis(node, [2**63 - 1] * x.ndim, axes, ends)
    steps = by_axis(node, [1] * x.ndim, axes, steps)
    for axis, bounds in enumerate(zip(starts, ends, steps, strict=True)):
        x = _sliced(node, x, axis, *bounds)
    return x


def _padded(
    node: OnnxNode,
    x: SDVariable,
    widths: list[tuple[Any, Any]],
    mode: str,
    value: SDVariable | float,
) -> SDVariable:
    """A negative width crops. Only what is left is repeated, but a constant can be cropped too."""
    sd = node.sd
    cuts, pairs = (
        [[_above_zero(node, sign * width) for width in pair] for pair in widths] for sign in (-1, 1)
    )
    if mode == "constant":
        if not isinstance(value, SDVariable):
            return cropped(sd.nn.pad(x, pairs, value=value), cuts)
        return cropped(padded_with(x, pairs, value), cuts)
    x = cropped(x, cuts)
    if mode != "wrap":
        return sd.nn.pad(x, pairs, mode)
    for axis, ((before, after), size) in enumerate(zip(pairs, x.shape, strict=True)):
        if (before, after) != (0, 0):
            x = sd.gather(x, (sd.range(before + size + after) - before) % size, axis)
    return x


def _above_zero(node: OnnxNode, width: Any) -> Extent:
    if isinstance(width, SDVariable):
        return as_size(node.sd.math.max(width, 0))
    return sizes.maximum(width, 0)


@imports("Pad")
def pad(node: OnnxNode, x: SDVariable, *_: SDVariable | None) -> SDVariable:
    pads = integers(node, "pads", node.input(1)) or []
    axes = integers(node, "axes", node.input(3))
    axes = list(range(x.ndim)) if axes is None or (pads and not axes) else axes
    value, given = node.attribute("value", 0), node.input(2)
    if given is not None and given.shape != (0,):
        number = node.target.numbers(given)
        is_plain = number is not None and given.dtype.kind == "f"
        value = number.item() if is_plain and number is not None else given.reshape(())
    halves = (by_axis(node, [0] * x.ndim, axes, h) for h in (pads[: len(axes)], pads[len(axes) :]))
    return _padded(node, x, [*zip(*halves, strict=True)], node.attribute("mode", "constant"), value)


@imports("CenterCropPad")
def center_crop_pad(node: OnnxNode, x: SDVariable, shape: SDVariable) -> SDVariable:
    axes = node.attribute("axes", list(range(x.ndim)))
    widths, target = [], by_axis(node, list(x.shape), axes, node.target.sizes(shape))
    for own, wanted in zip(x.shape, target, strict=True):
        before = sizes.maximum(wanted - own, 0) // 2 - sizes.maximum(own - wanted, 0) // 2
        widths.append((before, wanted - own - before))
    return _padded(node, x, widths, "constant", 0)


@imports("GatherElements")
def gather_elements(node: OnnxNode, x: SDVariable, indices: SDVariable) -> SDVariable:
    axis = normalize_axis(node.attribute("axis", 0), x.ndim)
    for other, size in enumerate(indices.shape):
        if other != axis and size != x.shape[other]:
            x = slice_axis(x, other, 0, size)
    return node.sd.take_along_axis(x, indices, axis)


@imports("GatherND")
def gather_nd(node: OnnxNode, x: SDVariable, indices: SDVariable) -> SDVariable:
    coordinates = node.sd.unstack(indices, -1)
    shared = node.attribute("batch_dims", 0)
    x = expect_shape(x, (*indices.shape[:shared], *x.shape[shared:]), "the data")
    batch = [_positions(node, coordinates[0], axis) for axis in range(shared)]
    return x[(*batch, *coordinates)]


def _scattered(
    node: OnnxNode, rows: SDVariable, places: SDVariable, updates: SDVariable
) -> SDVariable:
    sd, reduction = node.sd, node.attribute("reduction", "none")
    if reduction == "mean":  # the original value counts as one more term
        wide = FLOAT64 if rows.dtype.kind == "f" else rows.sum(()).dtype
        total = sd.scatter_add(cast(rows, wide), places, cast(updates, wide))
        counts = along(scatter(sd.scalar(1, INT64), places, rows.shape[:1], 0) + 1, 0, rows.ndim)
        return total / counts if rows.dtype.kind == "f" else total // cast(counts, wide)
    return {
        "none": sd.scatter_update,
        "add": sd.scatter_add,
        "mul": sd.scatter_mul,
        "max": sd.scatter_max,
        "min": sd.scatter_min,
    }[reduction](rows, places, updates)


def _scattered_along(
    node: OnnxNode, x: SDVariable, indices: SDVariable, updates: SDVariable, axis: int
) -> SDVariable:
    flat = node.sd.scalar(0, INT64)
    for other, size in enumerate(x.shape):
        places = indices if other == axis else _positions(node, updates, other)
        flat = flat * size + CheckIndex.of(places, size)
    return _scattered(node, flattened(x), flat, updates).reshape(x.shape)


@imports("Scatter", "ScatterElements")
def scatter_elements(
    node: OnnxNode, x: SDVariable, indices: SDVariable, updates: SDVariable
) -> SDVariable:
    axis = normalize_axis(node.attribute("axis", 0), x.ndim)
    updates = expect_shape(updates, indices.shape, "the updates")
    return _scattered_along(node, x, indices, updates, axis)


@imports("ScatterND")
def scatter_nd(
    node: OnnxNode, x: SDVariable, indices: SDVariable, updates: SDVariable
) -> SDVariable:
    rows, places = merge_indexed_axes(x, indices)
    updates = expect_shape(updates, (*places.shape, *rows.shape[1:]), "the updates")
    return _scattered(node, rows, places, updates).reshape(x.shape)


@imports("TensorScatter")
def tensor_scatter(
    node: OnnxNode, cache: SDVariable, update: SDVariable, starts: SDVariable | None = None
) -> SDVariable:
    axis = normalize_axis(node.attribute("axis", -2), cache.ndim)
    places = _positions(node, update, axis)
    if starts is not None:
        places = places + along(starts, 0, cache.ndim)
    modes = {"linear": places, "circular": places % cache.shape[axis]}
    return _scattered_along(node, cache, modes[node.attribute("mode", "linear")], update, axis)


@imports("OneHot")
def one_hot(
    node: OnnxNode, indices: SDVariable, depth: SDVariable, values: SDVariable
) -> SDVariable:
    sd, [count] = node.sd, node.target.sizes(cast(depth, INT64))
    axis = normalize_axis(node.attribute("axis", -1), indices.ndim + 1)
    values = expect_shape(values, (2,), "the values")
    labels = sd.expand_dims(cast(indices, INT64), axis)
    if node.opset >= 11:
        labels = sd.where(labels < 0, labels + count, labels)
    is_on = labels.eq(along(Arange.of(count, INT64, sd.graph), axis, labels.ndim))
    return sd.where(is_on, values[1], values[0])


def _flat_or_axis(node: OnnxNode, x: SDVariable) -> tuple[SDVariable, int]:
    axis = node.attribute("axis", None)
    if axis is None:
        return flattened(x), 0
    return x, normalize_axis(axis, x.ndim)


@imports("Compress")
def compress(node: OnnxNode, x: SDVariable, condition: SDVariable) -> SDVariable:
    x, axis = _flat_or_axis(node, x)
    return node.sd.gather(x, TruePositions.of(condition), axis)


@imports("Unique")
def unique(node: OnnxNode, x: SDVariable) -> list[SDVariable]:
    return distinct(*_flat_or_axis(node, x), is_sorted=node.attribute("sorted", 1))


@imports("TopK")
def top_k(node: OnnxNode, x: SDVariable, k: SDVariable | None = None) -> tuple[SDVariable, ...]:
    node.read.add("sorted")  # 0 allows any order
    count = node.attribute("k") if k is None else node.target.sizes(k)[0]
    largest = bool(node.attribute("largest", 1))
    return node.sd.top_k(x, count, node.attribute("axis", -1), largest=largest)


@imports("ReverseSequence")
def reverse_sequence(node: OnnxNode, x: SDVariable, lengths: SDVariable) -> SDVariable:
    time, batch = node.attribute("time_axis", 0), node.attribute("batch_axis", 1)
    return node.sd.reverse_sequence(x, lengths, time, batch)
