"""What each kind of primitive means as a formula. No rule here knows a composite op."""

from symgraph.compiler.lower.lowering import LOWERING_RULES
from symgraph.compiler.lower.rules import elementwise, indexing, products, reductions, views
from symgraph.core.dtypes import FLOAT16
from symgraph.core.program import Instruction, Program

__all__ = ["can_lower", "elementwise", "indexing", "products", "reductions", "views"]


def can_lower(instruction: Instruction, program: Program) -> bool:
    """Whether an instruction can be part of a region."""
    op, inputs, outputs = instruction
    dtypes = [program.dtypes[number] for number in (*inputs, *outputs)]
    if FLOAT16 in dtypes or any(0 in program.shapes[number] for number in (*inputs, *outputs)):
        return False
    return type(op) in LOWERING_RULES and LOWERING_RULES[type(op)].accepts(op, dtypes)
