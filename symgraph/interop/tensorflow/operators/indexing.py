"""Ops that read and write at positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT32, INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import distinct
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.ranges import true_coordinates
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckRow
from symgraph.ops.primitives.views import slice_axis


def checked_indices(indices: SDVariable, size: Extent) -> SDVariable:
    """TensorFlow refuses a negative index, which our ops would count from the end."""
    return CheckRow.of(indices, size, is_label=True)


@imports("InvertPermutation")
def invert_permutation(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    return node.sd.invert_permutation(checked_indices(x, x.shape[0]))


def _signed(node: TensorFlowNode, entry: Any) -> Extent:
    """An entry as a size that may be negative."""
    if not isinstance(entry, SDVariable):
        return entry  # type: ignore[no-any-return]
    return as_size(node.sd.math.max(entry, 0)) - as_size(node.sd.math.max(-entry, 0))


@imports("StridedSlice")
def strided_slice(
    node: TensorFlowNode, x: SDVariable, begin: SDVariable, end: SDVariable, strides: SDVariable
) -> SDVariable:
    names = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
    masks = [node.attribute(f"{name}_mask", 0) for name in names]
    starts, stops = node.target.entries(begin), node.target.entries(end)
    key: list[Any] = []
    for i, step in enumerate(node.integers(strides)):
        is_ellipsis, is_new, is_index, no_start, no_stop = (mask >> i & 1 for mask in masks)
        if is_ellipsis or is_new:
            key.append(... if is_ellipsis else None)
        elif is_index:
            key.append(_signed(node, starts[i]))
        else:
            start = None if no_start else _signed(node, starts[i])
            key.append(slice(start, None if no_stop else _signed(node, stops[i]), step))
    return x[tuple(key)]


@imports("Slice")
def block(node: TensorFlowNode, x: SDVariable, begin: SDVariable, size: SDVariable) -> SDVariable:
    starts, counts = node.target.sizes(begin), []
    for entry, start, whole in zip(node.target.entries(size), starts, x.shape, strict=True):
        if isinstance(entry, SDVariable):
            rest = node.sd.scalar(whole - start, INT64)
            entry = as_size(node.sd.where(entry.eq(-1), rest, entry))
        counts.append(entry)
    return node.sd.slice(x, starts, counts)


@imports("Gather", "GatherV2", result="Tparams")
def gather(
    node: TensorFlowNode, x: SDVariable, indices: SDVariable, axis: SDVariable | None = None
) -> SDVariable:
    along = range(x.ndim)[0 if axis is None else node.integer(axis)]
    shared = node.attribute("batch_dims", 0)
    shared += indices.ndim * (shared < 0)
    indices = checked_indices(indices, x.shape[along])
    if not shared:
        return node.sd.gather(x, indices, along)
    before, after, own = x.shape[:along], x.shape[along + 1 :], indices.shape[shared:]
    shape = [*before[:shared], *[1] * (along - shared), sizes.product(own), *[1] * len(after)]
    spread = node.sd.broadcast_to(indices.reshape(shape), [*before, sizes.product(own), *after])
    return node.sd.take_along_axis(x, spread, along).reshape([*before, *own, *after])


def _rows(
    node: TensorFlowNode, x: SDVariable, indices: SDVariable
) -> tuple[SDVariable, SDVariable]:
    """`x` with the indexed axes merged into one, and the positions on that axis.

    Under the policy "IGNORE" there is one more row, of zeros, and bad indices point at it.
    """
    sd, depth = node.sd, indices.shape[-1]
    if not isinstance(depth, int):
        raise UnsupportedOperationError(
            f"the last size of {indices.describe()} must be known{node.target.advice(indices)}"
        )
    ignores = node.choice("bad_indices_policy", "", "DEFAULT", "ERROR", "IGNORE") == "IGNORE"
    count, rest = sizes.product(x.shape[:depth]), x.shape[depth:]
    rows = x.reshape([count, *rest])
    places, is_inside = sd.fill(indices.shape[:-1], 0, INT64), sd.scalar(True, BOOL)
    for axis in range(depth):
        index, size = cast(indices[..., axis], INT64), x.shape[axis]
        if ignores:
            is_inside &= (index >= 0) & (index < size)
        places = places * size + (index if ignores else checked_indices(index, size))
    if not ignores:
        return rows, places
    return sd.concat([rows, sd.fill([1, *rest], 0, x.dtype)]), sd.where(is_inside, places, count)


@imports("GatherNd", result="Tparams")
def gather_nd(node: TensorFlowNode, x: SDVariable, indices: SDVariable) -> SDVariable:
    return node.sd.gather(*_rows(node, x, indices))


@imports(*(f"TensorScatter{kind}" for kind in ("Add", "Sub", "Max", "Min", "Update")))
def scatter_into(
    node: TensorFlowNode, x: SDVariable, indices: SDVariable, updates: SDVariable
) -> SDVariable:
    sd, (rows, places) = node.sd, _rows(node, x, indices)
    updates = expect_shape(updates, (*places.shape, *rows.shape[1:]), "the updates")
    kind = node.kind.removeprefix("TensorScatter") if "TensorScatter" in node.kind else "Add"
    method = getattr(sd, f"scatter_{kind.lower()}")
    count = sizes.product(x.shape[: x.ndim - rows.ndim + 1])
    return slice_axis(method(rows, places, updates), 0, 0, count).reshape(x.shape)


@imports("ScatterNd")
def scatter_nd(
    node: TensorFlowNode, indices: SDVariable, updates: SDVariable, shape: SDVariable
) -> Any:
    zeros = node.sd.fill(node.target.sizes(shape), 0, updates.dtype)
    return scatter_into(node, zeros, indices, updates)


@imports("SparseTensorDenseAdd")
def add_sparse(
    node: TensorFlowNode, indices: SDVariable, values: SDVariable, shape: SDVariable, x: SDVariable
) -> Any:
    x = expect_shape(x, tuple(node.target.sizes(shape)), "the dense tensor")
    return scatter_into(node, x, indices, values)


@imports("Where", result="")
def true_positions(node: TensorFlowNode, condition: SDVariable) -> SDVariable:
    return true_coordinates(cast(condition, BOOL)).T


@imports("DynamicPartition")
def partition(node: TensorFlowNode, x: SDVariable, ids: SDVariable) -> Sequence[SDVariable]:
    return node.sd.dynamic_partition(x, ids, node.attribute("num_partitions"))


@imports("DynamicStitch", "ParallelDynamicStitch")
def stitch(node: TensorFlowNode, *inputs: SDVariable) -> SDVariable:
    half = len(inputs) // 2
    return node.sd.dynamic_stitch(inputs[:half], inputs[half:])


@imports("ListDiff")
def list_diff(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> list[SDVariable]:
    values, positions = node.sd.math.list_diff(x, y)
    known = [node.target.known.peek(operand) for operand in (x, y)]
    if all(value is not None and value.dtype.kind == "i" for value in known):
        # `tensordot` finds its axes so, and their number has to be known.
        kept = np.flatnonzero(~np.isin(node.integers(x), node.integers(y)))
        positions = node.target.constant(kept)
        values = node.sd.gather(x, positions)
    return [values, cast(positions, node.attribute("out_idx", INT32))]


@imports("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(node: TensorFlowNode, x: SDVariable, axes: SDVariable | None = None) -> list[SDVariable]:
    if not (listed := [] if axes is None else node.integers(axes)):
        x, listed = expect_shape(x, (sizes.product(x.shape),), "the input"), [0]
    [axis] = listed
    values, _, *numbers = distinct(x, normalize_axis(axis, x.ndim), is_sorted=False)
    numbers = numbers if "Counts" in node.kind else numbers[:1]
    return [values, *(cast(number, node.attribute("out_idx", INT32)) for number in numbers)]
