"""Which values and checks the outputs need, also within loops and branches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from symgraph.core.errors import ModelError
from symgraph.interop.tensorflow.structure import (
    STORED,
    Body,
    Node,
    Nodes,
    Output,
    original,
    reached,
)

CHECKS = -1
"""In place of an output's position: the checks of a node, and of all before it."""

_CHECKING = ("Assert", "CheckNumerics", "CheckNumericsV2")
WRITING = (
    *("Assign", "ResourceScatter", "ResourceApply", "ResourceSparseApply", "Apply", "SparseApply"),
    *("ScatterUpdate", "ScatterAdd", "ScatterSub", "ResourceStridedSliceAssign"),
)


class Part(NamedTuple):
    """A node's values or, for what only waits for the node, its checks and those before it."""

    name: str
    is_checks: bool = False


def writes_variable(node: Node) -> bool:
    return node.op.startswith(WRITING)


def written_variable(nodes: Nodes, node: Node) -> str | None:
    """The stored variable that a writing node changes, if its handle can be traced."""

    def outside(output: Output) -> list[Output]:
        name, _ = original(nodes, output)
        if owner := nodes[name].owner:
            return nodes[owner[0]].inputs[owner[1] : owner[1] + 1]
        return [(name, 0)]

    handles = reached(node.inputs[:1], outside)
    return next((name for name, _ in handles if nodes[name].op == STORED), None)


class Needs:
    def __init__(self, nodes: Nodes, outputs: Iterable[Output]) -> None:
        self.nodes = nodes
        readers = defaultdict(list)
        for node in nodes.values():
            for name in (*node.sources, *(n for body in node.bodies for n in _ends(body))):
                readers[name].append(node.name)
        acting = (n.name for n in nodes.values() if n.op in _CHECKING or writes_variable(n))
        self._after_effect = reached(acting, readers.__getitem__)
        self.live = reached(outputs, self._of_output)
        self._positions = defaultdict(list)
        for name, position in self.live:
            if position != CHECKS:
                self._positions[name].append(position)
        self.computed = [node for name, node in nodes.items() if name in self._positions]
        self.read = {name for node in self.computed for name, _ in node.inputs}

    def has_checks(self, node: Node) -> bool:
        """Whether one of its bodies may assert."""
        return any(name in self._after_effect for body in node.bodies for name in _ends(body))

    def checks(self, names: Iterable[str]) -> list[str]:
        """Those of the nodes that have a check to wait for."""
        return [name for name in names if name in self._after_effect]

    def positions(self, node: Node) -> list[int]:
        """Its outputs that are needed."""
        positions = sorted(self._positions[node.name])
        return [p for p in positions if not node.bodies or p < len(node.bodies[-1].results)]

    def of_part(self, part: Part) -> list[Part]:
        """What must be imported before it, outside its own bodies."""
        node = self.nodes[part.name]
        if part.is_checks:
            values = [name for name, _ in node.inputs[:1] if node.op in _CHECKING]
            values += [node.name] if self.has_checks(node) else []
            waits = node.sources
        else:
            values = [name for name, position in node.inputs if (name, position) in self.live]
            waits = node.waits
            if node.bodies:
                waits = [name for name in node.sources if (name, CHECKS) in self.live]
            if node.op == "NextIteration":
                return []
        return [*map(Part, values), *(Part(name, True) for name in self.checks(waits))]

    def _of_output(self, output: Output) -> list[Output]:
        name, position = output
        node = self.nodes[name]
        if position == CHECKS:
            needed = [(other, CHECKS) for other in self.checks(node.sources)]
            needed += node.inputs[:1] if node.op in _CHECKING else []
            if self.has_checks(node):  # only running it can tell, whichever outputs are needed
                needed.append((name, len(node.bodies[-1].results)))
            return needed
        waits = [*node.waits, *(other for body in node.bodies for other in body.waits)]
        needed = [(other, CHECKS) for other in self.checks(waits)]
        if node.owner:
            return [node.owner]
        if not node.bodies:
            return needed + node.inputs
        is_result = position < len(node.bodies[-1].results)
        if node.op != "While":
            return (
                needed + node.inputs[:1] + [b.results[position] for b in node.bodies if is_result]
            )
        test, step = node.bodies
        if position > len(step.results):
            raise ModelError(f"the loop {name!r} has no output {position}")
        own = [step.results[position], node.inputs[position]] if is_result else []
        return needed + test.results + own


def _ends(body: Body) -> list[str]:
    return [*(name for name, _ in body.results), *body.waits]
