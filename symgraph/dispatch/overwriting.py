"""Refusing code that counts on `x += y` or `x[i] = y` writing in place.

On a variable such a statement only binds the name anew. The two agree unless the old value is read
again, through another name or a view, where NumPy would show the new one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.origin import Line, user_line
from symgraph.core.size_formulas import Unknown
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable, parts_of
from symgraph.dispatch.functions.arguments import leaves
from symgraph.ops.primitives.views import Permute, Reshape, Slice


def is_symbolic(value: Any) -> bool:
    return any(isinstance(leaf, SDVariable | ComplexVariable | Unknown) for leaf in leaves(value))


class Overwrites:
    """The variables that one function would have written into."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.builder = graph, graph.builder
        self.start = self.builder.count
        # By the number of variables that there were just after each.
        self.writes: dict[int, list[tuple[SDVariable, Line]]] = {}
        self.views: dict[SDVariable, SDVariable] = {}

    def note(self, target: Any) -> None:
        """NumPy would have written into `target` just now."""
        for x in parts_of(target):
            if x.ndim and self.graph.builder is self.builder:
                self.writes.setdefault(self.builder.count, []).append((x, user_line()))

    def note_view(self, view: Any, base: Any) -> None:
        """For a view that its op does not show to be one, such as a diagonal."""
        pairs = zip(parts_of(view), parts_of(base), strict=False)
        self.views.update((x, other) for x, other in pairs if x is not other)

    def _bases(self, x: SDVariable) -> Iterator[SDVariable]:
        """`x`, and what it would be a view of in NumPy, where a single element is a copy."""
        yield x
        while x.ndim:
            if x in self.views:
                x = self.views[x]
            elif isinstance(x.op, Permute | Reshape | Slice):
                x = x.op.inputs[0]
            else:
                return
            yield x

    def check(self, results: Iterable[Any]) -> None:
        """Raise if a result, or an op that was defined after a write, reads what it overwrote."""
        if not self.writes:
            return
        whole: dict[SDVariable, Line] = {}
        partly: dict[SDVariable, Line] = {}

        def read(x: SDVariable) -> None:
            if line := partly.get(x) or next(filter(None, map(whole.get, self._bases(x))), None):
                raise UnsupportedOperationError(
                    f"this line would change {x.describe()} in place, and it is read afterwards, "
                    "but a variable cannot be written into: compute a new one, or change a copy",
                    line,
                )

        def write(position: int) -> None:
            for target, line in self.writes.get(position, ()):
                whole[target] = line
                partly.update(dict.fromkeys(self._bases(target), line))

        builder = self.builder
        made = builder.variables.values() if builder is self.graph else builder.made
        for position, x in enumerate(islice(made, self.start, None), self.start + 1):
            for given in x.op.inputs if x.op and not x.op.origin.is_backward else ():
                read(given)
            write(position)
        for result in results:
            for x in parts_of(result):
                read(x)
