"""A variable as SymPy expressions, element by element."""

from __future__ import annotations

from typing import Any

import sympy

from symgraph.core.dtypes import BOOL, Array
from symgraph.core.errors import about
from symgraph.core.program import evaluate
from symgraph.core.variable import SDVariable, VariableType
from symgraph.symbolic import atoms, kernels, unrolling
from symgraph.symbolic.elements import as_truth


def to_sympy(variable: SDVariable, training: bool) -> Any:
    with about(f"to_sympy of {variable.describe()}"):
        program, leaves = unrolling.primitives(variable, training)
        try:
            values = [
                kernels.each(as_truth, _leaf(leaf))
                if leaf.dtype == BOOL and leaf is not variable
                else _leaf(leaf)
                for leaf in leaves
            ]
            [result] = evaluate(
                program, values, lambda step, inputs: kernels.apply(step.op, inputs), atoms.numbers
            )
        except RecursionError:
            raise unrolling.too_large("its formula is nested too deeply for SymPy") from None
    return sympy.Array(list(result.flat), result.shape) if result.ndim else result[()]


def _leaf(leaf: SDVariable) -> Array:
    is_constant = leaf.variable_type is VariableType.CONSTANT
    return atoms.numbers(leaf.value) if is_constant else atoms.symbols(leaf)
