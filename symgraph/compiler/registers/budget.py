"""How many scalar instructions an op may take before another form is better.

Vector loops cost something for each op, but far less than scalar code for each element. The weights
are those at which the two took equally long, on filters, recurrent cells and elementwise solvers.
"""

from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.views import View

# LLVM takes about a tenth of a millisecond for each. An 8 by 8 inverse just fits.
_MOST, _MOST_FOR_MATRICES = 5000, 2500
_BODY, _OP, _VECTOR_PRODUCT, _MATRIX_PRODUCT, _FACTORISATION = 150, 20, 80, 220, 500


def budget(instruction: Instruction, program: Program) -> int:
    return (
        min(_weight(instruction, program), _MOST) if instruction.op.bodies else _MOST_FOR_MATRICES
    )


def _weight(instruction: Instruction, program: Program) -> int:
    op = instruction.op
    if op.bodies:
        return sum(_BODY + sum(_weight(i, body) for i in body.instructions) for body in op.bodies)
    if isinstance(op, MatMul | Contract):
        long_axes = sum(size != 1 for size in program.shapes[instruction.outputs[0]])
        return _MATRIX_PRODUCT if long_axes > 1 else _VECTOR_PRODUCT
    if isinstance(op, MatrixOp):
        return _FACTORISATION
    return 0 if isinstance(op, View) else _OP
