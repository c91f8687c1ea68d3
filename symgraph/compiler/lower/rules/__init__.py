"""What each kind of primitive means as a formula. No rule here knows a composite op."""

from __future__ import annotations

from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.lower.lowering import RULES, Rule
from symgraph.compiler.lower.rules import elementwise, indexing, products, reductions, views
from symgraph.core.dtypes import FLOAT16, INT64
from symgraph.ops.primitives.elementwise import Elementwise, Where
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.sources import Scalar
from symgraph.runtime.plan import Instruction, Plan

__all__ = ["elementwise", "indexing", "products", "reductions", "rule_for", "views"]


def rule_for(instruction: Instruction, plan: Plan) -> Rule | None:
    """How to compile an instruction, or None if it must run in NumPy."""
    op, inputs, outputs = instruction
    dtypes = [plan.dtypes[number] for number in (*inputs, *outputs)]
    if FLOAT16 in dtypes or any(0 in plan.shapes[number] for number in (*inputs, *outputs)):
        return None
    if isinstance(op, Elementwise) and type(op) in OPERATIONS:
        operands = set(op.signature(dtypes[:-1])[type(op) is Where : -1])
        if len(operands) > 1 or operands.pop().kind not in OPERATIONS[type(op)].kinds:
            return None
    if type(op) in (MatMul, Contract) and dtypes[-1].kind != "f":
        return None
    if type(op) is Scalar and dtypes[-1].kind != "f" and dtypes[-1] != INT64:
        return None  # NumPy checks that the size fits
    return RULES.get(type(op))
