"""Turning an op's operands (variables, names, arrays and Python scalars) into variables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.builder import Builder
from symgraph.core.dtypes import FLOAT64, INT64, DType, as_array, as_dtype, is_floating
from symgraph.core.graph import Graph
from symgraph.core.origin import Origin, user_origin
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.size_formulas import SizeFormula
from symgraph.core.sizes import Size, Undecided
from symgraph.core.variable import Operand, SDVariable

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp

_WEAK: dict[type, float] = {bool: False, int: 0, float: 0.0, Size: 0, SizeFormula: 0.0}


@lru_cache(maxsize=1024)
def _promotions(kinds: tuple[Any, ...], index_positions: tuple[int, ...]) -> list[DType]:
    """The dtype that a scalar takes at each position."""
    models = [_WEAK.get(kind, kind) for kind in kinds]
    shared = [model for position, model in enumerate(models) if position not in index_positions]
    return [
        as_dtype(np.result_type(*([model] if position in index_positions else shared)))
        for position, model in enumerate(models)
    ]


def literal(builder: Builder, value: Any, dtype: DType, origin: Origin | None = None) -> SDVariable:
    """A node for a Python number. Equal numbers share one, on the same line of the user's code."""
    if type(value) is SizeFormula:
        return _computed(builder.graph, value).astype(dtype)
    graph, (line, _, is_backward) = builder.graph, origin or builder.origin or user_origin()
    # The repr tells -0.0 from 0.0.
    key = value or repr(value), type(value), dtype, line, is_backward, graph.scope
    variable, op = builder.literals.get(key, (None, None))
    if variable is None or not variable.builder.is_open or variable._op is not op:
        scalar: Any = BUILT_IN_OPS["scalar"]
        op = scalar(value, dtype)
        [variable] = op.join(graph)
        op.origin = Origin(line, None, is_backward)  # it belongs to no one op
        builder.literals[key] = variable, op
    return variable


def _computed(graph: Graph, value: Any) -> SDVariable:
    """The nodes of a formula over sizes, in float64 as Python would compute it."""
    if type(value) is SizeFormula:
        result: SDVariable = value.ufunc(*(_computed(graph, x) for x in value.operands))
        return result
    if type(value) in _WEAK:
        return literal(graph.builder, value, FLOAT64)
    return as_variables(graph, [value])[0]


def _has_floating_variable(
    graph: Graph, operands: Sequence[Operand], op: DynamicCustomOp | None
) -> bool:
    return any(
        is_floating(graph[operand].dtype)
        for position, operand in enumerate(operands)
        if isinstance(operand, (SDVariable, str)) and not (op and position in op.index_inputs)
    )


def as_variables(
    graph: Graph, operands: Sequence[Operand], op: DynamicCustomOp | None = None
) -> tuple[SDVariable, ...]:
    """Variables of `graph`. A Python scalar takes its dtype from the others, as in NumPy 2.

    So does a NumPy floating scalar beside a floating variable: `x / np.sqrt(64)` is like `x`.
    Indices and labels among the inputs of `op` neither give nor take a dtype.
    """
    results: list[Any] = []
    has_scalars = False
    for operand in operands:
        if type(operand) is SDVariable and operand.graph is graph and operand.builder.is_open:
            results.append(operand)
        elif isinstance(operand, (SDVariable, str)):
            results.append(graph[operand])
        elif type(operand) is SizeFormula and np.ndim(operand.model):
            results.append(_computed(graph, operand).astype(operand.model.dtype))
        elif type(operand) in _WEAK:
            results.append(operand)
            has_scalars = True
        elif isinstance(operand, np.floating) and _has_floating_variable(graph, operands, op):
            results.append(float(operand))
            has_scalars = True
        elif isinstance(operand, Undecided):
            left, right = (literal(graph.builder, side, INT64) for side in operand.sides)
            results.append(left.neq(right) if operand else left.eq(right))
        else:
            array = np.array(as_array(operand, "an operand"), order="C")
            results.append(
                graph.add_constant(array)
                if array.ndim
                else literal(graph.builder, array.item(), array.dtype)
            )
    if has_scalars:
        # Only a scalar's type counts in promotion, and a size is an int.
        kinds: Any = tuple(
            [type(item) if type(item) in _WEAK else item.dtype.char for item in results]
        )
        promoted = _promotions(kinds, op.index_inputs if op else ())
        for position, item in enumerate(results):
            if type(item) in _WEAK:
                dtype = op.scalar_dtype(item, promoted[position]) if op else promoted[position]
                results[position] = literal(graph.builder, item, dtype)
    return tuple(results)


def with_default_dtype(graph: Graph, *operands: Operand) -> Sequence[Operand]:
    """If all are Python numbers and one is a float, they take the graph's default dtype."""
    kinds = set(map(type, operands))
    if kinds & {float, SizeFormula} and kinds <= _WEAK.keys():
        return [literal(graph.builder, operand, graph.dtype) for operand in operands]
    return operands
