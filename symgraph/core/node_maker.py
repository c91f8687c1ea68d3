"""The ways by which a variable's operators and methods add nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.registry import BUILT_IN_OPS

if TYPE_CHECKING:
    from symgraph.core.variable import SDVariable


class NodeMaker:
    """The root of `SDVariable`'s bases. It finds ops by name, since `core` imports none."""

    __slots__ = ()

    def _apply(self: Any, op_name: str, *arguments: Any, name: str | None = None) -> SDVariable:
        return BUILT_IN_OPS[op_name](*arguments).join(self.graph, name)[0]

    def _numpy(
        self: Any, function: Any, name: str | None, *arguments: Any, **options: Any
    ) -> SDVariable:
        """An option that is None is left to NumPy's default."""
        given = {key: value for key, value in options.items() if value is not None}
        result: SDVariable = self.graph.journal.run(
            lambda: self.sd._named(function(self, *arguments, **given), name)
        )
        return result

    def __array_function__(
        self: Any, function: Any, types: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        return self.sd._call_numpy(function, arguments, options)

    def __array_ufunc__(
        self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.sd._call_numpy(function, inputs, options)
