"""What every namespace shares."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from symgraph.core.complex_values import has_complex_option, is_complex
from symgraph.core.errors import SymgraphError
from symgraph.core.graph import Graph
from symgraph.core.mistakes import CURES, describe_variables, explain_arguments
from symgraph.core.op import DynamicCustomOp
from symgraph.core.operands import as_variables
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.views import Identity

_ABOUT_NAME = """

Other Parameters
----------------
name : str, optional
    The name of the result in the graph, which must be new; by default one is made up.
    Further results are called `name:1`, `name:2` and so on.
"""
if sys.version_info < (3, 13):  # Until then, a docstring keeps the indentation of its method.
    _ABOUT_NAME = _ABOUT_NAME.replace("\n", "\n" + 8 * " ")


def _whole_or_nothing(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Namespace, *arguments: Any, **options: Any) -> Any:
        return self.graph.journal.run(explained, self, arguments, options)

    def explained(self: Namespace, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        graph, builder = self.graph, self.graph.builder
        count = builder.count
        try:
            return method(self, *arguments, **options)
        except SymgraphError as error:
            # An op that failed after others names nodes that the user has never seen.
            if not error.subject or builder.count > count:
                given = [*arguments, *(options[key] for key in options if key != "name")]
                error.subject = f"{method.__name__}({describe_variables(graph, given)})"
            raise
        except TypeError:
            explain_arguments(method, (self, *arguments), options)
            raise

    if method.__doc__ and "name" in (method.__kwdefaults__ or ()):
        wrapper.__doc__ = method.__doc__.rstrip() + _ABOUT_NAME
    return wrapper


class Namespace:
    """Its public methods add all their nodes or, if they fail, none.

    They are wrapped when the class is made, so editors and type checkers see plain methods.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __init_subclass__(cls, *, defines_ops: bool = True) -> None:
        for name, method in list(vars(cls).items()):
            if defines_ops and inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, _whole_or_nothing(method))

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            # A namespace that is being copied is asked for attributes before it has a graph.
            if name.startswith("_") or name == "graph":
                raise AttributeError(name)
            raise AttributeError(f"there is no {name!r} here. {self._directions(name)}")

    def _directions(self, name: str, owner: type | None = None) -> str:
        """A sentence that leads to what has this name, or one that differs by a slip.

        It looks in every namespace, at NumPy's functions, and at the attributes of `owner`.
        """
        import difflib  # slow to import, and seldom needed

        from symgraph.dispatch.calls import supported_names

        sd = self.graph.sd
        spaces = {
            f"sd.{key}": item for key, item in vars(sd).items() if isinstance(item, Namespace)
        }
        paths: dict[str, list[str]] = {}
        for prefix, space in {"sd": sd, **spaces}.items():
            for method in dir(type(space)):
                if not method.startswith("_"):
                    paths.setdefault(method.replace("_", ""), []).append(f"{prefix}.{method}")
        others = [f"variable.{item}" for item in dir(owner) if not item.startswith("_")]
        for path in [*others, *supported_names()]:
            paths.setdefault(path.rpartition(".")[2].lower().replace("_", ""), [path])
        wanted = name.lower().replace("_", "")
        if wanted not in paths and name in CURES:
            return CURES[name]
        # A looser likeness would offer unrelated ops, such as svd for std.
        near = [wanted] if wanted in paths else difflib.get_close_matches(wanted, paths, cutoff=0.8)
        near = near or [key for key in paths if len(wanted) > 3 and key.startswith(wanted)][:3]
        found = " or ".join(path for key in near for path in paths[key])
        return f"Did you mean {found}?" if found else "docs/ops.md lists every op."

    def _call_numpy(
        self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        if any(map(is_complex, arguments)) or (options and has_complex_option(options)):
            from symgraph.dispatch.complex_numbers.calls import call
        else:
            from symgraph.dispatch.calls import call

        return call(self.graph.sd, function, arguments, options)

    def _add(self, op: DynamicCustomOp, name: str | None) -> SDVariable:
        return op.join(self.graph, name)[0]

    def _variables(self, *operands: Operand) -> list[SDVariable]:
        return [*as_variables(self.graph, operands)]

    def _variable(self, operand: Operand) -> SDVariable:
        return as_variables(self.graph, [operand])[0]

    def _named(self, result: SDVariable, name: str | None) -> SDVariable:
        """The result of several nodes, under the name that the user asked for."""
        return result if name is None else self._add(Identity(result), name)

    def _all_named(self, results: Sequence[SDVariable], name: str | None) -> tuple[SDVariable, ...]:
        """Several results, named `name`, `name:1` and so on."""
        names = [f"{name}:{i}" if name and i else name for i in range(len(results))]
        return tuple(map(self._named, results, names))
