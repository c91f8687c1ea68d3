"""Sequences of tensors whose length is known at import. They leave no trace in the graph."""

from typing import Any

from symgraph.core.dtypes import INT64
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, TensorSequence, imports
from symgraph.ops.primitives.views import slice_axis


def _known(node: OnnxNode, value: Any, what: str, source: SDVariable) -> int:
    if not isinstance(value, int):
        raise UnsupportedOperationError(f"{what} must be known{node.target.advice(source)}")
    return value


def _position(node: OnnxNode, given: SDVariable, length: int, last: int) -> int:
    [entry] = node.target.entries(given)
    position = _known(node, entry, "a position in a sequence", given)
    if not -length <= position <= last:
        raise ModelError(f"a sequence of {length} tensors has no position {position}")
    return position + length if position < 0 else position


@imports("SequenceConstruct", "SequenceEmpty")
def construct(node: OnnxNode, *tensors: SDVariable) -> Any:
    node.attribute("dtype", None)  # each tensor knows its own
    return TensorSequence(tensors)


@imports("SplitToSequence")
def split_to_sequence(node: OnnxNode, x: SDVariable, given: SDVariable | None = None) -> Any:
    axis, keeps_axis = (
        normalize_axis(node.attribute("axis", 0), x.ndim),
        node.attribute("keepdims", 1),
    )
    if given is not None and given.ndim:
        return TensorSequence(node.sd.split(x, node.target.sizes(given), axis))
    whole = _known(node, x.shape[axis], "the size of the axis to split", x)
    if given is None and not keeps_axis:
        return TensorSequence(node.sd.unstack(x, axis))
    each = 1 if given is None else _known(node, node.target.entries(given)[0], "the split", given)
    if each < 1:
        raise ModelError(f"the split must be positive, not {each}")
    count, rest = divmod(whole, each)
    parts = node.sd.split(slice_axis(x, axis, 0, whole - rest), count, axis) if count else ()
    return TensorSequence((*parts, slice_axis(x, axis, whole - rest, rest)) if rest else parts)


@imports("SequenceAt")
def at(node: OnnxNode, sequence: TensorSequence, position: SDVariable) -> SDVariable:
    length = len(sequence.tensors)
    return sequence.tensors[_position(node, position, length, length - 1)]


@imports("SequenceLength")
def length(node: OnnxNode, sequence: TensorSequence) -> SDVariable:
    return node.sd.scalar(len(sequence.tensors), INT64)


@imports("SequenceInsert")
def insert(
    node: OnnxNode, sequence: TensorSequence, x: SDVariable, position: SDVariable | None = None
) -> Any:
    tensors, length = sequence.tensors, len(sequence.tensors)
    place = length if position is None else _position(node, position, length, length)
    return TensorSequence((*tensors[:place], x, *tensors[place:]))


@imports("SequenceErase")
def erase(node: OnnxNode, sequence: TensorSequence, position: SDVariable | None = None) -> Any:
    tensors, length = list(sequence.tensors), len(sequence.tensors)
    del tensors[-1 if position is None else _position(node, position, length, length - 1)]
    return TensorSequence(tuple(tensors))


@imports("ConcatFromSequence")
def concatenate(node: OnnxNode, sequence: TensorSequence) -> SDVariable:
    join = node.sd.stack if node.attribute("new_axis", 0) else node.sd.concat
    return join(sequence.tensors, node.attribute("axis"))
