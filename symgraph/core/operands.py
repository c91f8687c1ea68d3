"""Turning an op's operands (variables, names, arrays and Python scalars) into variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.dtypes import as_array
from symgraph.core.graph import Graph
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.sizes import Size
from symgraph.core.variable import Operand, SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp

_WEAK = (bool, int, float, Size)


def as_variables(
    graph: Graph, operands: Sequence[Operand], op: DynamicCustomOp | None = None
) -> list[SDVariable]:
    """Variables of `graph`. A Python scalar takes its dtype from the others, as in NumPy 2.

    Indices and labels among the inputs of `op` neither give nor take a dtype.
    """
    scalar: Any = BUILT_IN_OPS["scalar"]
    results: list[Any] = []
    has_scalars = False
    for operand in operands:
        if isinstance(operand, SDVariable | str):
            results.append(graph[operand])
        elif type(operand) in _WEAK:
            results.append(operand)
            has_scalars = True
        else:
            array = np.array(as_array(operand, "an operand"), order="C")
            results.append(
                graph.add_stored(None, VariableType.CONSTANT, array)
                if array.ndim
                else scalar(array.item(), array.dtype).join(graph)[0]
            )
    if has_scalars:
        index_positions = op.index_inputs if op else ()
        kinds = [0 if type(item) is Size else getattr(item, "dtype", item) for item in results]
        shared = [kind for position, kind in enumerate(kinds) if position not in index_positions]
        for position, item in enumerate(results):
            if type(item) in _WEAK:
                peers = [kinds[position]] if position in index_positions else shared
                promoted = np.result_type(*peers)
                dtype = op.scalar_dtype(item, promoted) if op else promoted
                results[position] = scalar(item, dtype).join(graph)[0]
    return results
