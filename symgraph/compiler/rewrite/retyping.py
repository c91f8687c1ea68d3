"""`Retyper`: the base of the passes that compute values in other dtypes."""

from collections.abc import Sequence

import numpy as np

from symgraph.compiler.ir.writing import PlanWriter
from symgraph.core.dtypes import DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.views import BroadcastTo, Pad, Permute, Reshape
from symgraph.ops.primitives.windows import Windows

SPREADING = (Reshape, Permute, BroadcastTo, Windows, Pad)
"""The ops that keep every element of their one input, and so are better cast before than after."""


class Retyper(PlanWriter):
    """Visits each instruction, in bodies too."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.producers: dict[int, Instruction] = {}
        self._casts: dict[tuple[int, DType], int] = {}

    def run(self) -> Program:
        for op, inputs, outputs in self.program.instructions:
            if op.bodies:
                op = op.twin(bodies=tuple(type(self)(body).run() for body in op.bodies))
            self.source = op
            self.visit(Instruction(op, inputs, outputs))
        return self.finished(self.program.results)

    def visit(self, instruction: Instruction) -> None:
        """Emit the instruction, or others that compute its outputs."""
        raise NotImplementedError

    def emit(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        self.producers.update(dict.fromkeys(instruction.outputs, instruction))

    def apply(self, op: DynamicCustomOp, inputs: Sequence[int], dtype: DType, shape: Shape) -> int:
        """Emit an op with one output, of this type."""
        number = self.new_value(dtype, shape)
        self.emit(Instruction(op, tuple(inputs), (number,)))
        return number

    def emit_cast(self, number: int, output: int) -> None:
        self.emit(Instruction(self.new_op(Cast, dArgs=[self.dtypes[output]]), (number,), (output,)))

    def cast(self, number: int, dtype: DType) -> int:
        """The value in a dtype that holds it exactly."""
        if self.dtypes[number] == dtype:
            return number
        # Views are cast from the innermost on, so that a long chain of them does not recurse.
        chain = [number]
        while (chain[-1], dtype) not in self._casts and self._is_spread(chain[-1]):
            chain.append(self.producers[chain[-1]].inputs[0])
        for link in reversed(chain):
            if (link, dtype) not in self._casts:
                self._casts[link, dtype] = self.new_cast(link, dtype)
        return self._casts[number, dtype]

    def _is_spread(self, number: int) -> bool:
        return number in self.producers and type(self.producers[number].op) in SPREADING

    def new_cast(self, number: int, dtype: DType) -> int:
        if number in self.constants:
            with np.errstate(all="ignore"):
                return self.constant(self.constants[number].astype(dtype))
        if self._is_spread(number):
            op, [x], _ = self.producers[number]
            if isinstance(op, Pad):
                op = op.twin(tArgs=[float(op.fill_as(self.dtypes[number]))])
            return self.apply(op, [self.cast(x, dtype)], dtype, self.shapes[number])
        self.emit_cast(number, result := self.new_value(dtype, self.shapes[number]))
        return result
