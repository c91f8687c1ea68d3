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
        # By the number of variables that there were before each.
        self.writes: dict[int, tuple[SDVariable, Line]] = {}

    def note(self, target: Any) -> None:
        if isinstance(target, SDVariable) and target.ndim and self.graph.builder is self.builder:
            self.writes[self.builder.count] = target, user_line()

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

        builder, pending = self.builder, None
        made = builder.variables.values() if builder is self.graph else builder.made
        for position, x in enumerate(islice(made, self.start, None), self.start):
            pending = self.writes.get(position, pending)
            inputs = x.op.inputs if x.op and not x.op.origin.is_backward else ()
            for given in inputs:
                read(given)
            if pending and pending[0] in inputs:  # this op is the assignment's own
                (target, line), pending = pending, None
                whole[target] = line
                partly.update(dict.fromkeys(_bases(target), line))
        for result in results:
            if isinstance(result, SDVariable):
                read(result)
