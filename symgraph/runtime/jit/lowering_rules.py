"""What each kind of primitive means as a formula. No rule here knows a composite op."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.ops import reductions, views
from symgraph.ops.arithmetic import Add, Divide, Maximum, Minimum, Multiply, Power
from symgraph.ops.elementwise import Cast, Elementwise, Where
from symgraph.ops.functions import Sqrt
from symgraph.ops.indexing import CheckIndex, ScatterAlong, TakeAlong
from symgraph.ops.logic import And, Equal, Or
from symgraph.ops.products import Contract, MatMul
from symgraph.ops.sources import Arange, Scalar
from symgraph.ops.windows import Overlap, Sliding, Windows
from symgraph.runtime.jit.expressions import (
    Access,
    Apply,
    Buffer,
    Constant,
    Expression,
    SizeValue,
    Storage,
    aligned,
    contiguous,
    converted,
    map_accesses,
    reshaped,
    walk,
)
from symgraph.runtime.jit.lowering import Lowering, Rule, Tensor, whole
from symgraph.runtime.jit.operations import OPERATIONS, cost
from symgraph.runtime.jit.statements import Statement
from symgraph.runtime.plan import Instruction, Plan

RULES: dict[type, Rule] = {}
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


def lowers(
    *kinds: type, **traits: Any
) -> Callable[[Callable[..., Expression]], Callable[..., Expression]]:
    def register(function: Callable[..., Expression]) -> Callable[..., Expression]:
        RULES.update(dict.fromkeys(kinds, Rule(function, **traits)))
        return function

    return register


def rule_for(instruction: Instruction, plan: Plan) -> Rule | None:
    """How to compile an instruction, or None if it must run in NumPy."""
    op, inputs, outputs = instruction
    dtypes = [plan.dtypes[number] for number in (*inputs, *outputs)]
    if FLOAT16 in dtypes or any(0 in plan.shapes[number] for number in (*inputs, *outputs)):
        return None
    if isinstance(op, Elementwise) and type(op) in OPERATIONS:
        operands = set(op.signature(dtypes[:-1])[type(op) is Where : -1])
        if len(operands) > 1 or operands.pop().kind not in OPERATIONS[type(op)].kinds:
            return None
    if type(op) in (MatMul, Contract) and dtypes[-1].kind != "f":
        return None
    if type(op) is Scalar and dtypes[-1].kind != "f" and dtypes[-1] != INT64:
        return None  # NumPy checks that the size fits
    return RULES.get(type(op))


def _binary(operation: type, left: Expression, right: Expression) -> Expression:
    return Apply(operation, left.dtype, (left, right))


def _with_strides(
    formula: Expression, rank: int, change: Callable[[Shape], Sequence[Extent]]
) -> Any:
    return map_accesses(
        formula, lambda a: a._replace(strides=tuple(change(aligned(a.strides, rank))))
    )


# Sources and elementwise ops


@lowers(Scalar)
def scalar(low: Lowering, op: Scalar, shape: Shape, dtype: DType) -> Expression:
    if isinstance(op.value, sizes.Size):
        return converted(SizeValue(op.value), dtype)
    return Constant.of(op.exec()[0], dtype)


@lowers(Arange)
def arange(low: Lowering, op: Arange, shape: Shape, dtype: DType) -> Expression:
    table = Buffer(dtype, shape[0], Storage.TABLE, make=lambda size: op.with_sizes(size).exec()[0])
    return whole(table, shape)


@lowers(*OPERATIONS)
def elementwise(
    low: Lowering, op: Elementwise, shape: Shape, dtype: DType, *inputs: int
) -> Expression:
    formulas = [low.spread(number, shape) for number in inputs]
    operands = tuple(map(converted, formulas, op.signature([f.dtype for f in formulas])))
    if isinstance(op, CheckIndex):
        return _checked(operands[0], op.size, is_label=op.is_label)
    if type(op) is Power and isinstance(operands[1], Constant):
        return _fixed_power(operands[0], operands[1].value) or Apply(Power, dtype, operands)
    return operands[0] if type(op) is Cast else Apply(type(op), dtype, operands)


def _checked(indices: Expression, size: Extent, *, is_label: bool = False) -> Expression:
    return Apply(CheckIndex, INT64, (indices, SizeValue(0 if is_label else -size), SizeValue(size)))


def _fixed_power(x: Expression, exponent: float) -> Expression | None:
    """The common exponents, within rounding of the general power and 30 times as fast."""

    def number(value: float) -> Constant:
        return Constant.of(value, x.dtype)

    if exponent in (3, 4):
        square = _binary(Multiply, x, x)
        return _binary(Multiply, square, x if exponent == 3 else square)
    if exponent == -1:
        return _binary(Divide, number(1), x)
    if exponent in (0.5, -0.5):  # unlike the root, the power of -0 is 0 and that of -inf is inf
        root = _binary(Add, Apply(Sqrt, x.dtype, (x,)), number(0))
        root = Apply(
            Where, x.dtype, (Apply(Equal, BOOL, (x, number(-np.inf))), number(np.inf), root)
        )
        return root if exponent > 0 else _binary(Divide, number(1), root)
    return None


# Views


@lowers(views.Identity, views.StopGradient, views.Reshape, is_relabelling=True)
def reshape(low: Lowering, op: views.View, shape: Shape, dtype: DType, x: int) -> Expression:
    direct = reshaped([low[x].formula], low[x].shape, shape)
    if direct:
        return direct[0]  # type: ignore[no-any-return]
    return low.stored(x, is_contiguous=True)._replace(strides=contiguous(shape))


@lowers(views.Permute, is_relabelling=True)
def permute(low: Lowering, op: views.Permute, shape: Shape, dtype: DType, x: int) -> Any:
    return _with_strides(
        low[x].formula, len(shape), lambda strides: [strides[axis] for axis in op.axes]
    )


@lowers(views.BroadcastTo)
def broadcast(
    low: Lowering, op: views.BroadcastTo, shape: Shape, dtype: DType, x: int
) -> Expression:
    return low.spread(x, shape)


def _grid(tensor: Tensor, starts: Sequence[Extent], steps: Sequence[int], shape: Shape) -> Any:
    """The tensor's formula at `starts + steps * position`."""
    own, formula = tensor

    def change(access: Access) -> Access:
        strides = aligned(access.strides, len(shape))
        offset = sum((a * b for a, b in zip(starts, strides, strict=True)), access.offset)
        moves = zip(strides, steps, shape, strict=True)
        stepped = tuple(0 if size == 1 else stride * step for stride, step, size in moves)
        is_whole = access.is_whole and all(
            size in (1, full) for size, full in zip(shape, own, strict=True)
        )
        return access._replace(
            strides=stepped, offset=offset, is_whole=is_whole and min(steps, default=1) > 0
        )

    return map_accesses(formula, change)


