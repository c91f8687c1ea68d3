"""Jacobians, Hessians and their products with vectors.

A Jacobian is the matrix of a linear function: the gradient as a function of its seed, or the
tangent as a function of the direction. That function is recorded once, and batched over the rows of
an identity matrix, which stays an implicit diagonal for as long as it can.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from symgraph.core import sizes
from symgraph.core.control_flow import record
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import BOOL, INT64
from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction, without_collection
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.sizes import Shape
from symgraph.core.tracing import define, trace
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.elementwise import Cast, Where, cast
from symgraph.ops.primitives.logic import And, Or
from symgraph.ops.primitives.reductions import AnyTrue
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import (
    View,
    broadcast_to,
    full_like,
    permute,
    reshape,
    slice_axis,
)
from symgraph.transforms import cost
from symgraph.transforms.autodiff.cotangents import Cotangent, total
from symgraph.transforms.autodiff.exposure import Exposure
from symgraph.transforms.autodiff.forward import push_forward
from symgraph.transforms.autodiff.gradients import (
    Derivative,
    as_seed,
    derive,
    gradients,
    require_floating,
    sweep,
)
from symgraph.transforms.batching.rows import STACKED, Rows
from symgraph.transforms.batching.vmap import for_all_rows

Linear: TypeAlias = Callable[[Cotangent], list[SDVariable]]

_CHUNK_ELEMENTS = 2**21  # in the largest array of one chunk of rows
_SLACK = 4  # estimates that differ by less than this factor count as equal


class _Matrices(NamedTuple):
    blocks: list[SDVariable]
    work: int
    least_work: int
    """That of one call of the linear function, and of writing the blocks."""


@transaction
@without_collection
def jacobians(
    graph: Graph, y: SDVariable, wrt: Sequence[SDVariable], gradient_for: SDVariable | None = None
) -> list[SDVariable]:
    """For each `x` of `wrt`, the derivatives of shape `y.shape + x.shape`.

    If `y` is the gradient for the variable `gradient_for`, they are named as blocks of a Hessian.
    """
    require_floating([y, *wrt])
    graph.require_not_folded(wrt, "differentiated by")
    bypassed = set[SDVariable]()

    def backward(seed: Cotangent) -> list[SDVariable]:
        found, skipped = sweep(graph, dict.fromkeys(wrt, Exposure.NONE), [y], [seed], ())
        bypassed.update(*skipped.values())
        return [part.value if (part := found[x]) else full_like(x, 0) for x in wrt]

    def forward(x: SDVariable, direction: Cotangent) -> list[SDVariable]:
        [part] = push_forward(graph, [y], {x: direction}, (), bypassed)
        return [cast(part.value if part else full_like(y, 0), x.dtype)]

    def name(x: SDVariable) -> str:
        if gradient_for is None:
            return f"{x.name}-jacobian"
        return f"{x.name}-hessian" if x is gradient_for else f"{gradient_for.name}-{x.name}-hessian"

    def build() -> list[Derivative]:
        blocks, work, least_work = _matrices(backward, y)
        is_tall = sum(cost.elements(x.shape) for x in wrt) < cost.elements(y.shape)
        if is_tall and work > _SLACK * least_work:
            with suppress(UnsupportedOperationError):  # some ops have only a first gradient
                others = [_matrices(partial(forward, x), x) for x in wrt]
                if sum(other.work for other in others) < work:
                    blocks = [
                        _with_axes_last(m.blocks[0], x.ndim)
                        for m, x in zip(others, wrt, strict=True)
                    ]
        return [
            Derivative(block, name(x), _derivation(y, [x], bypassed))
            for block, x in zip(blocks, wrt, strict=True)
        ]

    return derive(graph, build) if wrt else []


@transaction
def hessians(graph: Graph, y: SDVariable, wrt: Sequence[SDVariable]) -> list[list[SDVariable]]:
    if any(size != 1 for size in y.shape):
        raise ShapeError(f"a Hessian needs a scalar, unlike {y.describe()}: take that of its sum")
    slopes = gradients(graph, wrt, [y], [None])
    return [jacobians(graph, slope, wrt, x) for slope, x in zip(slopes, wrt, strict=True)]


@transaction
@without_collection
def jvp(
    graph: Graph,
    outputs: Sequence[SDVariable],
    wrt: Sequence[SDVariable],
    directions: Sequence[Operand],
) -> list[SDVariable]:
    """The derivative of each output as all of `wrt` move in their directions."""
    require_floating([*outputs, *wrt])
    graph.require_not_folded(wrt, "differentiated by")

    def build() -> list[Derivative]:
        tangents, bypassed = dict[SDVariable, Cotangent](), set[SDVariable]()
        for x, direction in zip(wrt, directions, strict=True):
            tangent = Cotangent(as_seed(x, direction))
            tangents[x] = total([tangents[x], tangent]) if x in tangents else tangent
        pushed = push_forward(graph, outputs, tangents, (), bypassed)
        return [
            Derivative(
                part.value if part else full_like(y, 0),
                f"{y.name}-jvp",
                _derivation(y, wrt, bypassed),
            )
            for y, part in zip(outputs, pushed, strict=True)
        ]

    return derive(graph, build)


def _derivation(y: SDVariable, wrt: Sequence[SDVariable], bypassed: set[SDVariable]) -> Derivation:
    return Derivation(frozenset([y]), frozenset(wrt), frozenset(bypassed))


def _with_axes_last(block: SDVariable, count: int) -> SDVariable:
    return permute(block, [*range(count, block.ndim), *range(count)])


def _matrices(linear: Linear, model: SDVariable) -> _Matrices:
    """`linear` of each unit array shaped like `model`, with `model`'s axes first."""
    graph, shape = model.graph, model.shape

    def of_mask(parameters: list[SDVariable]) -> list[SDVariable]:
        # The mask, unlike a seed of zeros and a one, keeps other elements' NaNs out.
        [mask] = parameters
        return linear(Cotangent(cast(mask, model.dtype), mask, mask))

    [body], captures, _ = record(graph, [(BOOL, shape)], [of_mask], hoist=True)
    shapes = [shape + body.shapes[number] for number in body.results]
    blocks = [*map(reshape, _all_at_once(graph, body, captures, shape), shapes)]
    program, once = trace(blocks, captures).program, cost.work(body)
    work, chunked_work = cost.work(program), once * cost.elements(shape)
    given = (*shapes, cost.largest(body), *(variable.shape for variable in captures))
    room = max(2 * _CHUNK_ELEMENTS, *(_SLACK * cost.elements(own) for own in given))
    if cost.elements(cost.largest(program)) > room and chunked_work <= _SLACK * work:
        blocks, work = (
            [*map(reshape, _in_chunks(graph, body, captures, shape), shapes)],
            chunked_work,
        )
    return _Matrices(blocks, work, once + sum(map(cost.elements, shapes)))


