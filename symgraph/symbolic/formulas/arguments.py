"""The arguments of an op that are worth showing."""

import inspect
from typing import Any

from symgraph.core.arguments import Argument
from symgraph.core.op import DynamicCustomOp

_LISTS = ("iArgs", "tArgs", "bArgs", "dArgs", "sArgs")
_IMPLIED = {"keepdims", "carry_count", "sequence_count"}


def shown_arguments(op: DynamicCustomOp) -> dict[str, Any]:
    """The named arguments that differ from their defaults, then list entries without a name."""
    parameters = inspect.signature(type(op).__init__).parameters
    unnamed = {name: dict(enumerate(getattr(op, name))) for name in _LISTS}
    last_axis = max(variable.ndim for variable in (*op.inputs, *op.outputs)) - 1
    shown = {}
    for name, argument in inspect.getmembers(type(op), lambda item: isinstance(item, Argument)):
        for position in argument.positions(op):
            unnamed[argument.list_name].pop(position, None)
        value = getattr(op, name)
        default = parameters[name].default if name in parameters else inspect.Parameter.empty
        if name == "axis" and default == -1:
            default = last_axis
        elif name in ("has_gamma", "has_beta"):
            default = True
        elif default is inspect.Parameter.empty and isinstance(value, bool | float):
            default = 0
        if name not in _IMPLIED and value is not None and value != default:
            shown[name] = value
    return shown | {name: tuple(rest.values()) for name, rest in unnamed.items() if rest}