@lowers(views.Slice)
def slice_(low: Lowering, op: views.Slice, shape: Shape, dtype: DType, x: int) -> Any:
    # A check must see every index, also those that the slice leaves out.
    has_check = any(
        isinstance(part, Apply) and part.operation is CheckIndex for part in walk(low[x].formula)
    )
    return _grid(
        Tensor(low[x].shape, low.stored(x)) if has_check else low[x], op.starts, op.steps, shape
    )


@lowers(views.Pad)
def pad(low: Lowering, op: views.Pad, shape: Shape, dtype: DType, x: int) -> Expression:
    result = low.new_access(dtype, shape)
    own, formula = low[x]
    target = _grid(Tensor(shape, result), op.starts, op.steps, own)
    low.write(Statement(own, target, formula, background=Constant.of(op.fill_as(dtype), dtype)))
    return result


@lowers(views.Concat)
def concat(low: Lowering, op: views.Concat, shape: Shape, dtype: DType, *parts: int) -> Expression:
    result = low.new_access(dtype, shape)
    starts: Shape = (0,) * len(shape)
    for own, formula in map(low.__getitem__, parts):
        low.write(
            Statement(
                own,
                _grid(Tensor(shape, result), starts, [1] * len(own), own),
                converted(formula, dtype),
            )
        )
        starts = with_size(starts, op.axis, starts[op.axis] + own[op.axis])
    return result


