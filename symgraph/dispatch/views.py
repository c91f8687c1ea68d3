"""The calls that give a view of an argument in NumPy, although their ops do not show it."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable

_DIAGONALS = (np.diagonal, np.linalg.diagonal, SDVariable.diagonal, ComplexVariable.diagonal)
_CASTS = (np.astype, SDVariable.astype, ComplexVariable.astype)
VIEWING_METHODS = (*_DIAGONALS[2:], *_CASTS[1:], SDVariable.conj)


def viewed(
    function: Any, arguments: tuple[Any, ...], options: dict[str, Any], result: Any
) -> list[tuple[Any, Any]]:
    """Each view in the result, with the argument that it shows."""
    if not arguments:
        return []
    first, copies = arguments[0], options.get("copy", True)
    is_raised = function in (np.atleast_1d, np.atleast_2d, np.atleast_3d) and len(arguments) > 1
    if is_raised or function is np.broadcast_arrays or (function is np.meshgrid and not copies):
        return [*zip(result, arguments, strict=True)]
    if function is np.einsum:  # it sums nothing if each index stays
        inputs, arrow, output = str(first).partition("->")
        kept = set(inputs) <= set(output) | {" "} if arrow else len(set(inputs)) == len(inputs)
        return [(result, arguments[1])] if len(arguments) == 2 and kept else []
    is_view = (
        function in (*_DIAGONALS, np.broadcast_to, sliding_window_view, SDVariable.conj)
        or (function is np.diag and result.ndim == 1)
        or (function in _CASTS and not copies and result.dtype == first.dtype)
    )
    return [(result, first)] if is_view else []
