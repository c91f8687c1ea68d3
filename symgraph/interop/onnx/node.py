"""What an entry of the operator table sees of a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import Builder
from symgraph.samediff import SameDiff

_REQUIRED: Any = object()


@dataclass
class Node:
    builder: Builder
    kind: str
    opset: int
    inputs: list[Any]
    """Variables, with None for an optional input that is left out."""
    output_count: int
    attributes: dict[str, Any]
    """Strings are text, tensors are arrays, and a graph is a function from and to variables."""
    read: set[str] = field(default_factory=set)
    unnamed_outputs: frozenset[int] = frozenset()
    """The positions of the outputs that the model leaves out by an empty name."""
    training_norms: list[list[SDVariable]] = field(default_factory=list)
    """The results of the model's batch norms in training mode, to be switched once it is whole."""

    @property
    def sd(self) -> SameDiff:
        return self.builder.sd

    def input(self, position: int) -> SDVariable | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def has_output(self, position: int) -> bool:
        return position < self.output_count and position not in self.unnamed_outputs

    def with_inputs(self, inputs: list[Any]) -> Node:
        return replace(self, inputs=inputs)

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        """One that is given, differs from its default and is never read makes the import fail."""
        self.read.add(name)
        if name not in self.attributes and default is _REQUIRED:
            raise ModelError(f"the attribute {name!r} is missing")
        return self.attributes.get(name, default)

    def choice(self, name: str, *known: Any) -> Any:
        """An attribute that must be one of `known`, of which the first is its default."""
        value = self.attribute(name, known[0])
        if value not in known:
            raise ModelError(f"the attribute {name} must be one of {known}, not {value!r}")
        return value


Entry: TypeAlias = Callable[..., SDVariable | Sequence[SDVariable | None]]
"""`entry(node, *inputs)`. A result is cast to the dtype of the input whose type it shares."""
OPERATORS: dict[str, Entry] = {}


def imports(*kinds: str) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        OPERATORS.update(dict.fromkeys(kinds, entry))
        return entry

    return register
