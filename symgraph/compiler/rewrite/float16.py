"""Ops on float16 compute in float32 and round their results, as NumPy's do.

Afterwards float16 is only moved and cast. So no rule for arithmetic needs to know of it, and sums
and products accumulate in float32.
"""

from symgraph.compiler.lower.lowering import FORMS, LOWERING_RULES
from symgraph.compiler.lower.support import only_moves
from symgraph.compiler.rewrite.retyping import Retyper
from symgraph.core.dtypes import FLOAT16, FLOAT32
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.elementwise import Elementwise


def without_float16_arithmetic(program: Program) -> Program:
    return _Widener(program).run() if _has_float16(program) else program


def _has_float16(program: Program) -> bool:
    bodies = (body for op, _, _ in program.instructions for body in op.bodies)
    return FLOAT16 in set(program.dtypes) or any(map(_has_float16, bodies))


class _Widener(Retyper):
    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        has_float16 = any(self.dtypes[number] == FLOAT16 for number in (*inputs, *outputs))
        has_rule = type(op) in LOWERING_RULES or type(op) in FORMS
        if not has_float16 or not has_rule or only_moves(op):
            return self.emit(instruction)
        dtypes = [self.dtypes[number] for number in inputs]
        # NumPy takes the `exp` of a byte, for one, in float16.
        taken = op.signature(dtypes) if isinstance(op, Elementwise) else dtypes
        operands = tuple(
            self.cast(number, FLOAT32) if FLOAT16 in types else number
            for number, *types in zip(inputs, dtypes, taken, strict=False)
        )
        wide = {
            n: self.new_value(FLOAT32, self.shapes[n]) for n in outputs if self.dtypes[n] == FLOAT16
        }
        self.emit(Instruction(op, operands, tuple(map(wide.get, outputs, outputs))))
        for output, number in wide.items():
            self.emit_cast(number, output)
