"""Running a NumPy call that was given a variable."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.core.mistakes import describe_variables, explain_arguments
from symgraph.dispatch import functions
from symgraph.dispatch.table import ENTRIES, NEAREST
from symgraph.dispatch.ufunc_methods import METHODS

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

importlib.import_module("symgraph.dispatch.float_parts")
for _module in pkgutil.iter_modules(functions.__path__):
    importlib.import_module(f"{functions.__name__}.{_module.name}")


ENTRIES.update({np.ndim: lambda sd, a: a.ndim, np.shape: lambda sd, a: a.shape})
_NEAREST_METHODS = {
    "at": "A variable cannot be written into: use sd.scatter_add or another scatter op.",
    "reduceat": "Use sd.segment_sum or another segment op.",
}


def _ufunc_of(function: Any) -> np.ufunc | None:
    """The ufunc that `function` is, or is a method of."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, np.ufunc) else None


def _spelling(function: Any) -> str:
    name, ufunc = function.__name__, _ufunc_of(function)
    if ufunc is None:
        return f"{function.__module__.replace('numpy', 'np')}.{name}"
    if ufunc is not function:
        return f"{_spelling(ufunc)}.{name}"
    for module, prefix in (("numpy", "np"), ("scipy.special", "scipy.special")):
        if getattr(sys.modules.get(module), name, None) is ufunc:
            return f"{prefix}.{name}"
    return str(name)


def supported_names() -> list[str]:
    """The functions that take variables, as users write them. SciPy's count once it is imported."""
    _add_scipy()
    return sorted({*map(_spelling, ENTRIES)})


def _add_scipy() -> None:
    if "scipy.special" in sys.modules:
        importlib.import_module("symgraph.dispatch.special")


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
        error.subject = f"{_spelling(function)}({given})"
        raise


def _build(sd: SameDiff, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if options.get("out") is not None:
        raise UnsupportedOperationError(
            "a node cannot be written into an array, as `out=` and `array += variable` ask: "
            "use the result, as in `total = total + variable`"
        )
    options = {key: value for key, value in options.items() if key != "out"}
    entry = _entry(function)
    try:
        return entry(sd, *arguments, **options)
    except TypeError:
        explain_arguments(entry, (sd, *arguments), options, _spelling(function))
        raise
