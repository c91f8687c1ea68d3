"""What to tell someone who writes what NumPy or PyTorch would take."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from symgraph.core.errors import DataTypeError
from symgraph.core.origin import Line

if TYPE_CHECKING:
    from symgraph.core.graph import Graph

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_LIBRARIES = ("symgraph.", "numpy.", "scipy.", "contextlib", "functools")
_VALUE = "Use .eval(feeds) for the value, or .value for a stored one."
_GRADIENT = "Use sd.grad(variable) for a node, or sd.calculate_gradients(feeds) for arrays."
CURES = {
    "backward": _GRADIENT,
    "cat": "Use sd.concat.",
    "concatenate": "Use sd.concat.",
    "detach": "Use sd.stop_gradient(variable).",
    "grad": _GRADIENT,
    "item": _VALUE,
    "numpy": _VALUE,
    "tolist": _VALUE,
    "clamp": "Use variable.clip(low, high).",
    "dim": "Use variable.ndim.",
    "fill": "A variable cannot be written into: use np.full_like.",
    "float": "Use variable.astype(dtype).",
    "norm": "Use np.linalg.norm.",
    "flat": "Use variable.ravel().",
    "numel": "Use variable.size.",
    "put": "A variable cannot be written into: use sd.scatter_update.",
    "resize": "Use variable.reshape(shape).",
    "sort": "A variable cannot be sorted in place: use np.sort(variable).",
    "unsqueeze": "Use np.expand_dims.",
    "view": "Use variable.reshape(shape).",
}

# These turn their arguments into arrays at once, so no protocol of NumPy's reaches them.
SCIPY_CURES = {
    "logsumexp": "sd.math.log_sum_exp(x, axis) or np.logaddexp.reduce",
    "softmax": "sd.nn.softmax(x, axis)",
    "log_softmax": "sd.nn.log_softmax(x, axis)",
    "polygamma": "sd.math.polygamma",
    "factorial": "scipy.special.gamma(n + 1)",
    "comb": "scipy.special.gammaln",
    "cholesky": "sd.linalg.cholesky, which gives the lower factor",
    "cho_factor": "sd.linalg.cholesky, which gives the lower factor",
    "cho_solve": "sd.linalg.triangular_solve twice",
    "solve_triangular": "sd.linalg.triangular_solve, where lower=True is the default",
    "det": "sd.linalg.matrix_determinant",
    "inv": "sd.linalg.matrix_inverse",
    "norm": "np.linalg.norm",
    **{
        name: f"sd.linalg.{name}"
        for name in ("eigh", "expm", "lstsq", "lu", "pinv", "qr", "solve", "svd")
    },
}


def conversion_error(name: str) -> DataTypeError:
    """For a variable that something tries to turn into an array, at the user's line."""
    frame, called = sys._getframe(1), ""
    while frame.f_back and (module := frame.f_globals.get("__name__", "")).startswith(_LIBRARIES):
        if module.startswith("scipy."):
            called = frame.f_code.co_name
            # A decorator's frame holds the function that it wraps.
            if called == "wrapper":
                held = filter(inspect.isfunction, frame.f_locals.values())
                called = next((f.__name__ for f in held if f.__name__ in SCIPY_CURES), called)
        frame = frame.f_back
    through = "run the function that holds this line with sd.call(function, ...)"
    if called in SCIPY_CURES:
        cure = f"SciPy's {called} takes only arrays, so {through}, or use {SCIPY_CURES[called]}"
    elif called:
        cure = f"for the functions of SciPy that docs/numpy.md lists, {through}"
    else:
        cure = (
            "use np.stack for a list of variables, sd.gather to index an array with one, "
            f"np.dot(array, variable) for array.dot(variable), or {through}. "
            "A variable needs no np.array or np.asarray around it, and .eval() gives its value"
        )
    line = Line(frame.f_code.co_filename, frame.f_lineno)
    return DataTypeError(f"{name!r} is a node of a graph, not an array: {cure}", line)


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
