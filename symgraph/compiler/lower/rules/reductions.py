"""Reductions: statements whose target has stride 0 on the reduced axes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

from symgraph.compiler.ir.expressions import (
    Apply,
    Expression,
    converted,
    reshaped,
)
from symgraph.compiler.ir.operations import cost
from symgraph.compiler.ir.statements import Statement, identity_of
from symgraph.compiler.lower.lowering import Lowering, Tensor, lowers, positions, whole
from symgraph.compiler.lower.rules.elementwise import binary
from symgraph.compiler.lower.rules.views import grid
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, DType
from symgraph.core.sizes import Shape
from symgraph.ops.primitives import reductions
from symgraph.ops.primitives.arithmetic import Add, Maximum, Minimum, Multiply
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.logic import And, Equal, IsNaN, Or

_REDUCERS: dict[type, type] = {
    reductions.Sum: Add,
    reductions.Prod: Multiply,
    reductions.Max: Maximum,
    reductions.Min: Minimum,
    reductions.AnyTrue: Or,
    reductions.AllTrue: And,
}
_LONGEST_UNROLLED_REDUCTION = 4
_MOST_UNROLLED_COST = 48


def reduced(
    low: Lowering, tensor: Tensor, axes: Sequence[int], reducer: type, shape: Shape
) -> Expression:
    """The reduction of `tensor` as a formula over `shape`, which may or may not keep the axes."""
    own, formula = tensor
    if formula.dtype == BOOL:
        reducer = And if reducer in (And, Minimum) else Or
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(own))
    count = sizes.product(own[axis] for axis in axes)
    if isinstance(count, int) and 0 < count <= _LONGEST_UNROLLED_REDUCTION:
        # So few terms are better added as whole vectors than within one.
        if count > 1 and count * cost(formula) > _MOST_UNROLLED_COST:
            formula = low.store(tensor)
        corners = itertools.product(*(range(own[a] if a in axes else 1) for a in range(len(own))))  # type: ignore[arg-type]
        terms = (
            [grid(Tensor(own, formula), corner, [1] * len(own), kept) for corner in corners]
            if count > 1
            else [formula]
        )
        total = reduce(lambda left, right: binary(reducer, left, right), terms)
        direct: list[Expression] | None = reshaped([total], kept, shape)
        return direct[0] if direct else whole(low.store(Tensor(kept, total)).buffer, shape)
    target = low.new_access(formula.dtype, kept)
    low.write(Statement(own, target, formula, reducer))
    return whole(target.buffer, shape)


@lowers(*_REDUCERS)
def reduction(
    low: Lowering, op: reductions.Reduction, shape: Shape, dtype: DType, x: int
) -> Expression:
    tensor = Tensor(low[x].shape, converted(low[x].formula, dtype))
    return reduced(low, tensor, op.axes, _REDUCERS[type(op)], shape)


@lowers(reductions.ArgMax, reductions.ArgMin)
def position(
    low: Lowering, op: reductions.ArgMax, shape: Shape, dtype: DType, x: int
) -> Expression:
    """The least position among the elements that equal the extreme, or are NaN."""
    own, value = low[x].shape, low.stored(x)
    kept, reducer = op.kept_shape(own), Maximum if type(op) is reductions.ArgMax else Minimum
    extreme = low.store(Tensor(kept, reduced(low, Tensor(own, value), op.axes, reducer, kept)))
    is_chosen = Apply(Equal, BOOL, (value, extreme))
    if value.dtype.kind == "f":
        is_chosen = Apply(Or, BOOL, (is_chosen, Apply(IsNaN, BOOL, (value,))))
    index = positions(tuple(size if axis in op.axes else 1 for axis, size in enumerate(own)))
    candidates = Apply(Where, index.dtype, (is_chosen, index, identity_of(Minimum, index.dtype)))
    return converted(reduced(low, Tensor(own, candidates), op.axes, Minimum, shape), dtype)


@lowers(reductions.First)
def first(low: Lowering, op: reductions.First, shape: Shape, dtype: DType, x: int) -> Any:
    return grid(low[x], [0] * len(shape), [1] * len(shape), shape)


@lowers(reductions.Unbroadcast)
def unbroadcast(
    low: Lowering, op: reductions.Unbroadcast, shape: Shape, dtype: DType, x: int
) -> Expression:
    axes = [axis for axis, size in enumerate(shape) if low.broadcasts(size, low[x].shape[axis])]
    return reduced(low, low[x], axes, Add, shape) if axes else low[x].formula
