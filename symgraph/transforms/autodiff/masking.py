"""Making what a gradient rule built respect the masks of its cotangents.

Rules are only mathematics, and users write them too. So the sweep runs a rule as it is, and then
builds again the nodes that depend on a cotangent, with a mask beside each.
"""

import math
from collections.abc import Callable, Sequence

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import type_of
from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import Gradients
from symgraph.core.tracing import replay, topological_order
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.matrix_functions import MatrixFunction
from symgraph.ops.expressions.matrices import offsets_like
from symgraph.ops.primitives import arithmetic, linear_algebra, reductions, views
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where, cast, gate
from symgraph.ops.primitives.functions import Sin
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.scans import LinearRecurrence
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.cotangents import Cotangent
from symgraph.transforms.autodiff.mask_rules import (
    MASK_RULES,
    either,
    onwards,
    relabelled,
)
from symgraph.transforms.autodiff.masks import Mask

Tracked = dict[int, Cotangent]
"""The inputs of an op that are cotangents, by position."""

_SCALING = (arithmetic.Multiply, arithmetic.Divide)
_PRODUCTS = (MatMul, Contract)
_SOLVING = (LinearRecurrence, linear_algebra.Solve)
# These keep elements apart, so what lies outside a mask can be left for later.
_SEPARATE = (views.View, views.Pad, views.Concat, TakeAlong, Cast, Where, arithmetic.Negative)


def apply_masked(
    rule: Callable[[list[SDVariable | None]], Gradients],
    cotangents: Sequence[Cotangent | None],
    data: Sequence[SDVariable],
) -> list[Cotangent | None]:
    """The results of `rule`, which may read `data` besides the values of the cotangents."""
    # Copies, since one variable may stand for two cotangents, or for data as well.
    seeds = [None if given is None else +given.value for given in cotangents]
    found = {s: c for s, c in zip(seeds, cotangents, strict=True) if s is not None and c}
    results = rule(seeds)
    # A comparison of a cotangent, and what follows from it alone, is data like any other.
    rebuilt: dict[SDVariable, SDVariable] = {}
    for op in topological_order([r for r in results if r is not None], [*found, *data]):
        outputs = op.outputs
        if any(x in rebuilt for x in op.inputs):
            op = op.copy([rebuilt.get(x, x) for x in op.inputs])
            rebuilt.update(zip(outputs, op.outputVariables(), strict=True))
        if tracked := {p: found[x] for p, x in enumerate(op.inputs) if x in found}:
            for output, part in zip(outputs, _masked(op, tracked), strict=True):
                if is_floating(output.dtype):
                    found[output] = part
                    rebuilt.pop(output, None)
                else:
                    rebuilt[output] = part.value
    return [None if r is None else found.get(r) or Cotangent(rebuilt.get(r, r)) for r in results]


def _masked(op: DynamicCustomOp, tracked: Tracked) -> Sequence[Cotangent]:
    if _is_linear(op, tracked):
        return [_linear(op, tracked)]
    if not isinstance(op, Composite):
        return _general(op, tracked)
    composite, inputs, graph, origin = op, list(op.inputs), op.output.graph, op.derived_origin()

    def decompose(seeds: list[SDVariable | None]) -> Gradients:
        given = [x if s is None else s for x, s in zip(inputs, seeds, strict=True)]
        return replay(graph, composite.decomposition(graph, [*map(type_of, given)]), given, origin)

    results = apply_masked(decompose, [*map(tracked.get, range(len(inputs)))], inputs)
    return [result for result in results if result]


def _is_linear(op: DynamicCustomOp, tracked: Tracked) -> bool:
    if type(op) not in MASK_RULES or not is_floating(op.output.dtype):
        return False
    if isinstance(op, _SOLVING):
        return [*tracked] == [1]
    if type(op) is arithmetic.Divide:
        return [*tracked] == [0]
    if isinstance(op, linear_algebra.Directional) and 0 in tracked:
        return False
    return len(tracked) == 1 or not isinstance(op, (*_SCALING, *_PRODUCTS, linear_algebra.MatrixOp))


def _inputs(op: DynamicCustomOp, tracked: Tracked) -> list[SDVariable]:
    return [tracked[p].value if p in tracked else x for p, x in enumerate(op.inputs)]


def _linear(op: DynamicCustomOp, tracked: Tracked) -> Cotangent:
    if type(op) is views.Identity:
        return tracked[0]
    rule, is_gate = MASK_RULES[type(op)], isinstance(op, Where) and op.is_gate
    mask = guard = rule(op, {p: given.mask for p, given in tracked.items()})
    if is_gate or any(given.guard is not given.mask for given in tracked.values()):
        guard = (either if is_gate else rule)(op, {p: c.guard for p, c in tracked.items()})
    if mask is None or not _keeps_masked_apart(op, tracked, mask):
        tracked = {position: given.cleaned() for position, given in tracked.items()}
        inputs = _without_unreached(op, _inputs(op, tracked), tracked)
    else:
        inputs = _inputs(op, tracked)
    is_clean = all(given.is_clean for given in tracked.values()) and _keeps_zeros(op, tracked)
    value = op.copy(inputs).outputVariable()
    return Cotangent(value, mask, None if mask is None else guard, is_clean or mask is None)


