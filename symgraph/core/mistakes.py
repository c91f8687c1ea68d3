"""What to tell someone who writes what NumPy or PyTorch would take."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from symgraph.core.graph import Graph

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_VALUE = "Use .eval(feeds) for the value, or .value for a stored one."
_GRADIENT = "Use sd.grad(variable) for a node, or sd.calculate_gradients(feeds) for arrays."
CURES = {
    "astype": "Use variable.cast_to(dtype).",
    "backward": _GRADIENT,
    "cat": "Use sd.concat.",
    "concatenate": "Use sd.concat.",
    "detach": "Use sd.stop_gradient(variable).",
    "grad": _GRADIENT,
    "item": _VALUE,
    "numpy": _VALUE,
    "size": "Use variable.shape.",
    "view": "Use variable.reshape(shape).",
}


def describe_variables(graph: Graph, arguments: list[Any]) -> str:
    """The variables among the arguments, whether given in a list or by name."""
    groups = (item if isinstance(item, list | tuple) else [item] for item in arguments)
    found = (graph[item] if graph.has(item) else item for group in groups for item in group)
    # `SDVariable` imports this module, so it is known here by an attribute.
    return ", ".join(item.describe() for item in found if hasattr(type(item), "declared_shape"))


def explain_arguments(
    method: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any], name: str = ""
) -> None:
    """If the arguments do not fit the method, raise an error that lists those it takes."""
    signature = inspect.signature(method)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()][1:]
        usage = f"{name or method.__name__}{inspect.Signature(bare)}"
        raise TypeError(f"{error}: the call is {usage}") from None


def explaining_arguments(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @functools.wraps(method)
    def wrapper(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        try:
            return method(*arguments, **options)
        except TypeError:
            explain_arguments(method, arguments, options)
            raise

    return wrapper
