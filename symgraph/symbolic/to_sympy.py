"""A variable as SymPy expressions, element by element."""

from __future__ import annotations

from typing import Any

import sympy

from symgraph.core.dtypes import BOOL, Array
from symgraph.core.errors import about
from symgraph.core.traversal import GraphView
from symgraph.core.variable import SDVariable, VariableType
from symgraph.symbolic import atoms, kernels, unrolling
from symgraph.symbolic.elements import as_truth


def to_sympy(variable: SDVariable, training: bool) -> Any:
    with about(f"to_sympy of {variable.describe()}"), variable.graph.journal.trial():
        view = GraphView()
        ops = unrolling.primitives(view, variable, training)
        try:
            values = {leaf: _leaf(leaf) for leaf in view.leaves_of(ops, [variable])}
            if variable.op is not None:
                values = {
                    leaf: kernels.each(as_truth, value) if leaf.dtype == BOOL else value
                    for leaf, value in values.items()
                }
            for op in ops:
                results = kernels.apply(op, [values[given] for given in view.inputs(op)])
                values.update(zip(op.outputs, results, strict=True))
        except RecursionError:
            raise unrolling.too_large("its formula is nested too deeply for SymPy") from None
        result = values[view.resolve(variable)]
    return sympy.Array(list(result.flat), result.shape) if result.ndim else result[()]


def _leaf(leaf: SDVariable) -> Array:
    is_constant = leaf.variable_type is VariableType.CONSTANT
    return atoms.numbers(leaf.value) if is_constant else atoms.symbols(leaf)
