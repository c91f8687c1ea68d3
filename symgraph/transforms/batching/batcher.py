"""Running through a program with the values of all rows, which defines the batched ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from symgraph.core.composite import Composite
from symgraph.core.control_flow import type_of
from symgraph.core.dtypes import INT64
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Origin
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.shapes import symbols_of
from symgraph.core.sizes import Extent
from symgraph.core.tracing import define
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.normalization import Normalization
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Elementwise, Where, cast
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.ops.primitives.reductions import ArgMax, OverAxes
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import BroadcastTo, Identity, along
from symgraph.transforms.batching.diagonals import through_diagonal
from symgraph.transforms.batching.rows import SHARED, STACKED, Rows
from symgraph.transforms.batching.rules import rule_for

CONTROL_FLOW_RULES: dict[type, Callable[[Batcher, Any, Sequence[Rows]], Sequence[Rows]]] = {}


class UnevenRowsError(Exception):
    """Some value has a size that differs from row to row, so the rows cannot be stacked."""


@dataclass(frozen=True)
class Batcher:
    graph: Graph
    count: Extent
    """The number of rows."""
    live: SDVariable | None = None
    """The rows that a loop or a branch really runs for; at least one, and None for all."""
    steps: dict[Extent, SDVariable] = field(default_factory=dict)
    """Each row's own number of steps in a loop, by the symbol for the largest of them."""

    def run(
        self, program: Program, arguments: Sequence[Rows], origin: Origin | None = None
    ) -> list[Rows]:
        """The new nodes keep the origins of the program's ops, unless one is given."""

        def apply(instruction: Instruction, inputs: list[Rows]) -> Sequence[Rows]:
            op = instruction.op
            with self.graph.deriving(origin or op.origin):
                is_uneven = bool(self.steps) and self._sees_uneven_steps(op)
                if is_uneven or any(rows.layout != SHARED for rows in inputs):
                    return _checked(op, self._apply(op, inputs, is_uneven))
                values = [rows.value for rows in inputs]
                return [*map(Rows, define(self.graph, program, instruction, values))]

        return evaluate(program, arguments, apply, lambda a: Rows(self.graph.add_constant(a)))

    def _sees_uneven_steps(self, op: DynamicCustomOp) -> bool:
        used = op.symbols_in_use() | symbols_of(x.shape for x in op.inputs)
        return not used.isdisjoint(map(str, self.steps))

    def _apply(self, op: DynamicCustomOp, inputs: list[Rows], is_uneven: bool) -> Sequence[Rows]:
        if op.bodies:
            return CONTROL_FLOW_RULES[type(op)](self, op, inputs)
        if is_uneven:
            return [self._with_uneven_steps(op, inputs)]
        rule, has_diagonal = rule_for(op), any(rows.is_diagonal for rows in inputs)
        if isinstance(op, Composite) and (has_diagonal or not rule) and _may_inline(op):
            body = op.decomposition(self.graph, [*map(type_of, op.inputs)])
            if body.found_sizes and op.found_symbols():
                raise UnevenRowsError
            return self.run(body, inputs, self.graph.builder.origin)
        if has_diagonal and (result := through_diagonal(op, self.count, inputs)):
            return [result]
        inputs = [Rows(r.stacked(self.count), STACKED) if r.is_diagonal else r for r in inputs]
        inputs = self._made_safe(op, inputs, is_known=rule is not None)
        outputs = rule(op, self.count, *inputs) if rule else self._row_by_row(op, inputs)
        return [Rows(output, STACKED) for output in outputs]

    def _with_uneven_steps(self, op: DynamicCustomOp, inputs: list[Rows]) -> Rows:
        """Past a row's own steps its values are padding, which only these ops are sure to skip."""
        if isinstance(op, Scalar) and op.value in self.steps:
            return Rows(cast(self.steps[op.value], op.dtype), STACKED)
        rule = rule_for(op)
        if rule is None or not isinstance(op, Elementwise | Identity | BroadcastTo):
            raise UnevenRowsError
        return Rows(
            rule(op, self.count, *(Rows(r.stacked(self.count), STACKED) for r in inputs))[0],
            STACKED,
        )

    def _made_safe(self, op: DynamicCustomOp, inputs: list[Rows], is_known: bool) -> list[Rows]:
        """A row that is not live must not fail a check, so it repeats a row that is."""
        if self.live is None or self.count == 0:
            return inputs
        is_whole_power = type(op) is Power and op.output.dtype.kind != "f"
        checks_all = not is_known or is_whole_power or isinstance(op, MatrixOp | CheckRange)
        everyone = Arange.of(self.count, INT64, self.graph)
        donors = Where.of(self.live, everyone, ArgMax.of(self.live))
        return [
            Rows(TakeAlong.of(x, along(donors, 0, x.ndim), 0), STACKED)
            if layout == STACKED and (checks_all or (p in op.index_inputs and x.dtype.kind in "iu"))
            else Rows(x, layout)
            for p, (x, layout) in enumerate(inputs)
        ]

    def _row_by_row(self, op: DynamicCustomOp, inputs: Sequence[Rows]) -> list[SDVariable]:
        if op.found_symbols():
            raise UnevenRowsError

        def step(row: list[SDVariable]) -> Sequence[SDVariable]:
            own = iter(row)
            return op.copy(
                [next(own) if r.is_stacked else r.value for r in inputs]
            ).outputVariables()

        return scan(self.graph, step, [], [r.value for r in inputs if r.is_stacked], self.count)


def _may_inline(op: Composite) -> bool:
    """The parts of an op with a gradient of its own would give another, or none that is stable."""
    return not op.has_own_gradient or isinstance(op, OverAxes | Normalization)


def _checked(op: DynamicCustomOp, outputs: Sequence[Rows]) -> Sequence[Rows]:
    """The outputs, in runs that meet the conditions which the op has for one row."""
    if not op.conditions or op.bodies:
        return outputs
    checks = [Identity(rows.value) for rows in outputs]
    results = [r._replace(value=c.outputVariable()) for r, c in zip(outputs, checks, strict=True)]
    for check in checks:
        check.conditions = op.conditions
    return results
