"""`PlanWriter`: the base of the compiler's own passes from plan to plan."""

from collections.abc import Sequence
from typing import Any

from symgraph.core.dtypes import Array, DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent


def op_in_place_of(
    source: DynamicCustomOp, kind: type[DynamicCustomOp], **attributes: Any
) -> DynamicCustomOp:
    """An op for a plan alone. Messages and profiles credit it to `source`."""
    op = object.__new__(kind)
    vars(op).update(attributes, origin=source.derived_origin())
    return op


class PlanWriter:
    """It is told each type, so it needs no graph. The plan's conditions already cover the sizes."""

    source: DynamicCustomOp
    """The op that is being replaced. Messages and profiles credit the new ones to it."""

    def __init__(self, program: Program) -> None:
        self.program, self.instructions = program, list[Instruction]()
        self.dtypes, self.shapes = list(program.dtypes), list(program.shapes)
        self.constants = dict(program.constants)
        self._numbers: dict[int, int] = {}  # by the id of each new constant, which is kept alive

    def finished(self, results: Sequence[int]) -> Program:
        parts = self.program.parameters, self.instructions, tuple(results), self.constants
        return Program(self.dtypes, self.shapes, *parts, self.program.conditions).pruned()

    def new_value(self, dtype: DType, shape: Sequence[Extent]) -> int:
        self.dtypes.append(dtype)
        self.shapes.append(tuple(shape))
        return len(self.shapes) - 1

    def constant(self, array: Array) -> int:
        if id(array) not in self._numbers:
            self._numbers[id(array)] = number = self.new_value(array.dtype, array.shape)
            self.constants[number] = array
        return self._numbers[id(array)]

    def new_op(self, kind: type[DynamicCustomOp], **arguments: Sequence[Any]) -> DynamicCustomOp:
        """An op with these argument lists."""
        return op_in_place_of(self.source, kind, **arguments)
