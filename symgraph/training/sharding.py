"""Proving that a loss can be computed in shards: it sees the rows only through sums over them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.traversal import GraphView, topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.elementwise import Elementwise, ElementwiseComposite, cast
from symgraph.ops.indexing import AlongAxis, Gather, OneHot
from symgraph.ops.losses import CrossEntropy, LossReduce, ReduceLoss
from symgraph.ops.modes import ByMode
from symgraph.ops.normalization import BatchNorm, LayerNorm, TrainingBatchNorm
from symgraph.ops.products import Contract, MatMul
from symgraph.ops.random import Dropout, RandomBits
from symgraph.ops.reductions import Mean, OverAxes, Sum
from symgraph.ops.scans import Running
from symgraph.ops.softmax import OverClasses
from symgraph.ops.views import BroadcastTo, Concat, Identity, Permute, Reshape, Slice, full_like
from symgraph.ops.windows import Sliding

# These keep rows apart whenever their result has one axis of rows. Batch norm is the stated
# exception: each shard uses its own statistics.
_ROW_WISE = (
    *(Elementwise, ElementwiseComposite, Identity, Permute, BroadcastTo, MatMul, Contract),
    *(OneHot, ReduceLoss, Dropout, RandomBits, BatchNorm, TrainingBatchNorm),
)


class Sharding:
    """`terms` are where the rows are summed. `by_row` are losses whose own elements are."""

    def __init__(self, graph: Graph, columns: Sequence[SDVariable], fed: Sequence[SDVariable]):
        for column in columns:
            if not column.ndim or isinstance(column.shape[0], int):
                raise ShapeError(f"{column.describe()} needs a first axis of any size, for shards")
        self._symbols = {symbol for v in columns for symbol in sizes.symbols(v.shape[0])}
        self.terms: list[SDVariable] = []
        self.by_row = [loss for loss in graph.losses if self._row_axes(loss)]
        combined, view = set[SDVariable](), GraphView(fed)
        ops = view.order(graph.losses, lambda op: [op.inputs[0]] if type(op) is ByMode else None)
        for op in ops:
            follows_sum = not combined.isdisjoint(view.inputs(op))
            if follows_sum and not self._sees_rows(op):
                combined.update(op.outputs)
            elif not follows_sum and self._is_term(op):
                self.terms.append(op.output)
                combined.add(op.output)
            else:
                with graph.journal.trial():
                    is_proven = not follows_sum and self._keeps_rows_apart(op)
                if not is_proven:
                    raise UnsupportedOperationError(
                        f"{op.describe()}, from {op.origin.line}, may mix the rows of a batch, so "
                        "shards could give another result. Reduce the rows with sd.loss, a sum or "
                        "a mean, or fit without a client"
                    )

    def _counts_rows(self, extent: sizes.Extent) -> bool:
        return not self._symbols.isdisjoint(sizes.symbols(extent))

    def _row_axes(self, variable: SDVariable) -> list[int]:
        return [axis for axis, size in enumerate(variable.shape) if self._counts_rows(size)]

    def _sees_rows(self, op: DynamicCustomOp) -> bool:
        resolve = op.sd.graph.sizes.resolve
        return any(map(self._row_axes, (*op.inputs, *op.outputs))) or any(
            self._counts_rows(resolve(size)) for size in op.iArgs
        )

    def _is_term(self, op: DynamicCustomOp) -> bool:
        if type(op) not in (ReduceLoss, Sum, Mean) or not self._row_axes(op.arg()):
            return False
        if isinstance(op, ReduceLoss) and op.reduction is LossReduce.MEAN_BY_WEIGHT:
            weights = op.inputs[1:]
            leaves = GraphView().leaves_of(topological_order(weights), weights)
            if any(leaf.variable_type is VariableType.VARIABLE for leaf in leaves):
                return False  # its divisor would have a gradient
        return not op.output.ndim and is_floating(op.output.dtype)

    def _keeps_rows_apart(self, op: DynamicCustomOp) -> bool:
        if not self._sees_rows(op):
            return True
        if any(len(self._row_axes(output)) != 1 for output in op.outputs):
            return False
        given = {axis for variable in op.inputs for axis in self._row_axes(variable)}
        [axis] = self._row_axes(op.outputs[0])
        if isinstance(op, _ROW_WISE):
            return True
        if isinstance(op, OverAxes | OverClasses | LayerNorm):
            return given.isdisjoint(op.axes)
        if isinstance(op, CrossEntropy):
            return op.axis not in self._row_axes(op.arg(1))
        if isinstance(op, Concat | Running | AlongAxis):
            return op.axis not in given
        if isinstance(op, Gather):
            return op.axis not in self._row_axes(op.arg())
        if isinstance(op, Reshape | Sliding):
            return given == {axis} == {0}
        if isinstance(op, Slice):
            return op.steps[axis] == 1 and op.output.shape[axis] == op.arg().shape[axis]
        return isinstance(op, Composite) and all(
            map(self._keeps_rows_apart, topological_order(op.inline(), op.inputs))
        )


def fraction(term: SDVariable) -> tuple[SDVariable, SDVariable | None]:
    """A term's sum and, for a mean, its divisor. Both add up over shards."""
    op = term.op
    assert op is not None
    values, *factors = (cast(variable, FLOAT64) for variable in op.inputs)
    ones = full_like(values, 1)
    if not isinstance(op, ReduceLoss):
        return values.sum(), ones.sum() if isinstance(op, Mean) else None
    weights = reduce(mul, factors) if factors else None
    total = ReduceLoss.of(values, weights, LossReduce.SUM)
    if op.reduction is LossReduce.SUM:
        return total, None
    if weights is not None and op.reduction is LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT:
        weights = cast(weights.neq(0), FLOAT64)
    return total, ReduceLoss.of(ones, weights, LossReduce.SUM)
