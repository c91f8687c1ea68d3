"""Refusing code that counts on `x += y` writing in place.

On a variable that statement only binds the name anew. The two agree unless the old value is read
again, through another name or a view, where NumPy would show the new one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.origin import Line, user_line
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.ops.primitives.views import Permute, Reshape, Slice


def _bases(x: SDVariable) -> Iterator[SDVariable]:
    """`x`, and what it would be a view of in NumPy, where a single element is a copy."""
    yield x
    while x.ndim and isinstance(x.op, Permute | Reshape | Slice):
        x = x.op.inputs[0]
        yield x


class Overwrites:
    """The augmented assignments of one `sd.call`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.builder = graph, graph.builder
        self.start = self.builder.count
        # By the number of variables that there were just after each.
        self.writes: dict[int, list[tuple[SDVariable, Line]]] = {}

    def note(self, target: Any) -> None:
        """`target` was the left side of an augmented assignment just now."""
        is_array = isinstance(target, SDVariable | ComplexVariable) and target.ndim
        if not is_array or self.graph.builder is not self.builder:
            return
        parts = [target]
        if isinstance(target, ComplexVariable):  # other values may share its parts
            target.real, target.imag = parts = [target.real.copy(), target.imag.copy()]
        self.writes.setdefault(self.builder.count, []).extend((x, user_line()) for x in parts)

    def check(self, results: Iterable[Any]) -> None:
        """Raise if a result, or an op that was defined after a write, reads what it overwrote."""
        if not self.writes:
            return
        whole: dict[SDVariable, Line] = {}
        partly: dict[SDVariable, Line] = {}

        def read(x: SDVariable) -> None:
            if line := partly.get(x) or next(filter(None, map(whole.get, _bases(x))), None):
                raise UnsupportedOperationError(
                    f"this line would change {x.describe()} in place, and it is read afterwards, "
                    "but a variable cannot be written into: compute a new one, as in x = x + y",
                    line,
                )

        def write(position: int) -> None:
            for target, line in self.writes.get(position, ()):
                whole[target] = line
                partly.update(dict.fromkeys(_bases(target), line))

        builder = self.builder
        made = builder.variables.values() if builder is self.graph else builder.made
        for position, x in enumerate(islice(made, self.start, None), self.start + 1):
            for given in x.op.inputs if x.op and not x.op.origin.is_backward else ():
                read(given)
            write(position)
        for result in results:
            if isinstance(result, SDVariable | ComplexVariable):
                read(result.real)
