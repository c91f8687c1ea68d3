"""Gather and scatter: indirect accesses, whose indices are checked."""

from symgraph.compiler.ir.expressions import Access, Expression, Immediate, converted
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers
from symgraph.compiler.lower.rules.elementwise import checked
from symgraph.core.dtypes import BOOL, FLOAT32, FLOAT64
from symgraph.core.shapes import with_size
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.indexing import ScatterAlong, TakeAlong
from symgraph.ops.primitives.logic import Or


def _indexed(access: Access, axis: int, index: Expression) -> Access:
    strides, stride = with_size(access.strides, axis, 0), access.strides[axis]
    return access._replace(strides=strides, is_whole=False, indirect=index, indirect_stride=stride)


@lowers(TakeAlong, needs_memory=(0,))
def take_along(
    lowering: Lowering, op: TakeAlong, output: Output, x: int, indices: int
) -> Expression:
    indirect = checked(lowering.spread(indices, output.shape), lowering[x].shape[op.axis])
    return lowering.store(LazyArray(output.shape, _indexed(lowering.stored(x), op.axis, indirect)))


@lowers(ScatterAlong)
def scatter_along(
    lowering: Lowering, op: ScatterAlong, output: Output, x: int, indices: int
) -> Expression:
    own, formula = lowering[x]
    count = own[op.axis]
    may_be_long = not (isinstance(count, int) and count <= 256)  # long sums need float64
    dtype = FLOAT64 if output.dtype == FLOAT32 and may_be_long else output.dtype
    result = lowering.new_access(output.shape, dtype)
    target = _indexed(result, op.axis, checked(lowering.spread(indices, own), op.size))
    reducer, zero = Or if dtype == BOOL else Add, Immediate.of(0, dtype)
    lowering.write(Statement(own, target, formula, reducer, accumulates=True, background=zero))
    return converted(result, output.dtype)
