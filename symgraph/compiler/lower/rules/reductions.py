"""Reductions: statements whose target has stride 0 on the reduced axes."""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

from symgraph.compiler.ir.expressions import Apply, Expression, converted, reshaped
from symgraph.compiler.ir.operations import cost
from symgraph.compiler.ir.statements import Statement, identity_of
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers, positions, whole
from symgraph.compiler.lower.rules.elementwise import binary
from symgraph.compiler.lower.rules.views import sliced
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL
from symgraph.core.sizes import Shape
from symgraph.ops.primitives import reductions
from symgraph.ops.primitives.arithmetic import Add, Maximum, Minimum, Multiply
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.logic import And, Equal, IsNaN, Or

REDUCERS: dict[type, type] = {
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
    lowering: Lowering, array: LazyArray, axes: Sequence[int], reducer: type, shape: Shape
) -> Expression:
    """The reduction of `array` as a formula over `shape`, which may or may not keep the axes."""
    own, formula = array
    if formula.dtype == BOOL:
        reducer = And if reducer in (And, Minimum) else Or
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(own))
    count = sizes.product(own[axis] for axis in axes)
    if isinstance(count, int) and 0 < count <= _LONGEST_UNROLLED_REDUCTION:
        # So few terms are unrolled into elementwise work, which needs no horizontal reduction.
        if count > 1 and count * cost(formula) > _MOST_UNROLLED_COST:
            formula = lowering.store(array)
        corners = itertools.product(*(range(own[a] if a in axes else 1) for a in range(len(own))))  # type: ignore[arg-type]
        terms = [formula]
        if count > 1:
            terms = [sliced(LazyArray(own, formula), at, [1] * len(own), kept) for at in corners]
        total = reduce(lambda left, right: binary(reducer, left, right), terms)
        direct: list[Expression] | None = reshaped([total], kept, shape)
        return direct[0] if direct else whole(lowering.store(LazyArray(kept, total)).buffer, shape)
    target = lowering.new_access(kept, formula.dtype)
    lowering.write(Statement(own, target, formula, reducer))
    return whole(target.buffer, shape)


@lowers(*REDUCERS)
def reduction(lowering: Lowering, op: reductions.Reduction, output: Output, x: int) -> Expression:
    array = LazyArray(lowering[x].shape, converted(lowering[x].formula, output.dtype))
    return reduced(lowering, array, op.axes, REDUCERS[type(op)], output.shape)


@lowers(reductions.ArgMax, reductions.ArgMin)
def argmax(lowering: Lowering, op: reductions.ArgMax, output: Output, x: int) -> Expression:
    """The least position among the elements that equal the extreme, or are NaN."""
    own, value = lowering[x].shape, lowering.stored(x)
    kept, reducer = op.kept_shape(own), Maximum if type(op) is reductions.ArgMax else Minimum
    extreme = reduced(lowering, LazyArray(own, value), op.axes, reducer, kept)
    is_chosen = Apply(Equal, BOOL, (value, lowering.store(LazyArray(kept, extreme))))
    if value.dtype.kind == "f":
        is_chosen = Apply(Or, BOOL, (is_chosen, Apply(IsNaN, BOOL, (value,))))
    index = positions(tuple(size if axis in op.axes else 1 for axis, size in enumerate(own)))
    candidates = Apply(Where, index.dtype, (is_chosen, index, identity_of(Minimum, index.dtype)))
    least = reduced(lowering, LazyArray(own, candidates), op.axes, Minimum, output.shape)
    return converted(least, output.dtype)


@lowers(reductions.First)
def first(lowering: Lowering, op: reductions.First, output: Output, x: int) -> Any:
    return sliced(lowering[x], [0] * len(output.shape), [1] * len(output.shape), output.shape)


@lowers(reductions.Unbroadcast)
def unbroadcast(
    lowering: Lowering, op: reductions.Unbroadcast, output: Output, x: int
) -> Expression:
    pairs = enumerate(zip(output.shape, lowering[x].shape, strict=True))
    axes = [axis for axis, pair in pairs if lowering.broadcasts(*pair)]
    return reduced(lowering, lowering[x], axes, Add, output.shape) if axes else lowering[x].formula
