"""Batching loops and branches.

Where the rows agree on the way, the op stays one loop or branch around a batched body. Where they
do not, the body runs for all rows, and `where` keeps its results only for those that are live.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from symgraph.core.control_flow import Body, record, type_of
from symgraph.core.dtypes import INT64
from symgraph.core.program import Program
from symgraph.core.registry import register_in
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.softmax import OverClasses
from symgraph.ops.control_flow import IfCond, Loop, Scan, While, if_cond
from symgraph.ops.primitives import views
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.elementwise import Elementwise, Where, cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import AnyTrue, OverAxes
from symgraph.ops.primitives.sources import Arange, Scalar, Source
from symgraph.ops.primitives.views import along, broadcast_to, full_like, move_axis, reshape
from symgraph.transforms.autodiff.mask_rules import is_zero
from symgraph.transforms.batching.batcher import CONTROL_FLOW_RULES, Batcher, UnevenRowsError
from symgraph.transforms.batching.rows import SHARED, STACKED, Rows

_ZERO = -3
"""The layout of zeros, which can still become any other."""
_NEVER_FAIL = (
    *(Elementwise, ElementwiseComposite, views.View, views.Pad, views.Concat, Source),
    *(OverAxes, OverClasses, MatMul, Contract),
)


class _UnsettledError(Exception):
    """Abandons a recording whose layouts turned out too narrow."""


class _Layouts:
    """The layouts of a body's results. Each widens until it fits what every recording gives."""

    def __init__(self, count: Extent) -> None:
        self.count, self.of = count, dict[int, int]()

    def fit(self, results: Sequence[Rows]) -> list[SDVariable]:
        """The values in the agreed layouts. If one that is in use must widen, that raises."""
        is_settled = True
        for position, rows in enumerate(results):
            own = _ZERO if rows.layout == SHARED and is_zero(rows.value) else rows.layout
            old = self.of.setdefault(position, own)
            self.of[position] = own if old == _ZERO else old if own in (old, _ZERO) else STACKED
            is_settled &= self.of[position] == old
        if not is_settled:
            raise _UnsettledError
        pairs = zip(results, self.of.values(), strict=False)
        return [r.stacked(self.count) if layout == STACKED else r.value for r, layout in pairs]

    def rows(self, position: int, value: SDVariable) -> Rows:
        layout = self.of[position]
        return Rows(full_like(value, 0)) if layout == _ZERO else Rows(value, layout)


def _chosen(is_live: SDVariable, new: SDVariable, old: SDVariable) -> SDVariable:
    return Where.of(along(is_live, 0, new.ndim), new, old)


def _within(batcher: Batcher, predicate: Rows) -> SDVariable:
    """The rows that are live and for which a one-element predicate holds."""
    holds = reshape(predicate.stacked(batcher.count), (batcher.count,))
    return holds if batcher.live is None else holds & batcher.live


@register_in(CONTROL_FLOW_RULES, Scan, While)
def loop(batcher: Batcher, op: Loop, inputs: Sequence[Rows]) -> Sequence[Rows]:
    layouts, count = _Layouts(batcher.count), op.carry_count
    if isinstance(op, Scan) and op.steps in batcher.steps:
        layouts.of = dict.fromkeys(range(count), STACKED)
    elif not op.symbols_in_use().isdisjoint(map(str, batcher.steps)):
        raise UnevenRowsError
    while True:
        with suppress(_UnsettledError):
            return _loop(batcher, op, inputs, layouts)


def _loop(batcher: Batcher, op: Loop, inputs: Sequence[Rows], layouts: _Layouts) -> Sequence[Rows]:
    graph, count = batcher.graph, op.carry_count
    captures, own_steps = inputs[op.sequence_positions.stop :], batcher.steps.get(op.steps)
    # A step reads one position of a sequence's first axis, so the rows must lie on another.
    sequences = [
        Rows(move_axis(rows.stacked(batcher.count), 0, 1), STACKED)
        if rows.layout in (STACKED, 0)
        else Rows(rows.value, rows.layout - rows.is_diagonal)
        for rows in inputs[count : op.sequence_positions.stop]
    ]
    is_cut = own_steps is not None and isinstance(op, Scan)
    positions = [Arange.of(op.steps, INT64, graph)] if is_cut else []
    stacked_layouts: list[int] = []

    def arguments(parameters: list[SDVariable]) -> list[Rows]:
        elements = zip(parameters[count:], sequences, strict=False)
        carries = map(layouts.rows, range(count), parameters)
        return [*carries, *(Rows(x, rows.layout) for x, rows in elements), *captures]

    def test(parameters: list[SDVariable]) -> list[SDVariable]:
        [predicate] = batcher.run(op.bodies[0], arguments(parameters))
        if predicate.layout != SHARED:
            raise _UnevenStepsError
        return [predicate.value]

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        inner, is_live = batcher, None
        if own_steps is not None and is_cut:
            is_live = _within(batcher, Rows(parameters[-1] < own_steps, STACKED))
            inner = replace(batcher, live=is_live)
        results = inner.run(op.bodies[-1], arguments(parameters))
        carries = layouts.fit(results[:count])
        if is_live is not None:
            carries = [_chosen(is_live, *pair) for pair in zip(carries, parameters, strict=False)]
        stacked_layouts[:] = [rows.layout for rows in results[count:]]
        return carries + [rows.value for rows in results[count:]]

    starts, values = layouts.fit(inputs[:count]), [rows.value for rows in sequences] + positions
    types = [*map(type_of, starts), *((v.dtype, v.shape[1:]) for v in values)]
    try:
        bodies = record(graph, types, [test, step][-len(op.bodies) :])
    except _UnevenStepsError:
        return _uneven_loop(batcher, op, inputs)
    outputs = op.like(bodies, starts, values)
    histories = [max(layouts.of[position], SHARED) for position in range(count)]
    stacked = map(_over_steps, outputs[count:], stacked_layouts + histories)
    return [*map(layouts.rows, range(count), outputs), *stacked]


