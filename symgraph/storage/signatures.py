"""Checks on a loaded op, which skips `__init__` and so lacks the guarantees of that."""

from __future__ import annotations

from functools import cache

from symgraph.core.arguments import Argument
from symgraph.core.op import DynamicCustomOp
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.sources import Scalar


def require_complete(op: DynamicCustomOp, input_count: int) -> None:
    """Refuse a built-in op that has the wrong number of inputs, or lacks an argument."""
    if not op.is_built_in:
        return
    # Composites and control flow hand their inputs on to other ops, which count them.
    if isinstance(op, Primitive) and op.arity not in (None, input_count):
        amount = "many" if input_count > (op.arity or 0) else "few"
        raise ValueError(f"{op.opName} has too {amount} inputs")
    kind: type = type(op)
    try:
        for name in _argument_names(kind):
            getattr(op, name)
    except IndexError:
        raise ValueError(f"{op.opName} lacks an argument") from None


@cache
def _argument_names(kind: type) -> list[str]:
    names = [name for name in dir(kind) if isinstance(getattr(kind, name, None), Argument)]
    return [*names, "value"] if kind is Scalar else names  # its value is in either of two lists
