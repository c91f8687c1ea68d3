"""Walking a graph without recursion, in time linear in its nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable

Replacement: TypeAlias = Sequence[SDVariable] | None


class GraphView:
    """A graph as a pass sees it: cut at some leaves, and with some variables replaced.

    Replacements are kept here, so the user's nodes never change.
    """

    def __init__(self, leaves: Iterable[SDVariable] = ()) -> None:
        self.leaves = set(leaves)
        self.replacements: dict[SDVariable, SDVariable] = {}

    def resolve(self, variable: SDVariable) -> SDVariable:
        """The variable that stands for `variable`."""
        while variable in self.replacements:
            variable = self.replacements[variable]
        return variable

    def inputs(self, op: DynamicCustomOp) -> list[SDVariable]:
        return [self.resolve(variable) for variable in op.inputs]

    def producer(self, variable: SDVariable) -> DynamicCustomOp | None:
        """The op that computes `variable`; None for a leaf."""
        if variable in self.replacements:
            variable = self.resolve(variable)
        return None if variable in self.leaves else variable.op

    def leaves_of(
        self, ops: Iterable[DynamicCustomOp], outputs: Iterable[SDVariable]
    ) -> dict[SDVariable, None]:
        """The variables that these ops and outputs start from, in order."""
        used = dict.fromkeys([*outputs, *(variable for op in ops for variable in op.inputs)])
        resolved = map(self.resolve, used) if self.replacements else used
        return dict.fromkeys(v for v in resolved if v.op is None or v in self.leaves)

    def replace(self, op: DynamicCustomOp, replacement: Sequence[SDVariable]) -> None:
        for old, new in zip(op.outputs, replacement, strict=True):
            if old not in self.leaves:
                self.replacements[old] = self.resolve(new)

    def order(
        self,
        outputs: Iterable[SDVariable],
        rewrite: Callable[[DynamicCustomOp], Replacement] | None = None,
    ) -> list[DynamicCustomOp]:
        """The ops that `outputs` need, each after those that it needs.

        `rewrite` sees each op before its inputs, and may return variables to use instead of its
        outputs; their ops are then offered to it in turn.
        """
        replacements, leaves = self.replacements, self.leaves
        ordered: list[DynamicCustomOp] = []
        seen: set[DynamicCustomOp] = set()
        stack: list[SDVariable | DynamicCustomOp] = [*outputs]
        stack.reverse()
        while stack:
            item = stack.pop()
            if not isinstance(item, SDVariable):
                ordered.append(item)
                continue
            while item in replacements:
                item = replacements[item]
            op = item.op
            if op is None or op in seen or item in leaves:
                continue
            replacement = rewrite(op) if rewrite else None
            if replacement is None:
                seen.add(op)
                stack.append(op)
                stack.extend(op.inputs[::-1])
            else:
                self.replace(op, replacement)
                stack.append(item)
        return ordered


def topological_order(
    outputs: Iterable[SDVariable], leaves: Iterable[SDVariable] = ()
) -> list[DynamicCustomOp]:
    """The ops between `leaves` and `outputs`, each after those that it needs."""
    return GraphView(leaves).order(outputs)