class _UnevenStepsError(Exception):
    """The rows of a `While` do not all stop at once."""


def _over_steps(value: SDVariable, layout: int) -> Rows:
    """Results that a loop has stacked along a first axis of steps."""
    if layout == STACKED:
        return Rows(move_axis(value, 1, 0), STACKED)
    return Rows(value, layout + (layout >= 0))


def _uneven_loop(batcher: Batcher, op: Loop, inputs: Sequence[Rows]) -> Sequence[Rows]:
    """Runs until no row is live. It also carries which rows are, and how many steps each took."""
    (condition, body), count, rows = op.bodies, op.carry_count, batcher.count
    captures, starts = inputs[count:], [given.stacked(rows) for given in inputs[:count]]

    def goes_on(inner: Batcher, carries: Sequence[SDVariable]) -> SDVariable:
        [predicate] = inner.run(condition, [*(Rows(x, STACKED) for x in carries), *captures])
        return _within(inner, predicate)

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        *carries, is_live, steps = parameters
        inner = replace(batcher, live=is_live)
        results = inner.run(body, [*(Rows(x, STACKED) for x in carries), *captures])
        values = [result.stacked(rows) for result in results]
        carries = [_chosen(is_live, *pair) for pair in zip(values, carries, strict=False)]
        return [*carries, goes_on(inner, carries), steps + cast(is_live, INT64), *values[count:]]

    starts += [goes_on(batcher, starts), broadcast_to(Scalar.of(0, INT64, batcher.graph), (rows,))]
    bodies = record(batcher.graph, [*map(type_of, starts)], [lambda p: [AnyTrue.of(p[-2])], step])
    outputs = op.like(bodies, starts, [])
    batcher.steps[op.steps] = outputs[count + 1]
    stacked = (_over_steps(output, STACKED) for output in outputs[count + 2 : -2])
    return [*(Rows(output, STACKED) for output in outputs[:count]), *stacked]


@register_in(CONTROL_FLOW_RULES, IfCond)
def branch(batcher: Batcher, op: IfCond, inputs: Sequence[Rows]) -> Sequence[Rows]:
    (predicate, *captures), layouts = inputs, _Layouts(batcher.count)
    if not op.symbols_in_use().isdisjoint(map(str, batcher.steps)):
        raise UnevenRowsError
    if predicate.layout != SHARED:
        if op.found_symbols():
            raise UnevenRowsError
        holds = reshape(predicate.stacked(batcher.count), (batcher.count,))
        sides = zip(op.bodies, (holds, ~holds), strict=True)
        if_true, if_false = (_side(batcher, body, captures, own) for body, own in sides)
        return [
            Rows(_chosen(holds, *pair), STACKED) for pair in zip(if_true, if_false, strict=True)
        ]

    def batched(body: Program) -> Body:
        return lambda _: layouts.fit(batcher.run(body, captures))

    while True:
        with suppress(_UnsettledError):
            bodies = record(batcher.graph, [], [*map(batched, op.bodies)], is_conditional=True)
            pairs = zip(op.outputs, layouts.of.values(), strict=True)
            shapes = [(batcher.count,) * (layout == STACKED) + y.shape for y, layout in pairs]
            outputs = IfCond(predicate.value, bodies).join(batcher.graph, like=shapes)
            return [*map(layouts.rows, range(len(outputs)), outputs)]


def _side(
    batcher: Batcher, body: Program, captures: Sequence[Rows], holds: SDVariable
) -> list[SDVariable]:
    """One branch, for all rows. One that can fail runs only if some row takes it."""
    is_live, graph = _within(batcher, Rows(holds, STACKED)), batcher.graph

    def taken(_: list[SDVariable]) -> list[SDVariable]:
        results = replace(batcher, live=is_live).run(body, captures)
        return [rows.stacked(batcher.count) for rows in results]

    def skipped(_: list[SDVariable]) -> list[SDVariable]:
        zeros = (Scalar.of(0, dtype, graph) for dtype, _ in body.types(body.results))
        return [
            broadcast_to(z, (batcher.count, *body.shapes[n]))
            for z, n in zip(zeros, body.results, strict=True)
        ]

    return if_cond(AnyTrue.of(is_live), taken, skipped) if may_fail(body) else taken([])


def may_fail(program: Program) -> bool:
    """Whether it could raise an error or never end, on values that it was not meant for."""
    return any(
        op.conditions
        or not (op.is_built_in and isinstance(op, _NEVER_FAIL))
        or isinstance(op, CheckIndex)
        or (type(op) is Power and op.output.dtype.kind != "f")
        for op, _, _ in program.instructions
    )
