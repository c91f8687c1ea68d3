"""The importer's form of a graph: one table of nodes, in which loops and branches hold bodies."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from symgraph.core.dtypes import Array

Key = TypeVar("Key")

Output: TypeAlias = tuple[str, int]
"""A node's name, and a position among its outputs."""

DEEPEST = 24
"""Functions, loops and branches within each other."""

# TensorFlow's own op types have no spaces, so these cannot clash with them.
ARGUMENT, STORED, PASS = "loop variable", "stored variable", "switch output"


@dataclass
class Body:
    results: list[Output]
    waits: list[str]
    """The nodes that run whenever the body does, whether or not a result needs them."""
    parameters: list[str] = field(default_factory=list)
    """A loop's, one for each input. A branch has none, and reads its node's inputs directly."""


@dataclass
class Node:
    name: str
    op: str
    inputs: list[Output] = field(default_factory=list)
    waits: list[str] = field(default_factory=list)
    """The control inputs: nodes that must run first, though nothing is read from them."""
    attr: Mapping[str, Any] = field(default_factory=dict)
    defaults: Collection[str] = ()
    """The attributes that the file left at their defaults."""
    bodies: list[Body] = field(default_factory=list)
    """A `While` has its condition and its step, an `If` and a `Case` their branches."""
    owner: Output | None = None
    """For a loop variable, its loop and its position there."""
    load: Callable[[], Array] | None = None
    """For a stored variable, what reads its value."""
    is_trainable: bool = False
    has_unknown_outputs: bool = False
    """Whether the file refers to its outputs by names whose order is not known."""

    @property
    def sources(self) -> list[str]:
        return [*(name for name, _ in self.inputs), *self.waits]


Nodes: TypeAlias = dict[str, Node]


def reached(roots: Iterable[Key], needs: Callable[[Key], Iterable[Key]]) -> dict[Key, None]:
    """The roots and all that they need, as an ordered set. Cycles are allowed."""
    found, pending = dict[Key, None](), list(roots)
    while pending:
        if (key := pending.pop()) not in found:
            found[key] = None
            pending += needs(key)
    return found


def original(nodes: Nodes, output: Output, copies: Collection[str] = ("Identity",)) -> Output:
    """The value that `output` is a copy of."""
    seen = set()
    while (node := nodes[output[0]]).op in copies and node.inputs and node.name not in seen:
        seen.add(node.name)
        output = node.inputs[0]
    return output
