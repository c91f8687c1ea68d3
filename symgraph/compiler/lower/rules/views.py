"""Views change strides; padding, joining and overlapping write through them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from symgraph.compiler.ir.expressions import (
    Access,
    Apply,
    Constant,
    Expression,
    aligned,
    contiguous,
    converted,
    map_accesses,
    reshaped,
    walk,
)
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import Lowering, Tensor, lowers
from symgraph.core.dtypes import BOOL, DType
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives import views
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.logic import Or
from symgraph.ops.primitives.windows import Overlap, Sliding, Windows


def _with_strides(
    formula: Expression, rank: int, change: Callable[[Shape], Sequence[Extent]]
) -> Any:
    return map_accesses(
        formula, lambda a: a._replace(strides=tuple(change(aligned(a.strides, rank))))
    )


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


def grid(tensor: Tensor, starts: Sequence[Extent], steps: Sequence[int], shape: Shape) -> Any:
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
    return grid(
        Tensor(low[x].shape, low.stored(x)) if has_check else low[x], op.starts, op.steps, shape
    )


@lowers(views.Pad)
def pad(low: Lowering, op: views.Pad, shape: Shape, dtype: DType, x: int) -> Expression:
    result = low.new_access(dtype, shape)
    own, formula = low[x]
    target = grid(Tensor(shape, result), op.starts, op.steps, own)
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
                grid(Tensor(shape, result), starts, [1] * len(own), own),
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