def _all_at_once(
    graph: Graph, body: Program, captures: Sequence[SDVariable], shape: Shape
) -> list[SDVariable]:
    """A unit mask is the product of one diagonal for each axis, so batch over each in turn."""

    def over_axis(axis: int, parameters: list[SDVariable]) -> list[SDVariable]:
        return for_all_rows(
            graph, body, [Rows(parameters[0], axis), *map(Rows, captures)], shape[axis]
        )

    for axis in reversed(range(len(shape))):
        if shape[axis] not in (0, 1):
            [body], captures, _ = record(
                graph, [(BOOL, shape)], [partial(over_axis, axis)], hoist=True
            )
    if 0 in shape:
        return [
            broadcast_to(Scalar.of(0, d, graph), shape + s) for d, s in body.types(body.results)
        ]
    return _on_true_mask(graph, body, captures)


def _on_true_mask(graph: Graph, body: Program, captures: Sequence[SDVariable]) -> list[SDVariable]:
    """Replay `body` on a mask that is true everywhere, without the ops that this decides."""
    true = set[SDVariable]()

    def filled(number: int) -> SDVariable:
        true.add(
            ones := broadcast_to(Scalar.of(1, body.dtypes[number], graph), body.shapes[number])
        )
        return ones

    def apply(instruction: Instruction, inputs: list[SDVariable]) -> Sequence[SDVariable]:
        op, is_true, y = instruction.op, [x in true for x in inputs], instruction.outputs[0]
        with graph.deriving(op.origin):
            if any(is_true) and not op.conditions:
                if isinstance(op, View | Cast | AnyTrue | Or) or (type(op) is And and all(is_true)):
                    return [filled(y)]
                if type(op) is And or (isinstance(op, Where) and is_true[0]):
                    kept = inputs[is_true[0]]
                    return [broadcast_to(cast(kept, body.dtypes[y]), body.shapes[y])]
            return define(graph, body, instruction, inputs)

    return evaluate(body, [filled(body.parameters[0]), *captures], apply, graph.add_constant)


def _in_chunks(
    graph: Graph, body: Program, captures: Sequence[SDVariable], shape: Shape
) -> list[SDVariable]:
    """A loop over as many rows at a time as fit in a bounded amount of memory."""
    count, each = (
        sizes.product(shape),
        sizes.product(max(cost.largest(body), shape, key=cost.elements)),
    )
    rows = sizes.maximum(sizes.minimum(count, _CHUNK_ELEMENTS // sizes.maximum(each, 1)), 1)
    chunks = (count + rows - 1) // rows
    positions = reshape(Arange.of(count, INT64, graph), shape)

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        own = reshape(
            parameters[0] * rows + Arange.of(rows, INT64, graph), (rows, *[1] * len(shape))
        )
        return for_all_rows(
            graph, body, [Rows(own.eq(positions), STACKED), *map(Rows, captures)], rows
        )

    stacked = scan(graph, step, [], [Arange.of(chunks, INT64, graph)], chunks)
    return [slice_axis(reshape(x, (chunks * rows, *x.shape[2:])), 0, 0, count) for x in stacked]
