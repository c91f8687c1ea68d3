"""How each kind of op computes all rows at once.

A rule gets the op as it is for one row, the number of rows, and inputs that are shared or stacked,
at least one of them stacked. It returns the stacked outputs.
"""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import register_in
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites import losses, moments
from symgraph.ops.composites.elementwise import ElementwiseComposite, StraightThrough
from symgraph.ops.composites.foreign_gradient import ForeignGradient
from symgraph.ops.composites.functions import NamedFunction
from symgraph.ops.composites.gathering import ProductOfZeros
from symgraph.ops.composites.matrix_functions import MatrixFunction
from symgraph.ops.composites.rolling import Roll
from symgraph.ops.composites.softmax import LogSumExp, OverClasses
from symgraph.ops.primitives import indexing, logic, reductions, views
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Elementwise, cast
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.linear_algebra import MatrixOp, Solve
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.scans import Running
from symgraph.ops.primitives.sorting import ArgSort, InvertPermutation
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import move_axis, permute, reshape
from symgraph.ops.primitives.windows import Overlap, Windows
from symgraph.transforms.batching.rows import Rows

Outputs: TypeAlias = Sequence[SDVariable]
BATCHING_RULES: dict[type, Callable[..., Outputs]] = {}
"""By base class. A composite without a rule is inlined, and any other op runs in a loop."""
batches = partial(register_in, BATCHING_RULES)


def rule_for(op: DynamicCustomOp) -> Callable[..., Outputs] | None:
    # One with several inputs may need them to have equal shapes, which its parts do not.
    is_elementwise = isinstance(op, ElementwiseComposite) and len(op.inputs) == 1
    if op.is_built_in and is_elementwise:
        return elementwise
    kinds = type(op).__mro__ if op.is_built_in else ()
    return next((BATCHING_RULES[kind] for kind in kinds if kind in BATCHING_RULES), None)


def _again(
    op: DynamicCustomOp, inputs: Outputs, integers: Sequence[Extent] | None = None
) -> Outputs:
    twin = op.copy(inputs)
    twin.iArgs = [*map(op.size_table.resolve, op.iArgs if integers is None else integers)]
    return twin.outputVariables()


@batches(Elementwise, NamedFunction, views.Identity, CheckRange, logic.BitCast, ProductOfZeros)
@batches(losses.WeightedLog, losses.WeightedLosses, losses.SelectingWeights, MatrixFunction)
def elementwise(op: DynamicCustomOp, count: Extent, *inputs: Rows) -> Outputs:
    return _again(op, [rows.aligned(op.output.ndim) for rows in inputs])


@batches(MatrixOp, FourierTransform, ByMode, StraightThrough, ForeignGradient)
def over_leading_axes(op: DynamicCustomOp, count: Extent, *inputs: Rows) -> Outputs:
    return _again(op, [rows.stacked(count) for rows in inputs])


@batches(views.Concat, Roll, Running, ArgSort, OverClasses, losses.CrossEntropy)
def along_one_axis(op: DynamicCustomOp, count: Extent, *inputs: Rows) -> Outputs:
    return _again(op, [rows.stacked(count) for rows in inputs], [op.iArgs[0] + 1, *op.iArgs[1:]])


@batches(reductions.Reduction, reductions.First, LogSumExp)
@batches(moments.Moments, moments.Deviations, moments.Mean, moments.Norm2)
def over_axes(op: reductions.OverAxes, count: Extent, x: Rows) -> Outputs:
    return _again(op, [x.value], [axis + 1 for axis in op.axes])


@batches(views.Reshape, views.BroadcastTo, reductions.Unbroadcast)
def to_shape(op: DynamicCustomOp, count: Extent, x: Rows) -> Outputs:
    value = x.aligned(op.output.ndim) if type(op) is views.BroadcastTo else x.value
    return _again(op, [value], [count, *op.output.shape])


@batches(views.Permute)
def permuted(op: views.Permute, count: Extent, x: Rows) -> Outputs:
    return [permute(x.value, [0, *(axis + 1 for axis in op.axes)])]


@batches(views.StridedSliceBase)
def on_grid(op: DynamicCustomOp, count: Extent, x: Rows) -> Outputs:
    return _again(op, [x.value], [0, 1, count, *op.iArgs])


@batches(Windows, Overlap)
def sliding(op: Windows | Overlap, count: Extent, x: Rows) -> Outputs:
    """The rows join the op's own batch axis."""
    own, *rest = op.arg().shape
    integers = [*op.iArgs]
    if isinstance(op, Overlap):
        integers[op.slides_end] = count * own
    [y] = _again(op, [reshape(x.value, (count * own, *rest))], integers)
    return [reshape(y, (count, *op.output.shape))]


