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
from symgraph.core.variable import SDVariable, VariableType
from symgraph.dispatch.complex_numbers.variable import ComplexVariable, parts_of
from symgraph.dispatch.functions.arguments import leaves
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.views import Permute, Reshape, Slice

SHARED_ARRAY = (
    "a variable cannot be written into an array that another name, a view or the caller also "
    "holds: write into a copy, and return it"
)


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
            if not x.ndim or self.graph.builder is not self.builder:
                continue
            if self.builder is not self.graph and x.builder is not self.builder:
                raise UnsupportedOperationError(
                    f"{x.describe()} is from outside this body, which is called only once, and "
                    "cannot be written into: pass it as the carry"
                )
            self.writes.setdefault(self.builder.count, []).append((x, user_line()))

    def note_views(self, views: Iterable[tuple[Any, Any]]) -> None:
        """Each view comes with its base."""
        for view, base in views:
            pairs = zip(parts_of(view), parts_of(base), strict=False)
            self.views.update((x, other) for x, other in pairs if x is not other)

    def bases(self, x: SDVariable) -> Iterator[SDVariable]:
        """`x`, and what it would be a view of in NumPy, where a single element is a copy."""
        yield x
        while x.ndim:
            if x in self.views:
                x = self.views[x]
            elif isinstance(x.op, Permute | Reshape | Slice) or (
                isinstance(x.op, Gather) and not x.op.inputs[1].ndim
            ):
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
        arrays: set[SDVariable] = set()  # constants, which NumPy's calls made of the user's arrays

        def read(x: SDVariable) -> None:
            if line := partly.get(x) or next(filter(None, map(whole.get, self.bases(x))), None):
                raise UnsupportedOperationError(
                    f"this line would change {x.describe()} in place, and it or a view is read "
                    "afterwards, but a variable cannot be written into: compute a new one, or "
                    "change a copy",
                    line,
                )

        def write(position: int) -> None:
            for target, line in self.writes.get(position, ()):
                if not arrays.isdisjoint(self.bases(target)):
                    raise UnsupportedOperationError(SHARED_ARRAY, line)
                whole[target] = line
                partly.update(dict.fromkeys(self.bases(target), line))

        builder = self.builder
        made = builder.variables.values() if builder is self.graph else builder.made
        for position, x in enumerate(islice(made, self.start, None), self.start + 1):
            for given in x.op.inputs if x.op and not x.op.origin.is_backward else ():
                read(given)
            if x.variable_type is VariableType.CONSTANT:
                arrays.add(x)
            write(position)
        for result in results:
            for x in parts_of(result):
                read(x)
