"""Masks: bool variables that say which elements of a cotangent count. None means all of them.

A mask only has to broadcast to its cotangent, and is kept as small as it can be. One that is
provably true everywhere is dropped, and then costs nothing in a run.
"""

import math
import operator
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.composite import Composite
from symgraph.core.dtypes import BOOL, Array
from symgraph.core.program import Instruction, evaluate
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Shape
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.indexing import ScatterAlong
from symgraph.ops.primitives.logic import Not
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import AnyTrue
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import BroadcastTo, Pad, StridedSliceBase, broadcast_to, reshape

Mask: TypeAlias = SDVariable | None

# Bounds on the work spent on proving that a mask is true everywhere.
_MOST_OPS, _MOST_ELEMENTS = 64, 2**20


def uniform(model: SDVariable, truth: bool) -> SDVariable:
    """A scalar mask in the graph of `model`."""
    return Scalar.of(truth, BOOL, model.graph)


def aligned(mask: SDVariable, rank: int) -> SDVariable:
    return reshape(mask, (1,) * (rank - mask.ndim) + mask.shape)


def varying_axes(mask: SDVariable, rank: int) -> set[int]:
    return {axis for axis, size in enumerate(mask.shape, rank - mask.ndim) if size != 1}


def spread(mask: SDVariable, shape: Shape, axes: Collection[int]) -> SDVariable:
    """`mask` with the sizes of `shape` on these axes and wherever it varies, and 1 elsewhere."""
    full = varying_axes(mask, len(shape)).union(axes)
    return broadcast_to(mask, tuple(n if axis in full else 1 for axis, n in enumerate(shape)))


def grid_axes(op: StridedSliceBase) -> set[int]:
    """The axes that a slice or a padding changes."""
    axes = enumerate(zip(op.starts, op.steps, op.shape, op.arg().shape, strict=True))
    return {axis for axis, (start, step, new, old) in axes if (start, step, new) != (0, 1, old)}


def unless_everywhere(mask: Mask) -> Mask:
    if mask is None or not _is_constant(mask, iter(range(_MOST_OPS))):
        return mask
    with np.errstate(all="ignore"):
        [value] = evaluate(trace([mask]).program, [], _execute)
    return None if value.all() else mask


def _execute(instruction: Instruction, arrays: list[Array]) -> Iterable[Array]:
    return map(np.asarray, instruction.op.exec(*arrays))


def _is_constant(variable: SDVariable, budget: Iterator[int]) -> bool:
    """Whether it is a short formula over numbers alone."""
    op = variable.op
    shape: Any = variable.shape
    if op is None or next(budget, None) is None or op.may_find_sizes:
        return False
    if isinstance(op, ByMode | Composite):  # neither has one kernel to run
        return False
    is_small = is_static((*shape, *op.iArgs)) and math.prod(shape) <= _MOST_ELEMENTS
    return is_small and all(_is_constant(given, budget) for given in op.inputs)


def union(masks: Iterable[Mask]) -> Mask:
    distinct = dict.fromkeys(masks)
    if None in distinct:
        return None
    terms: dict[SDVariable, None] = distinct  # type: ignore[assignment]
    for op in [mask.op for mask in terms]:
        if type(op) is Not and op.arg() in terms:
            return None
        if type(op) is AnyTrue and op.keepdims:
            terms.pop(op.arg(), None)
    return unless_everywhere(reduce(operator.or_, terms)) if len(terms) > 1 else next(iter(terms))


def intersection(first: Mask, second: Mask) -> Mask:
    return second if first is None else first if second is None else first & second


def any_along(mask: Mask, axes: Collection[int], rank: int) -> Mask:
    """Whether any element along these axes counts. The axes are kept."""
    if mask is None:
        return None
    op, reduced = mask.op, varying_axes(mask, rank).intersection(axes)
    if not reduced:
        return mask
    # Moving elements along these axes does not change the answer.
    if mask.ndim == rank and (
        type(op) is BroadcastTo
        or (type(op) is Pad and not op.fill and grid_axes(op) <= reduced)
        or (type(op) is ScatterAlong and op.axis in reduced)
    ):
        return unless_everywhere(any_along(op.arg(), axes, rank))
    return unless_everywhere(AnyTrue.of(aligned(mask, rank), sorted(reduced), keepdims=True))
