"""Views, which change strides; and padding, concatenation and overlap-add, which write to one."""

from collections.abc import Sequence
from typing import Any

from symgraph.compiler.ir.expressions import (
    Access,
    Apply,
    Expression,
    Immediate,
    aligned,
    contiguous,
    converted,
    map_accesses,
    nominal,
    reshaped,
    strided,
    walk,
)
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives import views
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.logic import Or
from symgraph.ops.primitives.windows import Overlap, Sliding, Windows

_LEAST_BORDERED = 1 << 16  # elements; a smaller array is filled within the cache


@lowers(views.Identity, views.StopGradient, views.Reshape, is_relabelling=True)
def reshape(lowering: Lowering, op: views.View, output: Output, x: int) -> Expression:
    direct = reshaped([lowering[x].formula], lowering[x].shape, output.shape)
    if direct:
        return direct[0]  # type: ignore[no-any-return]
    return lowering.stored(x, is_contiguous=True)._replace(strides=contiguous(output.shape))


@lowers(views.Permute, is_relabelling=True)
def permute(lowering: Lowering, op: views.Permute, output: Output, x: int) -> Any:
    def change(access: Access) -> Access:
        strides = aligned(access.strides, len(output.shape))
        return strided(access, output.shape, [strides[axis] for axis in op.axes])

    return map_accesses(lowering[x].formula, change)


@lowers(views.BroadcastTo)
def broadcast(lowering: Lowering, op: views.BroadcastTo, output: Output, x: int) -> Expression:
    return lowering.spread(x, output.shape)


def sliced(array: LazyArray, starts: Sequence[Extent], steps: Sequence[int], shape: Shape) -> Any:
    """The value's expression at `starts + steps * position`."""
    own, formula = array
    keeps_axes = all(size in (1, full) for size, full in zip(shape, own, strict=True))
    is_whole = keeps_axes and min(steps, default=1) > 0

    def change(access: Access) -> Access:
        strides = aligned(access.strides, len(shape))
        offset = sum((a * b for a, b in zip(starts, strides, strict=True)), access.offset)
        stepped = [stride * step for stride, step in zip(strides, steps, strict=True)]
        return strided(access, shape, stepped, offset=offset, is_whole=is_whole and access.is_whole)

    return map_accesses(formula, change)


@lowers(views.Slice)
def slice_(lowering: Lowering, op: views.Slice, output: Output, x: int) -> Any:
    own, formula = lowering[x]
    # A check must see every index, also those that the slice leaves out.
    if any(isinstance(part, Apply) and part.operation is CheckIndex for part in walk(formula)):
        formula = lowering.stored(x)
    return sliced(LazyArray(own, formula), op.starts, op.steps, output.shape)


@lowers(views.Pad)
def pad(lowering: Lowering, op: views.Pad, output: Output, x: int) -> Expression:
    result = lowering.new_access(*output)
    own, formula = lowering[x]
    target = sliced(LazyArray(output.shape, result), op.starts, op.steps, own)
    fill = Immediate.of(op.fill_as(output.dtype), output.dtype)
    borders = _borders(op, own)
    lowering.write(Statement(own, target, formula, background=fill if borders is None else None))
    for axis, start, width, distance in borders or ():
        shape = with_size(output.shape, axis, width)
        strides = strided(result, shape, result.strides).strides
        step = result.strides[axis]
        border = Access(result.buffer, strides, start * step, is_whole=False)
        if distance != 0:
            shape = (*shape[:axis], 2, *shape[axis:])
            border = border._replace(strides=(*strides[:axis], distance * step, *strides[axis:]))
        lowering.write(Statement(shape, border, fill))
    return result


def _borders(op: views.Pad, own: Shape) -> list[tuple[int, Extent, Extent, Extent]] | None:
    """Each border's axis, start and width, and the distance to its twin on the other side, or 0.

    None if the whole array is better filled first: it is small, or the borders are not thin.
    """
    if any(step != 1 for step in op.steps):
        return None
    borders: list[tuple[int, Extent, Extent, Extent]] = []
    for axis, (before, size, full) in enumerate(zip(op.starts, own, op.shape, strict=True)):
        if before == (after := full - size - before) != 0:
            borders.append((axis, 0, before, before + size))
        else:
            sides = (axis, 0, before, 0), (axis, before + size, after, 0)
            borders += [side for side in sides if side[2] != 0]
    inside, whole = (nominal(sizes.product(shape)) for shape in (own, op.shape))
    is_thin = inside >= _LEAST_BORDERED and 3 * whole < 4 * inside
    are_present = all(sizes.is_never_negative(width - 1) for _, _, width, _ in borders)
    return borders if not borders or (is_thin and are_present) else None


@lowers(views.Concat)
def concat(lowering: Lowering, op: views.Concat, output: Output, *parts: int) -> Expression:
    result = lowering.new_access(*output)
    starts: Shape = (0,) * len(output.shape)
    for own, formula in map(lowering.__getitem__, parts):
        target = sliced(LazyArray(output.shape, result), starts, [1] * len(own), own)
        lowering.write(Statement(own, target, converted(formula, output.dtype)))
        starts = with_size(starts, op.axis, starts[op.axis] + own[op.axis])
    return result


def _windows(op: Sliding, image: LazyArray, shape: Shape) -> Any:
    def change(access: Access) -> Access:
        strides = op.windows_strides(aligned(access.strides, len(image.shape)))
        is_whole = access.is_whole and _tiles_exactly(op, image.shape)
        return strided(access, shape, strides, is_whole=is_whole)

    return map_accesses(image.formula, change)


def _tiles_exactly(op: Sliding, image: Shape) -> bool:
    """Whether each element is in just one window."""
    axes = zip(op.slides, op.split(image)[1], strict=True)
    return all(
        s.kernel == s.stride and s.dilation == 1 and size % s.kernel == 0 for s, size in axes
    )


@lowers(Windows)
def windows(lowering: Lowering, op: Windows, output: Output, x: int) -> Any:
    own, formula = lowering[x]
    if not _tiles_exactly(op, own):  # or overlapping windows would compute an element again
        formula = lowering.stored(x)
    return _windows(op, LazyArray(own, formula), output.shape)


@lowers(Overlap)
def overlap(lowering: Lowering, op: Overlap, output: Output, x: int) -> Expression:
    result = lowering.new_access(*output)
    own, formula = lowering[x]
    statement = Statement(own, _windows(op, LazyArray(output.shape, result), own), formula)
    if not _tiles_exactly(op, output.shape):
        statement.background = Immediate.of(0, output.dtype)
        statement.reducer, statement.accumulates = Or if output.dtype == BOOL else Add, True
    lowering.write(statement)
    return result
