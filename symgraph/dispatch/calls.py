"""Running a NumPy call that was given a variable."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.core.mistakes import describe_variables, explain_arguments
from symgraph.dispatch import functions
from symgraph.dispatch.table import ENTRIES, NEAREST

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

for _module in pkgutil.iter_modules(functions.__path__):
    importlib.import_module(f"{functions.__name__}.{_module.name}")


def _spelling(function: Any) -> str:
    module = getattr(function, "__module__", None) or "numpy"
    return f"{module.replace('numpy', 'np')}.{function.__name__}"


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
    entry = ENTRIES.get(function)
    if entry is None:
        way = NEAREST.get(function, "docs/numpy.md lists what does.")
        raise UnsupportedOperationError(f"this function does not take variables. {way}")
    try:
        return entry(sd, *arguments, **options)
    except TypeError:
        explain_arguments(entry, (sd, *arguments), options, _spelling(function))
        raise
