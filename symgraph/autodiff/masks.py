"""Which elements a gradient really reaches.

The branch of a `where` that was not chosen gets the gradient 0, and 0 times an infinite slope is
NaN. So a gradient travels with a mask of the elements that matter, and each contribution is
zeroed outside it. A blanket "0 times infinity is 0" would also hide real faults; this does not.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import BUILT_IN_OPS, Gradients, register_in
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.ops import arithmetic, reductions, views
from symgraph.ops.activations import Relu
from symgraph.ops.elementwise import Cast, Elementwise, ElementwiseComposite, Where
from symgraph.ops.indexing import ScatterAlong, TakeAlong
from symgraph.ops.logic import IsNaN
from symgraph.ops.losses import CrossEntropy
from symgraph.ops.matrices import as_column, as_row
from symgraph.ops.modes import ByMode
from symgraph.ops.moments import Deviations
from symgraph.ops.normalization import BatchNorm, Normalization, TrainingBatchNorm
from symgraph.ops.products import MatMul
from symgraph.ops.scans import CumSum, Running
from symgraph.ops.softmax import OverClasses
from symgraph.ops.sources import Scalar
from symgraph.ops.windows import Overlap

_MOVES = (
    Overlap,
    views.View,
    views.Pad,
    views.Concat,
    TakeAlong,
    ScatterAlong,
    reductions.Unbroadcast,
)


def _built_in(*bases: type[DynamicCustomOp]) -> list[type[DynamicCustomOp]]:
    return [kind for kind in BUILT_IN_OPS.values() if issubclass(kind, bases)]


REACH: dict[type[DynamicCustomOp], Callable[[Any, SDVariable], Gradients]] = {}
"""From the mask of an op's output, those of the gradients that its rule returns."""

SELECTING = {
    Where,
    Relu,
    views.Slice,
    TakeAlong,
    arithmetic.Maximum,
    arithmetic.Minimum,
    reductions.Max,
    reductions.Min,
}
"""Ops that leave elements out, and so start a mask."""

KEEPS_ZEROS = {
    *_built_in(*_MOVES),
    *(
        arithmetic.Add,
        arithmetic.Subtract,
        arithmetic.Negative,
        arithmetic.Maximum,
        arithmetic.Minimum,
    ),
    *(Cast, Where, Relu, ByMode, reductions.Sum, reductions.Mean, CumSum),
}
"""Ops whose rules turn a zero gradient into zeros whatever the data, and need no masking."""

MIXING = {MatMul, BatchNorm, TrainingBatchNorm}
"""Ops whose rules sum over elements. Masks cost most here, so only a guard starts one for them."""

reach = partial(register_in, REACH)


def everywhere(variable: SDVariable) -> SDVariable:
    return views.broadcast_to(Scalar.of(True, bool, variable.sd), variable.shape)


def is_guard(op: DynamicCustomOp) -> bool:
    """Whether `op` is a `where` that the user wrote, and not part of another op or a gradient."""
    return type(op) is Where and op.origin.source is None and not op.origin.is_backward


def without_unreached(op: DynamicCustomOp, reached: Gradients) -> DynamicCustomOp:
    """`op` on data that is 0 outside its mask, for a rule that would sum the NaNs there."""
    inputs = list(op.inputs)
    for position in {MatMul: (0, 1), BatchNorm: (0,)}.get(type(op), ()):
        if (mask := reached[position]) is not None and inputs[position].dtype.kind == "f":
            inputs[position] = Where.of(mask, inputs[position], 0)
    copy = op.copy(inputs)
    copy.outputVariables()
    return copy


@reach(*_built_in(Elementwise, ElementwiseComposite))
def elementwise(op: DynamicCustomOp, mask: SDVariable) -> Gradients:
    return [mask] * len(op.inputs)


@reach(Where)
def where(op: Where, mask: SDVariable) -> Gradients:
    return [None, mask & op.arg(0), mask & ~op.arg(0)]


@reach(Relu)
def positive(op: Relu, mask: SDVariable) -> Gradients:
    return [mask & ~(op.arg() <= 0)]


@reach(MatMul)
def rows_and_columns(op: MatMul, mask: SDVariable) -> Gradients:
    left, right = op.inputs
    if right.ndim == 1:
        mask = as_column(mask)
    if left.ndim == 1:
        mask = as_row(mask)

    def used(operand: SDVariable, axis: int) -> SDVariable:
        if operand.ndim == 1:
            return views.broadcast_to(reductions.AnyTrue.of(mask), operand.shape)
        lines = reductions.AnyTrue.of(mask, axis, keepdims=True)
        shape = with_size(operand.shape, operand.ndim + axis, 1)
        return views.broadcast_to(reductions.unbroadcast(lines, shape), operand.shape)

    return [used(left, -1), used(right, -2)]


@reach(BatchNorm, TrainingBatchNorm)
def channels(op: Normalization, mask: SDVariable) -> Gradients:
    used = reductions.AnyTrue.of(mask, op.other_axes, keepdims=True)
    return [
        mask if type(op) is BatchNorm else views.broadcast_to(used, mask.shape),
        *(views.reshape(used, given.shape) if given.ndim else used for given in op.inputs[1:]),
    ]


@reach(arithmetic.Maximum, arithmetic.Minimum)
def extreme(op: Elementwise, mask: SDVariable) -> Gradients:
    x, y = op.inputs if type(op) is arithmetic.Maximum else op.inputs[::-1]
    return [mask & ~(x < y), mask & ~(x > y)]


@reach(*_built_in(*_MOVES))
def moved(op: DynamicCustomOp, mask: SDVariable) -> Gradients:
    return op.doDiff([mask])


@reach(*_built_in(reductions.OverAxes))
def reduced(op: reductions.OverAxes, mask: SDVariable) -> Gradients:
    return [views.broadcast_to(op.restore_axes(mask), op.arg().shape)]


@reach(reductions.Max, reductions.Min)
def reduced_to_extreme(op: reductions.OverAxes, mask: SDVariable) -> Gradients:
    x = op.arg()
    return [op.restore_axes(mask) & (x.eq(op.restore_axes(op.output)) | IsNaN.of(x))]


@reach(Deviations, *_built_in(OverClasses))
def whole_rows(op: Deviations | OverClasses, mask: SDVariable) -> Gradients:
    return [views.broadcast_to(reductions.AnyTrue.of(mask, op.axes, keepdims=True), mask.shape)]


@reach(*_built_in(CrossEntropy))
def positions(op: CrossEntropy, mask: SDVariable) -> Gradients:
    shape = op.arg(1).shape
    return [views.broadcast_to(mask.reshape(with_size(shape, op.axis, 1)), shape)] * 2


@reach(*_built_in(Running))
def earlier(op: Running, mask: SDVariable) -> Gradients:
    later = CumSum.of(mask, op.axis, getattr(op, "exclusive", False), not op.reverse)
    return [later > 0] * len(op.inputs)


@reach(ByMode)
def either_mode(op: ByMode, mask: SDVariable) -> Gradients:
    return [mask, mask]
