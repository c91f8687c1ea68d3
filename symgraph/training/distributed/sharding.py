"""Proving that a loss can be computed in shards: it sees the rows only through sums over them."""

from collections.abc import Sequence

from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import ancestors, trace
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.losses import LossReduce, ReduceLoss
from symgraph.ops.composites.moments import Mean, Moments, Norm2
from symgraph.ops.composites.softmax import LogSumExp
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.functions import Log, Sqrt
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Scalar
from symgraph.training.averaging import InMode
from symgraph.training.distributed.pooling import Pooling, Term
from symgraph.training.distributed.row_axes import RowAxes
from symgraph.training.penalties import with_penalties
from symgraph.transforms.stabilise.rules import stabilise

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
    `losses` are the graph's, and its penalties.
    """

    def __init__(self, graph: Graph, columns: Sequence[SDVariable], fed: Sequence[SDVariable]):
        for column in columns:
            if not column.ndim or isinstance(column.shape[0], int):
                raise ShapeError(f"{column.describe()} needs a first axis of any size, for shards")
        rows = self._rows = RowAxes(graph, [column.shape[0] for column in columns])
        losses = self.losses = with_penalties(graph, graph.losses, fed)
        self.by_row = [loss for loss in losses if rows.axes(loss.shape)]
        found: dict[SDVariable, Term] = {}
        combined, view = set[SDVariable](), InMode(losses, fed, True)
        for op in view.ops:
            follows_sum = not combined.isdisjoint(view.inputs(op))
            if follows_sum and not rows.are_seen_by(op):
                combined.update(op.outputs)
                found |= _stabilised_term(op, fed, found)
            elif not follows_sum and self._is_term(op):
                combined.add(op.output)
                found[op.output] = Term(op.output, op.output, _REDUCTIONS[type(op)])
            elif follows_sum or not rows.are_kept_apart(op):
                raise _refusal(op)
        above = InMode(losses, [*fed, *found], True)
        needed = {*map(above.resolve, losses)}.union(*map(above.inputs, above.ops))
        self.terms = [term for variable, term in found.items() if variable in needed]
        running = set(view.ops)
        # Outputs stand for their ops, since variables keep their identity in a pickle.
        self.updates = [
            update.output for update in graph.updates if update.inputs[-1].op in running
        ]
        self.moments = [*dict.fromkeys(map(_moments_read_by, self.updates))]

    def _is_term(self, op: DynamicCustomOp) -> bool:
        if type(op) is Scalar:  # only a multiple of the number of rows adds up over the shards
            return bool(op.iArgs) and self._rows.is_multiple(op.iArgs[0])
        if type(op) not in _REDUCTIONS or not self._rows.axes(op.arg().shape):
            return False
        is_weighted = isinstance(op, ReduceLoss) and op.reduction is LossReduce.MEAN_BY_WEIGHT
        sources = ancestors(op.inputs[1:]) if is_weighted else ()
        if any(variable.variable_type is VariableType.VARIABLE for variable in sources):
            return False  # its divisor would have a gradient
        return not op.output.ndim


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
