"""Gather and scatter: indirect accesses, whose indices are checked."""

from symgraph.compiler.ir.expressions import Access, Expression, converted
from symgraph.compiler.ir.statements import Statement, identity_of
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers
from symgraph.compiler.lower.rules.elementwise import checked
from symgraph.core.dtypes import BOOL, FLOAT32, FLOAT64
from symgraph.core.shapes import with_size
from symgraph.ops.primitives import indexing
from symgraph.ops.primitives.arithmetic import Add, Maximum, Minimum, Multiply
from symgraph.ops.primitives.logic import And, Or

# The reducer of numbers, and that of bools.
SCATTER_REDUCERS: dict[type, tuple[type, type]] = {
    indexing.ScatterAlong: (Add, Or),
    indexing.ScatterProd: (Multiply, And),
    indexing.ScatterMax: (Maximum, Or),
    indexing.ScatterMin: (Minimum, And),
}


def _indexed(access: Access, axis: int, index: Expression) -> Access:
    strides, stride = with_size(access.strides, axis, 0), access.strides[axis]
    return access._replace(strides=strides, is_whole=False, indirect=index, indirect_stride=stride)


@lowers(indexing.TakeAlong, needs_memory=(0,))
def take_along(
    lowering: Lowering, op: indexing.TakeAlong, output: Output, x: int, indices: int
) -> Expression:
    indirect = checked(lowering.spread(indices, output.shape), lowering[x].shape[op.axis])
    return lowering.store(LazyArray(output.shape, _indexed(lowering.stored(x), op.axis, indirect)))


@lowers(*SCATTER_REDUCERS)
def scatter_along(
    lowering: Lowering, op: indexing.ScatterReduce, output: Output, x: int, indices: int
) -> Expression:
    own, formula = lowering[x]
    count = own[op.axis]
    reducer = SCATTER_REDUCERS[type(op)][output.dtype == BOOL]
    may_be_long = not (isinstance(count, int) and count <= 256)  # long sums need float64
    dtype = FLOAT64 if output.dtype == FLOAT32 and reducer is Add and may_be_long else output.dtype
    result = lowering.new_access(output.shape, dtype)
    target = _indexed(result, op.axis, checked(lowering.spread(indices, own), op.size))
    start = identity_of(reducer, dtype)
    lowering.write(Statement(own, target, formula, reducer, accumulates=True, background=start))
    return converted(result, output.dtype)