def _keeps_masked_apart(op: DynamicCustomOp, tracked: Tracked, result: SDVariable) -> bool:
    """Whether no element outside an input's mask goes into one inside the result's."""
    if isinstance(op, Where) and op.is_gate:
        return len(tracked) == 1 or all(given.mask is result for given in tracked.values())
    if isinstance(op, (*_SEPARATE, *_SCALING)):
        return True
    position, (_, mask, *_) = next(iter(tracked.items()))
    if isinstance(op, _PRODUCTS):
        labels = product_labels(op)
        varying = () if mask is None else masks.varying_axes(mask, len(labels[position]))
        return all(labels[position][axis] in labels[2] for axis in varying)
    is_sum = type(op) in (arithmetic.Add, arithmetic.Subtract)
    return is_sum and all(given.mask is result for given in tracked.values())


def _keeps_zeros(op: DynamicCustomOp, tracked: Tracked) -> bool:
    if isinstance(op, _SCALING):
        factor = op.arg(int(0 in tracked)).op
        number = factor.value if type(factor) is Scalar else math.nan
        return isinstance(number, sizes.Size) or 0 < abs(number) < math.inf
    return not isinstance(op, (*_PRODUCTS, *_SOLVING, linear_algebra.MatrixOp, MatrixFunction))


def _without_unreached(
    op: DynamicCustomOp, inputs: list[SDVariable], tracked: Tracked
) -> list[SDVariable]:
    """The inputs, without the data that meets only zeros of the cotangent, and would be summed."""
    position, (_, mask, guard, *_) = next(iter(tracked.items()))
    choose, other = gate if guard is None else Where.of, 1 - position
    used: Mask = None
    if isinstance(op, _PRODUCTS):
        labels = product_labels(op)
        shared = [axis for axis, size in enumerate(inputs[other].shape) if size == 1]
        used = relabelled(mask, labels[position], labels[other])
        used = masks.any_along(used, shared, inputs[other].ndim)
    elif isinstance(op, LinearRecurrence):
        used = onwards(mask, op.output, op.axis, True, op.reverse)
    elif isinstance(op, linear_algebra.TriangularSolve) and op.arg(1).ndim > 1:
        rank = op.output.ndim
        rows = masks.any_along(MASK_RULES[type(op)](op, {1: mask}), [rank - 1], rank)
        if rows is not None:
            rows = masks.aligned(rows, rank)
            both = rows & views.move_axis(rows, -1, -2)
            inputs[0] = choose(
                both, inputs[0], cast(offsets_like(inputs[0]).eq(0), inputs[0].dtype)
            )
    if used is not None and is_floating(inputs[other].dtype):
        inputs[other] = choose(used, inputs[other], 0)
    return inputs


def _general(op: DynamicCustomOp, tracked: Tracked) -> list[Cotangent]:
    """For an op of unknown structure, such as a user's kernel for a backward pass."""
    tracked = {position: given.cleaned() for position, given in tracked.items()}
    inputs = _inputs(op, tracked)
    results = op.copy(inputs).outputVariables()
    if all(given.mask is None for given in tracked.values()):
        return [*map(Cotangent, results)]
    if isinstance(op, Elementwise) and op.is_built_in:
        reach = masks.union(given.mask for given in tracked.values())
        reached = [masks.uniform(op.output, True) if reach is None else reach]
    else:
        reached = _probed(op, inputs, tracked, results)
    found = []
    for result, mask in zip(results, reached, strict=True):
        if not is_floating(result.dtype):
            found.append(Cotangent(result))
            continue
        # A finite result is never changed, so a probe that misses an element does no harm there.
        mask |= IsFinite.of(result) & result.neq(0)
        found.append(Cotangent(result, mask, mask, is_clean=False))
    return found


def _probed(
    op: DynamicCustomOp, inputs: list[SDVariable], tracked: Tracked, results: list[SDVariable]
) -> list[SDVariable]:
    """The results that the cotangents reach, found by running the op again on harmless data."""
    probes = []
    for position, x in enumerate(inputs):
        if position in tracked:
            # Irregular weights, so that their effects do not cancel.
            count = Arange.of(sizes.product(x.shape), FLOAT64, x.graph)
            weights = cast(views.reshape(2 + Sin.of(count), x.shape), x.dtype)
            x = weights if (mask := tracked[position].mask) is None else gate(mask, weights, 0)
        elif is_floating(x.dtype):
            is_fine = IsFinite.of(x)
            for result in results:
                if result.shape == x.shape:
                    is_fine &= IsFinite.of(result)
            # A value that the op has already taken is likely to lie in its domain.
            largest = reductions.largest(gate(is_fine, x, -math.inf), tuple(range(x.ndim)))
            x = gate(is_fine, x, gate(IsFinite.of(largest), largest, 0.5))
        probes.append(views.StopGradient.of(x))
    return [result.neq(0) for result in op.copy(probes).outputVariables()]
