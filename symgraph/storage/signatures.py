"""What a built-in op's `__init__` would have guaranteed, and its inference takes for granted."""

from __future__ import annotations

import inspect
from functools import cache

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.op import DynamicCustomOp
from symgraph.core.subgraph import ControlFlow
from symgraph.ops.primitives.sources import Scalar


def require_complete(op: DynamicCustomOp, input_count: int) -> None:
    """Refuse a built-in op that has too many inputs, or lacks an argument that it names."""
    if not op.is_built_in:
        return
    kind: type = type(op)
    most_inputs, names = _signature(kind)
    if most_inputs is not None and input_count > most_inputs:
        raise ValueError(f"{op.opName} has too many inputs")
    try:
        for name in names:
            getattr(op, name)
    except IndexError:
        raise ValueError(f"{op.opName} lacks an argument") from None


@cache
def _signature(kind: type[DynamicCustomOp]) -> tuple[int | None, list[str]]:
    names = [name for name in dir(kind) if isinstance(getattr(kind, name, None), Argument)]
    if kind is Scalar:
        names.append("value")  # which is in either of two lists
    parameters = inspect.signature(kind).parameters.values()
    operands = [p for p in parameters if "Operand" in str(p) or "SDVariable" in str(p)]
    is_variadic = any(p.kind is p.VAR_POSITIONAL or "[" in str(p) for p in operands)
    # Inference hands the inputs of these kinds to other ops, which count them.
    return None if is_variadic or issubclass(kind, Composite | ControlFlow) else len(
        operands
    ), names
