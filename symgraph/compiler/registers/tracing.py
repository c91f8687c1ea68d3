"""Evaluating a program on arrays of scalar nodes, by a table of rules."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from symgraph.compiler.registers.arrays import Memory, Tensor, constant
from symgraph.compiler.registers.scalars import Node, ScalarGraph, Unsuitable
from symgraph.core.dtypes import DType
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.registry import register_in
from symgraph.core.shapes import Condition, symbols_of
from symgraph.core.sizes import Shape, Size


class Site(NamedTuple):
    """An instruction that is being traced."""

    graph: ScalarGraph
    program: Program
    instruction: Instruction

    @property
    def op(self) -> Any:
        return self.instruction.op

    @property
    def shape(self) -> Shape:
        return self.program.shapes[self.instruction.outputs[0]]

    @property
    def dtype(self) -> DType:
        return self.program.dtypes[self.instruction.outputs[0]]


SCALAR_RULES: dict[type, Callable[..., Any]] = {}
"""By op class, `rule(site, *inputs)`, which returns the output, or a list of them."""
scalarises = partial(register_in, SCALAR_RULES)


def require_native(program: Program, numbers: Iterable[int]) -> None:
    if any(0 in program.shapes[n] for n in numbers):
        raise Unsuitable


def _holds(graph: ScalarGraph, condition: Condition) -> Node:
    left, right = graph.size(condition.left), graph.size(condition.right)
    if condition.relation == "index":
        return ~(left < 0) & (left < right)
    if condition.relation == "be at least":
        return right <= left
    return left.equals(right) | (left.equals(1) & (condition.relation == "broadcast to"))


def trace(graph: ScalarGraph, body: Program, arguments: Sequence[Tensor]) -> list[Tensor]:
    """The body's results."""
    graph.hidden_symbols.update(body.found_sizes)
    if body.conditions:
        told = {size for number in body.parameters for size in body.shapes[number]}
        needed = symbols_of((condition.left, condition.right) for condition in body.conditions)
        if not needed <= {size.text for size in told if isinstance(size, Size)}:
            raise Unsuitable
        for condition in body.conditions:
            graph.fail_if(~_holds(graph, condition))
        arguments = [x.pinned() if isinstance(x, Memory) else x for x in arguments]
    require_native(body, body.constants)

    def apply(instruction: Instruction, inputs: list[Tensor]) -> list[Tensor]:
        if type(instruction.op) not in SCALAR_RULES:
            raise Unsuitable
        require_native(body, instruction.outputs)
        outputs = SCALAR_RULES[type(instruction.op)](Site(graph, body, instruction), *inputs)
        return outputs if isinstance(outputs, list) else [outputs]

    return evaluate(body, arguments, apply, partial(constant, graph))