def _windows(op: Sliding, image: Tensor, shape: Shape) -> Any:
    def change(access: Access) -> Access:
        strides = op.windows_strides(aligned(access.strides, len(image.shape)))
        strides = tuple(
            0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True)
        )
        return access._replace(
            strides=strides, is_whole=access.is_whole and _tiles_exactly(op, image.shape)
        )

    return map_accesses(image.formula, change)


def _tiles_exactly(op: Sliding, image: Shape) -> bool:
    """Whether each element is in just one window."""
    axes = zip(op.slides, op.split(image)[1], strict=True)
    return all(
        s.kernel == s.stride and s.dilation == 1 and size % s.kernel == 0 for s, size in axes
    )


@lowers(Windows)
def windows(low: Lowering, op: Windows, shape: Shape, dtype: DType, x: int) -> Any:
    own = low[x].shape
    return _windows(op, low[x] if _tiles_exactly(op, own) else Tensor(own, low.stored(x)), shape)


@lowers(Overlap)
def overlap(low: Lowering, op: Overlap, shape: Shape, dtype: DType, x: int) -> Expression:
    result = low.new_access(dtype, shape)
    statement = Statement(
        low[x].shape, _windows(op, Tensor(shape, result), low[x].shape), low[x].formula
    )
    if not _tiles_exactly(op, shape):
        statement.background = Constant.of(0, dtype)
        statement.reducer, statement.accumulates = Or if dtype == BOOL else Add, True
    low.write(statement)
    return result


# Reductions and products


def _reduce(
    low: Lowering, tensor: Tensor, axes: Sequence[int], reducer: type, shape: Shape
) -> Expression:
    """The reduction of `tensor` as a formula over `shape`, which may or may not keep the axes."""
    own, formula = tensor
    if formula.dtype == BOOL:
        reducer = And if reducer in (And, Minimum) else Or
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(own))
    count = sizes.product(own[axis] for axis in axes)
    if isinstance(count, int) and count <= _LONGEST_UNROLLED_REDUCTION:
        # So few terms are better added as whole vectors than within one.
        if count > 1 and count * cost(formula) > _MOST_UNROLLED_COST:
            formula = low.store(tensor)
        corners = itertools.product(*(range(own[a] if a in axes else 1) for a in range(len(own))))  # type: ignore[arg-type]
        terms = (
            [_grid(Tensor(own, formula), corner, [1] * len(own), kept) for corner in corners]
            if count > 1
            else [formula]
        )
        total = reduce(lambda left, right: _binary(reducer, left, right), terms)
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
    return _reduce(low, tensor, op.axes, _REDUCERS[type(op)], shape)


@lowers(reductions.First)
def first(low: Lowering, op: reductions.First, shape: Shape, dtype: DType, x: int) -> Any:
    return _grid(low[x], [0] * len(shape), [1] * len(shape), shape)


@lowers(reductions.Unbroadcast)
def unbroadcast(
    low: Lowering, op: reductions.Unbroadcast, shape: Shape, dtype: DType, x: int
) -> Expression:
    axes = [axis for axis, size in enumerate(shape) if low.broadcasts(size, low[x].shape[axis])]
    return _reduce(low, low[x], axes, Add, shape) if axes else low[x].formula


