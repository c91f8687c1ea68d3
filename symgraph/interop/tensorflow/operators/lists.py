"""Tensor lists, and TensorFlow 1's `TensorArray`, whose flow value stands for its contents."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

from symgraph.core.dtypes import INT32, INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.lists import PartialShape, TensorList
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports
from symgraph.ops.primitives.bounds import checked, provided, within
from symgraph.ops.primitives.data_sizes import size_to_hold
from symgraph.ops.primitives.elementwise import cast


def _shape(node: TensorFlowNode, shape: SDVariable) -> PartialShape:
    if not shape.ndim:
        return None
    entries = node.target.entries(shape)
    return [None if isinstance(size, SDVariable) or size == -1 else size for size in entries]


def _gathered(items: TensorList, indices: SDVariable, shape: PartialShape) -> SDVariable:
    indices = within(indices, 0, 2**31, "an index into a list")
    return items.target.sd.gather(items.stacked(shape), indices)


def _joined(items: TensorList) -> list[SDVariable]:
    target = items.target
    if elements := items.elements():
        return [target.sd.concat(elements), target.size_vector([x.shape[0] for x in elements])]
    stacked = items.stacked()
    count, length, *rest = stacked.shape
    lengths = target.sd.fill([count], target.sd.scalar(length, INT64))
    return [stacked.reshape((count * length, *rest)), lengths]


def _split(items: TensorList, x: SDVariable, lengths: SDVariable) -> TensorList:
    ends = [0, *accumulate(items.target.sizes(lengths))]
    fits = items.target.sd.scalar(x.shape[0], INT64).eq(lengths.sum())
    x = provided(x, checked(fits, "the lengths do not add up to that of the tensor"))
    written = {position: x[ends[position] : end] for position, end in enumerate(ends[1:])}
    return TensorList(items.target, x.dtype, len(written), grows=items.grows, written=written)


@imports("TensorListReserve", result="")
def reserve(node: TensorFlowNode, shape: SDVariable, count: SDVariable) -> Any:
    dtype, [length] = node.attribute("element_dtype"), node.target.sizes(count)
    return TensorList(node.target, dtype, length, _shape(node, shape))


@imports("TensorListFromTensor", result="")
def from_tensor(node: TensorFlowNode, x: SDVariable, shape: SDVariable) -> Any:
    return TensorList(node.target, x.dtype, 0).holding(x)


@imports("TensorListSetItem", result="")
def set_item(node: TensorFlowNode, items: TensorList, index: SDVariable, item: SDVariable) -> Any:
    return items.with_item(
        index, item, grows=node.attribute("resize_if_index_out_of_bounds", False)
    )


@imports("TensorListStack", result="")
def stack(node: TensorFlowNode, items: TensorList, shape: SDVariable) -> SDVariable:
    stacked, count = items.stacked(_shape(node, shape)), node.attribute("num_elements", -1)
    return stacked if count == -1 else stacked.reshape((count, *stacked.shape[1:]))


@imports("TensorListScatterIntoExistingList", result="")
def scatter(node: TensorFlowNode, items: TensorList, rows: SDVariable, indices: SDVariable) -> Any:
    return replace(replace(items, grows=True).with_rows(indices, rows), grows=False)


@imports("TensorListScatterV2", result="")
def scatter_new(
    node: TensorFlowNode, rows: SDVariable, indices: SDVariable, _: SDVariable, count: SDVariable
) -> Any:
    length = size_to_hold(cast(node.sd.concat([indices, count.reshape((1,)) - 1]), INT64))
    return TensorList(node.target, rows.dtype, length).with_rows(indices, rows)


@imports("TensorListConcatV2", result="")
def concat(node: TensorFlowNode, items: TensorList, _: SDVariable, leading: SDVariable) -> Any:
    if leading.shape != (0,) and not items.elements():
        raise UnsupportedOperationError("leading_dims is not supported")
    return _joined(items)


@imports("TensorArrayV3", result="")
def array(node: TensorFlowNode, count: SDVariable) -> Any:
    # These only name the array, free its memory early, or promise what its elements show.
    node.read.update(("tensor_array_name", "clear_after_read", "identical_element_shapes"))
    dtype, [length] = node.attribute("dtype"), node.target.sizes(count)
    shape, grows = node.attribute("element_shape", None), node.attribute("dynamic_size", False)
    return [TensorList(node.target, dtype, length, shape, grows)] * 2


@imports("TensorArrayConcatV3", result="")
def concat_array(node: TensorFlowNode, _: Any, items: TensorList) -> Any:
    node.read.add("element_shape_except0")  # the elements show it
    return _joined(items)


_ENTRIES: dict[str, Any] = {
    "TensorListGetItem": lambda node, items, index, shape: items.item(index, _shape(node, shape)),
    "TensorListLength": lambda node, items: node.sd.scalar(items.size(), INT32),
    "TensorListGather": lambda node, items, at, shape: _gathered(items, at, _shape(node, shape)),
    "TensorListSplit": lambda node, x, _, lengths: _split(
        TensorList(node.target, x.dtype, 0), x, lengths
    ),
    "TensorArrayReadV3": lambda node, _, index, items: items.item(index),
    "TensorArrayWriteV3": lambda node, _, index, item, items: items.with_item(index, item),
    "TensorArraySizeV3": lambda node, _, items: node.sd.scalar(items.size(), INT32),
    "TensorArrayScatterV3": lambda node, _, indices, rows, items: items.with_rows(indices, rows),
    "TensorArraySplitV3": lambda node, _, x, lengths, items: _split(items, x, lengths),
    "TensorArrayGatherV3": lambda node, _, indices, items: _gathered(
        items, indices, node.attribute("element_shape", None)
    ),
}
OPERATORS.update(_ENTRIES)
