"""The arguments of an op that are worth showing."""

import inspect
from functools import cache
from typing import Any

from symgraph.core.arguments import Argument
from symgraph.core.op import DynamicCustomOp
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.ops.primitives.sorting import Ordering
from symgraph.ops.primitives.windows import Slide, Sliding

_LISTS = ("iArgs", "tArgs", "bArgs", "dArgs", "sArgs")
_REQUIRED = inspect.Parameter.empty
_USUAL: dict[str, Any] = {"has_gamma": True, "has_beta": True, "lower": _REQUIRED}
"""What a reader assumes of a built-in op, where that is not False or 0."""


def shown_arguments(op: DynamicCustomOp) -> dict[str, Any]:
    """The named arguments that differ from their defaults, then list entries without a name."""
    unnamed = {name: dict(enumerate(getattr(op, name))) for name in _LISTS}
    kind: Any = type(op)
    shown, implied = {}, _implied(op)
    for name, argument, default in _declared(kind):
        for position in argument.positions(op):
            unnamed[argument.list_name].pop(position, None)
        value = getattr(op, name)
        if op.is_built_in and name == "axis" and default == -1:
            default = _last_axis(op)
        elif op.is_built_in and default is _REQUIRED and isinstance(value, bool | float):
            default = 0
        if op.is_built_in:
            default = _USUAL.get(name, default)
        if name not in implied and value is not None and value != default:
            shown[name] = value
    if isinstance(op, Sliding):
        shown |= _slides(op.slides)
        unnamed["iArgs"] = {n: v for n, v in unnamed["iArgs"].items() if n >= op.slides_end}
    return shown | {name: tuple(rest.values()) for name, rest in unnamed.items() if rest}


def _last_axis(op: DynamicCustomOp) -> int:
    """What an axis of -1 means, or -1 if the ranks differ. A step of a composite knows neither."""
    ranks = {variable.ndim for variable in (*op.inputs[:1], *op.outputs[:1])}
    return max(ranks) - 1 if ranks and (len(ranks) == 1 or op.opName == "one_hot") else -1


@cache
def _declared(kind: Any) -> list[tuple[str, Argument[Any], Any]]:
    """Each named argument of a class of ops, with its default."""
    defaults = {n: p.default for n, p in inspect.signature(kind.__init__).parameters.items()}
    members = inspect.getmembers(kind, lambda item: isinstance(item, Argument))
    return [(name, argument, defaults.get(name, _REQUIRED)) for name, argument in members]


def _implied(op: DynamicCustomOp) -> set[str]:
    """The arguments that a formula tells in another way."""
    if not op.is_built_in:
        return set()
    if isinstance(op, OverAxes):
        return {"keepdims", "allows_empty"}
    if isinstance(op, Ordering):
        return {"takes_all", "count"} if op.takes_all else set()
    return {"carry_count", "sequence_count", "spatial_rank"}


def _slides(slides: list[Slide]) -> dict[str, Any]:
    columns = {name: tuple(getattr(slide, name) for slide in slides) for name in Slide._fields}
    return {
        name: values
        for name, values in columns.items()
        if name == "kernel" or set(values) - {Slide._field_defaults[name]}
    }