@batches(indexing.AlongAxis)
def indexed(op: indexing.AlongAxis, count: Extent, values: Rows, indices: Rows) -> Outputs:
    axis, shape = op.axis, op.arg(1).shape
    if isinstance(op, indexing.TakeAlong) and not values.is_stacked:
        # All rows read one table, whose gradient is then one table too.
        joined = reshape(
            move_axis(indices.value, 0, axis), with_size(shape, axis, count * shape[axis])
        )
        [y], own = _again(op, [values.value, joined]), op.output.shape
        return [move_axis(reshape(y, (*own[:axis], count, *own[axis:])), axis, 0)]
    positions = indices.value if indices.is_stacked else reshape(indices.value, (1, *shape))
    return _again(op, [values.stacked(count), positions], [axis + 1, *op.iArgs[1:]])


@batches(InvertPermutation)
def inverted(op: InvertPermutation, count: Extent, x: Rows) -> Outputs:
    """The rows, each moved to a range of its own, make one permutation."""
    [size] = op.arg().shape
    starts = reshape(Arange.of(count, INT64, x.value.graph) * size, (count, 1))
    joined = reshape(indexing.CheckIndex.of(x.value, size, True) + starts, (count * size,))
    return [cast(reshape(InvertPermutation.of(joined), (count, size)) - starts, op.output.dtype)]


@batches(logic.IsIn)
def membership(op: logic.IsIn, count: Extent, x: Rows, candidates: Rows) -> Outputs:
    if not candidates.is_stacked:
        return _again(op, [x.value, candidates.value])
    listed = reshape(
        candidates.value, (count, *[1] * op.arg().ndim, sizes.product(op.arg(1).shape))
    )
    return [reductions.AnyTrue.of(reshape(x.value, (*x.value.shape, 1)).eq(listed), -1)]


@batches(Solve)
def solved(op: Solve, count: Extent, matrix: Rows, right: Rows) -> Outputs:
    if op.arg(1).ndim == 1:
        right = right._replace(value=reshape(right.value, (*right.value.shape, 1)))
    if matrix.is_stacked:
        rank = max(op.arg(0).ndim, op.arg(1).ndim)
        [y] = _again(op, [matrix.aligned(rank), right.aligned(rank)])
    else:  # the rows become columns, so that the matrix is factorised once
        columns = move_axis(right.value, 0, -2)
        *leading, _, width = columns.shape
        [y] = _again(op, [matrix.value, reshape(columns, (*leading, count * width))])
        y = move_axis(reshape(y, (*y.shape[:-1], count, width)), -2, 0)
    return [reshape(y, (count, *op.output.shape))]


@batches(MatMul)
def multiplied(op: MatMul, count: Extent, left: Rows, right: Rows) -> Outputs:
    if min(op.arg(0).ndim, op.arg(1).ndim) <= 2 or op.arg(0).shape[:-2] == op.arg(1).shape[:-2]:
        return contracted(op, count, left, right)
    rank = op.output.ndim  # the leading axes broadcast, which those of a contraction do not
    return _again(op, [left.aligned(rank), right.aligned(rank)])


@batches(Contract)
def contracted(op: Any, count: Extent, *inputs: Rows) -> Outputs:
    """The rows are one more letter."""
    *given, result = product_labels(op)
    letter = next(c for c in string.ascii_letters if c not in "".join(given))
    labels = [letter * rows.is_stacked + own for rows, own in zip(inputs, given, strict=True)]
    return [contract([rows.value for rows in inputs], labels, letter + result)]


def contract(factors: Sequence[SDVariable], labels: Sequence[str], result: str) -> SDVariable:
    """A contraction of two factors; or, if each sum has only one term, their plain product."""
    summed = (n for n, c in zip(factors[0].shape, labels[0], strict=True) if c not in result)
    if any(size != 1 for size in summed):
        return Contract.of(factors[0], factors[1], labels[0], labels[1], result)

    def spread(x: SDVariable, own: str) -> SDVariable:
        size = dict(zip(own, x.shape, strict=True))
        ordered = permute(x, sorted(range(x.ndim), key=lambda axis: result.find(own[axis])))
        return reshape(ordered, [size.get(letter, 1) for letter in result])

    return spread(factors[0], labels[0]) * spread(factors[1], labels[1])
