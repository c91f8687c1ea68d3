"""How a mask passes through each op that is linear in a cotangent.

A gradient rule is linear in its cotangent, so these few ops make up all of them. A rule gets the
op and the masks of its cotangent inputs, by position, and returns the mask of the output.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from symgraph.core.dtypes import FLOAT32
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import register_in
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.matrix_functions import MatrixFunction
from symgraph.ops.composites.moments import Mean
from symgraph.ops.composites.softmax import Softmax
from symgraph.ops.primitives import arithmetic, linear_algebra, reductions, views
from symgraph.ops.primitives.elementwise import Cast, Where, cast
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.indexing import AlongAxis, ScatterAlong, TakeAlong
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.scans import CumSum, LinearRecurrence, Running
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.windows import Overlap, Windows
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.cotangents import by_mode
from symgraph.transforms.autodiff.masks import Mask, any_along, spread

Masks: TypeAlias = dict[int, Mask]
MASK_RULES: dict[type[DynamicCustomOp], Callable[[Any, Masks], Mask]] = {}
mask_rule = partial(register_in, MASK_RULES)


def _only(given: Masks) -> Mask:
    return next(iter(given.values()))


def _filled(op: DynamicCustomOp, mask: Mask) -> SDVariable:
    return masks.uniform(op.output, True) if mask is None else mask


def is_zero(variable: SDVariable) -> bool:
    while isinstance(variable.op, views.View | Cast):
        variable = variable.op.arg()
    return literal_value(variable.op) == 0


def _of_input(op: DynamicCustomOp, given: Masks, position: int) -> Mask:
    """An input that is no cotangent counts everywhere, unless it is plain zeros."""
    if position in given:
        return given[position]
    return masks.uniform(op.output, False) if is_zero(op.arg(position)) else None


@mask_rule(views.Identity, views.StopGradient, views.BroadcastTo, Cast)
@mask_rule(arithmetic.Negative, arithmetic.Multiply, arithmetic.Divide)
def unchanged(op: DynamicCustomOp, given: Masks) -> Mask:
    return _only(given)


@mask_rule(arithmetic.Add, arithmetic.Subtract)
def either(op: DynamicCustomOp, given: Masks) -> Mask:
    terms = range(len(op.inputs) - 2, len(op.inputs))
    return masks.union(given.get(p) for p in terms if p in given or not is_zero(op.arg(p)))


@mask_rule(Where)
def chosen(op: Where, given: Masks) -> Mask:
    if len(given) == 2 and given[1] is given[2]:
        return given[1]
    return masks.union(
        masks.intersection(given.get(position), op.arg() if position == 1 else ~op.arg())
        for position in (1, 2)
        if position in given or not is_zero(op.arg(position))
    )


@mask_rule(ByMode)
def either_mode(op: ByMode, given: Masks) -> Mask:
    return by_mode(_of_input(op, given, 0), _of_input(op, given, 1), op.output)


@mask_rule(views.Permute)
def permuted(op: views.Permute, given: Masks) -> Mask:
    mask = _only(given)
    return None if mask is None else views.permute(masks.aligned(mask, len(op.axes)), op.axes)


@mask_rule(views.Reshape)
def reshaped(op: views.Reshape, given: Masks) -> Mask:
    """Only the axes between those that keep their sizes need to be spread."""
    if (mask := _only(given)) is None:
        return None
    old, new = op.arg().shape, op.output.shape
    shortest = min(len(old), len(new))
    lead = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    trail = next((i for i in range(shortest - lead) if old[~i] != new[~i]), shortest - lead)
    changed, middle = range(lead, len(old) - trail), new[lead : len(new) - trail]
    if masks.varying_axes(mask, len(old)).isdisjoint(changed):
        changed, middle = range(0), (1,) * len(middle)
    mask = spread(mask, old, changed)
    return views.reshape(mask, (*mask.shape[:lead], *middle, *mask.shape[len(old) - trail :]))


@mask_rule(views.Slice, views.Pad)
def on_grid(op: views.StridedSliceBase, given: Masks) -> Mask:
    mask, axes, shape = _only(given), masks.grid_axes(op), op.arg().shape
    if isinstance(op, views.Pad):
        if op.fill or not axes:
            return None if op.fill else mask
    elif mask is None or not (axes := axes & masks.varying_axes(mask, len(shape))):
        return mask
    mask = spread(_filled(op, mask), shape, axes)
    grid = [
        (op.starts[axis], op.steps[axis], op.shape[axis]) if axis in axes else (0, 1, size)
        for axis, size in enumerate(mask.shape)
    ]
    starts, steps, sizes = zip(*grid, strict=True)
    return masks.unless_everywhere(type(op)(mask, starts, steps, sizes).outputVariable())


@mask_rule(views.Concat)
def joined(op: views.Concat, given: Masks) -> Mask:
    parts = [_of_input(op, given, position) for position in range(len(op.inputs))]
    if all(part is None for part in parts):
        return None
    filled = [_filled(op, part) for part in parts]
    axes = {op.axis}.union(*(masks.varying_axes(part, op.output.ndim) for part in filled))
    pairs = zip(filled, op.inputs, strict=True)
    return views.Concat.of([spread(part, x.shape, axes) for part, x in pairs], op.axis)


@mask_rule(Windows, Overlap)
def slid(op: Windows | Overlap, given: Masks) -> Mask:
    mask, shape = _only(given), op.arg().shape
    if mask is None and (
        type(op) is Windows or all(s.stride == s.dilation == 1 for s in op.slides)
    ):
        return None
    count = len(shape) - 2
    mask = spread(_filled(op, mask), shape, op.split(range(len(shape)), count)[1])
    if type(op) is Windows:
        return Windows.of(mask, op.slides, op.channels_first)
    before, _, after = op.split(mask.shape, count)
    image = (*before, *op.split(op.output.shape)[1], *after)
    return masks.unless_everywhere(Overlap.of(mask, op.slides, op.channels_first, image))


@mask_rule(TakeAlong, ScatterAlong)
def indexed(op: AlongAxis, given: Masks) -> Mask:
    mask, (values, indices) = _only(given), op.inputs
    is_uniform = mask is None or op.axis not in masks.varying_axes(mask, values.ndim)
    if type(op) is TakeAlong and is_uniform:
        return mask
    axes = masks.varying_axes(indices, values.ndim) | {op.axis}
    return op.copy([spread(_filled(op, mask), values.shape, axes), indices]).outputVariable()


@mask_rule(reductions.Sum, Mean)
def summed(op: reductions.OverAxes, given: Masks) -> Mask:
    mask = any_along(_only(given), op.axes, op.arg().ndim)
    if mask is None:
        return None
    return views.reshape(mask, op.reduced_shape(masks.aligned(mask, op.arg().ndim).shape))


@mask_rule(reductions.Unbroadcast)
def unbroadcast(op: reductions.Unbroadcast, given: Masks) -> Mask:
    if (mask := _only(given)) is None:
        return None
    mask = spread(mask, op.arg().shape, ())
    pairs = zip(mask.shape, op.output.shape, strict=True)
    return reductions.unbroadcast(mask, tuple(1 if own == 1 else size for own, size in pairs))


def onwards(mask: Mask, model: SDVariable, axis: int, exclusive: bool, reverse: bool) -> Mask:
    """The elements from the first one that counts, along `axis`."""
    if mask is None or axis not in masks.varying_axes(mask, model.ndim):
        return mask
    return CumSum.of(spread(mask, model.shape, ()), axis, exclusive, reverse) > 0


@mask_rule(CumSum, LinearRecurrence)
def running(op: Running, given: Masks) -> Mask:
    mask = _only(given)
    if type(op) is CumSum and op.exclusive:  # even if all terms count, one result has none
        mask = spread(_filled(op, mask), op.output.shape, [op.axis])
        return op.copy([mask]).outputVariable() > 0
    return onwards(mask, op.output, op.axis, False, op.reverse)


@mask_rule(linear_algebra.Solve, linear_algebra.TriangularSolve)
def solved(op: linear_algebra.Solve, given: Masks) -> Mask:
    """Each column of the right side is a system of its own."""
    rows = op.output.ndim - min(op.arg(1).ndim, 2)
    if isinstance(op, linear_algebra.TriangularSolve):
        return onwards(given[1], op.output, rows, False, not op.lower)
    return any_along(given[1], [rows], op.output.ndim)


@mask_rule(linear_algebra.Cofactors, linear_algebra.MatrixExponential, MatrixFunction)
@mask_rule(FourierTransform)
def per_matrix(op: DynamicCustomOp, given: Masks) -> Mask:
    rank = op.output.ndim
    return any_along(_only(given), [rank - 2, rank - 1], rank)


def relabelled(mask: Mask, own: str, wanted: str) -> Mask:
    """Whether any element counts, for each position on the `wanted` axes."""
    mask = any_along(mask, [axis for axis, c in enumerate(own) if c not in wanted], len(own))
    if mask is None:
        return None
    size = dict(zip(own, masks.aligned(mask, len(own)).shape, strict=True))
    kept = [c for c in own if size[c] != 1]
    mask = views.reshape(mask, [size[c] for c in kept])
    mask = views.permute(mask, [kept.index(c) for c in wanted if c in kept])
    return views.reshape(mask, [size.get(c, 1) for c in wanted])


def _visible(weights: SDVariable) -> Mask:
    """The attention mask, if these are the weights of an attention op, or their transpose."""
    op = weights.op
    if type(op) is views.Permute:
        return permuted(op, {0: _visible(op.arg())})
    choice = op.arg().op if type(op) is Softmax else None
    if type(choice) is Where and choice.is_gate and literal_value(choice.arg(2).op) == -math.inf:
        return choice.arg()
    return None


@mask_rule(MatMul, Contract)
def multiplied(op: MatMul | Contract, given: Masks) -> Mask:
    [(position, mask)], labels = given.items(), product_labels(op)
    visible = _visible(op.arg()) if type(op) is MatMul and position else None
    if mask is not None and visible is not None:
        # A value counts only if one of the queries that count can see it.
        pair = spread(visible, op.arg().shape, ()), spread(mask, op.arg(1).shape, ())
        if pair[0].shape[-1] == pair[1].shape[-2] != 1:
            return op.copy([cast(each, FLOAT32) for each in pair]).outputVariable() > 0
    return relabelled(mask, labels[position], labels[2])
