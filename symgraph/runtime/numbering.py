"""Writing ordered ops into a plan, merging duplicates and folding constants on the way."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.errors import FeedError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, is_static
from symgraph.core.subgraph import ControlFlow
from symgraph.core.traversal import GraphView
from symgraph.core.variable import SDVariable, VariableType
from symgraph.runtime.plan import Instruction, Plan

# Folding must not turn a few numbers into a large array that the plan then keeps.
_FREELY_FOLDED_ELEMENTS = 256


class Numbering:
    def __init__(self, graph: Graph, view: GraphView, optimise: bool, fold: bool) -> None:
        self.graph, self.view, self.optimise, self.fold = graph, view, optimise, fold
        self.plan = Plan()
        self._values: dict[SDVariable, int] = {}
        self._computed: dict[tuple[Any, ...], tuple[int, ...]] = {}

    def require_feeds(self, leaves: Iterable[SDVariable]) -> None:
        unfed = (variable for variable in leaves if variable not in self.view.leaves)
        missing = [v for v in unfed if v.variable_type is VariableType.PLACEHOLDER]
        if missing:
            listed = "; ".join(f"{v.describe()}, defined at {v.line}" for v in missing)
            raise FeedError(f"the outputs need a feed for the placeholder {listed}")

    def _new_value(self, variable: SDVariable) -> int:
        self.plan.dtypes.append(variable.dtype)
        self.plan.shapes.append(variable.shape)
        return len(self.plan.dtypes) - 1

    def value(self, variable: SDVariable) -> int:
        """The number of a variable's value; a leaf gets one at its first use."""
        variable = self.view.resolve(variable)
        number = self._values.get(variable)
        if number is None:
            number = self._values[variable] = self._new_value(variable)
            if variable in self.view.leaves:
                self.plan.fed[variable] = number
            elif self.fold and variable.variable_type is VariableType.CONSTANT:
                assert variable.array is not None
                self.plan.constants[number] = variable.array
            else:
                self.plan.stored[variable] = number
        return number

    def add(self, op: DynamicCustomOp) -> None:
        values, plan = self._values, self.plan
        inputs = tuple([values[v] if v in values else self.value(v) for v in op.inputs])
        resolved = op.with_sizes(self.graph.sizes.resolve) if op.iArgs else op
        # A user's op may keep state that its argument lists do not show, so it always runs.
        bodies = op.subgraphs if isinstance(op, ControlFlow) else ()
        parts = [op, *(inner for body in bodies for inner in body.ops())]
        is_pure = self.optimise and all(
            p.is_built_in and not p.has_data_dependent_shape for p in parts
        )
        key = resolved.identity(inputs) if is_pure else ()
        outputs = self._computed.get(key) if is_pure else None
        if outputs is None:
            outputs = self._computed[key] = tuple(map(self._new_value, op.outputs))
            instruction = Instruction(resolved, inputs, outputs)
            is_constant = is_pure and self.fold and all(map(plan.constants.__contains__, inputs))
            if bodies or not (is_constant and self._fold(instruction)):
                plan.instructions.append(instruction)
        for position, output in enumerate(op.outputs):
            if output not in self.view.leaves and output not in self.view.replacements:
                values[output] = outputs[position]

    def _fold(self, instruction: Instruction) -> bool:
        op, inputs, outputs = instruction
        constants = self.plan.constants
        if not is_static(op.iArgs):
            return False
        arrays = [constants[number] for number in inputs]
        allowed = max(sum(array.size for array in arrays), _FREELY_FOLDED_ELEMENTS)
        shapes: list[Any] = [self.plan.shapes[number] for number in outputs]
        if not all(is_static(shape) and math.prod(shape) <= allowed for shape in shapes):
            return False
        with op.blamed(), np.errstate(all="ignore"):
            constants.update(zip(outputs, map(np.asarray, op.exec(*arrays)), strict=True))
        return True

    def add_conditions(self, op: DynamicCustomOp) -> None:
        resolve = self.graph.sizes.resolve
        for condition in op.conditions:
            resolved = condition._replace(
                left=resolve(condition.left), right=resolve(condition.right)
            )
            self.plan.conditions.setdefault(resolved, op)

    def add_broadcast_conditions(self) -> None:
        """A size that came of broadcasting can be in use although the op that made it is not."""
        arguments = {size: op for op, *_ in self.plan.instructions for size in op.iArgs}
        for size, op in arguments.items():
            for result, members in sizes.broadcasts(size):
                what = f"the sizes in {result} do not broadcast"
                for member in members:
                    condition = Condition(member, "broadcast to", result, what)
                    self.plan.conditions.setdefault(condition, op)

    def finish(self, roots: Sequence[SDVariable]) -> Plan:
        plan = self.plan
        plan.results = [self.value(root) for root in roots]
        plan.used = used = {
            *plan.results,
            *(n for instruction in plan.instructions for n in instruction.inputs),
        }
        plan.constants = {n: array for n, array in plan.constants.items() if n in used}
        return plan
