"""Turning an op's operands (variables, names, arrays and Python scalars) into variables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.dtypes import DType, as_array, as_dtype
from symgraph.core.graph import Graph
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.sizes import Size
from symgraph.core.variable import Operand, SDVariable

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp

_WEAK: dict[type, float] = {bool: False, int: 0, float: 0.0, Size: 0}


@lru_cache(maxsize=1024)
def _promotions(kinds: tuple[Any, ...], index_positions: tuple[int, ...]) -> list[DType]:
    """The dtype that a scalar takes at each position."""
    models = [_WEAK.get(kind, kind) for kind in kinds]
    shared = [model for position, model in enumerate(models) if position not in index_positions]
    return [
        as_dtype(np.result_type(*([model] if position in index_positions else shared)))
        for position, model in enumerate(models)
    ]


def _literal(graph: Graph, value: Any, dtype: DType) -> SDVariable:
    scalar: Any = BUILT_IN_OPS["scalar"]
    shared, key = graph.builder.literals, (repr(value), dtype)  # the repr tells -0.0 from 0.0
    if shared is not None and key in shared:
        return shared[key]
    variable: SDVariable = scalar(value, dtype).join(graph)[0]
    if shared is not None and variable.op is not None:
        shared[key] = variable
        variable.op.origin = variable.op.origin._replace(source=None)  # it is no one op's now
    return variable


def as_variables(
    graph: Graph, operands: Sequence[Operand], op: DynamicCustomOp | None = None
) -> tuple[SDVariable, ...]:
    """Variables of `graph`. A Python scalar takes its dtype from the others, as in NumPy 2.

    Indices and labels among the inputs of `op` neither give nor take a dtype.
    """
    results: list[Any] = []
    has_scalars = False
    for operand in operands:
        if (
            type(operand) is SDVariable
            and operand.graph is graph
            and operand.builder.holds(operand)
        ):
            results.append(operand)
        elif isinstance(operand, (SDVariable, str)):
            results.append(graph[operand])
        elif type(operand) in _WEAK:
            results.append(operand)
            has_scalars = True
        else:
            array = np.array(as_array(operand, "an operand"), order="C")
            results.append(
                graph.add_constant(array)
                if array.ndim
                else _literal(graph, array.item(), array.dtype)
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
                results[position] = _literal(graph, item, dtype)
    return tuple(results)
