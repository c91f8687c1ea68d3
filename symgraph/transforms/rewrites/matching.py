"""Recognising patterns, and applying a table of rewrites to a view of a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from symgraph.core.op import DynamicCustomOp
from symgraph.core.traversal import GraphView
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.views import broadcast_to

Op = TypeVar("Op", bound=DynamicCustomOp)


class Matcher:
    """Looks at how variables are computed, and remembers which it looked into."""

    def __init__(self, view: GraphView, protected: Collection[SDVariable] = ()) -> None:
        self.view, self.protected = view, protected
        self.opened: list[SDVariable] = []

    def producer(self, variable: SDVariable, *kinds: type[Op]) -> Op | None:
        """The op that computes `variable`, if it is exactly of one of these classes."""
        op = None if variable in self.protected else self.view.producer(variable)
        if type(op) not in kinds:
            return None
        self.opened.append(variable)
        return op  # type: ignore[return-value]

    def argument(
        self, variable: SDVariable | None, kind: type[DynamicCustomOp]
    ) -> SDVariable | None:
        """`x`, if `variable` is `kind(x)`; in the dtype that the op computed in."""
        op = None if variable is None else self.producer(variable, kind)
        return None if op is None else cast(op.arg(), op.output.dtype)

    def is_literal(self, variable: SDVariable, value: float) -> bool:
        return self.literal(variable) == value

    def literal(self, variable: SDVariable) -> float | None:
        value = None if variable in self.protected else literal_value(self.view.producer(variable))
        if value is not None:
            self.opened.append(variable)
        return value

    def beside(self, op: DynamicCustomOp | None, value: float) -> SDVariable | None:
        """The other input of a commutative op, if one of the two is that literal."""
        if op is not None:
            for one, other in (op.inputs, op.inputs[::-1]):
                if self.is_literal(one, value):
                    return other
        return None

    def same(self, first: SDVariable, second: SDVariable, depth: int = 4) -> bool:
        """Whether they are one variable, or one short formula that was written out twice."""
        if self.view.resolve(first) is self.view.resolve(second):
            return True
        one, other = self.view.producer(first), self.view.producer(second)
        if not depth or one is None or other is None or not _is_same_function(one, other):
            return False
        pairs = zip(one.inputs, other.inputs, strict=True)
        return all(self.same(*pair, depth - 1) for pair in pairs) and all(
            self.producer(variable, type(one)) for variable in (first, second)
        )


def _is_same_function(one: DynamicCustomOp, other: DynamicCustomOp) -> bool:
    is_same = one.identity(len(one.inputs)) == other.identity(len(other.inputs))
    return is_same and one.is_built_in and len(one.outputs) == 1


Rewrite: TypeAlias = Callable[[Any, Matcher], SDVariable | None]
Table: TypeAlias = dict[type[DynamicCustomOp], list[Rewrite]]


def rewrite_in(table: Table, *kinds: type[DynamicCustomOp]) -> Callable[[Rewrite], Rewrite]:
    """A decorator that adds a rewrite for ops of these classes. Earlier ones are tried first."""

    def register(rewrite: Rewrite) -> Rewrite:
        for kind in kinds:
            table.setdefault(kind, []).append(rewrite)
        return rewrite

    return register


def apply_rewrites(
    table: Mapping[type[DynamicCustomOp], list[Rewrite]],
    view: GraphView,
    ops: Iterable[DynamicCustomOp],
    protected: Collection[SDVariable] = (),
) -> set[SDVariable]:
    """Rewrite ordered `ops`, inputs first, and return the variables that were bypassed.

    A replacement is cast and broadcast to the type of the output that it stands for.
    """
    bypassed: set[SDVariable] = set()
    matcher = Matcher(view, protected)
    for op in ops:
        rewrites = table.get(type(op))
        if rewrites is None:
            continue
        graph = op.output.graph
        outer, graph.origin = graph.origin, op.derived_origin()
        try:
            for rewrite in rewrites:
                matcher.opened.clear()
                result = rewrite(op, matcher)
                if result is not None:
                    view.replace(op, [broadcast_to(cast(result, op.output.dtype), op.output.shape)])
                    bypassed.update(matcher.opened)
                    break
        finally:
            graph.origin = outer
    return bypassed