def contract(
    low: Lowering, box: Shape, left: Access, right: Access, summed: Sequence[int], shape: Shape
) -> Expression:
    """The sum of `left * right` over some axes of `box`."""
    formula = _binary(Multiply, left, right)
    pairs = list(zip(left.strides, right.strides, strict=True))
    has_rows, has_columns = any(a != 0 == b for a, b in pairs), any(a == 0 != b for a, b in pairs)
    if not (has_rows and has_columns) or all(box[axis] == 1 for axis in summed):
        return _reduce(low, Tensor(box, formula), summed, Add, shape)  # no element is used twice
    target = low.new_access(
        formula.dtype, tuple(1 if a in summed else size for a, size in enumerate(box))
    )
    low.write(Statement(box, target, formula, Add, is_product=True))
    return whole(target.buffer, shape)


def factor(low: Lowering, number: int, dtype: DType) -> Access:
    """An operand of a product, in memory and in the product's dtype."""
    shape, formula = low[number]
    return (
        low.stored(number)
        if formula.dtype == dtype
        else low.store(Tensor(shape, converted(formula, dtype)))
    )


@lowers(MatMul, needs_memory=(0, 1))
def matmul(low: Lowering, op: MatMul, shape: Shape, dtype: DType, *inputs: int) -> Expression:
    shapes = [low[number].shape for number in inputs]
    batch = shape[: len(shape) - sum(len(own) > 1 for own in shapes)]
    rows = shapes[0][-2] if len(shapes[0]) > 1 else 1
    columns = shapes[1][-1] if len(shapes[1]) > 1 else 1
    factors = []
    for is_right, (number, own) in enumerate(zip(inputs, shapes, strict=True)):
        access = factor(low, number, dtype)
        leading = zip(own[:-2], access.strides, batch[len(batch) - len(own[:-2]) :], strict=False)
        strides = aligned(
            tuple(0 if low.broadcasts(a, b) else s for a, s, b in leading), len(batch)
        )
        first, second = aligned(access.strides[-2:], 2)
        if is_right:
            strides += (0, second, first) if len(own) > 1 else (0, 0, second)
        else:
            strides += (first, 0, second)
        factors.append(access._replace(strides=strides))
    box = (*batch, rows, columns, shapes[0][-1])
    return contract(low, box, factors[0], factors[1], [len(box) - 1], shape)


@lowers(Contract, needs_memory=(0, 1))
def einstein_sum(
    low: Lowering, op: Contract, shape: Shape, dtype: DType, *inputs: int
) -> Expression:
    left, right, result = op.labels
    size = dict(zip(left + right, low[inputs[0]].shape + low[inputs[1]].shape, strict=True))
    letters = [*result, *(letter for letter in left if letter not in result)]
    factors = []
    for number, labels in zip(inputs, (left, right), strict=True):
        access = factor(low, number, dtype)
        stride = dict(zip(labels, access.strides, strict=True))
        factors.append(access._replace(strides=tuple(stride.get(letter, 0) for letter in letters)))
    box = tuple(size[letter] for letter in letters)
    return contract(low, box, factors[0], factors[1], range(len(result), len(box)), shape)


# Gather and scatter


def _indexed(access: Access, axis: int, place: Expression) -> Access:
    strides = with_size(access.strides, axis, 0)
    return access._replace(
        strides=strides, is_whole=False, place=place, place_stride=access.strides[axis]
    )


@lowers(TakeAlong, needs_memory=(0,))
def take_along(
    low: Lowering, op: TakeAlong, shape: Shape, dtype: DType, x: int, indices: int
) -> Expression:
    place = _checked(low.spread(indices, shape), low[x].shape[op.axis])
    return low.store(Tensor(shape, _indexed(low.stored(x), op.axis, place)))


@lowers(ScatterAlong)
def scatter_along(
    low: Lowering, op: ScatterAlong, shape: Shape, dtype: DType, x: int, indices: int
) -> Expression:
    own, formula = low[x]
    count = own[op.axis]
    may_be_crowded = not (isinstance(count, int) and count <= 256)
    result = low.new_access(FLOAT64 if dtype == FLOAT32 and may_be_crowded else dtype, shape)
    target = _indexed(result, op.axis, _checked(low.spread(indices, own), op.size))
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
