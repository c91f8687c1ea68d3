"""Evaluating a program on arrays of scalar nodes, by a table of rules."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from symgraph.compiler.registers.arrays import Tensor, constant
from symgraph.compiler.registers.scalars import ScalarGraph, Unsuitable
from symgraph.core.dtypes import FLOAT16, DType
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.registry import register_in
from symgraph.core.sizes import Shape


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
    if any(program.dtypes[n] == FLOAT16 or 0 in program.shapes[n] for n in numbers):
        raise Unsuitable


def trace(graph: ScalarGraph, body: Program, arguments: Sequence[Tensor]) -> list[Tensor]:
    """The body's results. Only Python can check its conditions on sizes, so it may have none."""
    if body.conditions:
        raise Unsuitable
    require_native(body, body.constants)

    def apply(instruction: Instruction, inputs: list[Tensor]) -> list[Tensor]:
        if type(instruction.op) not in SCALAR_RULES:
            raise Unsuitable
        require_native(body, instruction.outputs)
        outputs = SCALAR_RULES[type(instruction.op)](Site(graph, body, instruction), *inputs)
        return outputs if isinstance(outputs, list) else [outputs]

    return evaluate(body, arguments, apply, partial(constant, graph))
