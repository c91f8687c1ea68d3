"""Proving that a loss can be computed in shards: it sees the rows only through sums over them."""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import type_of
from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import ancestors, trace
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.gathering import Gather, OneHot
from symgraph.ops.composites.losses import CrossEntropy, LossReduce, ReduceLoss
from symgraph.ops.composites.moments import Mean, Moments, Norm2
from symgraph.ops.composites.normalization import BatchNorm, LayerNorm, TrainingBatchNorm
from symgraph.ops.composites.random import Dropout, RandomBits
from symgraph.ops.composites.softmax import LogSumExp, OverClasses
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.functions import Log, Sqrt
from symgraph.ops.primitives.indexing import AlongAxis
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import OverAxes, Sum
from symgraph.ops.primitives.scans import Running
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import BroadcastTo, Concat, Identity, Permute, Reshape, Slice
from symgraph.ops.primitives.windows import Sliding
from symgraph.training.averaging import InMode
from symgraph.training.distributed.pooling import Pooling, Term
from symgraph.transforms.stabilise.rules import stabilise

# These keep rows apart whenever their result has one axis of rows. Batch norm is the stated
# exception: each shard uses its own statistics.
_ROW_WISE = (
    *(Elementwise, ElementwiseComposite, Identity, Permute, BroadcastTo, MatMul, Contract),
    *(OneHot, ReduceLoss, Dropout, RandomBits, BatchNorm, TrainingBatchNorm),
)
_REDUCTIONS: dict[type[DynamicCustomOp], Pooling] = {
    ReduceLoss: Pooling.SUM,
    Scalar: Pooling.SUM,
    Sum: Pooling.SUM,
    Mean: Pooling.SUM,
    Norm2: Pooling.ROOT,
    LogSumExp: Pooling.LOGARITHM,
}


class Sharding:
    """`terms` are where the rows are summed. `by_row` are losses whose own elements are.

    `updates` are those of the moving statistics that a step moves, and `moments` what they read.
    """

    def __init__(self, graph: Graph, columns: Sequence[SDVariable], fed: Sequence[SDVariable]):
        for column in columns:
            if not column.ndim or isinstance(column.shape[0], int):
                raise ShapeError(f"{column.describe()} needs a first axis of any size, for shards")
        self._rows = {column.shape[0] for column in columns}
        self._symbols = {symbol for v in columns for symbol in sizes.symbols(v.shape[0])}
        self.by_row = [loss for loss in graph.losses if self._row_axes(loss)]
        found: dict[SDVariable, Term] = {}
        combined, view = set[SDVariable](), InMode(graph.losses, fed, True)
        for op in view.ops:
            follows_sum = not combined.isdisjoint(view.inputs(op))
            if follows_sum and not self._sees_rows(op):
                combined.update(op.outputs)
                found |= _stabilised_term(op, fed, found)
            elif not follows_sum and self._is_term(op):
                combined.add(op.output)
                found[op.output] = Term(op.output, op.output, _REDUCTIONS[type(op)])
            elif follows_sum or not self._keeps_rows_apart(op):
                raise _refusal(op)
        above = InMode(graph.losses, [*fed, *found], True)
        needed = {*map(above.resolve, graph.losses)}.union(*map(above.inputs, above.ops))
        self.terms = [term for variable, term in found.items() if variable in needed]
        running = set(view.ops)
        # Outputs stand for their ops, since variables keep their identity in a pickle.
        self.updates = [
            update.output for update in graph.updates if update.inputs[-1].op in running
        ]
        self.moments = [*dict.fromkeys(map(_moments_read_by, self.updates))]

    def _counts_rows(self, extent: sizes.Extent) -> bool:
        return not self._symbols.isdisjoint(sizes.symbols(extent))

    def _row_axes(self, variable: SDVariable) -> list[int]:
        return [axis for axis, size in enumerate(variable.shape) if self._counts_rows(size)]

    def _sees_rows(self, op: DynamicCustomOp) -> bool:
        resolve = op.size_table.resolve
        return any(map(self._row_axes, (*op.inputs, *op.outputs))) or any(
            self._counts_rows(resolve(size)) for size in op.iArgs
        )

    def _is_term(self, op: DynamicCustomOp) -> bool:
        if type(op) is Scalar:  # only a multiple of the number of rows adds up over the shards
            size = op.size_table.resolve(op.iArgs[0]) if op.iArgs else 0
            shares = [sizes.exact_quotient(size, rows) for rows in self._rows]
            return self._counts_rows(size) and any(
                share is not None and not self._counts_rows(share) for share in shares
            )
        if type(op) not in _REDUCTIONS or not self._row_axes(op.arg()):
            return False
        is_weighted = isinstance(op, ReduceLoss) and op.reduction is LossReduce.MEAN_BY_WEIGHT
        sources = ancestors(op.inputs[1:]) if is_weighted else ()
        if any(variable.variable_type is VariableType.VARIABLE for variable in sources):
            return False  # its divisor would have a gradient
        return not op.output.ndim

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
        if not isinstance(op, Composite):
            return False
        parts = op.decomposition(op.output.graph, [*map(type_of, op.inputs)]).instructions
        return all(self._keeps_rows_apart(part) for part, _, _ in parts)


def _refusal(op: DynamicCustomOp) -> UnsupportedOperationError:
    return UnsupportedOperationError(
        f"{op.describe()}, from {op.origin.line}, may mix the rows of a batch, so shards could "
        "give another result. Reduce the rows with sd.loss, a sum or a mean, or fit without "
        "a client"
    )


def _stabilised_term(
    op: DynamicCustomOp, fed: Sequence[SDVariable], terms: dict[SDVariable, Term]
) -> dict[SDVariable, Term]:
    """Stabilising takes some roots and logarithms without forming their sum. So must a shard."""
    if type(op) not in (Sqrt, Power, Log):
        return {}
    program, _, numbers = trace([op.output], fed)
    _, skipped = stabilise(op.output.graph, program, program.results)
    if skipped.isdisjoint(map(numbers.get, terms)):
        return {}
    if op.arg() not in terms or terms[op.arg()].pooling is not Pooling.SUM:
        raise _refusal(op)
    pooling = Pooling.LOGARITHM if type(op) is Log else Pooling.ROOT
    return {op.output: Term(op.output, op.arg(), pooling)}


def _moments_read_by(moved: SDVariable) -> tuple[SDVariable, ...]:
    assert moved.op is not None
    moments = moved.op.arg(1).op
    if not isinstance(moments, Moments):
        raise _refusal(moved.op)
    return tuple(moments.outputs)
