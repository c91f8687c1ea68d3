"""Gather and scatter: accesses whose place comes from checked data."""

from __future__ import annotations

from symgraph.compiler.ir.expressions import (
    Access,
    Constant,
    Expression,
    converted,
)
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import Lowering, Tensor, lowers
from symgraph.compiler.lower.rules.elementwise import checked
from symgraph.core.dtypes import BOOL, FLOAT32, FLOAT64, DType
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.indexing import ScatterAlong, TakeAlong
from symgraph.ops.primitives.logic import Or


def _indexed(access: Access, axis: int, place: Expression) -> Access:
    strides = with_size(access.strides, axis, 0)
    return access._replace(
        strides=strides, is_whole=False, place=place, place_stride=access.strides[axis]
    )


@lowers(TakeAlong, needs_memory=(0,))
def take_along(
    low: Lowering, op: TakeAlong, shape: Shape, dtype: DType, x: int, indices: int
) -> Expression:
    place = checked(low.spread(indices, shape), low[x].shape[op.axis])
    return low.store(Tensor(shape, _indexed(low.stored(x), op.axis, place)))


@lowers(ScatterAlong)
def scatter_along(
    low: Lowering, op: ScatterAlong, shape: Shape, dtype: DType, x: int, indices: int
) -> Expression:
    own, formula = low[x]
    count = own[op.axis]
    may_be_crowded = not (isinstance(count, int) and count <= 256)
    result = low.new_access(FLOAT64 if dtype == FLOAT32 and may_be_crowded else dtype, shape)
    target = _indexed(result, op.axis, checked(low.spread(indices, own), op.size))
    low.write(
        Statement(
            own,
            target,
            formula,
            Or if dtype == BOOL else Add,
            accumulates=True,
            background=Constant.of(0, result.dtype),
        )
    )
    return converted(result, dtype)
