"""Which primitives keep the positions on an axis apart. Jacobians and sharding both build on it."""

from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent
from symgraph.ops.primitives import indexing, reductions, views
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.linear_algebra import MatrixOp, Solve
from symgraph.ops.primitives.logic import BitCast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.scans import Running
from symgraph.ops.primitives.sorting import ArgSort
from symgraph.ops.primitives.windows import Overlap, Windows

_BROADCASTING = (Elementwise, views.Identity, views.BroadcastTo, CheckRange, BitCast, ByMode)


class Passage(NamedTuple):
    """The way of one axis through an op."""

    inputs: list[int | None]
    """The same axis in each input; None where the input lacks it, or broadcasts along it."""
    output: int | None
    """The same axis in the outputs; None if the op reduces over it."""


def passage(op: DynamicCustomOp, position: int, axis: int, count: Extent) -> Passage | None:
    """For an axis of the input at `position`, in `count` blocks; None if the op mixes them."""
    shape, rank = op.arg(position).shape, op.output.ndim

    def matching(from_end: int, output: int | None) -> Passage | None:
        """With the axes lined up from the end, as in broadcasting."""
        found = [x.shape[from_end] if x.ndim >= -from_end else 1 for x in op.inputs]
        if any(size != 1 and size != shape[axis] for size in found):
            return None
        pairs = zip(op.inputs, found, strict=True)
        return Passage([None if size == 1 else x.ndim + from_end for x, size in pairs], output)

    from_end = axis - len(shape)
    if not op.is_built_in:
        return None
    if isinstance(op, (*_BROADCASTING, reductions.Unbroadcast)):
        return (
            matching(from_end, rank + from_end)
            if op.output.shape[from_end] == shape[axis]
            else None
        )
    if isinstance(op, views.Permute):
        return Passage([axis], op.axes.index(axis))
    if isinstance(op, views.Reshape):
        return _through_reshape(op, axis, count)
    if isinstance(op, views.StridedSliceBase):
        is_whole = (op.starts[axis], op.steps[axis], op.output.shape[axis]) == (0, 1, shape[axis])
        return Passage([axis], axis) if is_whole else None
    if isinstance(op, reductions.Reduction | reductions.First):
        if axis in op.axes:
            return Passage([axis], None)
        return Passage([axis], axis - (not op.keepdims) * sum(own < axis for own in op.axes))
    if isinstance(op, indexing.AlongAxis) and axis == op.axis:
        if isinstance(op, indexing.ScatterReduce):
            return Passage([axis, axis], None)
        return Passage([None, axis], axis) if position else None
    if isinstance(op, views.Concat | Running | ArgSort | indexing.AlongAxis):
        return None if axis == op.axis else matching(from_end, axis)
    if isinstance(op, Windows | Overlap):
        return None if axis else Passage([0], 0)
    if isinstance(op, MatMul | Contract):
        return _through_product(op, position, axis)
    if isinstance(op, Solve) and op.arg(1).ndim > 1:
        is_column = position == 1 and from_end == -1
        if is_column or from_end < -2:
            return (
                Passage([None, axis], rank - 1)
                if is_column
                else matching(from_end, rank + from_end)
            )
    elif (
        isinstance(op, MatrixOp | FourierTransform) and not isinstance(op, Solve) and from_end < -2
    ):
        return matching(from_end, axis)
    return None


def _through_reshape(op: views.Reshape, axis: int, count: Extent) -> Passage | None:
    """The blocks stay whole if a new axis starts where the old one did, and divides into them."""
    before = sizes.product(op.arg().shape[:axis])
    for new, size in enumerate(op.output.shape):
        is_aligned = sizes.product(op.output.shape[:new]) == before
        if is_aligned and size != 1 and sizes.exact_quotient(size, count) is not None:
            return Passage([axis], new)
    return None


def _through_product(op: MatMul | Contract, position: int, axis: int) -> Passage | None:
    *given, result = product_labels(op)
    letter, size = given[position][axis], op.arg(position).shape[axis]
    inputs: list[int | None] = []
    for x, own in zip(op.inputs, given, strict=True):
        other = x.shape[own.index(letter)] if letter in own else 1
        if other != 1 and other != size:
            return None
        inputs.append(None if other == 1 else own.index(letter))
    return Passage(inputs, result.index(letter) if letter in result else None)
