"""Running a NumPy call that was given a variable and a complex value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.complex_values import TAKE_A_PART
from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.core.mistakes import explain_arguments
from symgraph.core.variable import SDVariable
from symgraph.dispatch import calls
from symgraph.dispatch.complex_numbers import elementary, functions, linear, matrices  # noqa: F401
from symgraph.dispatch.complex_numbers.parts import RULES, as_complex, is_imaginary
from symgraph.dispatch.complex_numbers.variable import ComplexVariable, parts_of

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def call(sd: SameDiff, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The nodes of `function(*arguments, **options)`: all of them or, if it fails, none."""
    if options.get("out") is not None:
        return calls.call(sd, function, arguments, options)  # which refuses it
    options = {key: value for key, value in options.items() if key != "out"}
    try:
        return sd.graph.journal.run(_build, sd, function, arguments, options)
    except SymgraphError as error:
        groups = (item if isinstance(item, list | tuple) else [item] for item in arguments)
        given = [
            x for group in groups for x in group if isinstance(x, SDVariable | ComplexVariable)
        ]
        error.subject = f"{calls._spelling(function)}({', '.join(x.describe() for x in given)})"
        raise


def _build(sd: SameDiff, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function not in RULES:
        raise UnsupportedOperationError(f"this function takes no complex value: {TAKE_A_PART}")
    if isinstance(function, np.ufunc):
        arguments = _in_dtype(sd, arguments, options.pop("dtype", None))
    try:
        result = RULES[function](sd, *arguments, **options)
    except TypeError:
        explain_arguments(RULES[function], (sd, *arguments), options, calls._spelling(function))
        raise
    return _with_own_parts(result, arguments) if isinstance(function, np.ufunc) else result


def _with_own_parts(result: Any, operands: tuple[Any, ...]) -> Any:
    """`z + 1` is no view of `z`, but `sd.call` would take it for one if they shared a part."""
    if not isinstance(result, ComplexVariable):
        return result
    shared = {id(part) for operand in operands for part in parts_of(operand)}
    real, imag = (part.copy() if id(part) in shared else part for part in parts_of(result))
    return ComplexVariable(real, imag, is_imaginary=is_imaginary(result))


def _in_dtype(sd: SameDiff, operands: tuple[Any, ...], dtype: DTypeLike | None) -> tuple[Any, ...]:
    return operands if dtype is None else tuple(z.astype(dtype) for z in as_complex(sd, *operands))
