"""What an entry of the operator table sees of a node."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import Builder, as_list
from symgraph.interop.tensorflow.protos import read_attribute
from symgraph.samediff import SameDiff

_REQUIRED: Any = object()
# These repeat what the inputs tell, or only choose between kernels with one result.
_HARMLESS = {"N", "use_cudnn_on_gpu", "validate_indices", "grad_a", "grad_b", "grad_x", "grad_y"}


@dataclass
class Node:
    builder: Builder
    kind: str
    attributes: Mapping[str, Any]
    read: set[str] = field(default_factory=set)

    @property
    def sd(self) -> SameDiff:
        return self.builder.sd

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        """One that is given and never read makes the import fail."""
        self.read.add(name)
        if name in self.attributes:
            return read_attribute(self.attributes[name])
        if default is _REQUIRED:
            raise ModelError(f"the attribute {name!r} is missing")
        return default

    def choice(self, name: str, *supported: Any) -> Any:
        """An attribute of which only some values are implemented; the first is its default."""
        if (value := self.attribute(name, supported[0])) not in supported:
            raise UnsupportedOperationError(f"{name}={value!r} is not supported")
        return value

    def refuse_unread(self) -> None:
        unread = [
            name
            for name, value in self.attributes.items()
            if name not in self.read | _HARMLESS
            and not (name.startswith("_") or value.HasField("type") or value.list.type)
        ]
        if unread:
            raise UnsupportedOperationError(f"the attributes {sorted(unread)} are not supported")

    def integers(self, variable: SDVariable) -> Any:
        """The value of an input that has to be constant, as a number or nested lists."""
        return as_list(self.builder.required_numbers(variable, "this input"))

    def integer(self, variable: SDVariable) -> int:
        return int(self.builder.required_numbers(variable, "this input").item())


Entry: TypeAlias = Callable[..., SDVariable | Sequence[SDVariable]]
"""`entry(node, *inputs)`."""
OPERATORS: dict[str, Entry] = {}
RESULT_TYPES: dict[str, tuple[str, str | None]] = {}
"""The attribute that gives the first result's dtype, unless that is bool, and its default."""


def imports(*kinds: str, result: str = "T", default: str | None = None) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        OPERATORS.update(dict.fromkeys(kinds, entry))
        RESULT_TYPES.update(dict.fromkeys(kinds, (result, default)))
        return entry

    return register


def imports_methods(namespace: str, methods: Mapping[str, str]) -> None:
    """Ops without attributes, whose inputs are the arguments of a method such as `sd.math.abs`."""

    def entry(node: Node, *inputs: SDVariable) -> Any:
        owner = getattr(node.sd, namespace) if namespace else node.sd
        return getattr(owner, methods[node.kind])(*inputs)

    imports(*methods)(entry)
