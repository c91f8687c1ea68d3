"""Running a NumPy call that was given a variable."""

from __future__ import annotations

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable
from functools import partial, singledispatch
from types import BuiltinFunctionType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.core.mistakes import describe_variables, explain_arguments
from symgraph.dispatch import functions, scipy_functions
from symgraph.dispatch.functions.arguments import holds_variables, variable
from symgraph.dispatch.table import ENTRIES, NEAREST
from symgraph.dispatch.ufunc_methods import METHODS

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

importlib.import_module("symgraph.dispatch.float_parts")
for _module in pkgutil.iter_modules(functions.__path__):
    importlib.import_module(f"{functions.__name__}.{_module.name}")
_SCIPY_TABLES = [("scipy.special", "symgraph.dispatch.special")] + [
    (f"scipy.{module.name}", f"{scipy_functions.__name__}.{module.name}")
    for module in pkgutil.iter_modules(scipy_functions.__path__)
]
_KINDS_WITH_PROTOCOL = np.ufunc, type(np.sum)
_KINDS_OF_FUNCTION = FunctionType, BuiltinFunctionType, *_KINDS_WITH_PROTOCOL

ENTRIES[np.ndim] = lambda sd, a: variable(sd, a).ndim
ENTRIES[np.shape] = lambda sd, a: variable(sd, a).shape
# For a method that many objects share, the names under which it takes variables.
LISTED_AS: dict[Any, list[str]] = {}
_NEAREST_METHODS = {
    "at": "A variable cannot be written into: use sd.scatter_add or another scatter op.",
    "reduceat": "Use sd.segment_sum or another segment op.",
}


def _ufunc_of(function: Any) -> np.ufunc | None:
    """The ufunc that `function` is, or is a method of."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, np.ufunc) else None


def _public_module(value: Any) -> str:
    return re.sub(r"\._.*", "", value.__module__)


@singledispatch
def owner_spelling(owner: Any) -> str:
    """What a user writes before a method: the object's name in its library, or its class's."""
    module = _public_module(type(owner))
    members = getattr(sys.modules.get(module), "__dict__", {}).items()
    name = next((key for key, value in members if value is owner), type(owner).__name__)
    return f"{module}.{name}"


@singledispatch
def held_arguments(owner: Any) -> list[Any]:
    """What an object adds to the arguments of its methods, as a frozen distribution does."""
    return []


def _spelling(function: Any, arguments: tuple[Any, ...] = ()) -> str:
    name, ufunc = function.__name__, _ufunc_of(function)
    if arguments and any(vars(kind).get(name) is function for kind in type(arguments[0]).__mro__):
        return f"{owner_spelling(arguments[0])}.{name}".removesuffix(".__call__")
    if ufunc is None:
        public = _public_module(function).replace("numpy", "np")
        return f"{public}.{name}".removeprefix("builtins.")
    if ufunc is not function:
        return f"{_spelling(ufunc)}.{name}"
    for module, prefix in (("numpy", "np"), ("scipy.special", "scipy.special")):
        if getattr(sys.modules.get(module), name, None) is ufunc:
            return f"{prefix}.{name}"
    return str(name)


def supported_names(*, by_protocol: bool = True) -> list[str]:
    """The functions that take variables in a plain call, or else those that need `sd.call`.

    They are written as users write them. SciPy's count once their part of it is imported.
    """
    _add_scipy()
    chosen = (f for f in ENTRIES if isinstance(f, _KINDS_WITH_PROTOCOL) == by_protocol)
    return sorted({name for f in chosen for name in LISTED_AS.get(f, [_spelling(f)])})


def _add_scipy() -> None:
    """Add the entries for the parts of SciPy that are imported: importing others would be slow."""
    for part, module in _SCIPY_TABLES:
        if part in sys.modules and module not in sys.modules:
            importlib.import_module(module)


def has_entry(function: Any) -> bool:
    """Whether `call` can take the place of `function`, which may be any object."""
    is_transform = type(function).__module__ == "uarray"  # SciPy does not export scipy.fft's type
    if not (isinstance(function, _KINDS_OF_FUNCTION) or function is float or is_transform):
        return False
    key = _ufunc_of(function) or function
    if key not in ENTRIES:
        _add_scipy()
    return key in ENTRIES


def _entry(function: Any) -> Callable[..., Any]:
    ufunc = _ufunc_of(function)
    key = ufunc or function
    if key not in ENTRIES:
        _add_scipy()
    if key is function and key in ENTRIES:
        return ENTRIES[key]
    name = function.__name__
    if key in ENTRIES and name in METHODS:
        return partial(METHODS[name], ufunc)
    way = NEAREST.get(key) or _NEAREST_METHODS.get(name, "docs/numpy.md lists what does.")
    raise UnsupportedOperationError(f"this function does not take variables. {way}")


def call(sd: SameDiff, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The nodes of `function(*arguments, **options)`: all of them or, if it fails, none."""
    try:
        return sd.graph.journal.run(_build, sd, function, arguments, options)
    except SymgraphError as error:
        given = describe_variables(sd.graph, [*arguments, *options.values()])
        error.subject = f"{_spelling(function, arguments)}({given})"
        raise


def _build(sd: SameDiff, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if options.get("out") is not None:
        raise UnsupportedOperationError(
            "a node cannot be written into an array, as `out=` and `array += variable` ask: "
            "use the result, as in `total = total + variable`"
        )
    options = {key: value for key, value in options.items() if key != "out"}
    entry = _entry(function)
    if _ufunc_of(function):
        is_list = [isinstance(x, list | tuple) and holds_variables(x) for x in arguments]
        arguments = tuple(
            variable(sd, x) if y else x for x, y in zip(arguments, is_list, strict=True)
        )
    try:
        return entry(sd, *arguments, **options)
    except TypeError:
        explain_arguments(entry, (sd, *arguments), options, _spelling(function, arguments))
        raise
